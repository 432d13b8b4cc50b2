"""Three simple ways to pick the same number of cells, for the agents to beat."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Layer, Mask
from townlab.city.land import Land
from townlab.growth import trees
from townlab.growth.change import common_classes, contrast, recall
from townlab.growth.neighbourhood import distance_m, distance_to_centre_m, window_mean
from townlab.growth.rules import lowest

WINDOWS = (3, 5, 11, 21, 41)  # cells
TREES = 150
OPTIONS = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.1}


def rankings(land: Land) -> dict[str, Layer]:
    """Each baseline's score for every cell of the latest map. Higher converts first."""
    homes = land.is_residential(land.years[-1])
    return {
        "XGBoost ranking": xgboost_ranking(land),
        "nearest to built": -distance_m(homes, land.grid),
        "random": np.zeros(land.grid.shape, np.float32),
    }


def top_cells(score: Layer, allowed: Mask, count: int, rng: np.random.Generator) -> Mask:
    """The `count` allowed cells that score highest, with ties drawn by lot."""
    cells = np.flatnonzero(allowed)
    picked = np.zeros(allowed.shape, bool)
    picked.flat[cells[lowest(-score.ravel()[cells], count, rng)]] = True
    return picked


def xgboost_ranking(land: Land) -> Layer:
    """A plain classifier's log-odds that each cell converts, trained on the period before.

    It sees the drivers, the distance to built land, and class shares in windows of 3 to 41
    cells. With no period before, it learns from the drivers where homes stand.
    """
    year = land.years[-1]
    homes, sites = land.is_residential(year), np.flatnonzero(land.is_convertible(year))
    if past := recall(land):
        classes = common_classes(past.before)
        features = trees.table(_features(past.before, classes), past.cells)
        booster = trees.train(features, past.converted, TREES, OPTIONS)
        now = trees.table(_features(land, classes), sites)
    else:
        layers = [*_own_drivers(land), distance_to_centre_m(homes, land.grid)]
        cells, is_home = contrast(homes | land.is_convertible(year), homes)
        booster = trees.train(trees.table(layers, cells), is_home, TREES, OPTIONS)
        now = trees.table(layers, sites)
    score = np.zeros(land.grid.shape, np.float32)
    score.flat[sites] = trees.predict(booster, now)
    return score


def _own_drivers(land: Land) -> list[Layer]:
    return [
        np.where(np.isinf(values), np.float32("nan"), values) for values in land.drivers.values()
    ]


def _features(land: Land, classes: tuple[int, ...]) -> Iterator[NDArray[Any]]:
    year = land.years[-1]
    homes = land.is_residential(year)
    yield from _own_drivers(land)
    yield distance_m(homes, land.grid)
    for is_kind in (homes, *(land.maps[year] == kind for kind in classes)):
        yield is_kind
        for width in WINDOWS:
            yield np.round(window_mean(is_kind, width), 5)
