"""Rules that build a plan one store at a time, in the same environment as GeoPPO."""

from collections.abc import Callable, Iterator

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.siting.environment import Environment
from townlab.siting.objectives.tabled import MOST_GROUPS
from townlab.siting.problem import Problem
from townlab.siting.solvers.timer import Timer

GREEDY_NOISE = 0.02  # the best of 0.01 to 0.1 on generated cities, so that the baseline is fair
NUMBERS_AT_ONCE = 1_000_000


def greedy(problem: Problem, picks: int | None = None) -> Ints:
    """At each step, open the site with the largest marginal gain.

    Under a budget, the plan is the better of that and the one by gain for each unit of cost.
    """
    by_gain = _follow(Environment(problem, picks=picks), Environment.gains)
    if (budget := problem.budget) is None:
        return by_gain
    episode = Environment(problem, picks=picks)
    return problem.best_of([by_gain, _follow(episode, lambda e: budget.per_cost(e.gains()))])


def in_order_of_gain(problem: Problem, picks: Ints) -> Ints:
    """The same sites, ordered so that each adds the most to those before it."""
    among = np.zeros_like(problem.allowed)
    among[picks] = True
    return _follow(Environment(problem, among=among, picks=len(picks)), Environment.gains)


def random_sites(problem: Problem, rng: np.random.Generator) -> Ints:
    """Open legal sites at random."""
    order = rng.random(len(problem.candidates))
    return _follow(Environment(problem), lambda _: order)


def tightest_packing(problem: Problem) -> Ints:
    """Open the site that rules out the fewest others, for when the spacing leaves little room."""
    conflicts = problem.conflicts.astype(np.float32)
    return _follow(Environment(problem), lambda episode: -(conflicts @ episode.legal[0]))


def randomised_greedy(
    problem: Problem, samples: int, rng: np.random.Generator, noise: float = GREEDY_NOISE
) -> Ints:
    """The best of greedy and `samples` noisy greedy plans: what sampling gives with no learning.

    A site is drawn with probability ∝ exp(gain / (noise × the largest gain)).
    """

    def noisy_gains(environment: Environment) -> Floats:
        gains = environment.gains()
        largest = np.abs(gains * environment.legal).max(axis=1, keepdims=True)
        return np.asarray(gains + noise * largest * rng.gumbel(size=gains.shape))

    batches = (Environment(problem, episodes) for episodes in batch_sizes(problem, samples))
    return problem.best_of([greedy(problem), *(_follow(batch, noisy_gains) for batch in batches)])


def batch_sizes(problem: Problem, episodes: int, timer: Timer | None = None) -> Iterator[int]:
    """Sizes of batches that fit in memory and add up to `episodes`, while time lasts."""
    points = MOST_GROUPS if problem.measured else len(problem.coverage.seen.weight)
    numbers = len(problem.candidates) + points
    size = max(1, min(256, NUMBERS_AT_ONCE // numbers))
    for start in range(0, episodes, size):
        if timer is not None and timer.is_up():
            return
        yield min(size, episodes - start)


def _follow(environment: Environment, priority: Callable[[Environment], Floats]) -> Ints:
    """At each step, pick the legal site with the highest priority."""
    while not environment.done and environment.legal.any():
        priorities = np.where(environment.legal, priority(environment), -np.inf)
        environment.step(priorities.argmax(axis=1))
    return environment.best_picks()
