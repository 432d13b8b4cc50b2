"""Worst: the longest trip that anyone has to the nearest of our stores. The p-centre problem.

Most single stores do not shorten the longest trip at all. So the table, which breaks greedy's ties
and gives a policy its gains, holds a smooth stand-in: the fourth power of each trip.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.siting.data.places import Places
from townlab.siting.objectives._kernels import Table, largest_left, level_of
from townlab.siting.objectives.distance import Distance
from townlab.siting.objectives.tabled import Grouping, TableTracker

POWER = 4
TIE_BREAK = 1e-9


class Worst(Distance):
    """C of equation 11 is minus the longest km or minutes. Any demand above 0 counts alike."""

    name, statistic = "worst", "worst"

    def track(self, episodes: int) -> "WorstTracker":
        return WorstTracker(self, episodes)

    def value(self, picks: Ints) -> float:
        return float(self.earned(np.array((self.powers - level_of(self.seen, picks)).max())))

    def reward(self, stores: Places, added_coverage: float) -> float:
        before, after = (
            self.capped(each)[self.demand > 0].max() for each in (self.no_stores, stores)
        )
        return float((after - before) / self.measure.per_reward)

    def earned(self, largest_power: Floats) -> Floats:
        """The reward, from the largest of `powers` that is left."""
        shortened = self.powers.max() ** (1 / POWER) - np.maximum(largest_power, 0) ** (1 / POWER)
        return np.asarray(shortened * (self.trips.longest + 1) / -self.measure.per_reward)

    @cached_property
    def weight(self) -> Floats:
        """1 for a sample of the points: of each group, the one farthest from the city's middle."""
        xy = self.geography.demand_xy
        groups = Grouping.of(xy, np.flatnonzero(self.demand), self.most_groups)
        outward = np.hypot(*(xy[groups.points] - xy.mean(axis=0)).T)
        order = np.lexsort((-outward, np.arange(len(groups.starts)).repeat(groups.sizes)))
        return np.bincount(groups.points[order[groups.starts]], minlength=len(xy)).astype(float)

    @cached_property
    def powers(self) -> Floats:
        """Of the trips from the sample, before any pick."""
        return self._power(self.before_picks[self.points])

    def values_among(self, points: Ints) -> Callable[[Ints], Floats]:
        away, before = self.trips.among(points), self._power(self.before_picks[points])
        return lambda sites: np.maximum(before - self._power(away(sites)), 0)

    def step(self, values: Floats) -> float:
        return 0.0

    @cached_property
    def _whole_if_small(self) -> Table | None:
        return self.whole(self.sites)

    @cached_property
    def _no_route(self) -> Floats:
        return np.full(len(self.demand), (self.trips.longest + 1) * (1 + self.trips.has_gaps))

    def _power(self, away: Floats) -> Floats:
        return np.square(np.square(np.divide(away, self.trips.longest + 1, dtype=float)))


class WorstTracker(TableTracker):
    """See `Tracker`."""

    objective: Worst

    def gains(self, legal: Mask) -> Floats:
        worst, smooth = self.objective, self.estimated_gains()
        left = [largest_left(self.table.values, worst.powers, level) for level in self._levels]
        ties = TIE_BREAK * smooth / (smooth.max(axis=1, keepdims=True) + 1e-300)
        return np.asarray(worst.earned(np.array(left)) - self.earned[:, None] + ties)

    def _earned_at(self, levels: Floats) -> Floats:
        return self.objective.earned((self.objective.powers - levels).max(axis=1))
