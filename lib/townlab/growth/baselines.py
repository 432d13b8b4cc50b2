"""Simple ways to pick the same number of cells, for the agents to beat.

Each is a ranking: a score for every cell, of which the highest convert. The rankings get every
input that the agents get, and each part of the agents' utility that needs no fit is one of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from townlab.arrays import Layer, Mask
from townlab.city.land import Land
from townlab.growth import change, trees
from townlab.growth.capacity import people_per_cell
from townlab.growth.drivers import drivers_of
from townlab.growth.neighbourhood import distance_m
from townlab.growth.preferences import Preferences
from townlab.growth.rules import lowest

TREES = 150
OPTIONS = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.1}


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the classifier sees: the change model's features, and the other parts of the utility."""

    preferences: Preferences
    classes: tuple[int, ...]
    with_people: bool

    def layers(self, land: Land) -> Iterator[NDArray[Any]]:
        drivers = drivers_of(land)
        yield from change.features(land, drivers, self.classes)
        yield change.nearness(land.is_residential(land.years[-1]))
        yield from self.preferences.attractiveness(drivers)
        if self.with_people and (people := people_per_cell(land)) is not None:
            yield people


@dataclass(frozen=True, eq=False)
class Classifier:
    """XGBoost with no agents, trained on the same past that calibrates the agents' utility."""

    booster: xgboost.Booster
    inputs: Inputs

    def log_odds(self, land: Land) -> Layer:
        """The log-odds that each convertible cell of the land's latest map converts."""
        sites = np.flatnonzero(land.is_convertible(land.years[-1]))
        score = np.zeros(land.grid.shape, np.float32)
        score.flat[sites] = trees.predict(
            self.booster, trees.table(self.inputs.layers(land), sites)
        )
        return score


def train_classifier(land: Land, preferences: Preferences) -> Classifier:
    """Learn which cells converted in the land's last period, from what was known before it."""
    real_past = change.recall(land)
    past = real_past or change.imagined_past(land)
    # The hidden homes of an imagined past all get one class, which would give them away.
    classes = change.common_classes(past.before) if real_past else ()
    inputs = Inputs(preferences, classes, with_people=bool(past.before.population))
    features = trees.table(inputs.layers(past.before), past.cells)
    return Classifier(trees.train(features, past.converted, TREES, OPTIONS), inputs)


def rankings(land: Land, classifier: Classifier) -> dict[str, Layer]:
    """Each baseline's score for every cell of the latest map. Momentum needs an earlier map."""
    homes = land.is_residential(land.years[-1])
    scores = {"XGBoost ranking": classifier.log_odds(land)}
    if len(land.years) > 1:
        # Momentum is made from the changes that the trees are trained to predict, so it cannot be
        # one of their features. It gets the fixed share that it has in the agents' utility.
        scores["momentum"] = change.momentum(land)
        scores["XGBoost ranking"] *= 1 - change.MOMENTUM_SHARE
        scores["XGBoost ranking"] += change.MOMENTUM_SHARE * scores["momentum"]
    return scores | {
        "nearness": change.nearness(homes),
        "nearest to built": -distance_m(homes, land.grid),
        "random": np.zeros(land.grid.shape, np.float32),
    }


def top_cells(score: Layer, allowed: Mask, count: int, rng: np.random.Generator) -> Mask:
    """The `count` allowed cells that score highest, with ties drawn by lot."""
    cells = np.flatnonzero(allowed)
    picked = np.zeros(allowed.shape, bool)
    picked.flat[cells[lowest(-score.ravel()[cells], count, rng)]] = True
    return picked
