"""Distance: the mean trip to the nearest of our stores. This is the p-median problem."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places
from townlab.siting.data.trips import Trips
from townlab.siting.objectives.measured import Measure
from townlab.siting.objectives.tabled import Tabled, common_divisor


class Distance(Tabled):
    """C of equation 11 is minus the mean km or minutes. A site's value is what it saves."""

    name, statistic = "distance", "mean"

    def __init__(
        self, geography: Geography, trips: Trips, kept: Ints | None = None, closing: bool = False
    ) -> None:
        super().__init__(geography, kept=kept, closing=closing)
        self.trips = trips
        self.unit = "minutes" if geography.settings.minutes else "m"

    def keeping(self, kept: Ints | None = None) -> Self:
        return type(self)(self.geography, self.trips, kept, kept is None)

    @property
    def measure(self) -> Measure:
        per_reward = (1000 if self.unit == "m" else 1) / self.geography.settings.coverage_weight
        return Measure(f"{self.statistic}_{self.unit}", self.unit, -per_reward)

    @cached_property
    def demand(self) -> Floats:
        """0 for a point with no route to any site, since no plan can help it."""
        if not (demand := self.geography.demand * self.has_route).any():
            raise InputError("Nobody has a route to any candidate. Check the distances.")
        return demand

    @cached_property
    def weight(self) -> Floats:
        return self.demand / self.demand.sum() / -self.measure.per_reward

    def values_among(self, points: Ints) -> Callable[[Ints], Floats]:
        away, before = self.trips.among(points), self.before_picks[points]
        return lambda sites: np.maximum(before - away(sites), 0)

    def step(self, values: Floats) -> float:
        whole = common_divisor(self.demand)
        return whole and whole * common_divisor(values) * float(
            self.weight.sum() / self.demand.sum()
        )

    def reward(self, stores: Places, added_coverage: float) -> float:
        return float(self.weight @ (self.capped(self.no_stores) - self.capped(stores)))

    def measures(self, stores: Places) -> dict[str, float]:
        return self.describe(self.by_point(stores))

    def describe(self, away: Floats) -> dict[str, float]:
        """The measures of these trips, over the demand that has a route."""
        reached = (self.demand > 0) & np.isfinite(away)
        away, demand = away[reached], self.demand[reached]
        total = float(demand @ away) if len(away) else np.nan
        numbers = {
            f"mean_{self.unit}": total / max(float(demand.sum()), 1e-300),
            f"worst_{self.unit}": float(away.max()) if len(away) else np.nan,
            f"total_{self.unit}": total,
        }
        return {self.measure.key: numbers[self.measure.key], **numbers}

    def faults(self, stores: Places) -> list[str]:
        share = self.demand @ np.isinf(self.by_point(stores)) / self.demand.sum()
        said = f"{100 * share:.3g}% of demand has no route to any of our stores, and is left out."
        return [said] if share else []

    def by_point(self, stores: Places) -> Floats:
        """The trip to the nearest of our stores; inf if there is no route."""
        if not len(stores):
            return self._existing
        xy = self.geography.demand_xy
        return self.remembered(stores, lambda: np.minimum(self._existing, stores.nearest(xy)[0]))

    def by_store(self, stores: Places) -> dict[str, Floats]:
        """The people for whom each store is our nearest, and the measure as the stores open."""
        away, store, so_far = self._existing, np.full(len(self.demand), -1), []
        for number, trips in enumerate(self.trips.each(stores)):
            store[trips < away] = number
            away = np.minimum(away, trips)
            so_far.append(self.describe(away)[self.measure.key])
        g, served = self.geography, store >= 0
        people = np.bincount(store[served], g.people[served], len(stores))
        hidden = g.too_few(served, store[served], len(stores))
        return {
            "people_nearest": np.where(hidden, np.nan, people),
            f"{self.measure.key}_so_far": np.array(so_far, dtype=float),
        }

    @property
    def notes(self) -> list[str]:
        demand = self.geography.demand
        share = demand @ ~self.has_route / demand.sum()
        said = f"{100 * share:.3g}% of demand has no route to any site, and is left out."
        return [said] if share else []

    def capped(self, stores: Places) -> Floats:
        """`by_point`, with a finite length for a point that reaches no store."""
        return np.minimum(self.by_point(stores), self._no_route)

    @cached_property
    def before_picks(self) -> Floats:
        return self.capped(self.required)

    @cached_property
    def _existing(self) -> Floats:
        g = self.geography
        if len(self.kept) == len(g.serving):
            return g.nearest_serving[0]
        return g.own.take(self.kept).nearest(g.demand_xy)[0]

    @cached_property
    def has_route(self) -> Mask:
        return self.trips.reach_any() | np.isfinite(self.geography.nearest_serving[0])

    @cached_property
    def _no_route(self) -> Floats:
        """Where routes are missing, so long that reaching one more point outweighs all else."""
        longest, demand = np.full(len(self.demand), self.trips.longest), self.demand
        if not self.trips.has_gaps:
            return longest
        times = np.ceil(1 + demand.sum() / np.maximum(demand, 1e-6 * demand.max()))
        return np.asarray((longest + 1) * times)
