"""A user's solver: a function of a `Task` and a random generator that returns its picks."""

import numpy as np
from numpy.typing import ArrayLike

from townlab.arrays import Floats, Ints, Mask, read_only
from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.siting.environment import Environment
from townlab.siting.problem import Problem
from townlab.siting.solvers.timer import Timer


class Task:
    """What your solver is given. A site is a row number of `site_xy`.

    stores      how many sites to return. Required stores are open already, and are not counted.
                Under a budget, this is the most
    site_xy     candidates × 2, in metres
    demand_xy   demand points × 2, in metres
    demand      of each point
    radius_m    a store covers the demand within this distance
    """

    def __init__(self, problem: Problem, timer: Timer) -> None:
        self._problem, self._timer = problem, timer
        self.stores = problem.picks
        self.site_xy = read_only(problem.candidates.xy)
        self.demand_xy, self.demand = read_only(problem.demand_xy), read_only(problem.demand)

    @property
    def radius_m(self) -> float:
        """How far a store reaches."""
        if self._problem.settings.minutes:
            raise InputError("task.radius_m has no value with minutes. Use task.gains or value.")
        return self._problem.radius

    def value(self, sites: ArrayLike) -> float:
        """The summed reward of opening these sites, which is what to maximise."""
        return self._problem.value(self._checked(sites, "value"))

    def legal(self, sites: ArrayLike = ()) -> Mask:
        """Which candidates may open beside these sites."""
        return self._problem.legal(self._checked(sites, "legal"))

    def gains(self, sites: ArrayLike = ()) -> Floats:
        """What each candidate would add to `value(sites)`; −inf for one that is not legal."""
        picks = self._checked(sites, "gains")
        episode = Environment(self._problem, picks=len(picks))
        for site in picks:
            if not episode.legal[0, site]:
                raise InputError(f"task.gains was given site {site}, which is not legal there.")
            episode.step(np.array([site]))
        return np.where(episode.legal[0], episode.gains()[0], -np.inf)

    def time_is_up(self) -> bool:
        """Whether `time_limit_s` has passed. townlab cannot stop your function, so ask this."""
        return self._timer.is_up()

    def _checked(self, sites: ArrayLike, method: str) -> Ints:
        if fault := _fault(sites, len(self.site_xy)):
            raise InputError(f"task.{method} was given {fault}. Give {_expected(self._problem)}.")
        return np.array(sites, dtype=np.int64)


def solve_by(solver: Hook, problem: Problem, rng: np.random.Generator, timer: Timer) -> Ints:
    """Call the function, and refuse an answer that is not a plan.

    A plan that breaks the spacing or the budget is passed on, and is scored as infeasible.
    """
    answer = solver(Task(problem, timer), rng)
    answer = sorted(answer) if isinstance(answer, set | frozenset) else answer
    fault = _fault(answer, len(problem.candidates))
    if not fault and (problem.missing(np.asarray(answer)) or len(answer) > problem.picks):
        fault = f"{len(answer)} sites"
    if not fault and len(again := np.intersect1d(answer, problem.required)):
        fault = f"the required site {again[0]}, which is open already"
    if fault:
        raise solver.error(fault, f"{_expected(problem)}: {problem.picks} of them (task.stores)")
    return np.array(answer, dtype=np.int64)


def _expected(problem: Problem) -> str:
    return f"a list of different row numbers from 0 to {len(problem.candidates) - 1}"


def _fault(sites: ArrayLike | None, candidates: int) -> str | None:
    """What is wrong with a list of sites, in words."""
    if sites is None:
        return "nothing"
    try:
        rows = np.asarray(sites)
    except ValueError:  # rows of unequal length
        rows = np.empty(())
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        return f"a {type(sites).__name__} that is not a flat list of whole numbers"
    if len(outside := rows[(rows < 0) | (rows >= candidates)]):
        return f"site {outside[0]}"
    if len(set(rows.tolist())) < len(rows):
        values, counts = np.unique(rows, return_counts=True)
        return f"site {values[counts > 1][0]} more than once"
    return None
