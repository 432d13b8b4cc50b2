"""Read the wanted columns of any file or frame, without converting their values."""

from collections.abc import Mapping
from dataclasses import dataclass

import geopandas as gpd
import pandas as pd
import shapely

from townlab.city.reading import formats, layout, sources
from townlab.city.reading.delimited import read_delimited
from townlab.city.reading.findings import rows
from townlab.city.reading.sources import Located
from townlab.errors import check_limit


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
    with formats.reading(source):
        if source.ending in sources.TEXT:
            header, body, separator = read_delimited(source, names, notes)
        elif source.ending in sources.WORKBOOKS:
            header, body = formats.read_workbook(source, names)
        else:
            body = _read_frame(source, names)
            body = body.set_axis(pd.RangeIndex(1, len(body) + 1))
            if isinstance(body, gpd.GeoDataFrame) and body.active_geometry_name:
                shapes, body = body.geometry, pd.DataFrame(body.drop(columns=body.geometry.name))
            header = list(body.columns)

    if shapes is None:
        body, remarks = layout.trim(body)
        if len(remarks):
            notes.append(f"{source.place}: left out totals or footnotes in {rows(remarks)}.")
    check_limit(len(body), formats.MAX_ROWS, f"rows in {source.place}", "Use a part of it.")
    if wanted is None:
        wanted = {name: name for name in layout.filled(header)}
    if len(body):
        positions = layout.match_columns(source, header, wanted)
        first = {key: body.iloc[0, at] for key, at in positions.items()}
        layout.check_units(source, wanted, first)
        if shapes is None and layout.is_units_row(list(body.iloc[0]), first):
            notes.append(f"{source.place}: left out the units in {rows(body.index[:1])}.")
            body = body.iloc[1:]
    if len(body) == 0:
        raise source.problem("there are no rows. Check the file, or remove the table.")
    frame = pd.DataFrame({key: body.iloc[:, at] for key, at in positions.items()}, body.index)
    return Table(source, frame, wanted, shapes, separator)


def _read_frame(source: Located, wanted: list[str]) -> pd.DataFrame:
    """Read a source that stores its column names: a frame, Parquet or a vector file."""
    data = source.data
    if isinstance(data, pd.DataFrame):
        named = [name for name in data.index.names if name and name not in data]
        return data.reset_index(named) if named else data
    if isinstance(data, gpd.GeoSeries | shapely.Geometry):
        return gpd.GeoDataFrame(geometry=gpd.GeoSeries(data))
    if source.ending in sources.PARQUET:
        return formats.read_parquet(source, wanted)
    if source.ending in sources.VECTORS:
        return formats.read_vector(source, wanted)
    raise source.problem("a table or vector features are needed here.")
