"""The paper's two heuristic baselines, on pymoo: a genetic algorithm and particle swarm.

Both treat stores as coordinates. Each store then goes to the nearest candidate that is still
legal, so neither wastes its budget on plans that the learner's mask would have ruled out.
"""

from functools import cache
from typing import Any

import numpy as np
import pymoo.core.problem
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.crossover import Crossover
from pymoo.core.mutation import Mutation
from pymoo.core.termination import NoTermination

from townlab.arrays import Floats, Ints
from townlab.siting._kernels import Links, nearest_legal
from townlab.siting.problem import Problem
from townlab.siting.solvers.covering import value_function
from townlab.siting.solvers.timer import Timer

# The best of the values tried on generated cities; `benchmarks/siting.py tuning` repeats that.
GA_TUNING = {"population": 20, "moved": 0.7, "jump_share": 0.3}
PSO_TUNING = {"population": 20, "inertia": 0.7, "pull": 1.2}


def genetic_algorithm(
    problem: Problem, rng: np.random.Generator, timer: Timer, **tuning: float
) -> Ints:
    """Parents swap the stores on one side of a random line, and a few stores move."""
    tuning = {**GA_TUNING, **tuning}
    plans = _Plans(problem)
    algorithm = GA(
        pop_size=int(tuning["population"]),
        sampling=plans.sample(int(tuning["population"]), rng),
        crossover=_SwapDistricts(rng),
        mutation=_MoveStores(rng, tuning["moved"], tuning["jump_share"]),
        eliminate_duplicates=False,
    )
    return _evolve(algorithm, plans, rng, timer)


def particle_swarm(
    problem: Problem, rng: np.random.Generator, timer: Timer, **tuning: float
) -> Ints:
    """Each particle is a whole plan, drawn to its own best and to the swarm's."""
    tuning = {**PSO_TUNING, **tuning}
    plans = _Plans(problem)
    algorithm = PSO(
        pop_size=int(tuning["population"]),
        sampling=plans.sample(int(tuning["population"]), rng),
        w=tuning["inertia"],
        c1=tuning["pull"],
        c2=tuning["pull"],
        adaptive=False,
    )
    return _evolve(algorithm, plans, rng, timer)


@cache
def warm_up() -> None:
    """Compile or load numba's kernel, so that no time limit is spent on that."""
    xy = np.zeros((1, 2))
    problem = Problem.from_arrays(xy, [1], xy, stores=1)
    nearest_legal(problem.allowed, Links.of(problem.conflicts), xy, xy)


def _evolve(algorithm: Any, plans: "_Plans", rng: np.random.Generator, timer: Timer) -> Ints:
    budget = plans.settings.episodes
    algorithm.setup(plans, termination=NoTermination(), seed=int(rng.integers(2**31)))
    while True:
        algorithm.next()
        timer.record(plans.best, min(plans.tried / budget, 1.0))
        if plans.tried >= budget or timer.is_up():
            return plans.best


class _Plans(pymoo.core.problem.Problem):  # type: ignore[misc]
    """A plan is x and y for each store. pymoo minimises, so it sees the objective negated."""

    def __init__(self, problem: Problem) -> None:
        self.picks, self.allowed, self.settings = problem.picks, problem.allowed, problem.settings
        self.reach_m = problem.reach_m
        self.conflicts, self.value = Links.of(problem.conflicts), value_function(problem)
        self.xy, self.budget = np.ascontiguousarray(problem.candidates.xy), problem.budget
        self.missing = problem.missing
        picks = self.picks
        low, high = self.xy.min(axis=0) - 1, self.xy.max(axis=0) + 1
        super().__init__(n_var=2 * picks, n_obj=1, xl=np.tile(low, picks), xu=np.tile(high, picks))
        self.best: Ints = np.empty(0, dtype=np.int64)
        self.tried, self._best_rank = 0, (-picks - 1, 0.0)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        sites = rng.choice(np.flatnonzero(self.allowed), (count, self.picks))
        return self.xy[sites].reshape(count, -1)

    def _evaluate(self, x: Floats, out: dict[str, Any], *_: Any, **__: Any) -> None:
        costs = []
        for plan in x:
            wanted_xy = np.ascontiguousarray(plan).reshape(-1, 2)
            sites = nearest_legal(self.allowed, self.conflicts, self.xy, wanted_xy)
            sites = sites if self.budget is None else self.budget.bought(sites)
            value, missing = self.value(sites), self.missing(sites)
            costs.append(missing - value)
            self.tried += 1
            if self.tried <= self.settings.episodes and (-missing, value) > self._best_rank:
                self.best, self._best_rank = sites, (-missing, value)
        out["F"] = np.array(costs)


class _SwapDistricts(Crossover):  # type: ignore[misc]
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(n_parents=2, n_offsprings=2)
        self.rng = rng

    def _do(self, _: _Plans, parents: Floats, **__: Any) -> Floats:
        stores = parents.reshape(*parents.shape[:2], -1, 2)  # parent, mating, store, x and y
        matings, count = stores.shape[1:3]
        along = (stores * self.rng.normal(size=(matings, 1, 2))).sum(axis=-1)
        stores = np.take_along_axis(stores, along.argsort(axis=-1)[..., None], axis=2)
        beyond = np.arange(count) >= self.rng.integers(count, size=(matings, 1))
        return np.where(beyond[..., None], stores[::-1], stores).reshape(parents.shape)


class _MoveStores(Mutation):  # type: ignore[misc]
    def __init__(self, rng: np.random.Generator, moved: float, jump_share: float) -> None:
        super().__init__()
        self.rng, self.moved, self.jump_share = rng, moved, jump_share

    def _do(self, plans: _Plans, x: Floats, **__: Any) -> Floats:
        stores, rng = x.reshape(len(x), -1, 2), self.rng
        draw = rng.random((*stores.shape[:2], 1)) / min(self.moved / stores.shape[1], 1)
        nudged = stores + rng.normal(0, plans.reach_m / 2, stores.shape)
        anywhere = plans.sample(len(x), rng).reshape(stores.shape)
        moved = np.where(draw < self.jump_share, anywhere, nudged)
        return np.where(draw < 1, moved, stores).reshape(x.shape)
