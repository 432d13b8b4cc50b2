"""The shortest longest trip: a search over radii, with a set covering problem at each.

A local search finds plans. A linear programme, and then an integer one, proves that no plan covers
everyone at a smaller radius. All work on a few of the points, and add those that a plan misses.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints, Mask
from townlab.siting._kernels import Links
from townlab.siting.objectives.programme import Rows, maximise
from townlab.siting.objectives.tabled import Grouping
from townlab.siting.objectives.worst import Worst
from townlab.siting.settings import SitingSettings
from townlab.siting.solvers._centre_kernels import cover_all
from townlab.siting.solvers._kernels import Rules
from townlab.siting.solvers.exact import Answer
from townlab.siting.solvers.rules import rule_rows
from townlab.siting.solvers.timer import Timer

SEARCH_WORK, TRY_WORK = 1.5e9, 1e8  # in pairs of a site and a point read: in all, and at one radius
MOVES_PER_CHOICE = 20  # at one radius, at most, for each store and site
FIRST_STEP, LAST_STEP = 0.08, 0.001  # shares by which the radius is cut
BOUND_STEPS, ROWS_AT_ONCE = 6, 64
PROOF_ENTRIES, PROOF_NODES = 400_000, 200  # for auto: in all its integer programmes, and in each


def search(
    worst: Worst,
    rules: Rules,
    start: Ints,
    s: SitingSettings,
    rng: np.random.Generator,
    timer: Timer,
) -> Answer:
    """The best picks found from `start`, and a bound."""
    sites = np.flatnonzero(rules.allowed)
    found = CentreSearch(worst, sites, rules.take(sites), np.searchsorted(sites, start), rng)
    if s.swaps != 0:
        found.shrink(timer.for_stage(0.5))
    timer.record(sites[found.best], 0.5)
    if s.prove or s.method == "exact":
        found.raise_bound(timer.for_stage(0.5))
        found.prove(timer.for_stage(1.0 if s.method == "exact" else 0.8), timer.limit_s is not None)
    first = float(found.before.max())
    value, bound = (
        (away - first) / worst.measure.per_reward for away in (found.upper, found.lower)
    )
    return Answer(sites[found.best], bound, found.lower >= found.upper, value)


@dataclass(eq=False)
class CentreSearch:
    """`upper` is the longest trip of the `best` plan. No plan's is shorter than `lower`."""

    worst: Worst
    sites: Ints
    rules: Rules
    best: Ints
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.points = np.flatnonzero(self.worst.demand)
        self.before, self.trips = (
            self.worst.before_picks[self.points],
            self.worst.trips.among(self.points),
        )
        self.away: Floats = np.empty((0, len(self.sites)))  # the points in use × sites
        self.hardness: Floats = np.empty(0)  # how often the local search has missed each
        self.in_programme: Mask = np.empty(0, dtype=bool)
        self.used: Ints = np.empty(0, dtype=np.int64)
        self.upper, self.lower = math.inf, 0.0
        self._use(np.searchsorted(self.points, self.worst.points))
        self._offer(self.best, 0.0)

    def shrink(self, timer: Timer) -> None:
        """Cut the radius while the local search can cover everyone, by less after each failure."""
        step, work, plan, radius = FIRST_STEP, SEARCH_WORK, self.best, math.inf
        moves = MOVES_PER_CHOICE * max(len(plan), 1) * len(self.sites)
        while work > 0 and self.lower < self.upper and not timer.is_up():
            if radius >= self.upper:
                radius = max(min(self.upper * (1 - step), self._just_under()), self.lower)
            needy = np.flatnonzero(self.before[self.used] > radius)
            covered_by = sparse.csr_array(self.away[needy] <= radius)
            links, weight = (
                (Links.of(covered_by.T.tocsr()), Links.of(covered_by)),
                np.ones(len(needy)),
            )
            is_last = radius == self._just_under() or step <= LAST_STEP
            effort, seed = 3 if is_last else 1, int(self.rng.integers(1, 2**63))
            limits = min(effort * TRY_WORK, work), effort * moves
            plan, is_cover, done = cover_all(*links, self.rules, plan, weight, *limits, seed)
            self.hardness[needy] += weight - 1
            work -= done + 4 * self.away.size + 10 * len(plan) * len(self.points)
            if is_cover:
                self._offer(plan, radius)
            elif is_last:
                return
            else:
                step, plan, radius = step / 3, self.best, math.inf

    def raise_bound(self, timer: Timer) -> None:
        """Bisect on the radius at which even divided stores cannot cover everyone."""
        high = self.upper
        self.in_programme[np.argsort(-self.hardness, kind="stable")[: 2 * ROWS_AT_ONCE]] = True
        for _ in range(BOUND_STEPS):
            if self.lower >= high or timer.is_up():
                return
            radius = max(high * 0.85, (self.lower + high) / 2)
            while (x := self._solve(radius, timer, is_whole=False)) is not None:
                if not self._add_rows(radius, (self.away <= radius) @ x, 0.99):
                    break
            if self.lower <= radius:
                high = radius

    def prove(self, timer: Timer, is_timed: bool) -> None:
        """Ask HiGHS for a better plan until it proves that there is none."""
        entries, nodes = (math.inf, None) if is_timed else (PROOF_ENTRIES, PROOF_NODES)
        while self.lower < self.upper and not timer.is_up():
            radius = self._just_under()
            size = int((self.away[self.in_programme] <= radius).sum()) + len(
                self.rules.conflicts.items
            )
            if size > entries / 10:
                return
            entries -= size + 1000
            if (x := self._solve(radius, timer, is_whole=True, nodes=nodes)) is not None:
                self._offer(np.flatnonzero(x > 0.5), radius)
                self._add_rows(radius, (self.away <= radius) @ x, 0.5)
            elif self.lower <= radius:  # HiGHS ran out of nodes or time
                return

    def _solve(
        self, radius: float, timer: Timer, *, is_whole: bool, nodes: int | None = None
    ) -> Floats | None:
        """Sites that cover the programme's points. If there are none, the bound rises."""
        away = self.away[self.in_programme & (self.before[self.used] > radius)]
        counts, spacing, *budget = rule_rows(self.rules)
        rows = [Rows(away <= radius, low=1), counts, *budget, *[spacing] * is_whole]
        # Any plan will do. One that covers many of the other points is likelier to cover them all.
        rewards = (self.away <= radius).sum(axis=0) * (1.0 - is_whole)
        options = {"mip_rel_gap": 1e9}
        count = len(rewards) * is_whole
        found = maximise(
            rewards, rows, count, limit_s=timer.left_s, max_nodes=nodes, options=options
        )
        if found.timed_out:
            timer.note_hit()
        if found.bound == -math.inf:
            self.lower = float(self.away.min(where=self.away > radius, initial=self.upper))
        return found.x

    def _add_rows(self, radius: float, times_covered: Floats, least: float) -> bool:
        """Add some of the points that are covered too little, and say whether there are any."""
        missed = (times_covered < least) & (self.before[self.used] > radius) & ~self.in_programme
        priority = times_covered[missed] + 0.3 * self.rng.random(missed.sum())
        self.in_programme[np.flatnonzero(missed)[np.argsort(priority)[:ROWS_AT_ONCE]]] = True
        return bool(missed.any())

    def _offer(self, plan: Ints, radius: float) -> None:
        """Measure a plan on all points, and use the farthest of those beyond the radius."""
        away = self.before.copy()
        for site in plan:
            np.minimum(away, self.trips(self.sites[[site]])[0], out=away)
        if away.max() < self.upper:
            self.best, self.upper = plan, float(away.max())
        beyond = np.flatnonzero(away > radius)
        groups = Grouping.of(
            self.worst.geography.demand_xy[self.points], beyond[:: len(beyond) // 20_000 + 1], 32
        )
        farthest = [
            some[away[some].argmax()] for some in np.split(groups.points, groups.starts)[1:]
        ]
        self._use(np.setdiff1d(np.array([*farthest, away.argmax()]), self.used))

    def _use(self, rows: Ints) -> None:
        away = self.worst.trips.among(self.points[rows])(self.sites).T
        away = np.minimum(away, self.before[rows, None])
        self.used, self.away = np.r_[self.used, rows], np.vstack([self.away, away])
        self.hardness = np.r_[self.hardness, np.zeros(len(rows))]
        self.in_programme = np.r_[self.in_programme, np.zeros(len(rows), dtype=bool)]
        self.lower = float(away.min(axis=1).max(initial=self.lower))

    def _just_under(self) -> float:
        """A radius that admits every shorter trip. With all points in use, it is such a trip."""
        if len(self.used) < len(self.points):
            return float(np.nextafter(self.upper, 0))
        return float(self.away.max(where=self.away < self.upper, initial=0))
