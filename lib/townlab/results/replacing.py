"""Which files of a folder belong to an earlier result, and so may be replaced by a new one."""

import json
from base64 import b64encode
from collections.abc import Collection
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyarrow.parquet as pq
import rasterio
import shapely
from pyogrio.errors import DataSourceError

from townlab.files import check_free, unchanged
from townlab.moving import recover
from townlab.results.tables import as_csv, read_parquet


def check_folder(
    folder: Path, names: Collection[str], overwrite: bool, inputs: Collection[Path]
) -> None:
    """Refuse, before a long run, a folder where a result with these files could not be saved."""
    always = ("summary.json", "report.html", "outline.parquet", "outline.gpkg")
    recover(folder)
    names = dict.fromkeys([*always, *names, *_contents(folder).get("files", ())])
    there = [name for name in names if Path(name).name == name]
    check_free(folder, there, overwrite=overwrite, inputs=inputs, earlier=earlier_files)


def _contents(folder: Path) -> dict[str, Any]:
    """What the result that is already in a folder says it holds. Empty if there is none."""
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        contents = dict(summary["contents"])
        return contents if "format_version" in summary and "files" in contents else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def earlier_files(folder: Path) -> list[str]:
    """The files of the result in a folder that are still as townlab wrote them."""
    if not (contents := _contents(folder)):
        return []
    if "sha256" in contents:
        return ["summary.json", *unchanged(folder, contents["sha256"])]
    listed = (file for file in folder.iterdir() if file.name in contents["files"])
    return ["summary.json", *(file.name for file in listed if _looks_unchanged(file))]


def _looks_unchanged(file: Path) -> bool:
    """Version 0.1.0 kept no digests, so its files are known by what they hold."""
    if file.is_symlink():
        return False
    try:
        match file.suffix:
            case ".csv":
                again = as_csv(read_parquet(file.with_suffix(".parquet"))).decode("utf-8-sig")
                return file.read_text("utf-8-sig").split() == again.split()
            case ".gpkg":
                table, copy = read_parquet(file.with_suffix(".parquet")), gpd.read_file(file)
                is_alone = list(gpd.list_layers(file)["name"]) == [file.stem]
                same = is_alone and set(copy) == set(table) and len(copy) == len(table)
                return same and all(shapely.equals(copy.geometry.array, table.geometry.array))
            case ".parquet":  # its CSV copy, where it has one, confirms the values
                copy = file.with_suffix(".csv")
                is_ours = b"pandas" in (pq.read_schema(file).metadata or {})
                return is_ours and (not copy.exists() or _looks_unchanged(copy))
            case ".tif":
                with rasterio.open(file, driver="GTiff") as raster:
                    layout = raster.count, raster.block_shapes[0], raster.profile.get("compress")
                return layout == (1, (256, 256), "deflate")
            case ".png":
                return b64encode(file.read_bytes()) in file.with_name("report.html").read_bytes()
            case _:
                return b"<h2>Settings</h2>\n<p>townlab " in file.read_bytes().replace(b"\r", b"")
    except (OSError, ValueError, AttributeError, DataSourceError):
        return False
