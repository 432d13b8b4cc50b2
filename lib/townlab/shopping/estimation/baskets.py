"""The value of a basket: the customer's usual one, times a power of the wait, times noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.shopping.data.calendar import DAY, IS_WEEKEND, WEEK
from townlab.shopping.estimation.habits import Habits
from townlab.spatial.logit import Expansion, maximise, with_covariance

TERMS = ("constant", "ln wait", "shopped today", "weekend")
LOG_WAIT = 1
NOISE_BANDS = 200


def terms_of(habits: Habits, customer: Ints, step: int) -> Floats:
    """By customer: `TERMS`, and then the number and the sum of their baskets so far."""
    last_trip, has_past = habits.last_trip[customer], habits.trips[customer] > 0
    gaps_waited = (step - last_trip) * habits.pace(customer, step) / WEEK
    columns = (
        np.ones(len(customer)),
        np.log(np.clip(gaps_waited, 0.05, 4)) * has_past,
        (last_trip // DAY == step // DAY) & has_past,
        np.full(len(customer), IS_WEEKEND[step % WEEK]),
        *habits.baskets[customer].T,
    )
    return np.array(columns, dtype=float).T


@dataclass(frozen=True, eq=False)
class Baskets:
    """Fitted by Poisson quasi-likelihood, which fits the mean and not the mean logarithm."""

    coefficients: Floats
    errors: Floats
    mean: Floats  # one number: everyone's mean basket, which counts as one of each customer's
    noise: Floats  # equally likely factors, whose mean is 1

    @classmethod
    def fit(cls, terms: Floats, spend: Floats, customer: Ints) -> Self:
        mean = np.array(max(spend.mean(dtype=float), 1e-9))
        values, usual, spend = terms[:, : len(TERMS)], _usual(terms, mean) / mean, spend / mean

        def expand(coefficients: Floats) -> Expansion:
            effect = values @ coefficients
            fitted = usual * np.exp(effect)
            information = (values.T * fitted) @ values
            return Expansion(spend @ effect - fitted.sum(), (spend - fitted) @ values, information)

        precision = np.ones(len(TERMS))
        coefficients, last = maximise(expand, np.zeros(len(TERMS)), precision)
        fitted = usual * np.exp(values @ coefficients)
        scores = values * (spend - fitted)[:, None]
        fit = with_covariance(coefficients, last, precision, scores, customer)
        # A band holds at least ten baskets, so that none is one customer's alone.
        bands = np.array_split(np.sort(spend / fitted), np.clip(len(spend) // 10, 1, NOISE_BANDS))
        noise = np.array([band.mean() for band in bands]) + 1e-9
        # On average a basket equals the usual one, so a trend in the log does not go on growing.
        coefficients[0] -= np.log(fitted.sum() / usual.sum())
        return cls(coefficients, fit.standard_errors, mean, noise / noise.mean())

    def draw(self, terms: Floats, uniform: Floats) -> Floats:
        """A basket for each row of `terms`, from one random number each."""
        expected = _usual(terms, self.mean) * np.exp(terms[:, : len(TERMS)] @ self.coefficients)
        return np.asarray(expected * self.noise[(uniform * len(self.noise)).astype(np.int64)])


def _usual(terms: Floats, mean: Floats) -> Floats:
    return np.asarray((terms[:, -1] + mean) / (terms[:, -2] + 1))
