"""Land use through time, with everything on one grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import shapely
from numpy.typing import NDArray

from townlab.city.grid import Grid

NO_CLASS = -1
DENSITY_SMOOTHING_M = 500.0
FEW_POINTS = 300  # measuring to each of so few is quicker than searching a tree


@dataclass(frozen=True, eq=False)
class Features:
    """Vector features behind a driver, kept so that a planner can add one and measure again."""

    shapes: NDArray[np.object_]
    kind: Literal["distance", "density"]

    def measure(self, grid: Grid) -> NDArray[np.float32]:
        """Metres to the nearest feature, or features (km of line) per km²."""
        if self.kind == "distance":
            return distance_to(self.shapes, grid)
        return density_of(self.shapes, grid)


@dataclass(frozen=True, eq=False)
class Change:
    """One map of a scenario. It applies after `year`, or from the start if that is None.

    protect  True where nothing may be built
    zoning   a factor on the odds that each cell converts
    density  a factor on the people that each new cell takes
    driver   `replace` the named driver, or add features to its `distance` or its `density`
    """

    kind: Literal["protect", "zoning", "density", "driver"]
    values: NDArray[Any]
    year: int | None = None
    driver: str = ""
    how: Literal["replace", "distance", "density"] = "replace"


@dataclass(frozen=True, eq=False)
class Scenario:
    """A planner's changes to the land, and any settings of growth that differ with them."""

    changes: tuple[Change, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Zones:
    """Areas to report by. `numbers` holds each cell's place in `names`, or −1 outside them all."""

    names: tuple[str, ...]
    numbers: NDArray[np.int32]

    @classmethod
    def of(cls, polygons: Any, grid: Grid) -> "Zones":
        """From a GeoDataFrame with an `id`. A cell is in the zone that holds its centre."""
        pairs = list(zip(polygons.geometry, range(len(polygons)), strict=True))
        return cls(tuple(map(str, polygons["id"])), grid.rasterize(pairs, -1))


@dataclass(frozen=True, eq=False)
class Land:
    """Maps by year. Every array has the grid's shape.

    maps        class of each cell; NO_CLASS where the file has no data
    population  people in each cell, by year and income group, poorest first; a lone one is "all"
    drivers     what may attract or repel residents; NaN where the file has no data
    features    for those drivers that were measured from vector features

    driver_years, protected_year  the year that a layer shows, where it is known
    class_names                   for maps of polygons whose classes have names
    scenarios, zones              from `tl.growth.with_scenarios`
    """

    grid: Grid
    maps: Mapping[int, NDArray[np.int32]]
    residential: tuple[int, ...]
    convertible: tuple[int, ...]
    protected: NDArray[np.bool_]
    population: Mapping[int, Mapping[str, NDArray[np.float32]]] = field(default_factory=dict)
    drivers: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    features: Mapping[str, Features] = field(default_factory=dict)
    driver_years: Mapping[str, int] = field(default_factory=dict)
    protected_year: int | None = None
    class_names: Mapping[int, str] = field(default_factory=dict)
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    zones: Zones | None = None

    @property
    def years(self) -> list[int]:
        return sorted(self.maps)

    def is_residential(self, year: int) -> NDArray[np.bool_]:
        return np.isin(self.maps[year], self.residential)

    def is_convertible(self, year: int) -> NDArray[np.bool_]:
        """Land of a class that can become residential, whether protected or not."""
        return np.isin(self.maps[year], self.convertible)

    def is_protected(self, year: int) -> NDArray[np.bool_]:
        """The protected land, or none if its layer is dated after the year."""
        is_later = self.protected_year is not None and self.protected_year > year
        return np.zeros_like(self.protected) if is_later else self.protected

    @property
    def cell_hectares(self) -> float:
        return self.grid.cell_width_m * self.grid.cell_height_m / 10_000

    def class_name(self, number: int) -> str:
        return self.class_names.get(number, str(number))


def _points_along(shapes: NDArray[np.object_], grid: Grid) -> NDArray[np.object_]:
    """The shapes with a vertex at least every half cell."""
    return np.asarray(shapely.segmentize(shapes, min(grid.cell_width_m, grid.cell_height_m) / 2))


def distance_to(shapes: NDArray[np.object_], grid: Grid) -> NDArray[np.float32]:
    """Metres from each cell's centre to the nearest shape, on the grid or off it."""
    metres = _metres_to_nearest(shapely.get_coordinates(_points_along(shapes, grid)), grid)
    polygons = shapes[shapely.area(shapes) > 0]
    if len(polygons):
        metres[grid.inside(shapely.union_all(polygons))] = 0
    return np.asarray(metres)


def _metres_to_nearest(points: NDArray[np.float64], grid: Grid) -> NDArray[np.float32]:
    if 0 < len(points) <= FEW_POINTS:
        x, y = grid.axes()
        across, down = (x - points[:, :1]) ** 2, (y - points[:, 1]) ** 2
        return np.array([np.sqrt((across + row[:, None]).min(axis=0)) for row in down], np.float32)

    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    return np.asarray(tree.query(grid.centres())[0].reshape(grid.shape), np.float32)


def density_of(shapes: NDArray[np.object_], grid: Grid) -> NDArray[np.float32]:
    """Features per km², or km of line per km², smoothed with a Gaussian kernel."""
    from scipy import ndimage

    is_line = shapely.get_dimensions(shapes) == 1
    lines = shapely.get_parts(_points_along(shapes[is_line], grid))
    xy, line = shapely.get_coordinates(lines, return_index=True)
    joined = line[1:] == line[:-1]
    start, end = xy[:-1][joined], xy[1:][joined]
    points = shapely.get_coordinates(shapely.centroid(shapes[~is_line]))
    cells = grid.cell_of(np.vstack([points, (start + end) / 2]))
    amounts = np.concatenate([np.ones(len(points)), np.hypot(*(end - start).T) / 1000])
    totals = np.bincount(cells[cells >= 0], amounts[cells >= 0], grid.size).astype(np.float32)
    sigma = DENSITY_SMOOTHING_M / np.array([grid.cell_height_m, grid.cell_width_m])
    smooth = ndimage.gaussian_filter(totals.reshape(grid.shape), sigma, mode="constant")
    return np.asarray(smooth * 1e6 / (grid.cell_width_m * grid.cell_height_m), dtype=np.float32)
