"""From log-odds to the probability of converting: P = ceiling · logistic(log-odds + constant).

The log-odds and the ceiling come from the model's errors in earlier periods. The constant makes
the probabilities add up to the demand.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from townlab.arrays import Cells, Floats, Layer, Mask

BINS, WIDEST = 4096, 40.0  # log-odds are rounded to so many values, within so much of the highest


@dataclass(frozen=True, eq=False)
class Stage:
    """Years in which no scenario changes anything."""

    log_odds: Layer
    allowed: Mask
    share: float  # of the demand


def probability_map(stages: Sequence[Stage], demands: Floats, ceiling: float) -> Layer:
    """The mean over equally likely demands.

    Each stage's share falls on the land that earlier stages left open.
    """
    cells = np.flatnonzero(np.any([stage.allowed for stage in stages], axis=0))
    probability = np.zeros(stages[0].allowed.shape, np.float32)
    if not len(cells):
        return probability
    binned = [_binned(stage.log_odds.flat[cells], stage.allowed.flat[cells]) for stage in stages]
    total = np.zeros(len(cells))
    for demand in demands:
        # The share 1 − ceiling of the land never converts. A very large demand leaves less of it.
        available = 1 - (1 - ceiling) * max(1 - demand / len(cells), 0)
        left = np.full(len(cells), available)
        for stage, (bins, log_odds) in zip(stages, binned, strict=True):
            amounts = np.bincount(bins, left, BINS + 1)[:BINS]
            converting = _shares(log_odds, amounts, demand * stage.share)
            left *= 1 - np.append(converting, 0)[bins]
        total += available - left
    probability.flat[cells] = total / len(demands)
    return probability


def _binned(log_odds: Layer, allowed: Mask) -> tuple[Cells, Floats]:
    """Each cell's bin, which is one past the last if it is not allowed, and each bin's log-odds."""
    below = np.clip(log_odds[allowed].max(initial=-np.inf) - log_odds, 0, WIDEST)
    step = float(below.max()) / (BINS - 1) or 1.0
    return np.where(allowed, np.rint(below / step), BINS).astype(np.intp), -step * np.arange(BINS)


def _shares(log_odds: Floats, amounts: Floats, demand: float) -> Floats:
    """logistic(log-odds + constant), with the constant at which the demand is met."""
    if not 0 < demand < amounts.sum() * (1 - 1e-9):
        return np.full(len(log_odds), float(demand > 0))
    reach = 2 * WIDEST
    constant = brentq(lambda c: (amounts * expit(log_odds + c)).sum() - demand, -reach, reach)
    return np.asarray(expit(log_odds + constant))
