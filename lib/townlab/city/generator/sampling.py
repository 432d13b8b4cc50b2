"""Random surfaces, points and ids, which every generated layer uses."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from scipy import fft, ndimage

from townlab.arrays import Floats, Mask
from townlab.city.grid import Grid


def noise(grid: Grid, size_m: float, rng: np.random.Generator, smoothness: float = 1.5) -> Floats:
    """A surface of mean 0 and standard deviation 1, with patches about `size_m` across or less."""
    shape = [fft.next_fast_len(side + 1, real=True) for side in grid.shape]
    waves_y = fft.fftfreq(shape[0], grid.cell_height_m)[:, None]
    waves_x = fft.rfftfreq(shape[1], grid.cell_width_m)
    strength = (1 + (2 * size_m) ** 2 * (waves_x**2 + waves_y**2)) ** -smoothness
    white = fft.rfft2(rng.standard_normal(shape, dtype=np.float32))
    surface = fft.irfft2(white * strength.astype(np.float32), shape)
    surface = surface[: grid.shape[0], : grid.shape[1]]
    return np.asarray((surface - surface.mean()) / (surface.std() or 1))


def metres_to(cells: Mask, grid: Grid) -> Floats:
    """The distance to the nearest marked cell; the grid's diagonal if none is marked."""
    sides = (grid.cell_height_m, grid.cell_width_m)
    if not cells.any():
        return np.full(grid.shape, np.hypot(*np.multiply(grid.shape, sides)))
    return np.asarray(ndimage.distance_transform_edt(~cells, sides))


def cells_under(xy: Floats, grid: Grid) -> Mask:
    """Which cells hold any of the points."""
    cells = grid.cell_of(xy)
    return np.bincount(cells[cells >= 0], minlength=grid.size).reshape(grid.shape) > 0


def values_at(values: NDArray[Any], grid: Grid, xy: Floats) -> NDArray[Any]:
    """The value under each point; zero off the grid."""
    cells = grid.cell_of(xy)
    return np.where(cells >= 0, values.ravel()[cells], np.zeros((), values.dtype))


def resample(values: Floats, source: Grid, target: Grid) -> Floats:
    """A smooth surface on another grid, by linear interpolation."""
    x, y = target.axes()
    columns = (x - source.west) / source.cell_width_m - 0.5
    rows = (source.north - y) / source.cell_height_m - 0.5
    where = np.broadcast_arrays(rows, columns)
    return np.asarray(ndimage.map_coordinates(values, where, np.float32, order=1, mode="nearest"))


def draw_rows(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Flat positions drawn with replacement, in proportion to their weights."""
    flat = np.asarray(weights, dtype=float).ravel()
    return rng.choice(len(flat), count, p=flat / flat.sum())


def scatter(
    cells: NDArray[np.int64], grid: Grid, boundary: shapely.Geometry, rng: np.random.Generator
) -> Floats:
    """A point anywhere in each cell, to the metre. One that crosses the boundary is centred."""
    centres = grid.centres(cells)
    xy = np.round(centres + rng.uniform(-0.48, 0.48, centres.shape) * grid.cell_width_m)
    return np.where(shapely.intersects_xy(boundary, *xy.T)[:, None], xy, centres)


def ids(prefix: str, count: int) -> list[str]:
    """Ids padded with zeros, so that their order as text is their row order."""
    width = len(str(count))
    return [prefix + str(number).zfill(width) for number in range(1, count + 1)]


def point_layer(xy: Floats, crs: CRS, columns: dict[str, Any]) -> gpd.GeoDataFrame:
    """A layer of points with the given columns."""
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(*xy.T, crs=crs))
