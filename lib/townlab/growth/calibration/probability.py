"""A run's probability map, over the demands that may occur, and the baseline's beside it."""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from townlab.arrays import Floats, Layer
from townlab.growth import trees
from townlab.growth.data.demand import Demand
from townlab.growth.data.training import MOMENTUM_SHARE, momentum, nearness
from townlab.growth.data.uncertainty import Z_90
from townlab.growth.extensions.blend import ASSUMED_NEARNESS
from townlab.growth.extensions.odds import Stage, probability_map
from townlab.growth.extensions.utility import logistic_slopes
from townlab.growth.fitting import Fit
from townlab.growth.inputs import Inputs

DEMANDS = 9  # equally likely ones, to average over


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


def probability_of(inputs: Inputs, cells: float) -> Layer:
    """The map for a run that converts so many cells."""
    start, *_, end = inputs.years
    changes = {change.year or start for change in inputs.scenario.changes}
    years = sorted({start, end, *(year for year in changes if start < year < end)})
    stages = [
        inputs.stage(year, *inputs.utility(year), share=(next_year - year) / (end - start))
        for year, next_year in pairwise(years)
    ]
    return probability_map(stages, _demands(inputs, cells), inputs.utility_rule.evidence.ceiling)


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
