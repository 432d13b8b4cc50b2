"""The compiled loop behind `settling.choose`.

It computes no utility or probability. Its weights come from `equations.logit_weights`, and
tests/growth/test_choice.py checks its draws against `equations.logit`.
"""

import numpy as np
from numpy.typing import NDArray

from townlab import splitmix
from townlab.compiling import kernel

NOWHERE = -1
HALF = np.uint64(32)  # bits


@kernel()
def choose(
    groups: NDArray[np.uint8],
    vision: NDArray[np.int64],
    weights: NDArray[np.float32],
    room: NDArray[np.int32],
    cells: NDArray[np.int32],
    state: np.uint64,
) -> NDArray[np.int32]:
    """The first `n_open` slots of weights, room and cells hold the cells that have room."""
    n_open = len(cells)
    picks = np.full(len(groups), NOWHERE, np.int32)
    seen = np.empty(vision.max(), np.uint32)
    running_total = np.empty(vision.max(), np.float32)
    in_sight = np.zeros(n_open, np.bool_)
    for resident, group in enumerate(groups):
        if n_open == 0:
            break
        n_seen = min(vision[group], n_open)
        # Floyd's sampling: distinct cells, every set equally likely, one draw for each cell.
        for look in range(n_seen):
            limit = np.uint64(n_open - n_seen + look + 1)
            state, bits = splitmix.draw(state)
            slot = ((bits >> HALF) * limit) >> HALF  # a whole number below the limit
            if in_sight[slot]:
                slot = limit - np.uint64(1)
            in_sight[slot] = True
            seen[look] = slot

        total = np.float32(0)
        for look in range(n_seen):
            in_sight[seen[look]] = False
            total += weights[group, seen[look]]
            running_total[look] = total
        state, bits = splitmix.draw(state)
        target = total * splitmix.uniform(bits)
        pick = 0
        for look in range(n_seen - 1):  # a count has no branch, so it is faster than a search
            pick += int(running_total[look] <= target)

        slot = seen[pick]
        picks[resident] = cells[slot]
        room[slot] -= 1
        if room[slot] == 0:  # the last open cell takes over the full one's slot
            n_open -= 1
            cells[slot], room[slot] = cells[n_open], room[n_open]
            for row in range(len(weights)):
                weights[row, slot] = weights[row, n_open]
    return picks
