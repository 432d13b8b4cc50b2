"""The probability that each cell converts: P = ceiling · logistic(log-odds + constant).

The log-odds and the ceiling come from the model's errors in earlier periods. The constant makes
the probabilities add up to the demand, and the map is the mean over the demands that may occur.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from townlab.arrays import Cells, Floats, Layer, Mask
from townlab.growth import trees
from townlab.growth.data.demand import Demand
from townlab.growth.data.training import MOMENTUM_SHARE, momentum, nearness
from townlab.growth.data.uncertainty import Z_90
from townlab.growth.extensions.blend import ASSUMED_NEARNESS
from townlab.growth.extensions.plan import Plan
from townlab.growth.extensions.utility import log_odds_of, logistic_slopes
from townlab.growth.fitting import Fit
from townlab.growth.inputs import Inputs

DEMANDS = 9  # equally likely ones, to average over
BINS, WIDEST = 4096, 40.0  # log-odds are rounded to so many values, within so much of the highest


@dataclass(frozen=True, eq=False)
class Stage:
    """Years in which no scenario changes anything."""

    log_odds: Layer
    allowed: Mask
    share: float  # of the demand


def cell_range(demand: Demand, cells: float, level: str) -> tuple[float, float]:
    """The 10th and 90th percentile of the new cells, for a run that converted so many.

    The error of the demand and that of the land which it needs are taken to be independent.
    """
    below = above = 0.0
    if demand.levels and level == "central":
        low, central, high = np.log(np.maximum(demand.levels, 1))
        below, above = central - low, high - central
    land = Z_90 * demand.land_spread
    return cells * float(np.exp(-np.hypot(below, land))), cells * float(
        np.exp(np.hypot(above, land))
    )


def likely_demands(low: float, cells: float, high: float) -> Floats:
    """Equally likely numbers of cells: log-normal on each side of the central number."""
    if low == high:
        return np.array([cells], float)
    z = ndtri((np.arange(DEMANDS) + 0.5) / DEMANDS) / Z_90
    return np.asarray(cells * np.where(z < 0, cells / low, high / cells) ** z)


def probability_map(stages: Sequence[Stage], demands: Floats, ceiling: float) -> Layer:
    """Each stage's demand falls on the land that earlier stages left open."""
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


def probability_of(inputs: Inputs, cells: float) -> Layer:
    """The map for a run that converts so many cells."""
    evidence, (start, *_, end) = inputs.utility_rule.evidence, inputs.years
    changes = {change.year or start for change in inputs.scenario.changes}
    years = sorted({start, end, *(year for year in changes if start < year < end)})
    stages = []
    for year, next_year in pairwise(years):
        plan = Plan.after(inputs.scenario, year)
        log_odds = log_odds_of(inputs.utility(year)[1], evidence) + plan.log_zoning()
        allowed = inputs.at_start.sites & ~plan.protect(inputs.protected)
        stages.append(Stage(log_odds, allowed, (next_year - year) / (end - start)))
    return probability_map(stages, _demands(inputs, cells), evidence.ceiling)


def logistic_baseline(inputs: Inputs, cells: int) -> Layer:
    """A logistic fit on nearness and momentum, with the same land and the same demand."""
    stage = Stage(_nearness_and_momentum(inputs.fit), inputs.at_start.sites & ~inputs.protected, 1)
    return probability_map([stage], _demands(inputs, cells), ceiling=1)


def _demands(inputs: Inputs, cells: float) -> Floats:
    low, high = cell_range(inputs.demand, cells, inputs.settings.demand_level)
    return likely_demands(low, cells, high)


def _nearness_and_momentum(fit: Fit) -> Layer:
    """Fitted on the period before. With no momentum known then, it gets the blend's fixed share."""
    past, now = fit.past, fit.baselines
    if not past.observed:
        return np.asarray(ASSUMED_NEARNESS * now["nearness"])
    then = [nearness(past.before.is_residential(past.before.years[-1]))]
    then += [momentum(past.before)] if len(past.before.years) > 1 else []
    slopes = logistic_slopes(trees.table(then, past.cells), past.converted, least=None).tolist()
    if len(slopes) == 1:
        slopes = [(1 - MOMENTUM_SHARE) * slopes[0], MOMENTUM_SHARE]
    return np.asarray(slopes[0] * now["nearness"] + slopes[1] * now["momentum"])
