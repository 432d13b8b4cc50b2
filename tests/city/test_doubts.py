"""`townlab new` writes a guess only where one answer fits. A doubt stops `check`."""

import re
import tomllib

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS

import townlab as tl
from townlab.city import Grid, Raster, new_city
from townlab.city.geotiff import write_geotiff

X = 610_000 + 100 * np.arange(4)
BLOCKS = shapely.box(X, 5_040_000, X + 100, 5_040_100)
ALL, SOME = np.array([400, 300, 200, 100]), np.array([80, 50, 40, 30])


def layer(shapes=BLOCKS, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=32618)


def draft(folder):
    """The keys that were written, and the text of each TO DO by table and key."""
    new_city(folder)
    text = (folder / "city.toml").read_text("utf-8")
    try:
        tl.load_city(folder)
        problems = ()
    except tl.InputError as error:
        problems = error.problems
    gaps = (re.search(r"\[(\w+)] (\w+) is missing\. TO DO: (.*)", one) for one in problems)
    return tomllib.loads(text), {f"{gap[1]}.{gap[2]}": gap[3] for gap in gaps}


@pytest.mark.parametrize(
    ("total", "part"),
    [
        ("population", "pop_0_14"),
        ("Population totale", "Population 65+"),
        ("POBTOT", "POB0_14"),
        ("Población 2020", "Población femenina"),
        ("Einwohner", "Einwohner_unter_18"),
        ("总人口", "儿童"),
    ],
)
def test_the_total_is_found_among_counts_of_some_people(tmp_path, total, part):
    layer(**{part: SOME, total: ALL, "postcode": 69001}).to_file(tmp_path / "census.gpkg")
    keys, left = draft(tmp_path)
    assert (keys["population"]["count"], left) == (total, {})


@pytest.mark.parametrize(
    ("part", "total"),
    [
        ("POP014", "P21_POP"),
        ("pop_65", "T1_1AGETT"),
        ("count", "B01003_001E"),
        ("population", "B01003_001E"),
        ("pop2011", "pop2021"),
        ("POP2024", "TOTAL"),  # aged 20 to 24
    ],
)
def test_a_doubtful_count_lists_its_choices(tmp_path, part, total):
    layer(shapely.centroid(BLOCKS), **{part: SOME, total: ALL}).to_file(tmp_path / "census.gpkg")
    keys, left = draft(tmp_path)
    assert "count" not in keys["population"]
    assert f'"{total}" (sum 1,000)' in left["population.count"]
    assert f'"{part}" (sum 200)' in left["population.count"]
    with (tmp_path / "city.toml").open("a") as file:
        file.write(f'count = "{total}"')
    assert tl.load_city(tmp_path).population["count"].sum() == 1000


@pytest.mark.parametrize("name", ["supermarche", "Supermarchés", "supermercados", "Supermärkte"])
def test_a_layers_own_name_counts_before_its_files(tmp_path, name):
    layer(population=ALL, children=SOME).to_file(tmp_path / "store_study.gpkg", layer="ilots")
    layer(shapely.centroid(BLOCKS[:2])).to_file(tmp_path / "store_study.gpkg", layer=name)
    keys, left = draft(tmp_path)
    assert (keys["stores"]["layer"], keys["population"]["layer"], left) == (name, "ilots", {})


def test_a_census_with_stores_in_its_name_is_not_taken_for_them(tmp_path):
    layer(population=ALL).to_file(tmp_path / "grocery_access.gpkg")
    layer(shapely.centroid(BLOCKS[:2])).to_file(tmp_path / "supermarche.gpkg")
    keys, left = draft(tmp_path)
    assert keys["stores"] == {}
    assert left["stores.file"].endswith('"grocery_access.gpkg", "supermarche.gpkg"')
    path = tmp_path / "city.toml"
    path.write_text(path.read_text("utf-8").replace('# file = "super', 'file = "super'), "utf-8")
    assert len(tl.load_city(tmp_path).stores) == 2


@pytest.mark.parametrize(
    ("file", "columns", "key"),
    [
        ("park_boundaries", {}, "boundary.file"),
        ("store_sites", {}, "stores.file"),
        ("census", {"population": ALL, "low_income": SOME}, "population.income"),
        ("census", {"population": ALL, "income_2010": 9, "income_2020": 9}, "population.income"),
        ("stores", {"parking_area_m2": ALL}, "stores.floor_area_m2"),
        ("stores", {"surface": ALL}, "stores.floor_area_m2"),
        ("amenities", {"type": ["node"] * 4, "amenity": "school"}, "pois.class"),
    ],
)
def test_other_doubts(tmp_path, file, columns, key):
    (folder := tmp_path / "lyon").mkdir()
    layer(**columns).to_file(folder / f"{file}.gpkg")
    assert key in draft(folder)[1]


def test_a_deleted_to_do_is_answered(tmp_path):
    layer(population=ALL, low_income=SOME).to_file(tmp_path / "census.gpkg")
    new_city(tmp_path)
    path = tmp_path / "city.toml"
    path.write_text(re.sub(".*TO DO.*", "", path.read_text("utf-8")), "utf-8")
    assert "income" not in tl.load_city(tmp_path).population
    with pytest.raises(tl.InputError, match="changed since"):
        new_city(tmp_path, overwrite=True)


def test_a_log_with_two_sums_and_stores_with_two_ids(tmp_path):
    place = {"lon": [-73.59], "lat": 45.513}
    pd.DataFrame({"id": 1, **place}).to_csv(tmp_path / "customers.csv", index=False)
    pd.DataFrame({"id": 1, "store_no": 7, **place}).to_csv(tmp_path / "stores.csv", index=False)
    (tmp_path / "store_sales.csv").write_text("card,store,date,amount,total\n1,7,2020-03-14,2,9\n")
    assert set(draft(tmp_path)[1]) == {"stores.id", "transactions.spend"}


@pytest.mark.parametrize(
    ("names", "key"),
    [
        ("pop_density_2020", "population.file"),
        ("pop_children_2020 pop_2020", "population.file"),
        ("landuse_2010 landcover_2010", "land.maps"),
        ("landuse_2010 pop_high_2010", "land.population"),
        ("landuse_2010 pop_a_2010 pop_b_2010", "land.population"),
    ],
)
def test_doubtful_rasters(tmp_path, names, key):
    raster = Raster(np.eye(4, dtype=np.uint8), Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (4, 4)))
    for name in names.split():
        write_geotiff(raster, tmp_path / f"{name}.tif")
    assert f'"{names.split()[-1]}.tif"' in draft(tmp_path)[1][key]


@pytest.mark.parametrize(
    "row", ['210,"1,200","54,000",-73.57,45.5', "210;1.200;54.000;-73,57;45,5"]
)
def test_thousands_marks_hide_no_column(tmp_path, row):
    header = (";" if ";" in row else ",").join(["pop_0_14", "population", "income", "lon", "lat"])
    (tmp_path / "census.csv").write_text(f"{header}\n{row}\n{row}\n")
    new_city(tmp_path)
    people = tl.load_city(tmp_path).population
    assert (people["count"].sum(), people["income"][0]) == (2400, 54_000)
