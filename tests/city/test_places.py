"""Projections, misplaced layers, and results that do not depend on how a layer was saved."""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given
from hypothesis import strategies as st

import townlab as tl
from townlab.city import coordinates

FEET = "+proj=tmerc +lon_0=-73.5 +lat_0=45 +datum=WGS84 +units=us-ft"


def points(*lonlat, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapely.points(lonlat), crs=4326)


PEOPLE = points((-73.57, 45.5), (-73.56, 45.5), count=[10, 20])


@pytest.mark.parametrize("crs", [4326, 3857, FEET, 32618])
def test_a_hundredth_of_a_degree_east_is_780_m_in_any_crs(crs):
    west, east = coordinates(tl.make_city(population=PEOPLE.to_crs(crs)).population)
    assert np.hypot(*(east - west)) == pytest.approx(781.6, abs=0.5)


@pytest.mark.parametrize(("crs", "chosen"), [(32188, 32188), (3857, 32618), (FEET, 32618)])
def test_a_crs_is_kept_only_when_it_is_in_true_metres(crs, chosen):
    assert tl.make_city(population=PEOPLE.to_crs(crs)).crs.to_epsg() == chosen


@pytest.mark.parametrize(
    ("lon", "lat", "crs", "chosen"),
    [
        (4.9, 52.4, "ESRI:54008", 32631),  # sheared: true north and east, 3% out on the diagonals
        (18.5, -33.9, 2048, 32734),  # South Africa's grid has south up
    ],
)
def test_a_sheared_or_upturned_crs_is_not_kept(lon, lat, crs, chosen):
    people = points((lon, lat), (lon + 0.01, lat), count=[1, 2]).to_crs(crs)
    assert tl.make_city(population=people).crs.to_epsg() == chosen


@pytest.mark.parametrize("crs", [3857, 4326, FEET])
def test_a_city_crs_that_would_distort_is_refused(crs):
    with pytest.raises(tl.InputError, match=r"not in true metres.*EPSG:32618"):
        tl.make_city(crs=crs, population=PEOPLE)


@pytest.mark.parametrize(
    ("stores", "message"),
    [
        (points((-73.57, 45.5)).set_crs(None, allow_override=True), "no CRS"),
        (points((45.5, -73.57)), "swapped"),
        (points((37.7, -122.4)), "swapped"),
        (points((2.35, 48.85)), r"lies 5,\d\d\d km from \[population\]"),
        (points((-73.57, 45.5), (0, 0)), "row 2: over 300 km"),
        (points((611000, 5040000)), "not degrees"),
        (PEOPLE.set_crs(32618, allow_override=True), "look like degrees"),
        ({"data": PEOPLE, "crs": 32618}, "own CRS is WGS 84"),
        (
            gpd.GeoDataFrame(geometry=[PEOPLE.geometry[0], None], crs=4326),
            "row 2: there is no shape",
        ),
        (pd.DataFrame({"lon": [-73.57], "lat": [45.5]}), "no shapes"),
    ],
)
def test_a_misplaced_layer_is_named_with_its_cause(stores, message):
    with pytest.raises(tl.InputError, match=rf"\[stores\].*{message}"):
        tl.make_city(population=PEOPLE, stores=stores)


def test_people_outside_the_boundary_are_left_out_and_stores_stay():
    square = gpd.GeoSeries([shapely.box(-73.575, 45.49, -73.565, 45.51)], crs=4326)
    city = tl.make_city(boundary=square, population=PEOPLE, stores=PEOPLE)
    assert city.population["count"].tolist() == [10]
    assert len(city.stores) == 2
    assert any("left out 20 people" in note for note in city.notes)


def save(frame, ending, folder):
    path = Path(folder) / f"layer.{ending}"
    if ending == "geoparquet":
        frame.to_parquet(path)
    elif ending in ("gpkg", "geojson", "shp"):
        frame.to_file(path)
    else:
        flat = pd.DataFrame(frame.drop(columns="geometry")).join(frame.get_coordinates())
        getattr(flat, {"xlsx": "to_excel"}.get(ending, f"to_{ending}"))(path)
        return {"file": path, "x": "x", "y": "y", "crs": frame.crs}
    return {"file": path}


@pytest.mark.slow
@given(
    seed=st.integers(0, 1000),
    crs=st.sampled_from([4326, 3857, 32188, 32618]),
    ending=st.sampled_from(["csv", "xlsx", "parquet", "geoparquet", "gpkg", "geojson", "shp"]),
    with_ids=st.booleans(),
)
def test_the_city_is_the_same_for_any_row_order_crs_and_format(seed, crs, ending, with_ids):
    rng = np.random.default_rng(seed)
    # Whole hundreds of metres put many points exactly on the edges of cells.
    xy = rng.integers(0, 60, (30, 2)) * 100 + (610_000, 5_040_000)
    columns = {"code": [f"{n:03}" for n in range(30)], "people": rng.integers(1, 900, 30)}
    frame = gpd.GeoDataFrame(columns, geometry=shapely.points(xy), crs=32618)
    keys = {"count": "people"} | ({"id": "code"} if with_ids else {})
    plain = tl.make_city(crs=32618, population={"data": frame, **keys})
    with tempfile.TemporaryDirectory() as folder:
        source = save(frame.sample(frac=1, random_state=seed).to_crs(crs), ending, folder)
        other = tl.make_city(crs=32618, population=source | keys)
    assert plain.population.equals(other.population)
    assert plain.boundary.equals(other.boundary)
    plans = [
        tl.siting.run(city, stores=3, radius_m=1000, method="greedy") for city in (plain, other)
    ]
    assert plans[0].tables["sites"].equals(plans[1].tables["sites"])


@pytest.mark.parametrize("ending", ["gpkg", "geojson", "shp", "geoparquet"])
def test_polygons_are_the_same_in_any_format(tmp_path, ending):
    boxes = shapely.box([610_000, 611_000], 5_040_000, [611_000, 612_500], 5_041_000)
    zones = gpd.GeoDataFrame({"count": [5.0, 7.0]}, geometry=boxes, crs=32618)
    source = save(zones.iloc[::-1].to_crs(4326), ending, tmp_path) | {"count": "count"}
    assert_geodataframe_equal(
        tl.make_city(population=source).population, tl.make_city(population=zones).population
    )


def test_a_frames_own_columns_are_read_beside_other_keys():
    city = tl.generate_city(1, area_km2=10, stores=2, rivals=3, customers=20, weeks=2, land=False)
    ends = {"origin": city.population["id"][:2], "destination": city.stores["id"][0]}
    frames = {name: getattr(city, name) for name in city.layers}
    frames["candidates"] = city.stores[["id", "geometry"]].assign(required=city.stores["own"])
    frames["distances"] = pd.DataFrame({**ends, "metres": 5.0})
    bare = tl.make_city(**frames)
    keyed = tl.make_city(**{name: {"Data": frames[name], "credit": "me"} for name in frames})
    assert len(keyed.layers) == 8 and keyed.stores["own"].sum() == 2
    for name in frames:
        pd.testing.assert_frame_equal(getattr(keyed, name), getattr(bare, name))


def test_a_key_wins_over_a_frames_own_column():
    frame = PEOPLE.assign(Own=[True, False], brand=["A", "B"], weight=7).set_axis(["a", "b"])

    def stores(**keys):
        return tl.make_city(stores={"data": frame.rename_axis("id"), **keys}).stores

    assert stores()[["id", "own"]].to_numpy().tolist() == [["a", True], ["b", False]]
    assert stores(own={"brand": "B"})["own"].tolist() == [False, True]
    assert stores(own=None)["own"].all()
    pois = tl.make_city(pois={"data": frame, "class": "brand", "weights": {"A": 2}}).pois
    assert pois["weight"].tolist() == [2, 1]


def test_points_with_a_column_of_people_are_not_taken_as_one_person_each():
    tracts = PEOPLE.rename(columns={"count": "Pop2021"})
    with pytest.raises(tl.InputError, match='count = "Pop2021"'):
        tl.make_city(population=tracts)
    assert tl.make_city(population={"data": tracts, "count": 1}).population["count"].sum() == 2
