"""Operations on a grid of cells: means in a window, distances, neighbours and selection."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from townlab.arrays import Cells, Layer, Mask
from townlab.city.grid import Grid


def window_mean(values: NDArray[Any], width: int) -> Layer:
    """The mean over a square of `width` cells, counting cells off the grid as zero."""
    return np.asarray(ndimage.uniform_filter(values.astype(np.float32), width, mode="constant"))


def soft_mean(values: NDArray[Any], width: int) -> Layer:
    """A window mean taken twice, so that near cells count for more than far ones."""
    # Running sums leave small rounding errors, and trees would split on those.
    return np.round(window_mean(window_mean(values, width), width), 5)


def distance_m(to: Mask, grid: Grid) -> Layer:
    """Metres from each cell to the nearest marked one; the grid's diagonal if none is marked."""
    steps = (grid.cell_height_m, grid.cell_width_m)
    if not to.any():
        return np.full(grid.shape, np.hypot(*np.multiply(steps, grid.shape)), np.float32)
    return np.asarray(ndimage.distance_transform_edt(~to, sampling=steps), np.float32)


def distance_to_centre_m(built: Mask, grid: Grid) -> Layer:
    """Metres to the centre of gravity of the built land."""
    row, column = ndimage.center_of_mass(built)
    rows, columns = np.ogrid[: grid.shape[0], : grid.shape[1]]
    north, east = (rows - row) * grid.cell_height_m, (columns - column) * grid.cell_width_m
    return np.asarray(np.hypot(north.astype(np.float32), east.astype(np.float32)))


def neighbour_sum[T: np.number[Any]](values: NDArray[T]) -> NDArray[T]:
    """The sum over the eight cells around each cell."""
    padded = np.pad(values, 1)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return np.asarray(rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] - values)


def neighbours_of(cells: Cells, shape: tuple[int, ...]) -> Cells:
    """The numbers of the cells around the given ones, once for each that they touch."""
    row, column = np.divmod(cells, shape[1])
    row = row[:, None] + np.array([-1, -1, -1, 0, 0, 1, 1, 1])
    column = column[:, None] + np.array([-1, 0, 1, -1, 1, -1, 0, 1])
    on_grid = (row >= 0) & (row < shape[0]) & (column >= 0) & (column < shape[1])
    return np.asarray((row * shape[1] + column)[on_grid])


def lowest(scores: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The indices of the `count` lowest scores. Ties are broken at random, not by position."""
    if count >= len(scores):
        return np.arange(len(scores))
    cut = np.partition(scores, count)[count]
    below, tied = np.flatnonzero(scores < cut), np.flatnonzero(scores == cut)
    return np.concatenate([below, rng.choice(tied, count - len(below), replace=False)])
