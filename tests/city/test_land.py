"""Rasters: alignment, nodata, orientation and limits."""

import warnings

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import CRS
from rasterio.enums import ColorInterp

import townlab as tl
from townlab.city import Grid, Raster
from townlab.city.land import FEW_POINTS, NO_CLASS, distance_to
from townlab.growth.data.land import groups_of

GRID = Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (20, 20))
CORNER = np.zeros(GRID.shape, np.uint8)
CORNER[0, 0] = 1  # only the north-west cell is residential


@pytest.fixture
def tif(tmp_path):
    def write(values, transform=GRID.transform, crs=32618, nodata=None, mask=None, **facts):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.tif"
        bands = values.reshape(-1, *values.shape[-2:])
        count, rows, columns = bands.shape
        crs = crs and f"EPSG:{crs}"
        with rasterio.open(
            path, "w", "GTiff", columns, rows, count, crs, transform, values.dtype, nodata
        ) as file:
            for name, fact in facts.items():
                setattr(file, name, fact)
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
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


@pytest.mark.parametrize(
    ("transform", "flipped"),
    [
        (Affine(125, 0, 610_015, 0, 125, 5_038_515), np.flipud),
        (Affine(-125, 0, 612_515, 0, -125, 5_041_015), np.fliplr),
    ],
)
def test_a_flipped_map_keeps_its_own_cells(tif, transform, flipped):
    land = load(tif(flipped(CORNER), transform)).land
    assert land.grid == Grid(GRID.crs, 610_015, 5_041_015, 125, 125, GRID.shape)
    assert np.array_equal(land.maps[2000], CORNER)


def test_a_rotated_map_keeps_its_cell_size_and_its_area(tif):
    land = load(tif(np.ones_like(CORNER), GRID.transform @ Affine.rotation(45))).land
    assert land.grid.cell_width_m == 50
    assert land.is_residential(2000).sum() == pytest.approx(400, rel=0.06)


@pytest.mark.parametrize(
    ("in_file", "crs", "west", "north"),
    [
        ("32618+5703", 32618, 610_015, 5_041_015),  # with heights
        (2193, 2193, 1_757_015, 5_920_015),  # northing first
        (3035, 3035, 4_321_015, 3_210_015),
        (25832, 25832, 500_015, 5_500_015),  # on an ensemble of datums
    ],
)
def test_a_crs_that_geotiff_spells_its_own_way_moves_no_cell(tif, in_file, crs, west, north):
    grid = Grid(CRS(crs), west, north, 30, 30, GRID.shape)
    land = {"maps": {2000: tif(CORNER, grid.transform, in_file)}, "residential": 1}
    city = tl.make_city(crs=crs, land=land | {"convertible": 0})
    assert (city.land.grid, city.notes) == (grid, ())


@pytest.mark.parametrize("count", [1, FEW_POINTS, FEW_POINTS + 1])
def test_distances_to_few_points_or_many_are_shapelys(count):
    xy = GRID.centres([0]) + np.random.default_rng(count).normal(0, 2000, (count, 2))
    expected = shapely.distance(shapely.points(GRID.centres()), shapely.multipoints(xy))
    assert distance_to(shapely.points(xy), GRID).ravel() == pytest.approx(expected)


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
        (Affine(130, 0, 610_070, 0, 130, 5_040_070), 32618, (5, 5)),
        (Affine(90, 0, 610_400, 0, -90, 5_040_900) @ Affine.rotation(30), 32618, (5, 5)),
        (Affine(9, 0, 610_400, 0, -9, 5_040_900) @ Affine.rotation(30), 32618, (50, 50)),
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


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("marker", "declared", "kind"),
    [
        (-9999, -9999, np.float32),
        (-9999, None, np.float32),
        (np.nan, None, np.float32),
        (-1.7e308, -1.7e308, np.float64),
        (-(2**31), None, np.int32),
    ],
)
def test_nodata_becomes_nan_or_no_class(tif, marker, declared, kind):
    values = CORNER.astype(kind)
    values[3, 4] = marker
    file = tif(values, nodata=declared)
    land = load(file, drivers={"slope": file}).land
    assert np.argwhere(np.isnan(land.drivers["slope"])).tolist() == [[3, 4]]
    assert np.argwhere(land.maps[2000] == NO_CLASS).tolist() == [[3, 4]]


def test_a_mask_and_nodata_both_count_and_scale_comes_after(tif):
    stored, mask = np.full(GRID.shape, 30, np.int16), np.ones(GRID.shape, bool)
    stored[3, 4], mask[5, 6] = -1, False
    file = tif(stored, nodata=-1, mask=mask, scales=[0.5], offsets=[100])
    height = load(drivers={"height": file}).land.drivers["height"]
    assert np.argwhere(np.isnan(height)).tolist() == [[3, 4], [5, 6]]
    assert np.nanmin(height) == np.nanmax(height) == 115


def test_an_alpha_band_marks_no_data(tif):
    bands = np.full((2, *GRID.shape), 255, np.float32)
    bands[:, 3, 4] = 0
    file = tif(bands, colorinterp=[ColorInterp.gray, ColorInterp.alpha])
    height = load(drivers={"height": file}).land.drivers["height"]
    assert np.argwhere(np.isnan(height)).tolist() == [[3, 4]]


def test_a_finer_driver_is_averaged_without_its_gaps(tif):
    fine = np.tile(np.array([[1, 2], [6, -9999]], np.float32), GRID.shape)
    file = tif(fine, GRID.transform @ Affine.scale(0.5), nodata=-9999)
    assert load(drivers={"slope": file}).land.drivers["slope"] == pytest.approx(3)


def test_a_layer_that_covers_part_of_the_map_says_how_much_it_lacks(tif):
    city = load(maps={2000: CORNER, 2010: tif(CORNER[:15])}, drivers={"slope": tif(CORNER[:5])})
    assert np.isnan(city.land.drivers["slope"][5:]).all()
    assert "[land.maps.2010]: no data in 100 of the first map's 400 cells" in "".join(city.notes)
    assert "[land.drivers.slope]: no data in 300 of" in "".join(city.notes)


def test_a_bad_cell_is_named_by_its_place_in_the_file(tif):
    people = np.ones((60, 60))
    people[30, 25] = -3
    with pytest.raises(tl.InputError, match="row 31, column 26 holds -3"):
        load(population={2000: tif(people, GRID.transform @ Affine.translation(-20, -20))})


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (CORNER, {"nodata": 0}, "0 is both a land class and the file's nodata"),
        (CORNER, {"crs": None}, "no CRS"),
        (CORNER, {"crs": 4326}, "not degrees"),
        (CORNER, {"transform": Affine(0.001, 0, -73.59, 0, -0.001, 45.52)}, "look like degrees"),
        (CORNER, {"transform": Affine(50, 0, 9e7, 0, -50, 9e7)}, "off the Earth"),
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


@pytest.mark.filterwarnings("error")
def test_touched_cells_need_no_warning_hushed(monkeypatch):
    monkeypatch.setattr(warnings, "simplefilter", lambda *_: None)  # as another thread can undo it
    road = shapely.LineString([(610_010, 5_040_990), (610_110, 5_040_940)])
    assert np.argwhere(GRID.touched_by([road])).tolist() == [[0, 0], [0, 1], [1, 1], [1, 2]]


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


def groups(names, **keys):
    """Each group has as many people as its name has letters."""
    people = {name: CORNER * len(name) for name in names}
    return load(population={2000: people, 2010: dict(reversed(people.items()))}, **keys)


@pytest.mark.parametrize(
    ("poorest_first", "is_stated"),
    [
        (["poor", "average", "rich"], False),
        (["LOW", "Lower-middle", "upper_middle", "High income", "VeryHigh"], False),
        (["faible", "moyen", "Élevé"], False),
        (["renters", "owners"], True),
        (["low", "medium", "middle"], True),
    ],
)
def test_income_groups_are_put_in_order(poorest_first, is_stated, tmp_path):
    city = groups(poorest_first[::-1], **({"income_groups": poorest_first} if is_stated else {}))
    for land in (city.land, tl.load_city(tl.city.write_city(city, tmp_path)).land):
        assert list(groups_of(land)) == list(land.population[2000]) == poorest_first
        assert all(cells.sum() == len(name) for name, cells in land.population[2010].items())


@pytest.mark.parametrize(
    ("names", "stated", "message"),
    [
        (["owners", "renters"], None, "do not tell"),
        (["low", "elite"], None, "do not tell"),
        (["q1", "q2"], None, "do not tell"),
        (["low", "poor"], None, "do not tell"),
        (["owners", "renters"], ["owners"], "each of"),
        (["low", "high"], ["high", "low"], "poorest first"),
    ],
)
def test_an_order_of_income_groups_is_never_guessed(names, stated, message):
    with pytest.raises(tl.InputError, match=message):
        groups(names, income_groups=stated)
