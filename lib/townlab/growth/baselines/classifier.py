"""XGBoost with no agents, trained on the same past that calibrates the agents' utility."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from townlab.arrays import Layer
from townlab.city.land import Land
from townlab.growth import trees
from townlab.growth.data.land import drivers_of, people_per_cell
from townlab.growth.data.past import Past, common_classes, features, nearness
from townlab.growth.preferences import Preferences

TREES = 150
OPTIONS = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.1}


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """What the classifier sees: the change model's features, and the other parts of the blend."""

    preferences: Preferences
    classes: tuple[int, ...]
    with_people: bool

    def layers(self, land: Land) -> Iterator[NDArray[Any]]:
        drivers = drivers_of(land)
        yield from features(land, drivers, self.classes)
        yield nearness(land.is_residential(land.years[-1]))
        yield from self.preferences.attractiveness(drivers)
        if self.with_people and (people := people_per_cell(land)) is not None:
            yield people


@dataclass(frozen=True, eq=False)
class Classifier:
    booster: xgboost.Booster
    inputs: FeatureSet

    def log_odds(self, land: Land) -> Layer:
        """The log-odds that each convertible cell of the land's latest map converts."""
        sites = np.flatnonzero(land.is_convertible(land.years[-1]))
        rows = trees.table(self.inputs.layers(land), sites)
        score = np.zeros(land.grid.shape, np.float32)
        score.flat[sites] = trees.predict(self.booster, rows)
        return score


def train_classifier(past: Past, preferences: Preferences) -> Classifier:
    """Learn which cells converted in the past period, from what was known before it."""
    # In a synthetic past all hidden homes get one class, so the classes would leak the answer.
    classes = common_classes(past.before) if past.observed else ()
    inputs = FeatureSet(preferences, classes, with_people=bool(past.before.population))
    rows = trees.table(inputs.layers(past.before), past.cells)
    return Classifier(trees.train(rows, past.converted, TREES, OPTIONS), inputs)
