"""Rasters: alignment, nodata, orientation and limits."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import CRS

import townlab as tl
from townlab.city import Grid, Raster
from townlab.city.land import NO_CLASS

GRID = Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (20, 20))
CORNER = np.zeros(GRID.shape, np.uint8)
CORNER[0, 0] = 1  # only the north-west cell is residential


@pytest.fixture
def tif(tmp_path):
    def write(values, transform=GRID.transform, crs=32618, nodata=None):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.tif"
        rows, columns = values.shape
        crs = crs and f"EPSG:{crs}"
        with rasterio.open(
            path, "w", "GTiff", columns, rows, 1, crs, transform, values.dtype, nodata
        ) as file:
            file.write(values, 1)
        return path

    return write


def load(first=CORNER, **keys):
    land = {"maps": {2000: first}, "residential": 1, "convertible": [0], "grid": GRID}
    return tl.make_city(land=land | keys)


def test_a_cell_size_off_by_a_rounding_error_is_the_same_grid(tif):
    nearly = Affine(50.0000000001, 0, 610_000, 0, -50.0000000001, 5_041_000)
    city = load(maps={2000: CORNER, 2010: tif(CORNER, nearly)})
    assert city.notes == ()
    assert Grid.covering(GRID.bounds, 50.0000000001, GRID.crs) == GRID


def test_a_marked_corner_stays_north_west_in_a_south_up_file(tif):
    land = load(tif(CORNER[::-1].copy(), Affine(50, 0, 610_000, 0, 50, 5_040_000))).land
    marked = land.grid.centres(np.flatnonzero(land.is_residential(2000)))
    assert marked.tolist() == [[610_025, 5_040_975]]


def test_a_marked_corner_is_drawn_north_west():
    ax = tl.city.draw_layers(load()).axes[0]
    image = ax.images[0]
    assert (image.origin, image.get_array().argmax()) == ("upper", 0)
    assert list(image.get_extent()) == [610_000, 611_000, 5_040_000, 5_041_000]
    assert not ax.yaxis_inverted()


def test_classes_on_another_grid_align_by_nearest_and_may_be_new(tif):
    coarse = tif(np.array([[1, 9], [0, 0]], np.uint8), GRID.transform @ Affine.scale(10))
    city = load(maps={2000: CORNER, 2010: coarse})
    assert np.array_equal(city.land.maps[2010], np.kron([[1, 9], [0, 0]], np.ones((10, 10))))
    assert "by the nearest cell" in city.notes[0]


@pytest.mark.parametrize(
    ("transform", "crs", "shape"),
    [
        (Affine(130, 0, 610_070, 0, -130, 5_040_930), 32618, (5, 5)),
        (Affine(20, 0, 610_070, 0, -20, 5_040_930), 32618, (30, 30)),
        (Affine(0.001, 0, -73.5895, 0, -0.001, 45.512), 4326, (5, 6)),
    ],
)
def test_counts_on_another_grid_keep_their_total(tif, transform, crs, shape):
    people = np.random.default_rng(0).uniform(0, 100, shape).astype(np.float32)
    city = load(population={2000: tif(people, transform, crs)})
    assert city.land.population[2000]["all"].sum() == pytest.approx(people.sum(), rel=1e-5)
    assert "totals kept" in city.notes[0]


def test_a_coarse_count_that_overhangs_the_grid_gives_only_the_part_inside(tif):
    overhanging = tif(np.full((3, 3), 640.0), Affine(800, 0, 609_500, 0, -800, 5_041_500))
    people = load(population={2000: overhanging}).land.population[2000]["all"]
    assert people == pytest.approx(np.full(GRID.shape, 2.5))


@pytest.mark.parametrize(("marker", "declared"), [(-9999, -9999), (-9999, None), (np.nan, None)])
def test_nodata_becomes_nan_or_no_class(tif, marker, declared):
    values = CORNER.astype(np.float32)
    values[3, 4] = marker
    file = tif(values, nodata=declared)
    land = load(file, drivers={"slope": file}).land
    assert np.argwhere(np.isnan(land.drivers["slope"])).tolist() == [[3, 4]]
    assert np.argwhere(land.maps[2000] == NO_CLASS).tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (CORNER, {"nodata": 0}, "0 is both a land class and the file's nodata"),
        (CORNER, {"crs": None}, "no CRS"),
        (CORNER * 2, {}, "no cell has a residential class.*'0', '2'"),
        (CORNER * 1.5, {}, "row 1, column 1 holds 1.5"),
    ],
)
def test_a_bad_map_is_named(tif, values, options, message):
    with pytest.raises(tl.InputError, match=rf"\[land.maps.2000\].*{message}"):
        load(tif(values, **options))


def test_a_driver_elsewhere_is_named(tif):
    with pytest.raises(tl.InputError, match=r"drivers.slope.*outside the city"):
        load(drivers={"slope": tif(CORNER, crs=32610)})


def test_a_map_in_degrees_moves_to_utm(tif):
    land = load(tif(CORNER, Affine(0.001, 0, -73.59, 0, -0.001, 45.52), 4326)).land
    marked = land.grid.centres(np.flatnonzero(land.is_residential(2000)))
    expected = gpd.GeoSeries.from_xy([-73.5895], [45.5195], crs=4326).to_crs(32618)
    assert land.grid.crs.to_epsg() == 32618
    assert np.abs(marked - expected.get_coordinates().to_numpy()).max() < 60


def test_drivers_and_protection_from_vector_features():
    station = gpd.GeoSeries.from_xy([610_025], [5_040_975], crs=32618)
    park = gpd.GeoSeries([shapely.box(610_500, 5_040_000, 611_000, 5_040_100)], crs=32618)
    land = load(drivers={"metro": {"data": station, "kind": "distance"}}, protected=park).land
    assert land.drivers["metro"][3, 4] == 250  # 150 m south and 200 m east
    assert land.protected.sum() == land.protected[18:, 10:].sum() == 20


def test_density_sums_to_the_features():
    wide = Grid(GRID.crs, 600_000, 5_050_000, 100, 100, (80, 80))
    shapes = np.array([shapely.LineString([(603_000, 5_046_000), (604_500, 5_046_000)])])
    km_per_km2 = tl.city.land.density_of(shapes, wide)
    assert km_per_km2.sum() * 0.01 == pytest.approx(1.5, rel=1e-4)


def test_a_population_raster_becomes_zones():
    city = tl.make_city(population=Raster(CORNER * 12.0, GRID))
    assert city.population["count"].tolist() == [12]
    assert city.population.geometry[0].bounds == (610_000, 5_040_950, 610_050, 5_041_000)


def test_spreading_shares_a_zone_by_area():
    zone = shapely.box(610_025, 5_040_950, 610_100, 5_041_000)
    spread = GRID.spread([zone, shapely.Point(610_990, 5_040_010)], [90, 4])
    assert (spread[0, 0], spread[0, 1], spread[19, 19], spread.sum()) == (30, 60, 4, 94)


@pytest.mark.parametrize("seed", range(5))
def test_spreading_agrees_with_cutting_every_cell(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform((609_800, 5_039_800), (611_200, 5_041_200), (4, 5, 2))
    hulls = shapely.convex_hull(shapely.multipoints(corners))
    zones = np.array([*shapely.difference(hulls, shapely.buffer(hulls, -90)), hulls[0]])
    cut = shapely.area(shapely.intersection(zones[:, None], GRID.squares()))
    assert GRID.spread(zones, shapely.area(zones)).ravel() == pytest.approx(cut.sum(0), abs=1e-5)
