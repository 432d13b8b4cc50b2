"""What each plan sells in each run of a market, and what that changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from townlab.arrays import Floats
from townlab.studies import statistics
from townlab.studies.plans import CLOSURES, NOTHING

TRAVEL = {
    "trip_km": "mean trip",
    "nearest_km": "to the nearest store",
    "nearest_own_km": "to our nearest store",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """One plan. Each array has a row for each run."""

    stores: pd.DataFrame  # id, kind (own, rival or new), x, y and open. New stores come last
    sales: Floats  # a column for each store
    travel: Mapping[str, Floats]  # by income group, with a column for each of `TRAVEL`

    def total(self, *kinds: str) -> Floats:
        return np.asarray(self.sales @ self.stores["kind"].isin(kinds).to_numpy())


def sales_effects(before: Outcome, after: Outcome, closures_alone: Outcome) -> dict[str, Floats]:
    """new_store_sales = won_from_rivals + taken_from_own + lost_by_closing + market_growth."""
    new = after.total("new")
    won = before.total("rival") - after.total("rival")
    lost = before.total("own") - closures_alone.total("own")
    taken = closures_alone.total("own") - after.total("own")
    growth = new - won - taken - lost
    return {
        "net_gain": new - taken - lost,
        "new_store_sales": new,
        "won_from_rivals": won,
        "taken_from_own": taken,
        "lost_by_closing": lost,
        # Without the rounding error of the sums.
        "market_growth": np.where(np.abs(growth) < 1e-9 * before.sales.sum(axis=1), 0, growth),
        "trip_km_change": after.travel["all"][:, 0] - before.travel["all"][:, 0],
    }


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Every plan in the same runs, so that a difference between two is due to the plans.

    In a forecast, the first run has the best estimate of every parameter, and the others have
    random draws. Runs of the agents are replicates, whose mean is the best estimate.
    """

    of: Mapping[str, Outcome]
    seeds: Sequence[int]
    is_forecast: bool

    @property
    def plans(self) -> list[str]:
        return [plan for plan in self.of if plan != NOTHING]

    def best(self, values: Floats) -> Floats:
        """The best estimate, from a row for each run."""
        return np.asarray(values[0] if self.is_forecast else values.mean(axis=0))

    def interval(self, values: ArrayLike) -> statistics.Interval:
        """The best estimate and its 95% interval, from a value for each run."""
        if self.is_forecast:
            return statistics.range_of_draws(values)
        return statistics.mean_interval(values)

    def effects(self, plan: str) -> dict[str, Floats]:
        """`sales_effects` of the plan."""
        before, after = self.of[NOTHING], self.of[plan]
        opens = (after.stores["kind"] == "new").any()
        return sales_effects(before, after, self.of.get(CLOSURES, before) if opens else after)

    def runs(self) -> pd.DataFrame:
        """The effects, with a row for each plan and run."""
        parts = [{"plan": plan, "seed": self.seeds, **self.effects(plan)} for plan in self.plans]
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    def changes(self, plan: str) -> Floats:
        """Each store's sales with the plan, less those without it."""
        before, after = self.of[NOTHING].sales, self.of[plan].sales
        return after - np.pad(before, [(0, 0), (0, after.shape[1] - before.shape[1])])
