"""Read the wanted columns of any file or frame, without converting their values."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.city.reading import formats, layout, sources, wkt
from townlab.city.reading.delimited import read_delimited
from townlab.city.reading.findings import rows
from townlab.city.reading.sources import Located
from townlab.errors import InputError, check_limit, some

NO_ROWS = "there are no rows. Check the file, or remove the table."


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under townlab's names, indexed by the row numbers that a user sees, from 1."""

    source: Located
    frame: pd.DataFrame
    names: Mapping[str, str]  # the file's name for each column
    shapes: gpd.GeoSeries | None = None
    separator: str | None = None

    def place(self, key: str) -> str:
        column = f", column {self.names[key]!r}" if key in self.names else ""
        return self.source.place + column


def read_table(
    source: Located,
    wanted: Mapping[str, str] | None,
    notes: list[str],
    *,
    optional: Collection[str] = (),
) -> Table:
    """Read the wanted columns, or with None all of them. The `optional` ones may be absent."""
    header, body, shapes, separator = _read_rows(source, list((wanted or {}).values()), notes)
    names = {name: name for name in layout.filled(header)} if wanted is None else wanted
    if len(body):
        positions = layout.match_columns(source, header, names, optional)
        first = {key: body.iloc[0, at] for key, at in positions.items()}
        layout.check_units(source, {key: names[key] for key in first}, first)
        if shapes is None and layout.is_units_row(list(body.iloc[0]), first):
            notes.append(f"{source.place}: left out the units in {rows(body.index[:1])}.")
            body = body.iloc[1:]
        elif shapes is None and layout.is_second_header(list(body.iloc[0]), first):
            notes.append(
                f"{source.place}: left out a second header in {rows(body.index[:1])} "
                f"({some(first.values())})."
            )
            body = body.iloc[1:]
    if len(body) == 0:
        raise source.problem(NO_ROWS)
    if shapes is None and source.spec.needs_shapes:
        # A draft reads every column of every file, and may have no use for the shapes.
        with suppress(InputError) if wanted is None else nullcontext():
            shapes = wkt.shapes_in(source, header, body)
    frame = pd.DataFrame({key: body.iloc[:, at] for key, at in positions.items()}, body.index)
    return Table(source, frame, names, shapes, separator)


def read_wide(source: Located, origin: str | None, unit: str, notes: list[str]) -> Table:
    """A table with a row for each origin and a column for each destination, as one row a pair."""
    header, body, _, separator = _read_rows(source, [origin] if origin else [], notes, whole=True)
    at = layout.match_columns(source, header, {"origin": origin})["origin"] if origin else 0
    names = ["".join(layout.filled([cell])) for cell in header]
    others = [number for number, name in enumerate(names) if name and number != at]
    if not len(body) or not others:
        raise source.problem(NO_ROWS)
    values = pd.concat([body.iloc[:, number] for number in others], ignore_index=True)
    row, column = np.tile(np.arange(len(body)), len(others)), np.repeat(others, len(body))
    codes, destinations = pd.factorize(pd.Index(names))
    pairs = {
        "origin": body.iloc[:, at].array.take(row),
        "destination": pd.Categorical.from_codes(codes[column], destinations),
        unit: values.array,
    }
    index = pd.MultiIndex([body.index, destinations], [row, codes[column]])  # for messages
    return Table(source, pd.DataFrame(pairs, index), {"origin": names[at]}, None, separator)


def _read_rows(
    source: Located, names: list[str], notes: list[str], *, whole: bool = False
) -> tuple[list[Any], pd.DataFrame, gpd.GeoSeries | None, str | None]:
    """The header, the records, their shapes and the separator. `whole` reads every column."""
    shapes = separator = None
    with formats.reading(source):
        if source.ending in sources.TEXT:
            header, body, separator = read_delimited(source, names, notes)
        elif source.ending in sources.WORKBOOKS:
            header, body = formats.read_workbook(source, names)
        else:
            body = _read_frame(source, [] if whole else names, notes)
            body = body.set_axis(pd.RangeIndex(1, len(body) + 1))
            if isinstance(body, gpd.GeoDataFrame) and body.active_geometry_name:
                shapes, body = body.geometry, pd.DataFrame(body.drop(columns=body.geometry.name))
            header = list(body.columns)

    if shapes is None:
        body, remarks = layout.trim(body)
        if len(remarks):
            notes.append(f"{source.place}: left out totals or footnotes in {rows(remarks)}.")
    check_limit(len(body), formats.MAX_ROWS, f"rows in {source.place}", "Use a part of it.")
    return header, body, shapes, separator


def _read_frame(source: Located, wanted: list[str], notes: list[str]) -> pd.DataFrame:
    """Read a source that stores its column names: a frame, Parquet or a vector file."""
    data = source.data
    if isinstance(data, pd.DataFrame):
        named = [name for name in data.index.names if name and name not in data]
        return data.reset_index(named) if named else data
    if isinstance(data, gpd.GeoSeries | shapely.Geometry):
        return gpd.GeoDataFrame(geometry=gpd.GeoSeries(data))
    if source.ending in sources.PARQUET:
        return formats.read_parquet(source, wanted)
    if isinstance(data, Path) and source.ending not in sources.RASTERS:
        return formats.read_vector(source, wanted, notes)
    raise source.problem("a table or vector features are needed here.")
