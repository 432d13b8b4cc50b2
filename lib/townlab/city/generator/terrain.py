"""A city's terrain: its outline, water, hills and parks."""

from dataclasses import dataclass, replace
from typing import Self

import contourpy
import numpy as np
import shapely
from pyproj import CRS
from scipy import ndimage

from townlab.arrays import Floats, Mask
from townlab.city.generator.sampling import metres_to, noise
from townlab.city.grid import Grid
from townlab.errors import InputError

# An invented city lies in the open Gulf of Guinea, where nobody can take it for a real one.
INVENTED_CRS = CRS.from_epsg(32631)
INVENTED_CENTRE = (500_000.0, 200_000.0)
PARK_SHARE = 0.07


@dataclass(frozen=True, eq=False)
class Terrain:
    """Surfaces on a coarse grid of blocks."""

    boundary: shapely.Geometry
    grid: Grid
    inside: Mask
    wetness: Floats  # above zero in water
    shore_m: Floats  # distance to the water, or to the edge of a real city
    elevation_m: Floats
    wildness: Floats  # above zero in parks

    @property
    def span_m(self) -> float:
        """The side of a square of the city's area. Large features are sized in spans."""
        return float(np.sqrt(self.boundary.area))

    def blurred(self, values: Floats, spans: float) -> Floats:
        """The local mean of a surface that is zero outside the city, over the blocks inside."""
        blocks = spans * self.span_m / self.grid.cell_width_m
        land = ndimage.gaussian_filter(self.inside.astype(float), blocks)
        return np.asarray(ndimage.gaussian_filter(values, blocks) / np.maximum(land, 0.1))

    def correction(self, values: Floats, target: Floats) -> Floats:
        """Smooth factors that give each neighbourhood its share of `target`, and keep detail."""
        values, target = values / values[self.inside].mean(), target / target[self.inside].mean()
        wanted, factors = self.blurred(target, 0.03), np.ones(values.shape)
        for _ in range(3):
            factors *= (wanted + 0.01) / (self.blurred(values * factors, 0.03) + 0.01)
        return np.minimum(factors, 8)

    def with_parks(self, wildness: Floats) -> Self:
        """The terrain with its parks where `wildness` is highest."""
        return replace(self, wildness=wildness - np.quantile(wildness[self.inside], 1 - PARK_SHARE))


def invent_terrain(area_km2: float, block_m: float, rng: np.random.Generator) -> Terrain:
    """An uneven oval of the given dry area, cut by a river or a coast or both, and by lakes."""
    span_m = 1000 * np.sqrt(area_km2)
    centre = np.array(INVENTED_CENTRE)
    grid = Grid.covering([*(centre - span_m), *(centre + span_m)], block_m, INVENTED_CRS)
    x, y = grid.axes()
    east, north = (x - centre[0]) / span_m, (y - centre[1]) / span_m

    def turned() -> tuple[Floats, Floats]:
        angle = rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        return east * cos + north * sin, north * cos - east * sin

    along, across = turned()
    stretch = rng.uniform(1, 1.35)
    remoteness = np.hypot(along / stretch, across * stretch)
    remoteness += 0.07 * noise(grid, span_m / 3, rng)
    # The outline must close before it meets the edge of the grid.
    remoteness += 8 * np.maximum(np.maximum(abs(east), abs(north)) - 0.85, 0)

    wetness = 0.05 * (noise(grid, span_m / 7, rng, 2) - rng.uniform(2.1, 3))
    water = rng.choice(["river", "coast", "both"])
    if water != "river":
        coast = turned()[0] - rng.uniform(0.2, 0.45) + 0.08 * noise(grid, span_m / 3, rng)
        wetness = np.maximum(wetness, coast)
    if water != "coast":
        along, across = turned()
        bends = sum(
            size * np.sin(along / size / rng.uniform(1.5, 2.5) + rng.uniform(0, 2 * np.pi))
            for size in (0.12, 0.03)
        )
        half_width = max(rng.uniform(0.008, 0.02), 0.9 * block_m / span_m)
        wetness = np.maximum(wetness, half_width - abs(across - bends - rng.uniform(-0.2, 0.2)))

    dry = np.sort(remoteness[wetness < 0])
    reach = dry[min(round((span_m / block_m) ** 2), len(dry) - 1)]
    boundary = _outline(np.minimum(reach - remoteness, -wetness), grid)
    return _with_relief(boundary, grid, wetness, wetness > 0, rng)


def terrain_within(
    boundary: shapely.Geometry, crs: CRS, block_m: float, rng: np.random.Generator
) -> Terrain:
    """Invented hills and parks inside a real outline. What lies outside it is left unknown."""
    grid = Grid.covering(np.add(boundary.bounds, block_m * np.array([-1, -1, 1, 1])), block_m, crs)
    return _with_relief(boundary, grid, np.full(grid.shape, -1.0), ~grid.inside(boundary), rng)


def _outline(surface: Floats, grid: Grid) -> shapely.Geometry:
    """Where the surface is above zero, without parts under 1% of the largest."""
    x, y = grid.axes()
    contours = contourpy.contour_generator(x.ravel(), y.ravel(), surface, fill_type="OuterOffset")
    parts = []
    for points, offsets in zip(*contours.filled(1e-9, np.inf), strict=True):
        shell, *holes = np.split(np.asarray(points), np.asarray(offsets)[1:-1])
        parts.append(shapely.Polygon(shell, holes))
    areas = shapely.area(parts)
    kept = [part for part, area in zip(parts, areas, strict=True) if area > areas.max() / 100]
    return shapely.MultiPolygon(kept).simplify(grid.cell_width_m / 25)


def _with_relief(
    boundary: shapely.Geometry, grid: Grid, wetness: Floats, shore: Mask, rng: np.random.Generator
) -> Terrain:
    shapely.prepare(boundary)
    inside = grid.inside(boundary)
    if inside.sum() < 50:
        raise InputError(
            f"Only {inside.sum()} blocks of {grid.cell_width_m:g} m fit in the city, and the "
            "generator needs 50. Use a smaller block_m or a larger area."
        )
    span_m = np.sqrt(boundary.area)
    shore_m = metres_to(shore, grid)
    hills = noise(grid, span_m / 6, rng, 2)
    elevation_m = 5 + 40 * np.exp(0.55 * hills) * (1 - 0.6 * np.exp(-shore_m / (0.06 * span_m)))
    wildness = noise(grid, span_m / 16, rng, 2) + 0.4 * hills
    terrain = Terrain(boundary, grid, inside, wetness, shore_m, elevation_m, wildness)
    return terrain.with_parks(wildness)
