"""Find the file behind a table of city.toml."""

import os
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS
from rasterio.errors import RasterioError

from townlab.city.grid import Raster
from townlab.city.reading import gdal, packing
from townlab.city.reading.spec import Source
from townlab.errors import InputError

TEXT = (".csv", ".tsv", ".txt")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".geoparquet", ".pq")
# GDAL is asked about any other file. These endings only save asking, and pick files from a folder
# or a zip, where most others are companions such as .prj and .dbf.
VECTORS = (
    *(".gpkg", ".geojson", ".json", ".shp", ".fgb", ".geojsonl", ".topojson"),
    *(".kml", ".kmz", ".gml", ".tab", ".mif", ".gpx", ".sqlite"),
)
RASTERS = (".tif", ".tiff", ".asc", ".img", ".rst", ".bil", ".flt", ".sdat", ".grd", ".nc", ".jp2")
ENDINGS = (*TEXT, *WORKBOOKS, *PARQUET, *VECTORS, *RASTERS, *packing.COMPRESSED, ".zip", ".gdb")
GDB_CATALOGUE = "/a00000001.gdbtable"  # every file geodatabase is a folder that holds this


def crs_name(crs: CRS) -> str:
    """A CRS's name, or for one without a name its code or its method."""
    if crs.name.lower() not in ("unknown", "unnamed"):
        return crs.name
    method = crs.coordinate_operation.method_name if crs.coordinate_operation else crs.type_name
    return ":".join(crs.to_authority() or [method])


def same_crs(one: CRS, other: CRS) -> bool:
    """Whether two are one CRS, perhaps under other names or with the axes in another order."""
    if one.equals(other, ignore_axis_order=True):
        return True
    return (code := one.to_authority()) is not None and code == other.to_authority()


@dataclass(frozen=True, eq=False)
class Located:
    """A source's path, or its data, and the words that a message uses for it."""

    spec: Source
    data: Any
    place: str
    join: "Located | None" = None

    @cached_property
    def ending(self) -> str:
        """That of the file's name, or of what it holds if it is compressed or a zip of text."""
        if not isinstance(path := self.data, Path):
            return ""
        if (ending := path.suffix.lower()) in packing.COMPRESSED:
            return Path(path.stem).suffix.lower() or ".csv"
        if ending == ".zip" and not packing.members(path, (*VECTORS, GDB_CATALOGUE)):
            return ".csv" if packing.members(path, TEXT) else ending
        return ending

    @cached_property
    def is_raster(self) -> bool:
        if not isinstance(self.data, Path):
            return isinstance(self.data, Raster | np.ndarray)
        if self.ending in RASTERS:
            return True
        # An ASCII grid is often named .txt.
        if self.ending == ".txt" or self.ending not in ENDINGS:
            with suppress(RasterioError), gdal.raster(self.data):
                return True
        return False

    def refuse_references(self, member: str | None = None) -> None:
        """Refuse a file, or a member of a zip, that holds addresses in place of data."""
        if self.data.is_file():
            with packing.unpacked(self.data, member) as file:
                if gdal.REFERRING_TEXT.search(file.read(gdal.HEAD_BYTES)):
                    raise self.problem(gdal.REFUSAL)

    def problem(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def settle_crs(self, in_file: Any) -> CRS:
        """The CRS that the file names, or else the one that city.toml gives for it."""
        named = CRS.from_user_input(in_file).to_2d() if in_file else None
        # A GeoPackage's way to say "none" is an engineering CRS.
        named = None if named is None or named.is_engineering else named
        if (crs := named or self.spec.crs) is None:
            raise self.problem(
                'no CRS is named. Add one, such as crs = "EPSG:4326" for longitude and latitude.'
            )
        if self.spec.crs and not same_crs(crs, self.spec.crs):
            raise self.problem(
                f"the file's own CRS is {crs_name(crs)}, but crs says {crs_name(self.spec.crs)}. "
                "Remove crs, or mend the file."
            )
        return crs


def locate(spec: Source, table: str, folder: Path) -> Located:
    """Check that the source's file is there. Some formats are folders."""
    join = locate(spec.join, f"{table}.join", folder) if spec.join else None
    if not isinstance(spec.file, str | os.PathLike):
        return Located(spec, spec.file, f"[{table}]", join)
    path = folder / Path(os.fspath(spec.file).replace("\\", "/")).expanduser()
    located = Located(spec, path, f"{spec.file} [{table}]", join)
    if not (path.is_file() or path.is_dir()):
        beside = {file.name.lower(): file.name for file in path.parent.glob("*")}
        close = get_close_matches(path.name.lower(), beside, n=1)
        cure = f"Did you mean {beside[close[0]]!r}?" if close else "Paths start at city.toml."
        raise located.problem(f"there is no file {str(path)!r}. {cure}")
    if path.is_file() and path.stat().st_size == 0:
        raise located.problem("the file is empty. Save it again.")
    return located
