"""Residents choose homes one at a time, each among the few cells that they see."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from townlab.errors import InputError

NOWHERE = -1
# 32 bits hold exp(−80) and a thousand times exp(80), so no weight vanishes and no sum overflows.
MAX_EXPONENT = 80.0


def logit(utility: ArrayLike, temperature: float = 1.0) -> NDArray[np.float64]:
    """P_j = exp(U_j / T) / Σ exp(U_k / T), over the cells in sight (equation 5, where T = 1)."""
    scaled = np.asarray(utility, dtype=float) / temperature
    weights = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def logit_weights(utility: NDArray[np.float32], temperature: float = 1.0) -> NDArray[np.float32]:
    """The numerators of equation 5 for each group (row) and cell, worked out once a round."""
    gap = (utility - utility.max(axis=1, keepdims=True)) / np.float32(temperature)
    return np.asarray(np.exp(np.maximum(gap + MAX_EXPONENT, -MAX_EXPONENT)), np.float32)


def choose(
    groups: ArrayLike,
    vision: ArrayLike,
    weights: ArrayLike,
    room: ArrayLike,
    rng: np.random.Generator,
) -> NDArray[np.int32]:
    """The cell that each resident takes, or NOWHERE once every cell is full.

    groups   each resident's group, in order of arrival
    vision   how many cells a member of each group sees: distinct ones that still have room
    weights  from `logit_weights`, a row for each group and a column for each cell
    room     how many residents each cell can take
    """
    groups, vision = np.asarray(groups, np.uint8), np.asarray(vision, np.int64)
    weights, left = np.asarray(weights, np.float32), np.asarray(room, np.int32)
    # The compiled loop checks no index.
    fits = weights.shape == (len(vision), len(left)) and groups.max(initial=0) < len(vision)
    if not fits or vision.min() < 1:
        raise InputError(
            "choose needs a vision of one or more and a row of weights for each group, "
            "and a column of weights for each cell of room."
        )
    cells = np.flatnonzero(left > 0).astype(np.int32)
    state = rng.integers(2**64, dtype=np.uint64)
    return _choose(groups, vision, weights.take(cells, axis=1), left[cells], cells, state)


@njit(cache=True, nogil=True, inline="always")
def _random(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """SplitMix64: the next state and 32 random bits, at a fraction of the cost of a NumPy call."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits >> np.uint64(32)


@njit(cache=True, nogil=True)
def _choose(
    groups: NDArray[np.uint8],
    vision: NDArray[np.int64],
    weights: NDArray[np.float32],
    room: NDArray[np.int32],
    cells: NDArray[np.int32],
    state: np.uint64,
) -> NDArray[np.int32]:
    """The first `n_open` slots of weights, room and cells hold the cells that have room."""
    n_open = len(cells)
    homes = np.full(len(groups), NOWHERE, np.int32)
    seen = np.empty(vision.max(), np.uint32)
    running_total = np.empty(vision.max(), np.float32)
    in_sight = np.zeros(n_open, np.bool_)
    for resident, group in enumerate(groups):
        if n_open == 0:
            break
        n_seen = min(vision[group], n_open)
        # Floyd's sampling: distinct cells, every set as likely, one draw for each.
        for look in range(n_seen):
            limit = np.uint64(n_open - n_seen + look + 1)
            state, bits = _random(state)
            slot = (bits * limit) >> np.uint64(32)
            if in_sight[slot]:
                slot = limit - np.uint64(1)
            in_sight[slot] = True
            seen[look] = slot

        total = np.float32(0)
        for look in range(n_seen):
            in_sight[seen[look]] = False
            total += weights[group, seen[look]]
            running_total[look] = total
        state, bits = _random(state)
        target = total * (bits / 2.0**32)
        pick = 0
        for look in range(n_seen - 1):  # counting beats searching: no branch to mispredict
            pick += int(running_total[look] <= target)

        slot = seen[pick]
        homes[resident] = cells[slot]
        room[slot] -= 1
        if room[slot] == 0:  # the last open cell takes over the full one's slot
            n_open -= 1
            cells[slot], room[slot] = cells[n_open], room[n_open]
            for row in range(len(weights)):
                weights[row, slot] = weights[row, n_open]
    return homes
