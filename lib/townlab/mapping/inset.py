"""An enlarged part of a still map, for changes that are too small to see."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from townlab import figures
from townlab.arrays import Mask
from townlab.city.grid import Grid

SMALL_SHARE = 0.02  # of the map's cells
INCHES = 2.0
BLOCKS, WINDOW = 32, 4  # across the map, and across the inset
LEAST_CELLS_ACROSS = 100  # on a smaller grid, single cells can be seen


def add_inset(ax: Axes, changed: Mask, grid: Grid) -> None:
    """If few cells have changed, enlarge the part with the most. It stands to the map's right."""
    if not 0 < changed.mean() < SMALL_SHARE or max(grid.shape) < LEAST_CELLS_ACROSS:
        return
    side = max(grid.shape) // BLOCKS + 1
    counts = np.zeros((BLOCKS + WINDOW, BLOCKS + WINDOW))
    np.add.at(counts, tuple(cells // side + WINDOW // 2 for cells in np.nonzero(changed)), 1)
    windows = np.lib.stride_tricks.sliding_window_view(counts, (WINDOW, WINDOW))
    towards_middle = np.outer(*[np.hanning(WINDOW + 2)[1:-1]] * 2)
    scores = (windows * towards_middle).sum(axis=(2, 3))
    row, column = (np.array(np.unravel_index(scores.argmax(), scores.shape)) - WINDOW // 2) * side
    west, north = grid.transform @ (column, row)
    east, south = grid.transform @ (column + WINDOW * side, row + WINDOW * side)

    # In inches from the top right corner of the map, wherever a later title moves that.
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(1, 1, ax.transAxes)  # type: ignore[arg-type]
    inset = ax.inset_axes((0.1, -INCHES, INCHES, INCHES), transform=inches)
    inset.set(xticks=[], yticks=[], gid=figures.INSET)
    for image in ax.images:
        style = {"cmap": image.get_cmap(), "norm": image.norm, "interpolation": "nearest"}
        inset.imshow(image.get_array(), extent=image.get_extent(), **style)  # type: ignore[arg-type]
    inset.set(xlim=(west, east), ylim=(south, north))
    inset.set_xlabel(f"The box, {(east - west) / 1000:.2g} km wide", size=9)
    ax.plot(
        [west, east, east, west, west], [south, south, north, north, south], c=figures.INK, lw=1
    )
