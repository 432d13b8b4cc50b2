"""Which of our stores to close, and where to open new ones at the same time.

Our stores become sites of a second kind, of which a plan keeps all but `close`. The searches for
new stores then solve both questions together.
"""

import math

import numpy as np

from townlab.arrays import Ints
from townlab.siting.objectives._kernels import plan_value
from townlab.siting.objectives.capacitated import Capacitated
from townlab.siting.objectives.tabled import Tabled
from townlab.siting.problem import Problem
from townlab.siting.solvers import auto, greedy, measured
from townlab.siting.solvers.exact import Answer
from townlab.siting.solvers.rules import rules_of
from townlab.siting.solvers.timer import Timer


def close_stores(
    problem: Problem, method: str, rng: np.random.Generator, timer: Timer
) -> tuple[Problem, Answer]:
    """The problem without the stores that close, and the picks in it."""
    own, first = problem.own, len(problem.candidates)
    if method == "random":
        after = problem.without(rng.choice(own.ids, problem.settings.close, replace=False))
        return after, Answer(greedy.random_sites(after, rng), math.inf, False)
    objective = problem.closable
    kept = _drop(objective, np.arange(len(own)) + first, problem.settings.close)
    after = problem.without(np.delete(own.ids, kept - first))
    if method == "greedy":
        return after, Answer(greedy.greedy(after), math.inf, False)
    start = auto.complete_plan(after, rng, timer)
    if after.missing(start):
        return after, Answer(start, math.inf, False)
    # This timer reports no progress, since only new stores can be shown as a plan so far.
    joint, quiet = np.r_[start, kept], Timer(timer.limit_s, parent=timer, started=timer.started)
    answer = measured.search(problem, objective, rules_of(problem), joint, rng, quiet)
    is_kept = answer.sites >= first
    after = problem.without(np.delete(own.ids, answer.sites[is_kept] - first))
    return after, answer._replace(sites=answer.sites[~is_kept])


def _drop(objective: Tabled | Capacitated, kept: Ints, count: int) -> Ints:
    """Greedy: close the store that loses least, again and again."""
    table = (objective.base if isinstance(objective, Capacitated) else objective).seen
    for _ in range(count):
        tries = (np.delete(kept, k) for k in range(len(kept)))
        kept = max(tries, key=lambda sites: (objective.value(sites), plan_value(table, sites)))
    return kept
