"""How sharply residents choose, and how much each part of the utility counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logsumexp

from townlab.arrays import Layer, Mask

RIDGE = 1e-4  # keeps a slope finite when a part separates the cells perfectly
STEEPEST = 50.0


def logistic_slopes(parts: NDArray[Any], converted: Mask) -> NDArray[np.float64]:
    """The most likely b ≥ 0 in: log-odds of converting = a + Σ b_k · part_k."""
    spread = parts.std(axis=0, dtype=float)
    spread[np.ptp(parts, axis=0) == 0] = np.inf  # a constant part gets no weight
    design = np.column_stack([np.ones(len(parts)), (parts - parts.mean(axis=0)) / spread])

    def loss(terms: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = np.einsum("ij,j->i", design, terms)  # not BLAS, whose sums vary with its threads
        value = np.mean(np.logaddexp(0, odds) - converted * odds) + RIDGE * np.sum(terms[1:] ** 2)
        gradient = np.einsum("ij,i->j", design, expit(odds) - converted) / len(odds)
        return value, gradient + 2 * RIDGE * np.append(0, terms[1:])

    bounds = [(None, None)] + [(0, None)] * parts.shape[1]
    terms = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
    return np.asarray(terms[1:] / spread)


def blend(parts: Mapping[str, Layer], converted: Mask) -> dict[str, float]:
    """The log-odds that a unit of each part is worth.

    The best blend for one period is overconfident about the next. So the answer lies halfway
    between that blend and an even mix of the parts, each calibrated alone.
    """
    if converted.all() or not converted.any():
        return dict.fromkeys(parts, 0.0)
    columns = np.column_stack(list(parts.values()))
    together = logistic_slopes(columns, converted)
    alone = np.concatenate([logistic_slopes(part[:, None], converted) for part in columns.T])
    return dict(zip(parts, ((together + alone / len(parts)) / 2).tolist(), strict=True))


def choice_slope(utility: Layer, people: Layer) -> float:
    """The most likely 1 / T in equation 5, had these people chosen among these cells."""
    if people.sum() <= 0 or np.ptp(utility) == 0:
        return 0.0
    values = utility.astype(float)
    chosen = np.average(values, weights=people)
    best = minimize_scalar(lambda b: logsumexp(b * values) - b * chosen, bounds=(0, STEEPEST))
    return float(best.x)
