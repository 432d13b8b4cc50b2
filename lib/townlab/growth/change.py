"""Where growth happens, which is not the same as where people already live."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from townlab.arrays import Cells, Layer, Mask
from townlab.city.land import NO_CLASS, Land
from townlab.growth import trees
from townlab.growth.drivers import until
from townlab.growth.neighbourhood import distance_m, soft_mean

SCALES = (3, 9, 27)  # window widths, in cells
HOME_SCALES = (3, 5, 9, 17, 33, 65)
MOST_CLASSES = 8
MOST_CHANGED, MOST_UNCHANGED = 30_000, 90_000
FEWEST_CHANGED = 20
FLUX_BONUS = 1.0  # in log-odds
MOMENTUM_SHARE = 1 / 3  # of the log-odds of converting
HIDDEN_SHARE = 0.1
TREES = 120
OPTIONS = {
    "objective": "binary:logistic",
    "max_depth": 5,
    "eta": 0.1,
    "max_bin": 64,
    "subsample": 0.7,
    "colsample_bynode": 0.3,
    "min_child_weight": 10,
}


@dataclass(frozen=True, eq=False)
class Past:
    """The period that ends at the start year, with a sample of the cells that could convert."""

    before: Land
    cells: Cells
    converted: Mask  # for each of those cells


def recall(land: Land) -> Past | None:
    """The land's last period, if enough changed in it to learn from."""
    if len(land.years) < 2:
        return None
    first, last = land.years[-2:]
    sites = land.is_convertible(first) & ~land.protected & (land.maps[last] != NO_CLASS)
    cells, converted = contrast(sites, land.is_residential(last))
    if min(converted.sum(), (~converted).sum()) < FEWEST_CHANGED:
        return None
    return Past(until(land, first), cells, converted) if land.is_residential(first).any() else None


def imagined_past(land: Land) -> Past:
    """With no earlier map, hide a tenth of today's homes and ask what would bring them back."""
    year = land.years[-1]
    homes = np.flatnonzero(land.is_residential(year))
    hidden = np.zeros(land.grid.shape, bool)
    hidden.flat[trees.sample(homes, int(HIDDEN_SHARE * len(homes)))] = True
    open_class = land.convertible[0] if land.convertible else -1
    before = replace(land, maps={year: np.where(hidden, open_class, land.maps[year])})
    return Past(before, *contrast(land.is_convertible(year) & ~land.protected | hidden, hidden))


def contrast(sites: Mask, converted: Mask) -> tuple[Cells, Mask]:
    """Sample converted and other sites apart: that shifts all log-odds alike, and no choice."""
    changed = trees.sample(np.flatnonzero(sites & converted), MOST_CHANGED)
    unchanged = trees.sample(np.flatnonzero(sites & ~converted), MOST_UNCHANGED)
    cells = np.concatenate([changed, unchanged])
    return cells, np.arange(len(cells)) < len(changed)


def nearness(homes: Mask) -> Layer:
    """The log of the residential share around each cell, averaged over three scales."""
    logs = [np.log(soft_mean(homes, width) + np.float32(0.001)) for width in SCALES]
    return np.asarray(np.mean(logs, axis=0))


def momentum(land: Land) -> Layer:
    """The log of the share of nearby open land that converted in the last period.

    Where little land was open, the share is drawn toward that of the whole city. A cell that
    changed class itself, such as one just cleared, gets a bonus: land in flux is built on sooner.
    """
    first, last = land.years[-2:]
    was_open = land.is_convertible(first) & (land.maps[last] != NO_CLASS)
    grew = was_open & land.is_residential(last)
    overall, prior = (int(grew.sum()) + 1) / (int(was_open.sum()) + 1), 0.2
    logs = [
        np.log((soft_mean(grew, width) + prior * overall) / (soft_mean(was_open, width) + prior))
        for width in SCALES
    ]
    in_flux = (land.maps[first] != land.maps[last]) & (land.maps[first] != NO_CLASS)
    return np.asarray(np.mean(logs, axis=0) + np.float32(FLUX_BONUS) * in_flux)


def common_classes(land: Land) -> tuple[int, ...]:
    """The latest map's most common classes, apart from homes."""
    classes, counts = np.unique(land.maps[land.years[-1]], return_counts=True)
    ranked = classes[np.argsort(-counts, kind="stable")].tolist()
    return tuple(k for k in ranked if k not in (NO_CLASS, *land.residential))[:MOST_CLASSES]


@dataclass(frozen=True, eq=False)
class ChangeModel:
    """Trees that tell the cells which converted in the last period from those which did not."""

    booster: xgboost.Booster
    classes: tuple[int, ...]

    def log_odds(self, land: Land, drivers: Mapping[str, Layer], cells: Cells) -> Layer:
        """How likely each of the cells is to convert, going by the land's latest map."""
        rows = trees.table(features(land, drivers, self.classes), cells)
        return trees.predict(self.booster, rows)


def learn_change(past: Past, drivers: Mapping[str, Layer]) -> tuple[ChangeModel, Layer]:
    """The model, and its log-odds for the past's cells from trees that did not see their block."""
    classes = common_classes(past.before)
    rows = trees.table(features(past.before, drivers, classes), past.cells)
    folds = trees.spatial_folds(past.cells, past.before.grid.shape[1])
    booster, log_odds = trees.train_and_test(rows, past.converted, folds, TREES, OPTIONS)
    return ChangeModel(booster, classes), log_odds


def features(
    land: Land, drivers: Mapping[str, Layer], classes: tuple[int, ...]
) -> Iterator[NDArray[Any]]:
    """The drivers, the distance to built land, and each class's share at several scales."""
    year = land.years[-1]
    homes = land.is_residential(year)
    yield from drivers.values()
    if "distance_to_built" not in drivers:
        yield distance_m(homes, land.grid)
    for width in HOME_SCALES:
        yield soft_mean(homes, width)
    for kind in classes:
        yield (is_kind := land.maps[year] == kind)
        for width in SCALES:
            yield soft_mean(is_kind, width)
