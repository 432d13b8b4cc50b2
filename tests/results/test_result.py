"""Saving, loading and showing a result, on one that is small enough to check by hand."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import CRS

import townlab as tl
from townlab.city import City, Grid, Raster
from townlab.results.result import Result
from townlab.settings import Settings, setting

HOSTILE = ["<img src=x onerror=alert(1)>", "=1+1", r"$\frac$"]
GRID = Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (2, 3))


class Knobs(Settings):
    radius_m: float = setting(10, "How far.", low=1, high=20)


class Example(Result):
    MODEL, TITLE, HEADLINES, REPORTED = "example", "Example", ("share",), ("stores",)

    def figures(self):
        return {"map": lambda: tl.figures.headline(tl.figures.panels()[0], HOSTILE[2], ["stores"])}


@pytest.fixture(scope="module")
def result():
    city = City(HOSTILE[0], GRID.crs, shapely.box(*GRID.bounds), credits=("A census",))
    shapes = shapely.points(GRID.centres([0, 1, 2]))
    return Example.build(
        city,
        Knobs(),
        seed=1,
        seconds=0.5,
        measures={"share": np.float32(0.25), "undefined": np.nan, "count": np.int64(3)},
        tables={
            "stores": gpd.GeoDataFrame({"id": HOSTILE, "x": -1.5}, geometry=shapes, crs=GRID.crs),
            "trips": pd.DataFrame({"customer": ["private-007"]}),
        },
        rasters={"corner": Raster(np.array([[1, 0, 0], [0, 0, 255]], np.uint8), GRID, 255)},
        generated=["stores"],
    )


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("saved"))


def test_a_loaded_result_is_the_saved_one(result, saved):
    loaded = Example.load(saved)
    assert loaded.summary == result.summary
    assert (loaded.summary["share"], loaded.summary["undefined"]) == (0.25, None)
    assert all(loaded.tables[name].equals(table) for name, table in result.tables.items())
    assert np.array_equal(loaded.rasters["corner"].values, result.rasters["corner"].values)
    assert (loaded.rasters["corner"].grid, loaded.rasters["corner"].nodata) == (GRID, 255)


def test_gdal_finds_everything_in_the_right_place(saved):
    with rasterio.open(saved / "corner.tif") as file:
        assert (file.crs.to_epsg(), next(file.sample([(610_025, 5_040_975)]))[0]) == (32618, 1)
    stores = pyogrio.read_dataframe(saved / "stores.gpkg")
    assert (stores.crs.to_epsg(), stores.geometry[0].coords[0]) == (32618, (610_025, 5_040_975))


def test_text_stays_text(result, saved):
    for page in ((saved / "report.html").read_text(), result._repr_html_()):
        assert "<img src=x" not in page
        assert "&lt;img src=x" in page
    assert "'=1+1,-1.5" in (saved / "stores.csv").read_text()


def test_the_report_stands_alone_and_keeps_customers_out(saved):
    page = (saved / "report.html").read_text()
    for part in ("data:image/png", "radius_m", "A census", "Generated data:"):
        assert part in page
    assert "private-007" not in page
    assert "://" not in page


def test_a_users_file_is_replaced_only_when_asked(result, tmp_path):
    (tmp_path / "stores.csv").write_text("mine")
    with pytest.raises(tl.InputError, match=r"already holds 'stores\.csv'"):
        result.save(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("stores.csv", "mine")
    ]
    result.save(tmp_path, overwrite=True)
    assert "id,x" in (tmp_path / "stores.csv").read_text()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_result_whole(result, saved, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    before = {file: file.read_bytes() for file in saved.iterdir()}
    monkeypatch.setattr("townlab.results.storage.write_geotiff", fail)
    with pytest.raises(type(failure)):
        result.save(saved, overwrite=True)
    assert {file: file.read_bytes() for file in saved.iterdir()} == before


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({}, "no format version"),
        ({"format_version": 1, "model": "siting"}, "holds a siting result"),
        ({"format_version": 1, "model": "example"}, "not a whole"),
        ([], "not a whole"),
    ],
)
def test_what_cannot_be_loaded_says_why(tmp_path, summary, message):
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(tl.InputError, match=message):
        Example.load(tmp_path)


def test_settings_name_every_mistake():
    with pytest.raises(tl.InputError, match=r"(?s)radius_m = 21.*20.*Did you mean 'radius_m'"):
        Knobs(radius_m=21, radius=3)
