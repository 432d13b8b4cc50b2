"""One table, to and from a file."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq


def as_csv(table: pd.DataFrame) -> bytes:
    """A table that Excel shows right, and in which no text can act as a formula."""

    def defuse(value: object) -> object:
        is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if is_formula else value

    table = pd.DataFrame(table).drop(columns="geometry", errors="ignore")
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        table[name] = table[name].map(defuse)
    text: str = table.rename(columns=defuse).to_csv(index=False)
    # Excel reads UTF-8 only after a byte order mark. Some scripts take that mark as part of the
    # first column's name, so a file that has no need of it has none.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def read_parquet(path: Path) -> pd.DataFrame:
    is_spatial = b"geo" in (pq.read_schema(path).metadata or {})
    return gpd.read_parquet(path) if is_spatial else pd.read_parquet(path)
