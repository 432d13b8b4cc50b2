"""The multinomial logit, fitted to arrays by Newton's method.

P(j | n) ∝ exp(offset[n, j] + values[n, j] · β + traits[j] · γ), over the alternatives j that are
available in situation n. A situation is one choice, or all of an origin's choices among one set.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from townlab.arrays import Floats, Ints, Mask, blocks

MOST_STEPS = 60
TOLERANCE = 1e-7  # the gain in log-likelihood that one more step is expected to bring
FLAT = 1e-10  # of the largest scaled curvature: a direction with less is not determined


class Expansion(NamedTuple):
    """A log-likelihood at one point, to the second order."""

    value: float
    slope: Floats
    information: Floats  # minus the second derivative


class LogitFit(NamedTuple):
    """The coefficients of `values`, and then those of `traits`."""

    coefficients: Floats
    covariance: Floats  # 0 for a coefficient that is not determined
    determined: Mask  # False for a variable that is constant, or moves together with others
    log_likelihood: float  # less the penalty of any prior

    @property
    def standard_errors(self) -> Floats:
        """Infinite where the data cannot give one."""
        return np.where(self.determined, np.sqrt(np.diag(self.covariance).clip(0)), np.inf)


def fit_logit(
    values: Floats,
    counts: Floats | Ints,
    *,
    available: Mask | None = None,
    offset: Floats | None = None,
    traits: Floats | None = None,
    prior_sd: Floats | None = None,
    groups: Ints | None = None,
    start: Floats | None = None,
) -> LogitFit:
    """Maximum likelihood, with the covariance of the coefficients.

    values     by situation, alternative and variable. Finite, also where not available
    counts     by situation and alternative: how often it was chosen. Any weights will do
    available  by situation and alternative. Without it, all are
    offset     by situation and alternative: a utility whose coefficient is 1
    traits     by alternative and variable: what is the same in every situation, such as a store's
               size or brand. Columns of the identity matrix give each alternative a constant
    prior_sd   by coefficient: the spread of a normal prior around 0, or `inf` for none
    groups     by situation, numbered from 0, such as the customer. The covariance then allows for
               any dependence within a group (the sandwich estimator)
    """
    traits = np.empty((counts.shape[1], 0)) if traits is None else traits
    size, variables = values.shape[2] + traits.shape[1], values.shape[2]
    scores = np.empty((len(counts), size))

    def expand(coefficients: Floats) -> Expansion:
        total, information = 0.0, np.zeros((size, size))
        for rows in blocks(len(counts), counts.shape[1] * max(variables, 1)):
            chosen, x = counts[rows], np.asarray(values[rows], dtype=float)
            flat = x.reshape(chosen.size, variables)
            utility = (flat @ coefficients[:variables]).reshape(chosen.shape)
            utility += traits @ coefficients[variables:]
            if offset is not None:
                utility += offset[rows]
            if available is not None:
                utility[~available[rows]] = -1e30
            utility -= utility.max(axis=1, keepdims=True)
            pull, made = np.exp(utility), chosen.sum(axis=1)
            sums = pull.sum(axis=1)
            total += float(np.vdot(chosen, utility) - made @ np.log(sums))
            share = pull / sums[:, None]
            expected = share * made[:, None]
            means = _summed_over_alternatives(share, x, traits)
            scores[rows] = _summed_over_alternatives(chosen, x, traits) - made[:, None] * means
            information += _second_moments(expected, x, traits) - (means.T * made) @ means
        return Expansion(total, scores.sum(axis=0), information)

    first = np.zeros(size) if start is None else start
    precision = np.zeros(size) if prior_sd is None else 1 / np.square(prior_sd)
    coefficients, last = maximise(expand, first, precision)
    return with_covariance(coefficients, last, precision, scores, groups)


def _summed_over_alternatives(weights: Floats | Ints, values: Floats, traits: Floats) -> Floats:
    return np.hstack([(weights[:, None] @ values)[:, 0], weights @ traits])


def _second_moments(weights: Floats, values: Floats, traits: Floats) -> Floats:
    """Σ weight · x xᵀ, where x is an alternative's values followed by its traits."""
    weighted, shape = values * weights[..., None], (weights.size, values.shape[2])
    own = weighted.reshape(shape).T @ values.reshape(shape)
    if not traits.size:
        return np.asarray(own)
    cross = weighted.sum(axis=0).T @ traits
    return np.block([[own, cross], [cross.T, (traits.T * weights.sum(axis=0)) @ traits]])


def maximise(
    expand: Callable[[Floats], Expansion],
    start: Floats,
    precision: Floats,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, Expansion]:
    """Newton's method on a log-likelihood less Σ precision · coefficient² / 2.

    The last call of `expand` is at the coefficients that are returned.
    """

    def penalised(at: Floats) -> Expansion:
        value, slope, information = expand(at)
        penalty = float(precision @ at**2) / 2
        return Expansion(value - penalty, slope - precision * at, information + np.diag(precision))

    coefficients, now = start, penalised(start)
    for _ in range(MOST_STEPS):
        move = inverse(now.information)[0] @ now.slope
        if not move @ now.slope / 2 > tolerance:
            break
        # A full step can overshoot. The sum's own rounding must not be mistaken for that.
        least = now.value - 1e-9 * abs(now.value)
        while not (now := penalised(coefficients + move)).value >= least and move.any():
            move = move / 2 * (np.abs(move).max() > 1e-12)
        coefficients = coefficients + move
    return coefficients, now


def with_covariance(
    coefficients: Floats, last: Expansion, precision: Floats, scores: Floats, groups: Ints | None
) -> LogitFit:
    """A fit, from what `maximise` gave and each situation's part of the slope."""
    covariance, determined = inverse(last.information)
    if groups is not None:
        sums = np.column_stack([np.bincount(groups, column) for column in scores.T])
        count = np.count_nonzero(np.bincount(groups))
        spread = sums.T @ sums * count / max(count - 1, 1) + np.diag(precision)
        covariance, determined = covariance @ spread @ covariance, determined & (count > 1)
    return LogitFit(coefficients, covariance, determined, last.value)


def inverse(information: Floats) -> tuple[Floats, Mask]:
    """The inverse in the directions that have information, and the coefficients that have."""
    diagonal = np.diag(information)
    varies = diagonal > FLAT * diagonal.max(initial=1)
    scale = varies / np.sqrt(np.where(varies, diagonal, 1))  # so that units do not matter
    sizes, axes = np.linalg.eigh(information * scale * scale[:, None])
    known = sizes > FLAT * sizes.max(initial=0)
    scaled = axes[:, known] * scale[:, None]
    return scaled / sizes[known] @ scaled.T, (axes[:, ~known] ** 2).sum(axis=1) < 1e-6
