"""The best plan on a `Table`: annealed interchange, a Lagrangian bound, and branch and bound.

The bound gives each point a multiplier μ, such that for every plan

    worth of the point  ≤  μ + Σ h(value of the site), over the plan's sites.

The sum over points then splits by site, so no plan exceeds Σ weight · μ plus the largest of the
sites' own sums. Where a point counts its best site, h(v) = max(v − μ, 0). That is the usual bound
for the p-median problem. For odds b, h is the tangent of b / (1 + b) at the share √μ, less μ; above
that share it is the curve itself, less μ. This h is concave and h(0) = 0, so the h of a sum of
odds is at most the sum of their h.
"""

import heapq
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.siting.objectives._kernels import Table, level_of, plan_value
from townlab.siting.solvers import _kernels
from townlab.siting.solvers._bound_kernels import FREE, OPEN, SHUT, Relaxed, relax
from townlab.siting.solvers._kernels import Ranked, Rules
from townlab.siting.solvers.exact import Answer
from townlab.siting.solvers.timer import Timer

# Work is counted in entries of the table, of which one core reads one or two billion a second.
ROUNDS = (0.04, 0.16, 0.3, 0.5)  # the share of annealing's work in each
ANNEALING_WORK, BOUND_WORK, BRANCHING_WORK = 4e8, 6e8, 3.5e8
MOVES_PER_CHOICE = 10  # at most, for each store and site
HOT, COLD = 0.05, 0.002  # temperatures, as shares of what a plan typically loses without a store
ROOT_STEPS, NODE_STEPS = 400, np.geomspace(1.0, 0.2, 25)
MOST_QUEUED_BYTES = 200_000_000


class Branch(NamedTuple):
    """Some decisions, and the bound of the branch from which they came."""

    minus_bound: float  # so that a heap gives the highest bound first
    number: int
    status: NDArray[np.int8]
    multiplier: Floats


@dataclass(eq=False)
class TableSearch:
    """Holds the best plan so far, and only the sites that could be in a better one."""

    table: Table
    rules: Rules
    best: Ints
    rng: np.random.Generator
    timer: Timer

    def __post_init__(self) -> None:
        self.sites = np.arange(len(self.table.values))  # the first numbers of those that are left
        self.value, self.bound = plan_value(self.table, self.best), math.inf
        self.multiplier, self.moves = multiplier_at(self.table, self.best), 0
        self._keep(np.flatnonzero(self.rules.allowed))

    @property
    def target(self) -> float:
        """A branch whose bound is no higher holds no better plan."""
        rounding = 1e-10 * abs(self.value) + 1e-14
        return self.value + max(self.table.step * (1 - 1e-4), rounding)

    @property
    def answer(self) -> Answer:
        if self.bound <= self.target:
            return Answer(self.sites[self.best], self.value, True, self.value)
        bound, step = self.bound, self.table.step
        if step and math.isfinite(bound):
            bound = self.value + step * math.floor((bound - self.value) / step + 1e-4)
        return Answer(self.sites[self.best], bound, False, self.value)

    def run(self, swaps: int | None = None, branching: float = BRANCHING_WORK) -> Answer:
        """Anneal and bound by turns, since a better plan rules out more sites. Then branch.

        Annealing goes on for at least `swaps` moves, unless the plan is proved best before that.
        """
        effort = swaps != 0
        for number, share in enumerate(ROUNDS):
            self.anneal(self.best, effort * share * ANNEALING_WORK)
            relaxed = self.relax(0.5 if number else 1.5)
            if self.bound <= self.target or self.timer.is_up():
                return self.answer
            status = np.full(len(self.sites), FREE, dtype=np.int8)
            if (plan := self._plan_near(status, relaxed)) is not None:
                self.anneal(plan, effort * share * ANNEALING_WORK / 2, hot=2 * COLD)
            self._keep(np.flatnonzero(relaxed.if_open > self.target))
        while self.moves < (swaps or 0) and len(self.best) and not self.timer.is_up():
            self.anneal(self.best, ANNEALING_WORK)
        self.branch(branching)
        return self.answer

    def anneal(self, start: Ints, work: float, hot: float = HOT) -> None:
        """One run from `start`."""
        if not len(start) or not work or self.timer.is_up():
            return
        typical = typical_loss(self.table, start) + 1e-14
        heat = hot * typical, COLD * typical
        moves = math.ceil(MOVES_PER_CHOICE * len(start) * len(self.sites) * work / ANNEALING_WORK)
        arrays, seed = (self.table, self.ranked, self.rules), int(self.rng.integers(1, 2**63))
        plan, moves = _kernels.interchange(*arrays, start, work, moves + 20, *heat, seed)
        self.moves += moves
        self._offer(plan)

    def relax(self, first_step: float) -> Relaxed:
        """Improve the multipliers and the bound, with every site free."""
        status = np.full(len(self.sites), FREE, dtype=np.int8)
        once = self._relax(status.copy(), self.multiplier, np.zeros(1), prune=False)
        steps = int(np.clip(BOUND_WORK / len(ROUNDS) / (once.work + 1), 30, ROOT_STEPS))
        sizes = np.geomspace(first_step, 0.01, 1 if self.timer.is_up() else steps)
        relaxed = self._relax(status, self.multiplier, sizes, prune=True)
        self.bound = min(self.bound, max(relaxed.bound, self.value))
        return relaxed

    def relax_widely(self) -> None:
        """Improve the multipliers for all sites, in steps that look at the likeliest ones only."""
        for _ in range(2):
            status = np.full(len(self.sites), FREE, dtype=np.int8)
            if_open = self._relax(status, self.multiplier, np.zeros(1), prune=False).if_open
            count = max(len(status) // 6, 10 * len(self.best))
            status[np.argsort(-if_open, kind="stable")[count:]] = SHUT
            status[self.best] = FREE
            if not self.timer.is_up():
                self._relax(status, self.multiplier, np.geomspace(0.5, 0.02, 50), prune=False)

    def branch(self, work: float) -> None:
        """Split the branch with the highest bound, until none is left or the work is done."""
        numbers, status = itertools.count(), np.full(len(self.sites), FREE, dtype=np.int8)
        queue = [Branch(-self.bound, next(numbers), status, self.multiplier)]
        stack: list[Branch] = []
        most_queued = MOST_QUEUED_BYTES // (self.multiplier.nbytes + status.nbytes + 400)
        while (queue or stack) and work > 0 and not self.timer.is_up():
            parent = stack.pop() if stack else heapq.heappop(queue)
            if -parent.minus_bound <= self.target:
                continue
            status, multiplier = parent.status, parent.multiplier.copy()
            relaxed = self._relax(status, multiplier, NODE_STEPS, prune=True)
            work -= relaxed.work + 200_000
            if relaxed.bound <= self.target:
                continue
            if (plan := self._plan_near(status, relaxed)) is not None:
                self._offer(plan)
            for bound, decided in self._split(status, relaxed):
                child = Branch(max(-bound, parent.minus_bound), next(numbers), decided, multiplier)
                if len(queue) < most_queued:
                    heapq.heappush(queue, child)
                else:  # depth first, which needs little memory
                    stack.append(child)
        self.bound = max([self.value, *(-each.minus_bound for each in queue + stack)])

    def _split(
        self, status: NDArray[np.int8], relaxed: Relaxed
    ) -> list[tuple[float, NDArray[np.int8]]]:
        """Open the sites that every better plan needs, and decide one more in both ways."""
        if not (status == FREE).any():  # the last sites may have been shut after the bound
            is_plan = _kernels.is_complete(self.rules, np.flatnonzero(status == OPEN))
            if is_plan:
                self._offer(np.flatnonzero(status == OPEN))
            return []
        status[(status == FREE) & (relaxed.if_shut <= self.target)] = OPEN
        if not len(free := np.flatnonzero(status == FREE)):
            return [(relaxed.bound, status)]
        use = relaxed.use[free]
        site = free[np.argmax(use * (1 - use) + 1e-3 * use)]
        shut, opened = status.copy(), status
        shut[site], opened[site] = SHUT, OPEN
        return [(relaxed.if_shut[site], shut), (relaxed.if_open[site], opened)]

    def _relax(
        self, status: NDArray[np.int8], multiplier: Floats, sizes: Floats, *, prune: bool
    ) -> Relaxed:
        arrays = self.table, self.ranked, self.rules
        return relax(*arrays, status, multiplier, self.target, sizes, prune)

    def _plan_near(self, status: NDArray[np.int8], relaxed: Relaxed) -> Ints | None:
        """The relaxed plan, mended so that it keeps the rules."""
        priority = 4.0 * (status == OPEN) + 2 * relaxed.chosen + relaxed.use - 8 * (status == SHUT)
        plan = _kernels.fill(self.rules, np.argsort(-priority, kind="stable"))
        return plan if _kernels.is_complete(self.rules, plan) else None

    def _offer(self, plan: Ints) -> None:
        if (value := plan_value(self.table, plan)) > self.value:
            self.best, self.value = plan, value

    def _keep(self, sites: Ints) -> None:
        kept = np.union1d(sites, self.best)
        if len(kept) > 0.9 * len(self.sites) and hasattr(self, "ranked"):
            return  # not worth ranking them again
        self.table, self.rules = self.table.take(kept), self.rules.take(kept)
        self.sites, self.best = self.sites[kept], np.searchsorted(kept, self.best)
        self.ranked = Ranked.of(self.table)


def typical_loss(table: Table, plan: Ints) -> float:
    """About what the plan loses without one of its stores."""
    values = table.values[plan]
    if table.is_odds:
        total = values.sum(axis=0)
        others = np.maximum(total - values, 0)
        return float(np.median((1 / (1 + others) - 1 / (1 + total)) @ table.weight))
    if len(plan) == 1:  # the loss of a lone store says nothing of how sites differ
        return 0.0
    second, best = np.partition(values, -2, axis=0)[-2:]
    if not len(losing := np.flatnonzero(best > second)):
        return 0.0
    # A few points that would be left with no route must not set the temperature.
    losses = (best - second)[losing]
    return float(table.weight[losing] @ losses.clip(max=4 * np.median(losses)) / len(plan))


def multiplier_at(table: Table, plan: Ints) -> Floats:
    """The multipliers with which the bound is exact for this plan."""
    level = level_of(table, plan)
    return (level / (1 + level)) ** 2 if table.is_odds else level
