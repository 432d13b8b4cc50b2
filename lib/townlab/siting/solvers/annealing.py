"""Simulated annealing: remove a store, try it at other sites, and sometimes accept a worse one.

`anneal` works on any objective. `anneal_covering` is the same search compiled for coverage, and is
over a hundred times quicker.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints
from townlab.siting._kernels import JUMP_SHARE, TRIES, Covering, swap
from townlab.siting.problem import Problem
from townlab.siting.solvers.timer import Timer

NEIGHBOURS = 24  # most swaps move a store to one of its nearest candidates
HOT, COLD = 0.06, 0.004  # temperatures, as shares of the reward that a store typically earns
STAGES = 50


def nearest_candidates(site_xy: Floats) -> NDArray[np.uint32]:
    """Each candidate's nearest candidates, a row each."""
    count = min(NEIGHBOURS, len(site_xy) - 1)
    ranks = list(range(2, count + 2)) or [1]
    return np.ascontiguousarray(KDTree(site_xy).query(site_xy, ranks)[1], dtype=np.uint32)


def anneal(
    problem: Problem, start: Ints, swaps: int, rng: np.random.Generator, timer: Timer
) -> Ints:
    """The best picks seen in `swaps` tries from `start`, by Metropolis's rule."""
    neighbours = nearest_candidates(problem.candidates.xy)
    picks, value = best, best_value = start, problem.value(start)
    losses = [abs(value - problem.value(np.delete(start, k))) for k in range(len(start))]
    typical, removals = float(np.median(losses)) + 1e-12, _removals(swaps)
    for stage, temperature in enumerate(_temperatures(typical, (HOT, COLD), timer)):
        if not temperature:
            picks, value = best, best_value
        for _ in range(removals):
            site, others = picks[0], picks[1:]
            legal = problem.legal(others)
            for jump, which, accept in rng.random((TRIES, 3)):
                near = neighbours[site]
                other = int(
                    which * len(legal) if jump < JUMP_SHARE else near[int(which * len(near))]
                )
                if not legal[other]:
                    continue
                loss = value - problem.value(np.append(others, other))
                if loss <= 0 or (temperature and accept < math.exp(-loss / temperature)):
                    site, value = other, value - loss
                    if value > best_value + 1e-9:
                        best, best_value = np.append(others, site), value
            picks = np.append(others, site)  # at the end, so that each store takes its turn
            if timer.is_up():
                return best
        timer.record(best, 0.9 * min(stage / STAGES, 1))
    return best


def anneal_covering(
    covering: Covering,
    start: Ints,
    neighbours: NDArray[np.uint32],
    swaps: int,
    rng: np.random.Generator,
    timer: Timer | None = None,
    heat: tuple[float, float] = (HOT, COLD),
) -> Ints:
    """The best picks seen in `swaps` tries from `start`."""
    picks, best = start.copy(), start.copy()
    if not len(picks):
        return best
    for temperature in _temperatures(_typical_loss(covering, start), heat, timer or Timer()):
        picks, seed = picks if temperature else best.copy(), int(rng.integers(1, 2**63))
        swap(covering, picks, best, neighbours, _removals(swaps), temperature, seed)
    return best


def _temperatures(typical: float, heat: tuple[float, float], timer: Timer) -> Iterator[float]:
    """One for each stage. The last is 0, which accepts no loss, and starts from the best picks."""
    allowed_s = timer.left_s
    for stage, temperature in enumerate(typical * np.geomspace(*heat, STAGES)):
        if timer.is_up():
            return
        # Past half of its time, a run that is behind skips stages, so that it still ends cold.
        if allowed_s == np.inf or not timer.is_up(spare_s=allowed_s / 2 * (1 - stage / STAGES)):
            yield temperature
    yield 0.0


def _removals(swaps: int) -> int:
    """How many times a store is removed in each stage."""
    return math.ceil(swaps / (TRIES * (STAGES + 1)))


def _typical_loss(covering: Covering, picks: Ints) -> float:
    """What the plan loses, on average, without one of its stores."""
    covers = covering.covers.matrix(len(covering.weight))[picks]
    alone = covering.weight[covers.sum(axis=0) == 1].sum()
    return float(alone / len(picks) + covering.bonus[picks].std() + 1e-12)
