"""Find the file behind a table of city.toml."""

import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS

from townlab.city.grid import Raster
from townlab.city.reading.spec import Source
from townlab.errors import InputError

TEXT = (".csv", ".tsv", ".txt")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".geoparquet", ".pq")
VECTORS = (".gpkg", ".geojson", ".json", ".shp", ".zip", ".fgb")
RASTERS = (".tif", ".tiff")
ENDINGS = (*TEXT, *WORKBOOKS, *PARQUET, *VECTORS, *RASTERS)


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

    @property
    def ending(self) -> str:
        return self.data.suffix.lower() if isinstance(self.data, Path) else ""

    @property
    def is_raster(self) -> bool:
        return self.ending in RASTERS or isinstance(self.data, Raster | np.ndarray)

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
    """Check that the source's file is there, and is of a kind that townlab reads."""
    if not isinstance(spec.file, str | os.PathLike):
        return Located(spec, spec.file, f"[{table}]")
    path = folder / Path(os.fspath(spec.file).replace("\\", "/")).expanduser()
    located = Located(spec, path, f"{spec.file} [{table}]")
    if not path.is_file():
        beside = {file.name.lower(): file.name for file in path.parent.glob("*")}
        close = get_close_matches(path.name.lower(), beside, n=1)
        cure = f"Did you mean {beside[close[0]]!r}?" if close else "Paths start at city.toml."
        raise located.problem(f"there is no file {str(path)!r}. {cure}")
    if located.ending not in ENDINGS:
        raise located.problem(f"this kind of file is not read. Save it as {', '.join(ENDINGS)}.")
    if path.stat().st_size == 0:
        raise located.problem("the file is empty. Save it again.")
    return located
