"""Where people live, as points. A zone's people are spread evenly over many points inside it."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from townlab.arrays import Floats, Ints

POINTS = 200_000
MOST_TRIES = 20  # for each point wanted, in a zone that fills little of its bounding box
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Residents(NamedTuple):
    xy: Floats
    people: Floats
    rows: Ints  # of the city's population


def spread_over_zones(population: gpd.GeoDataFrame, total: int = POINTS) -> Residents:
    """Points stay as they are. Zones share about `total` points, in proportion to their people."""
    shapes, counts = population.geometry.to_numpy(), population["count"].to_numpy(dtype=float)
    area = shapely.area(shapes)
    points, zones = np.flatnonzero(area == 0), np.flatnonzero((area > 0) & (counts > 0))
    xy = shapely.get_coordinates(shapely.centroid(shapes[points]))
    if not len(zones):
        return Residents(xy, counts[points], points)

    is_one_part = shapely.get_type_id(shapes[zones]) == shapely.GeometryType.POLYGON
    # Only zones of several parts are split, since splitting copies them and rasters are large.
    whole, split = zones[is_one_part], zones[~is_one_part]
    parts, zone = shapely.get_parts(shapes[split], return_index=True)
    parts, rows = np.r_[shapes[whole], parts], np.r_[whole, split[zone]]
    people = counts[rows] * shapely.area(parts) / area[rows]
    parts, rows, people = parts[people > 0], rows[people > 0], people[people > 0]
    inside, part = _points_inside(parts, np.ceil(total * people / people.sum()))
    each = people / np.bincount(part)
    return Residents(
        np.vstack([xy, inside]), np.r_[counts[points], each[part]], np.r_[points, rows[part]]
    )


def _points_inside(polygons: np.ndarray, wanted: Floats) -> tuple[Floats, Ints]:
    """About so many points in each polygon and at least one, with the polygon of each.

    They lie on a Fibonacci lattice over its bounding box. That is as even as a square grid, but
    has no rows that could line up with a grid of stores.
    """
    bounds = shapely.bounds(polygons)
    corner, sides = bounds[:, :2], bounds[:, 2:] - bounds[:, :2]
    filled = shapely.area(polygons) / sides.prod(axis=1)
    tries = np.round(wanted * np.minimum(1 / filled, MOST_TRIES)).astype(np.int64)
    which = np.arange(len(polygons)).repeat(tries)
    step = np.arange(len(which)) - (tries.cumsum() - tries)[which]
    across, up = np.random.default_rng(0).random((2, len(polygons)))[:, which]
    in_box = np.column_stack([(step + across) / tries[which], (step * GOLDEN_RATIO + up) % 1])
    xy = corner[which] + in_box * sides[which]

    kept = (filled > 1 - 1e-9)[which]  # a raster's cell fills its box
    shapely.prepare(polygons[tries > MOST_TRIES])
    kept[~kept] = shapely.intersects_xy(polygons[which[~kept]], *xy[~kept].T)
    missed = np.flatnonzero(np.bincount(which[kept], minlength=len(polygons)) == 0)
    spare = shapely.get_coordinates(shapely.point_on_surface(polygons[missed]))
    return np.vstack([xy[kept], spare]), np.r_[which[kept], missed]
