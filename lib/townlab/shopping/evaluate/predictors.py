"""Simple predictions of the held-out trips, and XGBoost's. Each sees only what came before.

Their parameters are fitted to the training weeks, and their counts are kept up to date.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from townlab.arrays import Floats, Ints, Mask, blocks
from townlab.shopping.data.calendar import DAY
from townlab.shopping.data.geography import Geography
from townlab.shopping.data.visits import Visits
from townlab.shopping.estimation import when
from townlab.shopping.estimation.fitting import LEAST_STAYS, STAYS_PER_TRIP, fitted_customers
from townlab.shopping.estimation.habits import Habits

MOST_FITTED_PAIRS = 300_000  # of customer and store
TREES = 100
BOOSTING = {"max_depth": 4, "eta": 0.1, "min_child_weight": 10, "max_bin": 64, "nthread": 1}
PRIOR_DAYS = 14  # of everyone's rate, which is added to a customer's own


def store_predictions(
    visits: Visits, geography: Geography, scored: Mask, floor_km: float
) -> dict[str, Floats]:
    """By method: the probability of the store that each `scored` trip went to."""
    trips = pd.DataFrame({"customer": visits.customer, "store": visits.store})
    made, made_here, everyones = (
        trips.groupby(keys).cumcount().to_numpy()
        for keys in ("customer", ["customer", "store"], "store")
    )
    popularity = (everyones + 1) / (np.arange(len(trips)) + visits.stores.open.sum())
    repeats = trips.groupby("customer")["store"].shift().to_numpy() == visits.store
    fitted = fitted_customers(visits)
    training = (visits.step < visits.cut) & fitted[visits.customer]
    later = np.flatnonzero(training & (made > 0))

    def with_habit(rows: Any, log_prior_trips: float, share: Floats) -> Floats:
        prior = np.exp(log_prior_trips)
        return np.asarray((made_here[rows] + prior * share) / (made[rows] + prior))

    def own_shares(at: Floats, rows: Any) -> Floats:
        return with_habit(rows, at[0], popularity[rows])

    def previous_store(at: Floats, rows: Any) -> Floats:
        return np.asarray(expit(at[0]) * repeats[rows] + expit(-at[0]) * popularity[rows])

    def huff(at: Floats, rows: Ints) -> Floats:
        return _huff_shares(at, visits, geography, rows, floor_km)

    def huff_with_habit(at: Floats, rows: Ints) -> Floats:
        return with_habit(rows, at[2], huff(at[:2], rows))

    rows = np.flatnonzero(scored)
    found = {
        "Popularity": popularity[rows],
        "Own shares": own_shares(_fitted(own_shares, [0], later), rows),
        "Previous store": previous_store(_fitted(previous_store, [0], later), rows),
    }
    if geography.is_located:
        stride = -(-int(fitted.sum()) * len(visits.stores) // MOST_FITTED_PAIRS)
        some = np.flatnonzero(training & ((fitted.cumsum() - 1) % stride == 0)[visits.customer])
        found["Fitted Huff"] = huff(exponents := _fitted(huff, [-1, 0], some), rows)
        found["Huff with habit"] = huff_with_habit(
            _fitted(huff_with_habit, [*exponents, 1], some), rows
        )
    return found


def _fitted(probability: Callable[[Floats, Ints], Floats], start: list[Any], rows: Ints) -> Floats:
    """The parameters with the most likelihood on those trips."""

    def loss(at: Floats) -> float:
        return float(-np.log(probability(at, rows) + 1e-30).sum() / max(len(rows), 1))

    return np.asarray(minimize(loss, start, bounds=[(-12, 12)] * len(start), tol=1e-6).x)


def _huff_shares(
    exponents: Floats, visits: Visits, geography: Geography, rows: Ints, floor_km: float
) -> Floats:
    """Huff's probability of each trip's store, among those that may have been open that day."""
    is_open, period = visits.periods
    row, customer = pd.factorize(visits.customer[rows])
    appeal, sums = (
        visits.stores.floor_area_m2 ** exponents[1],
        np.empty((len(customer), len(is_open))),
    )

    def nearness(km: Floats) -> Floats:
        return np.asarray(np.maximum(km, floor_km, dtype=float) ** exponents[0])

    for part in blocks(len(customer), len(appeal)):
        sums[part] = nearness(geography.km[customer[part]]) @ (is_open * appeal).T
    store = visits.store[rows]
    pull = nearness(geography.km[visits.customer[rows], store]) * appeal[store]
    return np.asarray(pull / sums[row, period[visits.step[rows] // DAY]])


class DailyPredictors:
    """Whether each watched customer shops on a day. XGBoost gets the estimated model's terms."""

    def __init__(self, visits: Visits, watched: Mask) -> None:
        self.visits, self.watched, self.rng = visits, watched, np.random.default_rng(0)
        days = np.count_nonzero(visits.steps < visits.cut) / DAY * watched.sum()
        made = np.count_nonzero(watched[visits.customer] & (visits.step < visits.cut))
        self.kept_share = min(max(LEAST_STAYS, STAYS_PER_TRIP * made) / days, 1.0)
        self._days = np.zeros((2, len(watched)))  # since the first trip: with a trip, and all
        self._training: list[tuple[Floats, Mask]] = []
        self._held_out: list[tuple[Floats, Floats, Floats]] = []

    def observe(self, habits: Habits, morning: int) -> None:
        went, known = (
            self.visits.shopping(morning, morning + DAY),
            self.watched & (habits.trips > 0),
        )
        if morning >= self.visits.cut:
            who = np.flatnonzero(self.watched)
            shopped, days = self._days[:, who]
            rate = (shopped.sum() + 1) / (days.sum() + 2)
            own = (shopped + PRIOR_DAYS * rate) / (days + PRIOR_DAYS)
            self._held_out.append(
                (when.terms_of(habits, who, morning).T, np.full(len(who), rate), own)
            )
        elif morning + DAY - 1 <= self.visits.cut:
            who = np.flatnonzero(known & (went | (self.rng.random(len(went)) < self.kept_share)))
            self._training.append((when.terms_of(habits, who, morning).T, went[who]))
        self._days += went & known, known

    def predictions(self) -> dict[str, Floats]:
        """By method, for each held-out day in turn."""
        terms, rate, own = map(np.concatenate, zip(*self._held_out, strict=True))
        found = {"Popularity": rate, "Own shares": own}
        if any(went.any() for _, went in self._training):
            import xgboost

            known, went = map(np.concatenate, zip(*self._training, strict=True))
            varies = np.ptp(known, axis=0) > 0
            rows = xgboost.QuantileDMatrix(
                known[:, varies], went, nthread=1, max_bin=BOOSTING["max_bin"]
            )
            booster = xgboost.train({"objective": "binary:logistic", **BOOSTING}, rows, TREES)
            log_odds = booster.inplace_predict(terms[:, varies], predict_type="margin")
            found["XGBoost"] = expit(log_odds + np.log(self.kept_share), dtype=float)
        return found
