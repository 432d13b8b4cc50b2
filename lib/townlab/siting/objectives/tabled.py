"""What the objectives share that add up over demand points: a `Table`, and a tracker on it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask, blocks
from townlab.errors import check_limit
from townlab.siting.objectives._kernels import Table, gains_at, plan_value
from townlab.siting.objectives.measured import Measured

SEEN_PAIRS, ESTIMATE_PAIRS = 4_000_000, 150_000  # of a site and a point or group
LEAST_GROUPS, MOST_GROUPS, LEAST_ESTIMATE_GROUPS = 512, 8192, 64
SAMPLE = 6  # points of a group, at least, from which its values are estimated
MAX_PAIRS = 4_000_000_000  # these are measured, but never all held at once
MAX_SITES = 50_000
MAX_ODDS = 1e15  # a store with such odds has the whole of a point's spend, to the last digit


class Grouping(NamedTuple):
    """Neighbouring demand points taken together."""

    points: Ints  # in the order of their groups
    starts: Ints  # of each group in `points`

    @classmethod
    def of(cls, xy: Floats, points: Ints, most: int) -> "Grouping":
        """Halve the points again and again, as a k-d tree does, into at most `most` groups."""
        count = 2 ** int(np.log2(most))
        if len(points) <= most:
            return cls(points, np.arange(len(points)))
        order = KDTree(xy[points], leafsize=max(len(points) // count // 2, 1)).indices
        edges = np.array([0, len(points)])
        while len(edges) <= count:
            edges = np.sort(np.r_[edges, (edges[:-1] + edges[1:]) // 2])
        return cls(points[order], edges[:-1])

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.points))

    def sample(self, size: int) -> "Grouping":
        """The same groups, with `size` to twice as many of each one's points, evenly spread."""
        stride = max(len(self.points) // max(len(self.starts), 1) // size, 1)
        return Grouping(self.points[::stride], -(-self.starts // stride))

    def sums(self, values: Floats) -> Floats:
        """Over each group, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def means(self, values: Floats, weight: Floats, is_odds: bool = False) -> Floats:
        """Odds are averaged as shares, so that a lone store earns from a group what it should."""
        share = weight / self.sums(weight).repeat(self.sizes)
        means = self.sums(share * (values / (1 + values) if is_odds else values))
        return means / np.maximum(1 - means, 1 / MAX_ODDS) if is_odds else means


class Tabled(Measured):
    """A subclass gives `weight` and `values_among`, with kept and required stores open."""

    has_quick_gains = True
    is_odds = False

    @cached_property
    def weight(self) -> Floats:
        """Of each demand point, in the reward's units."""
        raise NotImplementedError

    def values_among(self, points: Ints) -> Callable[[Ints], Floats]:
        """A function that gives some rows of the table, for these points."""
        raise NotImplementedError

    def step(self, values: Floats) -> float:
        """`Table.step`, given all the values."""
        return 0.0

    def track(self, episodes: int) -> "TableTracker":
        return TableTracker(self, episodes)

    def value(self, picks: Ints) -> float:
        return plan_value(self.seen, picks)

    @cached_property
    def points(self) -> Ints:
        """The demand points that a plan can earn from."""
        points, cure = np.flatnonzero(self.weight > 0), "Use a larger cell_m, or fewer candidates."
        check_limit(len(self.sites), MAX_SITES, "candidates for this objective", cure)
        check_limit(len(self.sites) * len(points), MAX_PAIRS, "candidates × demand points", cure)
        return points

    def rows(self, sites: Ints, points: Ints) -> Iterator[Floats]:
        """The table for these sites and points, a few rows at a time."""
        values = self.values_among(points)
        return (values(sites[some]) for some in blocks(len(sites), len(points) // 4))

    def whole(self, sites: Ints, most_pairs: float = np.inf) -> Table | None:
        """The table of these sites on the demand points themselves, unless it is too large."""
        if len(sites) * len(self.points) > most_pairs:
            return None
        values = np.concatenate(
            [np.empty((0, len(self.points))), *self.rows(sites, self.points)], dtype=float
        )
        return self.table(values, self.weight[self.points], self.step(values))

    def grouped(self, grouping: Grouping, sample: int = SAMPLE) -> Table:
        """The table of all sites on groups of points."""
        some = grouping.sample(sample)
        weight = self.weight[some.points]
        rows = [
            some.means(each, weight, self.is_odds) for each in self.rows(self.sites, some.points)
        ]
        return self.table(np.concatenate(rows), grouping.sums(self.weight[grouping.points]))

    def table(self, values: Floats, weight: Floats, step: float = 0.0) -> Table:
        values = np.ascontiguousarray(values)
        return Table(values, weight, np.zeros(len(values)), self.is_odds, float(step))

    @cached_property
    def _whole_if_small(self) -> Table | None:
        most = max(
            min(SEEN_PAIRS, 4 * MOST_GROUPS * len(self.sites)), LEAST_GROUPS * len(self.sites)
        )
        return self.whole(self.sites, most if self.geography.has_zones else 4 * most)

    @cached_property
    def grouping(self) -> Grouping | None:
        """None if a search sees the points themselves."""
        if self._whole_if_small is not None:
            return None
        return Grouping.of(self.geography.demand_xy, self.points, self.most_groups)

    @property
    def most_groups(self) -> int:
        return int(np.clip(SEEN_PAIRS / max(len(self.sites), 1), LEAST_GROUPS, MOST_GROUPS))

    @cached_property
    def seen(self) -> Table:
        """The table that a search works on."""
        if self.grouping is not None:
            return self.grouped(self.grouping)
        assert self._whole_if_small is not None
        return self._whole_if_small

    @cached_property
    def seen_xy(self) -> Floats:
        """Where the points of `seen` are. A group is at its middle point."""
        groups, points = self.grouping, self.points
        if groups is not None:
            points = groups.points[groups.starts + groups.sizes // 2]
        return self.geography.demand_xy[points]

    @cached_property
    def best_values(self) -> Floats:
        return np.asarray(self.seen.values.max(axis=0))

    @cached_property
    def estimate(self) -> Table:
        """A smaller table, from which a policy's gains are estimated at every step."""
        most = max(ESTIMATE_PAIRS // max(len(self.sites), 1), LEAST_ESTIMATE_GROUPS)
        table = self.seen
        if len(table.weight) > most:
            table = self.grouped(Grouping.of(self.geography.demand_xy, self.points, most))
        return table._replace(values=np.where(table.values > 1e-20, table.values, 0).astype("f4"))

    @cached_property
    def first_gains(self) -> Floats:
        """What each site would add as the first pick, by the `estimate`."""
        return np.asarray(gains_at(self.estimate, np.zeros((1, len(self.estimate.weight))))[0])


class TableTracker:
    """See `Tracker`."""

    def __init__(self, objective: Tabled, episodes: int) -> None:
        self.objective, self.table = objective, objective.seen
        self.earned: Floats = np.zeros(episodes)
        self._levels = np.zeros((episodes, len(self.table.weight)))
        self._open = np.zeros((episodes, len(self.table.values)), dtype=bool)
        self._estimated: Floats | None = None

    def open(self, episodes: Ints, sites: Ints) -> Floats:
        table, before = self.table, self.earned[episodes]
        combine = np.add if table.is_odds else np.maximum
        self._levels[episodes] = levels = combine(self._levels[episodes], table.values[sites])
        self.earned[episodes] = self._earned_at(levels)
        self._open[episodes, sites], self._estimated = True, None
        return self.earned[episodes] - before

    def _earned_at(self, levels: Floats) -> Floats:
        worth = levels / (1 + levels) if self.table.is_odds else levels
        return np.asarray(worth @ self.table.weight)

    def gains(self, legal: Mask) -> Floats:
        return gains_at(self.table, self._levels)

    def estimated_gains(self) -> Floats:
        if self._estimated is None:
            self._estimated = gains_beside(self.objective.estimate, self._open)
        return self._estimated

    def uncovered_shares(self) -> Floats:
        return self.estimated_gains() / (self.objective.first_gains + 1e-12)

    def unmet(self) -> tuple[Floats, Floats]:
        table, level = self.table, self._levels[0]
        left = 1 / (1 + level) if table.is_odds else self.objective.best_values - level
        return self.objective.seen_xy, table.weight * left


def gains_beside(table: Table, is_open: Mask) -> Floats:
    """Episodes × sites: what each site would add. Episodes with the same sites share the work."""
    keys = is_open @ np.random.default_rng(0).random(is_open.shape[1])
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    combine = np.add if table.is_odds else np.maximum
    rows = (table.values[sites] for sites in is_open[first])
    levels = np.array([combine.reduce(each, axis=0, initial=0) for each in rows], dtype=float)
    return np.asarray(gains_at(table, levels)[same])


def common_divisor(values: Floats) -> float:
    """The largest whole number that divides them all; 0 unless all are whole."""
    values = values.ravel()
    if (values != np.round(values)).any() or values.max(initial=0) > 2**52:
        return 0.0
    whole = values.astype(np.int64)
    return 1.0 if np.gcd.reduce(whole[:10_000]) == 1 else float(np.gcd.reduce(whole))
