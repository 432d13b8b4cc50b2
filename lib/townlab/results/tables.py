"""One table, to and from a file."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table in which no text can act as a spreadsheet formula."""

    def defuse(value: object) -> object:
        is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if is_formula else value

    table = pd.DataFrame(table).drop(columns="geometry", errors="ignore")
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        table[name] = table[name].map(defuse)
    table.rename(columns=defuse).to_csv(path, index=False)


def read_parquet(path: Path) -> pd.DataFrame:
    is_spatial = b"geo" in (pq.read_schema(path).metadata or {})
    return gpd.read_parquet(path) if is_spatial else pd.read_parquet(path)
