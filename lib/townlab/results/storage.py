"""A result as a folder of files that GIS programs and spreadsheets open."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
from pydantic_core import to_json

from townlab.city.geopackage import write_geopackage
from townlab.city.geotiff import read_geotiff, write_geotiff
from townlab.city.grid import Raster
from townlab.errors import InputError
from townlab.files import check_format, staged
from townlab.moving import digests, recover
from townlab.results.replacing import earlier_files
from townlab.results.tables import as_csv, read_parquet

FORMAT_VERSION = 1
MAX_CSV_ROWS = 100_000  # longer tables are Parquet only


def as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as they will read back from JSON: NumPy's numbers as Python's, NaN as None."""
    text = to_json(values, inf_nan_mode="null", fallback=lambda array: array.tolist())
    return dict(json.loads(text))


@contextmanager
def writing(
    folder: str | Path,
    summary: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    rasters: Mapping[str, Raster],
    overwrite: bool,
    inputs: Collection[Path],
) -> Iterator[Path]:
    """Write the data, give the scratch folder for more files, and list them all in the summary.

    Parquet holds each table exactly. The CSV and GeoPackage copies are for other programs.
    """
    with staged(folder, overwrite=overwrite, inputs=inputs, earlier=earlier_files) as scratch:
        for name, table in tables.items():
            table.to_parquet(scratch / f"{name}.parquet")
            if len(table) > MAX_CSV_ROWS or name == "backdrop":
                continue
            if isinstance(table, gpd.GeoDataFrame):
                write_geopackage(table, scratch / f"{name}.gpkg")
            if list(table.columns) != ["geometry"]:
                (scratch / f"{name}.csv").write_bytes(as_csv(table))
        for name, raster in rasters.items():
            write_geotiff(raster, scratch / f"{name}.tif")
        yield scratch
        sha256 = digests(scratch)
        contents = {
            "tables": [*tables],
            "rasters": [*rasters],
            "files": [*sha256],
            "sha256": sha256,
        }
        text = json.dumps({**summary, "contents": contents}, indent=2)
        (scratch / "summary.json").write_text(text + "\n")


def read(
    folder: str | Path, model: str
) -> tuple[dict[str, Any], dict[str, pd.DataFrame], dict[str, Raster]]:
    """The summary, tables and rasters of a saved result of the given model."""
    folder = Path(folder)

    def file(name: str, ending: str) -> Path:
        return folder / Path(name + ending).name  # a result may not name a file elsewhere

    try:
        if not file("summary", ".json").exists():
            recover(folder)
        summary = json.loads(file("summary", ".json").read_bytes())
        check_format(summary.get("format_version"), FORMAT_VERSION, folder)
        if summary["model"] != model:
            raise InputError(f"{folder} holds a {summary['model']} result, not a {model} one.")
        contents = summary.pop("contents")
        tables = {name: read_parquet(file(name, ".parquet")) for name in contents["tables"]}
        rasters = {name: read_geotiff(file(name, ".tif")) for name in contents["rasters"]}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{folder} is not a whole townlab result: {error}") from None
    return summary, tables, rasters
