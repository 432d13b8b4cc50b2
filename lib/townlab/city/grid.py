"""A regular grid over a city, and ways to put features on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS

from townlab.errors import check_limit

MAX_CELLS = 50_000_000
CHUNK = 100_000  # shapes take far more memory than numbers, so they are made a batch at a time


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

    def axes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The centres' x as a row and their y as a column, which broadcast over the grid."""
        x = self.west + (np.arange(self.shape[1]) + 0.5) * self.cell_width_m
        y = self.north - (np.arange(self.shape[0]) + 0.5) * self.cell_height_m
        return x[None, :], y[:, None]

    def squares(self, cells: ArrayLike | None = None) -> NDArray[np.object_]:
        """The outlines of the given cell numbers, or of every cell."""
        centres = self.centres(cells)
        half = np.array([self.cell_width_m, self.cell_height_m]) / 2
        return np.asarray(shapely.box(*(centres - half).T, *(centres + half).T))

    def cell_of(self, xy: ArrayLike) -> NDArray[np.int64]:
        """The number of the cell under each point, or -1 off the grid."""
        x, y = np.asarray(xy, dtype=float).reshape(-1, 2).T
        rows, columns = self.shape
        # To a millionth of a cell, so that a change of CRS cannot move a point across an edge.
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
        area, bounds = shapely.area(shapes), shapely.bounds(shapes)
        # A point, or a polygon within one cell, needs no cutting.
        first, last = self.cell_of(bounds[:, :2]), self.cell_of(bounds[:, 2:])
        needs_cutting = (area > 0) & ((first != last) | (first < 0))
        whole, cut = np.flatnonzero(~needs_cutting & (first >= 0)), np.flatnonzero(needs_cutting)
        which, cells, pieces = self._cut(shapes[cut])
        return (
            np.concatenate([whole, cut[which]]),
            np.concatenate([first[whole], cells]),
            np.concatenate([np.ones(len(whole)), pieces / area[cut][which]]),
        )

    def _cut(
        self, polygons: NDArray[np.object_]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """Triples of (polygon, cell, their common area). Only cells on an outline are cut."""
        bounds = np.clip(shapely.bounds(polygons), self.bounds[:2] * 2, self.bounds[2:] * 2)
        columns = self.shape[1]
        top, left = np.divmod(self.cell_of(bounds[:, [0, 3]]), columns)
        bottom, right = np.divmod(self.cell_of(bounds[:, [2, 1]]), columns)
        width = right - left + 1
        count = width * (bottom - top + 1)
        check_limit(count.sum(), MAX_CELLS, "pieces of zones", "Use larger cells.")
        which = np.arange(len(polygons)).repeat(count)
        down, across = np.divmod(
            np.arange(len(which)) - (count.cumsum() - count)[which], width[which]
        )
        cells = (top[which] + down) * columns + left[which] + across

        # With a vertex every half cell, all of an outline is within a quarter cell of one.
        reach = min(self.cell_width_m, self.cell_height_m) / 4
        xy, owner = shapely.get_coordinates(
            shapely.segmentize(polygons, 2 * reach), return_index=True
        )
        shifts = reach * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
        near = np.array([self.cell_of(xy + shift) for shift in shifts])
        on_outline = np.isin(which * self.size + cells, (owner * self.size + near)[near >= 0])

        shapely.prepare(polygons)
        inside = shapely.intersects_xy(polygons[which], *self.centres(cells).T)
        area = inside * float(self.cell_width_m * self.cell_height_m)
        for part in np.array_split(np.flatnonzero(on_outline), on_outline.sum() // CHUNK + 1):
            pieces = shapely.intersection(polygons[which[part]], self.squares(cells[part]))
            area[part] = shapely.area(pieces)
        return which[area > 0], cells[area > 0], area[area > 0]

    def spread(self, shapes: ArrayLike, counts: ArrayLike) -> NDArray[np.float64]:
        """Share each count among the cells under its shape, by area. The total is kept."""
        which, cells, share = self.overlaps(shapes)
        weights = np.asarray(counts, dtype=float)[which] * share
        return np.bincount(cells, weights, self.size).astype(float).reshape(self.shape)

    def touched_by(self, shapes: ArrayLike) -> NDArray[np.bool_]:
        """Which cells hold any part of any shape."""
        return self.rasterize([(shape, 1) for shape in np.asarray(shapes)], 0, touching=True) > 0

    def rasterize(
        self, pairs: Sequence[tuple[shapely.Geometry, int]], fill: int, *, touching: bool = False
    ) -> NDArray[np.int32]:
        """For each cell, the number of the last shape over its centre, or `touching` it."""
        import rasterio.features

        # Given an array, rasterio opens it with no position and hides its own warning about that
        # in a way that is not thread-safe. A dataset that starts with a position has no warning.
        rows, columns = self.shape
        with rasterio.open(
            "", "w+", "MEM", columns, rows, 1, None, self.transform, "int32"
        ) as cells:
            if fill:
                cells.write(np.full(self.shape, fill, np.int32), 1)
            rasterio.features.rasterize(
                pairs, transform=self.transform, all_touched=touching, dst_path=cells
            )
            return np.asarray(cells.read(1))

    def inside(self, polygon: shapely.Geometry) -> NDArray[np.bool_]:
        """Which cells have their centre in the polygon."""
        return np.asarray(shapely.intersects_xy(polygon, *self.centres().T)).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Raster:
    """Values on a grid. NaN, or `nodata` among whole numbers, marks a cell with no value."""

    values: NDArray[Any]
    grid: Grid
    nodata: int | None = None
