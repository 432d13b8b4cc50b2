"""A utility, and the temperature at which residents choose by it.

With utilities from 0 to 1 and the paper's T = 1, equation 5 is almost uniform. So the temperature
is calibrated, by a logistic regression of past conversion on the utility.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from townlab.arrays import Floats, Layer, Mask
from townlab.growth.data.training import FEWEST_CHANGED, Past
from townlab.growth.equations import MAX_EXPONENT
from townlab.growth.preferences import Surfaces
from townlab.growth.settings import GrowthSettings

RIDGE = 1e-4  # keeps a slope finite when a part separates the cells perfectly
BEST_SHARE = 0.1
# With no earlier map: the ceiling, and the share of a slope fitted to hidden homes that is kept.
ASSUMED_CEILING, ASSUMED_TRUST = 0.6, 0.3


@dataclass(frozen=True, eq=False)
class Utility:
    values: Layer  # a map for each group, or one that all share
    log_odds_per_unit: float  # of those values, as calibrated
    taste: Layer | None = None  # the log-odds by which each group departs from a shared map
    span: float = 1.0  # the range of the values
    log_odds: Layer | None = None  # of converting, if the values are not their best estimate

    def slope(self, sharpness: float) -> float:
        """The calibrated 1 / T. Past its upper limit, all low weights would round to the same."""
        return min(
            max(sharpness * self.log_odds_per_unit, 1 / self.span), 2 * MAX_EXPONENT / self.span
        )

    def for_choice(self, settings: GrowthSettings, habitable: Mask) -> tuple[Layer, float]:
        """Each group's utility map, and the temperature: as set, or else as calibrated."""
        slope = self.slope(settings.sharpness)
        # Taste is not sharpened: that would segregate the groups far more than they are today.
        utility = self.values + (0 if self.taste is None else self.taste / slope)
        # Learning is scaled to the utility's range, so cells where nobody can live stay within it.
        utility[:, ~habitable] = utility[:, habitable].min(axis=1, keepdims=True)
        return utility, settings.temperature or 1 / slope


@dataclass(frozen=True)
class Evidence:
    """What the past says about how far a utility's log-odds can be trusted."""

    kind: Literal["hindcast", "period before", "none"]
    ceiling: float  # the highest probability that any cell is given

    @classmethod
    def of(cls, log_odds: Layer, past: Past, *, hindcast: bool = False) -> "Evidence":
        """Some land never converts, however good it looks.

        So the ceiling lies halfway between 1 and the share of the very best cells that converted.
        """
        if not past.observed:
            return cls("none", ASSUMED_CEILING)
        ceiling = (1 + hit_share(log_odds, past, BEST_SHARE)) / 2
        return cls("hindcast" if hindcast else "period before", ceiling)


def log_odds_of(utility: Utility, evidence: Evidence) -> Layer:
    """The log-odds that each cell converts, apart from a constant."""
    if utility.log_odds is not None:
        return utility.log_odds
    trust = ASSUMED_TRUST if evidence.kind == "none" else 1
    return np.asarray(utility.values.mean(axis=0) * np.float32(trust * utility.log_odds_per_unit))


def hit_share(score: Floats, past: Past, share: float = 1.0) -> float:
    """Take the best cells, a `share` of as many as converted. What part of them did convert?"""
    order = np.lexsort((np.random.default_rng(0).random(len(score)), -score))
    taken, hits = np.cumsum(past.weights[order]), np.cumsum((past.weights * past.converted)[order])
    count = max(share * hits[-1], FEWEST_CHANGED)
    return float(np.interp(count, taken, hits) / count)


class UtilityRule(Protocol):
    """What the setting `utility` selects. It gives the utility of any state of the land."""

    slopes: dict[str, float]  # the calibrated log-odds for a unit of each of its parts
    evidence: Evidence

    def __call__(self, surfaces: Surfaces) -> Utility: ...


class PreferenceUtility:
    """The paper's utility: equation 4 alone."""

    def __init__(self, before: Surfaces, past: Past) -> None:
        then = before.attractiveness.mean(axis=0).ravel()[past.cells]
        self.slopes = log_odds_slopes({"preferences": then}, past.converted)
        self.evidence = Evidence.of(then, past)

    def __call__(self, surfaces: Surfaces) -> Utility:
        return Utility(surfaces.attractiveness, self.slopes["preferences"])


def logistic_slopes(
    parts: NDArray[Any], converted: Mask, least: float | None = 0
) -> NDArray[np.float64]:
    """The maximum-likelihood b ≥ `least` in: log-odds of converting = a + Σ b_k · part_k."""
    spread = parts.std(axis=0, dtype=float)
    spread[np.ptp(parts, axis=0) == 0] = np.inf  # a constant part gets no weight
    design = np.column_stack([np.ones(len(parts)), (parts - parts.mean(axis=0)) / spread])

    def loss(terms: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = np.einsum("ij,j->i", design, terms)  # not BLAS, whose sums vary with its threads
        value = np.mean(np.logaddexp(0, odds) - converted * odds) + RIDGE * np.sum(terms[1:] ** 2)
        gradient = np.einsum("ij,i->j", design, expit(odds) - converted) / len(odds)
        return value, gradient + 2 * RIDGE * np.append(0, terms[1:])

    bounds = [(None, None)] + [(least, None)] * parts.shape[1]
    terms = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
    return np.asarray(terms[1:] / spread)


def log_odds_slopes(parts: Mapping[str, Layer], converted: Mask) -> dict[str, float]:
    """The log-odds that a unit of each part is worth.

    The best joint fit to one period is overconfident about the next. So the answer lies halfway
    between that fit and an even mix of the parts, each calibrated alone.
    """
    if converted.all() or not converted.any():
        return dict.fromkeys(parts, 0.0)
    columns = np.column_stack(list(parts.values()))
    together = logistic_slopes(columns, converted)
    alone = np.concatenate([logistic_slopes(part[:, None], converted) for part in columns.T])
    return dict(zip(parts, ((together + alone / len(parts)) / 2).tolist(), strict=True))
