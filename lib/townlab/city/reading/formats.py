"""Open workbooks, Parquet and vector files, and choose the sheet or layer to read."""

import csv
import lzma
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from python_calamine import CalamineError
from shapely.errors import GEOSException

from townlab.city.reading import gdal, layout, packing, sources
from townlab.city.reading.sources import Located
from townlab.city.reading.text import NAME_THE_ENCODING, decode, folded
from townlab.errors import InputError, check_limit, some

MAX_ROWS = 100_000_000
MAX_FEATURES = 10_000_000
UNREADABLE = (
    *(OSError, ValueError, csv.Error, zipfile.BadZipFile, pa.ArrowException),
    *(EOFError, zlib.error, lzma.LZMAError),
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
    except UnicodeDecodeError as error:
        raise source.problem(f"the text is not {error.encoding}: {NAME_THE_ENCODING}") from None
    except UNREADABLE as error:
        if "not recognized as" in str(error):  # GDAL's own advice is for programmers
            raise source.problem(
                "the file cannot be read as a table or as shapes. Save it again, for example as "
                "CSV, Excel or GeoPackage."
            ) from None
        raise source.problem(f"the file cannot be read ({error}). Save it again.") from None


def layer_names(source: Located) -> list[str]:
    """The sheets or layers of a file that may hold several."""
    with reading(source):
        if source.ending in sources.WORKBOOKS:
            with pd.ExcelFile(source.data, engine="calamine") as book:
                return list(book.sheet_names)
        if source.ending in (*sources.TEXT, *sources.PARQUET):
            return text_members(source) if source.data.suffix.lower() == ".zip" else []
        with gdal.offline():
            return list(_vector_layers(source))


def text_members(source: Located) -> list[str]:
    """The tables in a zip. Beside a CSV, a .txt is taken for notes unless `layer` names it."""
    tables = [] if source.spec.layer else packing.members(source.data, (".csv", ".tsv"))
    return tables or packing.members(source.data, sources.TEXT)


def choose(source: Located, layers: Collection[str], fitting: Collection[str]) -> str:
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
    name = choose(source, headers, [name for name in headers if headers[name].named == most])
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
        wanted = () if source.spec.needs_shapes else wanted  # any column may hold shapes as text
        return file.read(_needed(file.schema_arrow.names, wanted)).to_pandas(**options)


class VectorLayer(NamedTuple):
    path: str  # as GDAL knows it
    member: str | None  # the file's name inside a zip
    has_shapes: bool


def _vector_files(source: Located) -> dict[str, str | None]:
    """GDAL's path for the file, or for each file of shapes in a zip, with its name there."""
    path = source.data.absolute()
    if source.ending == ".zip":
        names = packing.members(path, (*sources.VECTORS, sources.GDB_CATALOGUE))
        if not names:
            raise source.problem(
                "it holds no table or shapes that can be read. Unzip it, and name the file inside."
            )
        return {f"/vsizip/{path}/{one.removesuffix(sources.GDB_CATALOGUE)}": one for one in names}
    if path.suffix.lower() == ".gz":
        return {f"/vsigzip/{path}": None}
    # pyogrio takes "!" for the end of an archive's name, except in a path of GDAL's own.
    # Such a path also keeps GDAL from writing a .gfs file beside a GML file.
    is_plain = "!" not in str(path) and source.ending not in (".gml", ".xml")
    return {str(path) if is_plain else f"/vsisubfile/0,{path}": None}


def _vector_layers(source: Located) -> dict[str, VectorLayer]:
    layers = {}
    for path, member in _vector_files(source).items():
        source.refuse_references(member)
        for name, shape in pyogrio.list_layers(path):
            if name != "layer_styles":  # where QGIS keeps its colours
                layers[name] = VectorLayer(path, member, shape is not None)
    return layers


def _shapefile_encoding(source: Located, member: str | None, notes: list[str]) -> str | None:
    """The encoding of a Shapefile that names none. GDAL would take it for Latin-1."""
    path = PurePosixPath(member or source.data.name)
    if path.suffix.lower() not in (".shp", ".dbf"):
        return None
    beside = (
        packing.members(source.data) if member else [f.name for f in source.data.parent.iterdir()]
    )
    parts = {name.lower(): name for name in beside}
    cpg, dbf = (parts.get(str(path.with_suffix(end)).lower()) for end in (".cpg", ".dbf"))
    if cpg or not dbf:
        return None
    where = (source.data, dbf) if member else (source.data.with_name(dbf), None)
    with packing.unpacked(*where) as file:
        table = file.read()
    if table[29:30] not in (b"\0", b"W"):  # a dBASE code page, other than "none" and "the default"
        return None
    start = int.from_bytes(table[8:10], "little")  # of the rows; each column has 32 bytes before it
    names = b" ".join(table[at : at + 11].partition(b"\0")[0] for at in range(32, start - 1, 32))
    decoded = decode(names + table[start:])
    notes += decoded.notes(source.place, None)
    return decoded.encoding


@gdal.offline()
def read_vector(source: Located, wanted: Collection[str], notes: list[str]) -> pd.DataFrame:
    """One layer, with its shapes if it has any."""
    layers, needs_shapes = _vector_layers(source), source.spec.needs_shapes
    fitting = [name for name in layers if layers[name].has_shapes == needs_shapes]
    layer = choose(source, layers, fitting or layers)
    path, member, has_shapes = layers[layer]
    encoding = source.spec.encoding or _shapefile_encoding(source, member, notes)
    info = pyogrio.read_info(path, layer=layer, encoding=encoding)
    if info["driver"] in gdal.REFERRING:
        raise source.problem(gdal.REFUSAL)
    check_limit(info["features"], MAX_FEATURES, f"features in {source.place}", "Clip it.")
    frame = pyogrio.read_dataframe(
        path,
        layer=layer,
        encoding=encoding,
        # Any column may hold shapes as text.
        columns=_needed(info["fields"], () if needs_shapes and not has_shapes else wanted),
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
