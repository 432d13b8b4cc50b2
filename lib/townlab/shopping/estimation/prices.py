"""How promotions change a store's utility, estimated from their changes from week to week."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from townlab.arrays import Floats, Ints, Mask
from townlab.shopping.data.calendar import DAY
from townlab.shopping.data.tables import Stores
from townlab.shopping.estimation.replay import Replay
from townlab.shopping.estimation.where import StoreChoice
from townlab.spatial.logit import fit_logit

TERMS = ("discount", "featured")
ASSUMED_RESPONSE = 2.0  # 10% off then multiplies a store's odds by 1.22
MOST_CELLS = 6_000_000  # of trip and store
LEAST_WEEKS = 8


@dataclass(frozen=True, eq=False)
class PriceResponse:
    """Utility for each unit of `TERMS`. NaN where there is no estimate."""

    coefficients: Floats = field(default_factory=lambda: np.full(len(TERMS), np.nan))
    errors: Floats = field(default_factory=lambda: np.full(len(TERMS), np.nan))

    @classmethod
    def fit(cls, promotions: pd.DataFrame, replay: Replay, where: StoreChoice) -> Self:
        """A logit on the training trips, on top of the utilities of `where`.

        Each store's mean is taken off, so that a store which always promotes is not compared with
        one which never does. The errors allow for what is common to a customer's trips or to a
        week's, whichever gives the larger.
        """
        visits = replay.visits
        stores, open_on = visits.stores, visits.open_in_training
        by_day, covered = _by_day(promotions, stores, visits.first_day, len(open_on))
        counted = (open_on & covered[:, None])[..., None]
        by_day -= (by_day * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
        by_day[np.abs(by_day) < 1e-9] = 0
        wanted = visits.step < visits.cut
        wanted[wanted] = covered[visits.step[wanted] // DAY]
        wanted &= np.arange(len(wanted)) % (1 + wanted.sum() * len(stores) // MOST_CELLS) == 0
        day = visits.step[wanted] // DAY
        if len(np.unique(day // 7)) < LEAST_WEEKS:
            return cls()

        usual = []
        for step in replay.steps(visits.cut):
            for rows in replay.trips():
                sources = replay.sources(rows.start + np.flatnonzero(wanted[rows]), step)
                usual.append(where.probabilities(sources))
        counts = visits.store[wanted, None] == np.arange(len(stores))
        values, offset = by_day.astype(np.float32)[day], np.log(np.concatenate(usual) + 1e-20)

        def fitted(groups: Ints, start: Floats | None) -> tuple[Floats, Floats]:
            available = open_on[day] | counts
            given = counts.astype(np.float32)
            fit = fit_logit(
                values, given, available=available, offset=offset, groups=groups, start=start
            )
            return fit.coefficients, fit.standard_errors

        coefficients, by_week = fitted(day // 7, None)
        errors = np.maximum(by_week, fitted(visits.customer[wanted], coefficients)[1])
        return cls(*np.where(np.isfinite(errors), [coefficients, errors], np.nan))

    def to_discounts(self, given: float | None) -> float:
        """The setting, or else the estimate, or else the assumption. A discount never repels."""
        if given is not None:
            return given
        return max(float(np.nan_to_num(self.coefficients[0], nan=ASSUMED_RESPONSE)), 0.0)


def _by_day(
    promotions: pd.DataFrame, stores: Stores, first_day: np.datetime64, days: int
) -> tuple[Floats, Mask]:
    """`TERMS` by day and store, with 0 where there is no row, and the days that the table spans."""
    store = pd.Index(stores.ids).get_indexer(promotions["store"].astype(str))
    begins = (promotions["week"].to_numpy().astype("datetime64[D]") - first_day).astype(np.int64)
    values = promotions.reindex(columns=list(TERMS)).fillna(0).to_numpy(float)
    table = np.zeros((days, len(stores), len(TERMS)))
    for later in range(6, -1, -1):  # where weeks overlap, the one that began last counts
        rows = (store >= 0) & (begins + later >= 0) & (begins + later < days)
        table[begins[rows] + later, store[rows]] = values[rows]
    day = np.arange(days)
    return table, (day >= begins.min(initial=days)) & (day < begins.max(initial=-7) + 7)
