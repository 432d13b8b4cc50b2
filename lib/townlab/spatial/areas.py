"""Service areas: the land from which a place can be reached within a distance or a time."""

import geopandas as gpd
import numpy as np
import shapely

from townlab.arrays import Floats, Mask
from townlab.city.city import City
from townlab.errors import InputError
from townlab.spatial.places import Points, Unit, Where
from townlab.spatial.travel import Mode, Travel

CELLS_FOR_ONE, CELLS_FOR_MANY = 150, 400  # along the longer side of the land that is searched


def service_areas(
    city: City,
    places: Where,
    *,
    travel: Mode | Travel = "straight",
    radius_m: float | None = None,
    minutes: float | None = None,
) -> gpd.GeoDataFrame:
    """A polygon for each place: the city's land within `radius_m` or `minutes` of it."""
    if (limit := minutes or radius_m) is None or (minutes and radius_m) or not limit > 0:
        raise InputError("Give radius_m or minutes, above 0, and not both.")
    routes = travel if isinstance(travel, Travel) else Travel.of(city, travel)
    unit: Unit = "minutes" if minutes else "metres"
    points = Points.of(places, city.crs)
    shapes = [joint_area(city, routes, xy[None], limit, unit) for xy in points.xy]
    ids = [str(row if name is None else name) for row, name in enumerate(points.ids)]
    return gpd.GeoDataFrame({"id": ids}, geometry=shapes, crs=city.crs)


def joint_area(
    city: City, travel: Travel, xy: Floats, limit: float, unit: Unit
) -> shapely.Geometry:
    """The city's land within `limit` of any of these places. On streets it is traced on a grid."""
    travel.check_unit(unit)
    if travel.table is not None:
        raise InputError("[distances] lists pairs and no land. Use walk, drive or straight.")
    land = city.boundary
    if travel.streets is None or not len(xy):
        circles = shapely.buffer(shapely.points(xy), limit, quad_segs=32)
        return shapely.intersection(shapely.union_all(circles), land)

    reach_m = travel.streets.farthest_m(limit, unit)
    low = np.maximum(xy.min(axis=0) - reach_m, land.bounds[:2])
    high = np.minimum(xy.max(axis=0) + reach_m, land.bounds[2:])
    if not (high > low).all():
        return shapely.Polygon()
    cell_m = (high - low).max() / (CELLS_FOR_ONE if len(xy) == 1 else CELLS_FOR_MANY)
    x, y = np.meshgrid(*(np.arange(low[k], high[k], cell_m) + cell_m / 2 for k in (0, 1)))
    shapely.prepare(land)
    reached = shapely.intersects_xy(land, x, y)
    centres = np.column_stack([x[reached], y[reached]])
    reached[reached] = travel.nearest(centres, xy, unit)[0] <= limit
    cells = shapely.transform(_outline(reached), lambda corners: low + corners * cell_m)
    return shapely.simplify(cells, 0.75 * cell_m)


def _outline(cells: Mask) -> shapely.Geometry:
    """The union of the true cells, as unit squares. Each run of them in a row is one box."""
    change = np.diff(cells.astype(np.int8), axis=1, prepend=0, append=0)
    (row, first), (_, last) = np.nonzero(change == 1), np.nonzero(change == -1)
    return shapely.union_all(shapely.box(first, row, last, row + 1))
