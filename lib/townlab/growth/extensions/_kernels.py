"""The compiled loop behind `patches.Quotas`. tests/growth/test_patches.py checks it by recounting.

The new cells form a union-find forest. `parent` is 0 for any other cell, and else one more than
the number of a cell nearer to the root. A root holds its patch's `size` and `kind`.
"""

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Cells
from townlab.compiling import kernel

ATTACHED, OUTLYING = 0, 1


@kernel()
def admit(
    cells: Cells,
    build: bool,
    columns: int,
    homes_around: NDArray[np.uint8],
    built_around: NDArray[np.uint8],
    forest: tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]],
    patches_left: NDArray[np.int64],
    cells_left: NDArray[np.int64],
) -> NDArray[np.bool_]:
    """Whether each cell fits the quotas. With `build`, each that fits is added before the next."""
    parent, size, kind = forest
    rows, counted = len(parent) // columns, patches_left.shape[1]
    fits, roots = np.zeros(len(cells), np.bool_), np.empty(8, np.int64)
    for place, cell in enumerate(cells):
        own = ATTACHED if homes_around[cell] else OUTLYING
        joined, total, beyond = 0, 1, 0
        if build or built_around[cell] > homes_around[cell]:
            row, column = cell // columns, cell % columns
            for r in range(max(row - 1, 0), min(row + 2, rows)):
                for c in range(max(column - 1, 0), min(column + 2, columns)):
                    root = r * columns + c
                    if parent[root] == 0:
                        continue
                    while parent[root] - 1 != root:
                        root = parent[root] - 1
                    is_new = True
                    for other in range(joined):
                        is_new &= roots[other] != root
                    if is_new:
                        roots[joined] = root
                        joined += 1
                        total += size[root]
                        beyond -= max(size[root] - counted, 0)
                        own = min(own, int(kind[root]))
        beyond += max(total - counted, 0)

        # The new patch takes over the places of those that it joins, and needs any further ones.
        held, largest = 0, cell
        for other in range(joined):
            if kind[roots[other]] == own:
                held = max(held, size[roots[other]])
            if size[roots[other]] > size[largest]:
                largest = roots[other]
        allowed = beyond <= max(cells_left[0], 0)
        for over in range(held, min(total, counted)):
            allowed &= patches_left[own, over] > 0
        fits[place] = allowed

        if build and allowed:
            for other in range(joined):
                patches_left[kind[roots[other]], : size[roots[other]]] += 1
                parent[roots[other]] = largest + 1
            parent[cell], size[largest], kind[largest] = largest + 1, total, own
            patches_left[own, :total] -= 1
            cells_left[0] -= beyond
    return fits
