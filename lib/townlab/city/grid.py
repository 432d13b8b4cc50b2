"""A regular grid over a city, and ways to put features on it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS

from townlab.errors import check_limit

MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Grid:
    """North-up cells in metres. Row 0 is the northern edge; cells are numbered row by row."""

    crs: CRS
    west: float
    north: float
    cell_width_m: float
    cell_height_m: float
    shape: tuple[int, int]  # rows, columns

    def __post_init__(self) -> None:
        check_limit(self.size, MAX_CELLS, "cells", "Use larger cells or a smaller area.")

    @classmethod
    def covering(cls, bounds: ArrayLike, cell_m: float, crs: CRS) -> Self:
        """The smallest grid that holds `bounds` and starts at a multiple of the cell size."""
        # Rounding makes cells of 50 m and of 50.0000000001 m give the same grid.
        cell_m = round(cell_m, 6)
        edges = np.round(np.asarray(bounds, dtype=float) / cell_m, 6)
        west, south = (int(edge) for edge in np.floor(edges[:2]))
        east, north = (int(edge) for edge in np.ceil(edges[2:]))
        east, north = max(east, west + 1), max(north, south + 1)
        shape = (north - south, east - west)
        return cls(crs, west * cell_m, north * cell_m, cell_m, cell_m, shape)

    @classmethod
    def from_transform(cls, crs: Any, transform: Affine, shape: tuple[int, int]) -> Self:
        """The grid of a north-up raster."""
        return cls(CRS(crs), transform.c, transform.f, transform.a, -transform.e, shape)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def transform(self) -> Affine:
        """From (column, row) to (x, y), as rasterio wants it."""
        return Affine(self.cell_width_m, 0, self.west, 0, -self.cell_height_m, self.north)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        rows, columns = self.shape
        south = self.north - rows * self.cell_height_m
        return self.west, south, self.west + columns * self.cell_width_m, self.north

    def centres(self, cells: ArrayLike | None = None) -> NDArray[np.float64]:
        """The x and y of the given cell numbers, or of every cell, one row each."""
        numbers = np.arange(self.size) if cells is None else np.asarray(cells, dtype=np.int64)
        row, column = np.divmod(numbers, self.shape[1])
        x = self.west + (column + 0.5) * self.cell_width_m
        return np.column_stack([x, self.north - (row + 0.5) * self.cell_height_m])

    def squares(self, cells: ArrayLike | None = None) -> NDArray[np.object_]:
        """The outlines of the given cell numbers, or of every cell."""
        centres = self.centres(cells)
        half = np.array([self.cell_width_m, self.cell_height_m]) / 2
        return np.asarray(shapely.box(*(centres - half).T, *(centres + half).T))

    def cell_of(self, xy: ArrayLike) -> NDArray[np.int64]:
        """The number of the cell under each point, or -1 off the grid."""
        x, y = np.asarray(xy, dtype=float).reshape(-1, 2).T
        rows, columns = self.shape
        # To a millionth of a cell, so that a change of CRS cannot tip a point over an edge.
        column = np.round((x - self.west) / self.cell_width_m, 6)
        row = np.round((self.north - y) / self.cell_height_m, 6)
        on_grid = (column >= 0) & (column <= columns) & (row >= 0) & (row <= rows)
        cells = np.minimum(row // 1, rows - 1) * columns + np.minimum(column // 1, columns - 1)
        return np.where(on_grid, cells, -1).astype(np.int64)

    def overlaps(
        self, shapes: ArrayLike
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """Triples of (shape, cell, share of that shape in that cell), for points and polygons."""
        shapes = np.asarray(shapes)
        area = shapely.area(shapes)
        # A point, or a polygon within one cell, needs no cutting.
        bounds = shapely.bounds(shapes)
        first, last = self.cell_of(bounds[:, :2]), self.cell_of(bounds[:, 2:])
        cut = np.flatnonzero((area > 0) & ((first != last) | (first < 0)))
        whole = np.setdiff1d(np.flatnonzero(first >= 0), cut)
        squares = self.squares(None if len(cut) else [])
        which, cells = shapely.STRtree(squares).query(shapes[cut], predicate="intersects")
        pieces = shapely.intersection(shapes[cut][which], squares[cells])
        return (
            np.concatenate([whole, cut[which]]),
            np.concatenate([first[whole], cells]),
            np.concatenate([np.ones(len(whole)), shapely.area(pieces) / area[cut][which]]),
        )

    def spread(self, shapes: ArrayLike, counts: ArrayLike) -> NDArray[np.float64]:
        """Share each count among the cells under its shape, by area. The total is kept."""
        which, cells, share = self.overlaps(shapes)
        weights = np.asarray(counts, dtype=float)[which] * share
        return np.bincount(cells, weights, self.size).astype(float).reshape(self.shape)

    def touched_by(self, shapes: ArrayLike) -> NDArray[np.bool_]:
        """Which cells hold any part of any shape."""
        from rasterio.features import rasterize

        burnt = rasterize(
            list(np.asarray(shapes)), self.shape, transform=self.transform, all_touched=True
        )
        return np.asarray(burnt > 0)

    def inside(self, polygon: shapely.Geometry) -> NDArray[np.bool_]:
        """Which cells have their centre in the polygon."""
        return np.asarray(shapely.intersects_xy(polygon, *self.centres().T)).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Raster:
    """Values on a grid. NaN, or `nodata` among whole numbers, marks a cell with no value."""

    values: NDArray[Any]
    grid: Grid
    nodata: int | None = None
