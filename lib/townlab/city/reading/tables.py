"""The one table reader: any file or frame in, the wanted columns out, with values untouched."""

import csv
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from python_calamine import CalamineError

from townlab.city.reading import layout, sources
from townlab.city.reading.delimited import read_delimited
from townlab.city.reading.findings import rows
from townlab.city.reading.sources import Located
from townlab.city.reading.text import folded
from townlab.errors import InputError, check_limit, some

MAX_ROWS = 100_000_000
MAX_FEATURES = 10_000_000
MAX_TEXT_BYTES = 4_000_000_000
DRIVERS = ("GPKG", "GeoJSON", "ESRI Shapefile", "FlatGeobuf", "ESRIJSON", "TopoJSON")
UNREADABLE = (
    *(OSError, ValueError, csv.Error, zipfile.BadZipFile),
    *(DataSourceError, DataLayerError, CalamineError, shapely.errors.GEOSException),
)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under townlab's names, indexed by the row numbers that a user sees, from 1."""

    source: Located
    frame: pd.DataFrame
    names: Mapping[str, str]  # the file's name for each column
    shapes: gpd.GeoSeries | None = None
    separator: str | None = None

    def place(self, key: str) -> str:
        return f"{self.source.place}, column {self.names[key]!r}"


def read_table(source: Located, wanted: Mapping[str, str] | None, notes: list[str]) -> Table:
    """Read the wanted columns, or with None all of them."""
    names = list((wanted or {}).values())
    shapes = separator = None
    try:
        if source.ending in sources.TEXT:
            size = source.data.stat().st_size
            check_limit(size, MAX_TEXT_BYTES, f"bytes in {source.place}", "Save it as Parquet.")
            header, body, separator = read_delimited(source, names, notes)
        elif source.ending in sources.WORKBOOKS:
            header, body = _read_workbook(source, names)
        else:
            body = _read_frame(source, names)
            body = body.set_axis(pd.RangeIndex(1, len(body) + 1))
            if isinstance(body, gpd.GeoDataFrame) and body.active_geometry_name:
                shapes, body = body.geometry, pd.DataFrame(body.drop(columns=body.geometry.name))
            header = list(body.columns)
    except InputError:
        raise
    except UNREADABLE as error:
        raise source.problem(f"the file cannot be read ({error}). Save it again.") from None

    if shapes is None:
        body, remarks = layout.trim(body)
        if len(remarks):
            notes.append(f"{source.place}: left out totals or footnotes in {rows(remarks)}.")
    if len(body) == 0:
        raise source.problem("there are no rows. Check the file, or remove the table.")
    check_limit(len(body), MAX_ROWS, f"rows in {source.place}", "Use a part of it.")
    if wanted is None:
        wanted = {name: name for name in layout.filled(header)}
    positions = layout.match_columns(source, header, wanted)
    frame = pd.DataFrame({key: body.iloc[:, at] for key, at in positions.items()}, body.index)
    return Table(source, frame, wanted, shapes, separator)


def _choose(source: Located, layers: list[str], fitting: list[str]) -> str:
    """The layer or sheet that city.toml names, or else the only one that fits."""
    asked = source.spec.layer
    if asked is not None:
        fitting = [name for name in layers if folded(name) == folded(asked)]
    if len(fitting) != 1:
        raise source.problem(
            f"the file holds {some(layers, 15) or 'no layer'}. "
            'Say which one to read with layer = "…".'
        )
    return fitting[0]


def _read_workbook(source: Located, wanted: list[str]) -> tuple[list[Any], pd.DataFrame]:
    sheets = pd.read_excel(
        source.data, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    headers = {
        name: layout.find_header(sheet.head(layout.HEAD_ROWS).to_numpy().tolist(), wanted)
        for name, sheet in sheets.items()
        if len(sheet)
    }
    most = max((merit[0] for merit, _ in headers.values()), default=0)
    name = _choose(source, list(headers), [name for name in headers if headers[name][0][0] == most])
    sheet, at = sheets[name], headers[name][1]
    return list(sheet.iloc[at]), sheet.set_axis(sheet.index + 1).iloc[at + 1 :]


def _read_frame(source: Located, wanted: list[str]) -> pd.DataFrame:
    """Sources that know their own columns."""
    data = source.data
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, gpd.GeoSeries | shapely.Geometry):
        return gpd.GeoDataFrame(geometry=gpd.GeoSeries(data))
    if source.ending in sources.PARQUET:
        file = pq.ParquetFile(data)
        check_limit(file.metadata.num_rows, MAX_ROWS, f"rows in {source.place}", "Use a part.")
        if b"geo" in (file.schema_arrow.metadata or {}):
            frame = gpd.read_parquet(data)
            return frame.reset_index(drop=frame.index.names == [None])
        names = file.schema_arrow.names
        used = [name for name in names if folded(name) in map(folded, wanted)]
        whole = not wanted or len(used) < len(set(wanted))  # so that a message can list them all
        return file.read(names if whole else used).to_pandas(ignore_metadata=True)
    if source.ending in sources.VECTORS:
        return _read_vector(source)
    raise source.problem("a table or vector features are needed here.")


def _read_vector(source: Located) -> pd.DataFrame:
    path = str(source.data)
    if source.ending == ".zip":
        # Zipping a folder puts the Shapefile one level down, and macOS adds copies that are junk.
        with zipfile.ZipFile(path) as archive:
            members = {
                member.rsplit("/", 1)[-1][:-4]: member
                for member in archive.namelist()
                if member.lower().endswith(".shp") and "__MACOSX" not in member
            }
        layer = _choose(source, list(members), list(members))
        path = f"/vsizip/{source.data.resolve()}/{members[layer]}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on what is checked after anyway
        if source.ending != ".zip":
            found = dict(pyogrio.list_layers(path).tolist())
            spatial = [name for name in found if found[name]]
            layer = _choose(source, list(found), spatial or list(found))
        info = pyogrio.read_info(path, layer=layer)
        if info["driver"] not in DRIVERS:
            raise source.problem(f"this is a {info['driver']} file. Save it as a GeoPackage.")
        check_limit(info["features"], MAX_FEATURES, f"features in {source.place}", "Clip it.")
        frame = pyogrio.read_dataframe(
            path, layer=layer, encoding=source.spec.encoding, fid_as_index=True
        )
    # A GeoPackage keeps one column, often "id", as its row key.
    key = info["fid_column"]
    return frame.assign(**{key: frame.index}) if key and key not in frame else frame
