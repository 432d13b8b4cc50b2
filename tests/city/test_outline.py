"""A city with no [boundary] is where its people live: no river, and no home for a corner."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from pyproj import CRS
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.city import Grid, Raster, coordinates
from townlab.city.reading import outline

GRID = Grid(CRS(32618), 600_000, 5_008_000, 50, 50, (160, 160))
RIVER = shapely.box(603_600, 5_000_000, 604_400, 5_008_000)
LAND_M2 = 8000 * 7200
IS_DRY = ~GRID.inside(RIVER)


def people(shapes, count):
    return gpd.GeoDataFrame({"count": count * np.ones(len(shapes))}, geometry=shapes, crs=GRID.crs)


def scattered(points, count):
    xy = np.random.default_rng(points).uniform(GRID.bounds[:2], GRID.bounds[2:], (points, 2))
    return people(shapely.points(xy[~shapely.intersects_xy(RIVER, *xy.T)]), count)


@pytest.mark.parametrize(
    "population",
    [
        lambda: people(GRID.squares()[IS_DRY.ravel()], 9),
        lambda: people(GRID.squares(), 9 * IS_DRY.ravel()),
        lambda: Raster(9.0 * IS_DRY, GRID),
    ],
)
def test_over_20000_zones_or_cells_leave_out_the_river(population):
    boundary = tl.make_city(population=population()).boundary
    assert boundary.equals(shapely.box(*GRID.bounds) - RIVER)


def test_a_few_zones_leave_out_the_one_where_nobody_lives():
    zones = [*shapely.get_parts(shapely.box(*GRID.bounds) - RIVER), RIVER]
    assert tl.make_city(population=people(zones, np.array([9, 9, 0]))).boundary.area == LAND_M2


def test_tracing_agrees_with_shapely_on_shapes_that_overlap_and_have_holes():
    rng = np.random.default_rng(0)
    discs = shapely.buffer(shapely.points(GRID.centres(rng.choice(GRID.size, 60)) + 7), 333)
    shapes = np.array([discs[0] | discs[1], *(disc - disc.buffer(-200) for disc in discs[2:])])
    grid = Grid.covering(shapely.total_bounds(shapes), 50, GRID.crs)
    assert np.array_equal(outline._under(shapes, grid), grid.inside(shapely.union_all(shapes)))


@pytest.mark.parametrize(("points", "count"), [(3000, 50), (20_000, 50), (3000, 1), (20_000, 1)])
def test_points_leave_out_the_river_and_keep_the_land(points, count):
    boundary = tl.make_city(population=scattered(points, count)).boundary
    assert not boundary.intersects(RIVER.buffer(-51 if count == 1 else -11))
    assert boundary.area > 0.85 * LAND_M2


def test_one_line_of_points_where_nobody_lives_is_a_river():
    x, y = 1000 * np.mgrid[600:609, 5000:5009].reshape(2, -1)
    boundary = tl.make_city(population=people(shapely.points(x, y), 50 * (x != 604_000))).boundary
    assert boundary.area == 2 * 3000 * 8000


@pytest.mark.parametrize("layer", ["population", "customers"])
@pytest.mark.parametrize("points", [2, 30, 1000])
def test_no_corner_is_a_home(layer, points):
    city = tl.make_city(**{layer: scattered(points, 1)})
    corners = shapely.get_coordinates(city.boundary)
    assert city.boundary.area > 0
    assert cdist(corners, coordinates(getattr(city, layer))).min() > 1


def test_a_river_two_rows_wide_is_not_bridged_at_its_ends():
    x, y = 400 * np.mgrid[1500:1520, 12_500:12_520].reshape(2, -1)
    dry = shapely.points(x, y)[(x != 604_000) & (x != 604_400)]
    assert tl.make_city(population=people(dry, 50)).boundary.area == (3600 + 2800) * 7600
