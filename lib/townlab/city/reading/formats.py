"""Open workbooks, Parquet and vector files, and choose the sheet or layer to read."""

import csv
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from python_calamine import CalamineError
from shapely.errors import GEOSException

from townlab.city.reading import layout, sources
from townlab.city.reading.sources import Located
from townlab.city.reading.text import folded
from townlab.errors import InputError, check_limit, some

MAX_ROWS = 100_000_000
MAX_FEATURES = 10_000_000
DRIVERS = ("GPKG", "GeoJSON", "ESRI Shapefile", "FlatGeobuf", "ESRIJSON", "TopoJSON")
UNREADABLE = (
    *(OSError, ValueError, csv.Error, zipfile.BadZipFile, pa.ArrowException),
    *(DataSourceError, DataLayerError, CalamineError, GEOSException),
)


@contextmanager
def reading(source: Located) -> Iterator[None]:
    """Turn each library's own error about a damaged file into one that names the source."""
    try:
        with warnings.catch_warnings(action="ignore"):  # remarks on what is checked after anyway
            yield
    except InputError:
        raise
    except UNREADABLE as error:
        raise source.problem(f"the file cannot be read ({error}). Save it again.") from None


def layer_names(source: Located) -> list[str]:
    """The sheets or layers of a file that may hold several."""
    with reading(source):
        if source.ending in sources.WORKBOOKS:
            with pd.ExcelFile(source.data, engine="calamine") as book:
                return list(book.sheet_names)
        return list(_vector_layers(source)) if source.ending in sources.VECTORS else []


def _choose(source: Located, layers: Collection[str], fitting: Collection[str]) -> str:
    """The layer or sheet that city.toml names, or else the only one that fits."""
    if (asked := source.spec.layer) is not None:
        fitting = [name for name in layers if folded(name) == folded(asked)]
    if len(fitting) != 1:
        raise source.problem(
            f"the file holds {some(layers, 15) or 'no layer'}. "
            'Say which one to read with layer = "…".'
        )
    return next(iter(fitting))


def _needed(columns: Collection[str], wanted: Collection[str]) -> list[str]:
    """The wanted columns; or all, if one is missing, so that a message can list them."""
    names = {folded(name) for name in wanted}
    used = [name for name in columns if folded(name) in names]
    return used if names and names == {folded(name) for name in used} else list(columns)


def read_workbook(source: Located, wanted: Collection[str]) -> tuple[list[Any], pd.DataFrame]:
    """The header and the rows under it, from the sheet that names the most wanted columns."""
    sheets = pd.read_excel(
        source.data, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    headers = {
        name: layout.find_header(sheet.head(layout.HEAD_ROWS).to_numpy().tolist(), wanted)
        for name, sheet in sheets.items()
        if len(sheet)
    }
    most = max((header.named for header in headers.values()), default=0)
    name = _choose(source, headers, [name for name in headers if headers[name].named == most])
    sheet, at = sheets[name], headers[name].row
    return list(sheet.iloc[at]), sheet.set_axis(sheet.index + 1).iloc[at + 1 :]


def read_parquet(source: Located, wanted: Collection[str]) -> pd.DataFrame:
    """Parquet, or GeoParquet."""
    # Left to itself, pandas makes floats of whole numbers with gaps, which rounds long ids.
    options = {"integer_object_nulls": True, "ignore_metadata": True}
    with pq.ParquetFile(source.data) as file:
        check_limit(file.metadata.num_rows, MAX_ROWS, f"rows in {source.place}", "Use a part.")
        if b"geo" in (file.schema_arrow.metadata or {}):
            return gpd.read_parquet(source.data, to_pandas_kwargs=options)
        return file.read(_needed(file.schema_arrow.names, wanted)).to_pandas(**options)


def _vector_layers(source: Located) -> dict[str, tuple[str, str, bool]]:
    """By name: the path and the layer that GDAL knows it by, and whether it has shapes."""
    # pyogrio takes "!" for the end of an archive's name, except in a path of GDAL's own.
    paths = [f"/vsisubfile/0,{source.data}" if "!" in str(source.data) else str(source.data)]
    if source.ending == ".zip":
        # Zipping a folder puts its files one level down, and macOS adds files of metadata.
        with zipfile.ZipFile(source.data) as archive:
            paths = [
                f"/vsizip/{source.data.resolve()}/{member}"
                for member in archive.namelist()
                if member.lower().endswith((".shp", ".gpkg", ".geojson", ".fgb"))
                and "__MACOSX" not in member
            ]
        if not paths:
            raise source.problem("it holds no Shapefile. Unzip it, and name the file inside.")
    return {
        name: (path, name, shape is not None)
        for path in paths
        for name, shape in pyogrio.list_layers(path)
        if name != "layer_styles"  # where QGIS keeps its colours
    }


def read_vector(source: Located, wanted: Collection[str]) -> pd.DataFrame:
    """One layer, with its shapes if it has any."""
    layers = _vector_layers(source)
    fitting = [name for name in layers if layers[name][2] == source.spec.needs_shapes]
    path, layer, _ = layers[_choose(source, layers, fitting or layers)]
    info = pyogrio.read_info(path, layer=layer, encoding=source.spec.encoding)
    if info["driver"] not in DRIVERS:
        raise source.problem(f"this is a {info['driver']} file. Save it as a GeoPackage.")
    check_limit(info["features"], MAX_FEATURES, f"features in {source.place}", "Clip it.")
    frame = pyogrio.read_dataframe(
        path,
        layer=layer,
        encoding=source.spec.encoding,
        columns=_needed(info["fields"], wanted),
        fid_as_index=True,
        on_invalid="fix",  # rings that are not closed
        datetime_as_string=True,  # or mixed offsets, and times with none, would all become UTC
        DATE_AS_STRING="YES",  # or GeoJSON's ids that look like dates would be respelt
    )
    # A GeoPackage keeps one column, often "id", as its row key.
    # So does GeoJSON with its features' own whole numbers; with none, rows count up from 0.
    numbered = info["driver"] == "GeoJSON" and not frame.index.equals(pd.RangeIndex(len(frame)))
    key = "id" if numbered else info["fid_column"]
    return frame.assign(**{key: frame.index}) if key and key not in frame else frame
