"""Shapes that a table holds as well-known text (WKT), such as POINT (-73.57 45.5)."""

import re
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from townlab.city.reading import layout
from townlab.city.reading.findings import rows
from townlab.city.reading.sources import Located
from townlab.errors import some

SRID = r"^\s*SRID=(\d+);"  # PostGIS puts the CRS in front


def shapes_in(source: Located, header: Sequence[Any], body: pd.DataFrame) -> gpd.GeoSeries | None:
    """The shapes in the column that `wkt` names, or else in the only column of WKT."""
    if source.spec.wkt is not None:
        found = list(layout.match_columns(source, header, {"wkt": source.spec.wkt}).values())
    else:
        head = body.head(layout.HEAD_ROWS)
        found = [at for at in range(len(header)) if any(map(layout.is_wkt, head.iloc[:, at]))]
    if not found:
        return None
    if len(found) > 1:
        names = some(header[at] for at in found)
        raise source.problem(f'columns {names} all hold shapes. Choose one with wkt = "…".')
    column, place = body.iloc[:, found[0]], f"column {header[found[0]]!r}"
    texts = column[~layout.is_blank(column)].astype("str")
    codes = texts.str.extract(SRID, flags=re.IGNORECASE)[0].dropna().unique()
    if len(codes) > 1:
        raise source.problem(f"{place} mixes the CRSs {some(codes)}. Save it in one.")
    bare = texts.str.replace(SRID, "", case=False, regex=True).to_numpy(object)
    shapes = gpd.GeoSeries(shapely.from_wkt(bare, on_invalid="fix"), texts.index)
    if (unread := shapes.isna()).any():
        raise source.problem(
            f"{place}, {rows(texts.index[unread])}: this is not a whole shape in WKT. A "
            "spreadsheet cuts long text short, so export the file again from its source."
        )
    return shapes.reindex(body.index).set_crs(f"EPSG:{codes[0]}" if len(codes) else None)
