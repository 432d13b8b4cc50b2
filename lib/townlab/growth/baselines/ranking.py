"""Each baseline is a ranking: a score for every cell, of which the highest convert.

The rankings get every input that the built-in agents get. Each part of the blend that needs no
fit is also a ranking of its own.
"""

import numpy as np

from townlab.arrays import Layer, Mask
from townlab.city.land import Land
from townlab.growth.baselines.classifier import Classifier
from townlab.growth.data.cells import distance_m, lowest
from townlab.growth.data.past import MOMENTUM_SHARE, momentum, nearness


def rankings(land: Land, classifier: Classifier) -> dict[str, Layer]:
    """Each baseline's score for every cell of the latest map. Momentum needs an earlier map."""
    homes = land.is_residential(land.years[-1])
    scores = {"XGBoost ranking": classifier.log_odds(land)}
    if len(land.years) > 1:
        # Momentum is made from the changes that the trees are trained to predict, so it cannot be
        # one of their features. It gets the fixed share that it has in the agents' utility.
        scores["momentum"] = momentum(land)
        scores["XGBoost ranking"] *= 1 - MOMENTUM_SHARE
        scores["XGBoost ranking"] += MOMENTUM_SHARE * scores["momentum"]
    return scores | {
        "nearness": nearness(homes),
        "nearest to built": -distance_m(homes, land.grid),
        "random": np.zeros(land.grid.shape, np.float32),
    }


def top_cells(score: Layer, allowed: Mask, count: int, rng: np.random.Generator) -> Mask:
    """The `count` allowed cells that score highest, with ties broken at random."""
    cells = np.flatnonzero(allowed)
    picked = np.zeros(allowed.shape, bool)
    picked.flat[cells[lowest(-score.ravel()[cells], count, rng)]] = True
    return picked
