"""Simulated annealing: lift a store, try it at other sites, and sometimes accept a worse one."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints
from townlab.siting.clock import Clock
from townlab.siting.objective import Objective, linked, value_of

NEIGHBOURS = 24  # most swaps move a store to one of its nearest candidates
JUMP_SHARE = 0.15  # the others go anywhere
TRIES = 12  # sites tried each time a store is lifted, which shares out the cost of lifting it
HOT, COLD = 0.06, 0.004  # temperatures, as shares of the reward that a store typically earns
STAGES = 50


def nearest_candidates(site_xy: Floats) -> NDArray[np.uint32]:
    """Each candidate's nearest candidates, a row each."""
    count = min(NEIGHBOURS, len(site_xy) - 1)
    ranks = list(range(2, count + 2)) or [1]
    return np.ascontiguousarray(KDTree(site_xy).query(site_xy, ranks)[1], dtype=np.uint32)


def anneal(
    objective: Objective,
    start: Ints,
    neighbours: NDArray[np.uint32],
    swaps: int,
    rng: np.random.Generator,
    clock: Clock | None = None,
    heat: tuple[float, float] = (HOT, COLD),
) -> Ints:
    """The best plan seen in `swaps` tries from `start`, cooling steadily and then quenching."""
    sites, best = start.copy(), start.copy()
    if not len(sites):
        return best
    typical = _typical_loss(objective, start)
    lifts = -(-swaps // (TRIES * (STAGES + 1)))
    clock = clock or Clock()
    allowed_s = clock.left_s
    for stage, temperature in enumerate(typical * np.geomspace(*heat, STAGES)):
        if clock.is_up():
            return best
        # Past half of its time, a run that is behind skips stages, so that it still ends cold.
        if allowed_s < np.inf and clock.is_up(spare_s=allowed_s / 2 * (1 - stage / STAGES)):
            continue
        _swap(objective, sites, best, neighbours, lifts, temperature, int(rng.integers(1, 2**63)))
    _swap(objective, best.copy(), best, neighbours, lifts, 0.0, int(rng.integers(1, 2**63)))
    return best


def _typical_loss(objective: Objective, sites: Ints) -> float:
    """What the plan loses, on average, without one of its stores."""
    covers = objective.covers.matrix(len(objective.weight))[sites]
    alone = objective.weight[covers.sum(axis=0) == 1].sum()
    return float(alone / len(sites) + objective.bonus[sites].std() + 1e-12)


@njit(cache=True, nogil=True, fastmath=True)
def _swap(
    objective: Objective,
    sites: Ints,
    best: Ints,
    neighbours: NDArray[np.uint32],
    lifts: int,
    temperature: float,
    seed: int,
) -> None:
    """Move `sites` in place by Metropolis's rule, and keep the best plan seen in `best`."""
    stores_over = np.zeros(len(objective.weight), dtype=np.int32)
    on_offer = objective.weight.copy()  # 0 where a store covers the point
    blocked = (~objective.allowed).astype(np.int32)
    bonus = objective.bonus.copy()
    for site in sites:
        _change(objective, site, 1, stores_over, on_offer, blocked, bonus)
    value, best_value = value_of(objective, sites), value_of(objective, best)
    state = np.uint64(seed)
    for lift in range(lifts):
        slot = lift % len(sites)
        site = sites[slot]
        _change(objective, site, -1, stores_over, on_offer, blocked, bonus)
        gain = _gain(objective, site, on_offer, bonus)
        value -= gain
        for _ in range(TRIES):
            state, where, chance = _two_draws(state)
            if where < JUMP_SHARE:
                other = int(where / JUMP_SHARE * len(bonus))
            else:
                rank = (where - JUMP_SHARE) / (1 - JUMP_SHARE) * neighbours.shape[1]
                other = int(neighbours[site, int(rank)])
            if blocked[other]:
                continue
            loss = gain - _gain(objective, other, on_offer, bonus)
            # The first test spares the exponential when the chance is under 1 in 20,000.
            if loss <= 0 or (loss < 10 * temperature and chance < np.exp(-loss / temperature)):
                site, gain = other, gain - loss
        _change(objective, site, 1, stores_over, on_offer, blocked, bonus)
        sites[slot] = site
        value += gain
        if value > best_value + 1e-9:
            best_value = value
            best[:] = sites


@njit(cache=True, nogil=True, inline="always")
def _gain(objective: Objective, site: int, on_offer: Floats, bonus: Floats) -> float:
    starts, items = objective.covers
    total = bonus[site]
    for k in range(starts[site], starts[site + 1]):
        total += on_offer[items[k]]
    return float(total)


@njit(cache=True, nogil=True, inline="always")
def _change(
    objective: Objective,
    site: int,
    by: int,
    stores_over: NDArray[np.int32],
    on_offer: Floats,
    blocked: NDArray[np.int32],
    bonus: Floats,
) -> None:
    """Open a store (`by` = 1) or close it (−1)."""
    for point in linked(objective.covers, site):
        stores_over[point] += by
        on_offer[point] = objective.weight[point] * (stores_over[point] == 0)
    for k in range(objective.partners.starts[site], objective.partners.starts[site + 1]):
        bonus[objective.partners.items[k]] += by * objective.pair_reward[k]
    for other in linked(objective.conflicts, site):
        blocked[other] += by
    blocked[site] += by


@njit(cache=True, nogil=True, inline="always")
def _two_draws(state: np.uint64) -> tuple[np.uint64, float, float]:
    """Two uniform numbers by Marsaglia's xorshift; NumPy's would cost as much as a try."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    return state, float(state >> np.uint64(32)) / 2**32, float(state & np.uint64(2**32 - 1)) / 2**32
