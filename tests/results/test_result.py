"""Saving, loading and showing a result, on one that is small enough to check by hand."""

import json
import shutil
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import replace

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


def test_a_save_takes_the_figures_that_an_executor_drew_and_draws_the_others(result, tmp_path):
    jobs = {name: Future() for name in ("drawn", "failed", "waiting")}
    jobs["drawn"].set_result(b"from the executor")
    jobs["failed"].set_exception(BrokenExecutor())

    class Prepared(Executor):
        def submit(self, job, name):
            return jobs[name]

    class Three(Example):
        def figures(self):
            return dict.fromkeys(jobs, super().figures()["map"])

    files = held(Three(**vars(result)).save(tmp_path, executor=Prepared()))
    assert files["drawn.png"] == b"from the executor"
    assert files["failed.png"] == files["waiting.png"] == tl.figures.png(result.plot(), dpi=120)
    assert jobs["waiting"].cancelled()


def test_making_a_png_leaves_the_figure_as_it_was(result):
    figure = result.plot()
    canvas, dpi = figure.canvas, figure.dpi
    width = int.from_bytes(tl.figures.png(figure, dpi=30)[16:20])
    assert (width, figure.canvas, figure.dpi) == (8 * 30, canvas, dpi)


def held(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(params=["with digests", "as 0.1.0 wrote it"])
def earlier(request, saved, tmp_path):
    folder = shutil.copytree(saved, tmp_path / "earlier", copy_function=shutil.copyfile)
    if request.param != "with digests":
        summary = json.loads((folder / "summary.json").read_text())
        del summary["contents"]["sha256"]
        (folder / "summary.json").write_text(json.dumps(summary))
    return folder


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("townlab.results.result.png", lambda *_, **__: b"a picture")


def test_an_earlier_result_is_replaced_whole_and_only_when_asked(result, earlier, quick):
    with pytest.raises(tl.InputError, match="ask to overwrite"):
        result.save(earlier)
    (earlier / "notes.txt").write_text("mine")
    smaller = replace(result, tables={"outline": result.tables["outline"]}, rasters={})
    smaller.save(earlier, overwrite=True)
    left = "map.png notes.txt outline.gpkg outline.parquet report.html summary.json"
    assert sorted(held(earlier)) == left.split()


@pytest.mark.parametrize(
    "name",
    ["stores.csv", "stores.gpkg", "stores.parquet", "corner.tif", "map.png", "report.html"],
)
def test_a_users_file_under_one_of_our_names_stays(result, earlier, quick, name):
    file, mine = earlier / name, result.tables["stores"].iloc[:2]
    file.unlink()
    if name.endswith(".tif"):
        with rasterio.open(file, "w", "GTiff", 3, 2, 1, GRID.crs, GRID.transform, "uint8"):
            pass
    else:
        writers = {".csv": mine.to_csv, ".gpkg": mine.to_file, ".parquet": mine.to_parquet}
        writers.get(file.suffix, lambda file: file.write_text("my own"))(file)
    before = held(earlier)
    with pytest.raises(tl.InputError, match=f"{name}.*never replaced"):
        result.save(earlier, overwrite=True)
    assert held(earlier) == before


def test_a_csv_with_accents_is_marked_for_excel_and_replaces_one_from_0_1_0(
    result, tmp_path, quick
):
    places = pd.DataFrame({"name": ["Côte"]})
    result = replace(result, tables=result.tables | {"places": places})
    result.save(tmp_path)
    marked = (tmp_path / "places.csv").read_bytes()
    assert marked.split() == [b"\xef\xbb\xbfname", b"C\xc3\xb4te"]
    assert (tmp_path / "stores.csv").read_bytes().isascii()

    places.to_csv(tmp_path / "places.csv", index=False)  # no mark and no digests, as in 0.1.0
    summary = json.loads((tmp_path / "summary.json").read_text())
    del summary["contents"]["sha256"]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    result.save(tmp_path, overwrite=True)
    assert (tmp_path / "places.csv").read_bytes() == marked


def test_an_edited_file_and_an_input_outlive_the_result_that_they_were_in(result, earlier, quick):
    (earlier / "trips.csv").write_text("customer\nprivate-008\n")
    reader = replace(result, inputs=(earlier / "stores.csv",))
    with pytest.raises(tl.InputError, match=r"'stores\.csv', which this run reads"):
        reader.save(earlier, overwrite=True)
    replace(reader, tables={"outline": result.tables["outline"]}).save(earlier, overwrite=True)
    assert {file.name for file in earlier.glob("*.csv")} == {"stores.csv", "trips.csv"}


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


def test_digits_that_matter_are_kept(result, tmp_path, quick):
    row = {"id": 2**53 + 1, "x": 610_025.26, "lon": -122.438912, "lat": 37.719049, "year": 1850}
    row |= {"coverage": 0.99996, "share": 0.123456, "people": 2020}
    summary = result.summary | {"settings": {"radius_m": 1234.5, "rate": 0.000123456}}
    wide = replace(result, summary=summary, tables={"stores": pd.DataFrame([row])})
    cells = "9007199254740993 610025.3 -122.438912 37.719049 1850 0.99996 0.1235 2,020"
    assert cells in " ".join(repr(wide).split())
    page = (wide.save(tmp_path) / "report.html").read_text()
    assert all(f"<td>{cell}</td>" in page for cell in [*cells.split(), "1234.5", "0.000123456"])
