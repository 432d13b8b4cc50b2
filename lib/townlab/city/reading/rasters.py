"""Read the part of a raster that a city needs, and align it with the city's grid."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError
from rasterio.warp import Resampling, reproject, transform_bounds
from rasterio.windows import Window

from townlab.arrays import Floats
from townlab.city.grid import MAX_CELLS, Grid, Raster
from townlab.city.reading import gdal
from townlab.city.reading.formats import reading
from townlab.city.reading.sources import Located, same_crs
from townlab.errors import check_limit

type Meaning = Literal["classes", "counts", "amounts"]

ALIGNMENT = {
    "classes": (Resampling.nearest, "by the nearest cell"),
    "counts": (Resampling.sum, "with totals kept"),
    "amounts": (Resampling.average, "by averaging"),
}
SAVE_AGAIN = "Save it as a GeoTIFF."
UNDECLARED_NODATA = (-9999, -99999, -32767, -32768, -(2**31))


@dataclass(frozen=True, eq=False)
class RasterFile:
    """A raster whose place is known, and whose cells are not yet read."""

    source: Located
    crs: CRS
    transform: Affine
    shape: tuple[int, int]
    nodata: float | None
    band: int = 1

    def corners(self) -> NDArray[np.float64]:
        rows, columns = self.shape
        return np.array([self.transform @ (c, r) for r in (0, rows) for c in (0, columns)])

    def window(self, bounds: Any, crs: CRS) -> Window:
        """The cells under `bounds`, and a margin of one cell."""
        west, south, east, north = transform_bounds(crs.to_wkt(), self.crs.to_wkt(), *bounds)
        at = np.array([~self.transform @ (x, y) for x in (west, east) for y in (south, north)])
        first = np.clip(np.floor(at.min(axis=0)) - 1, 0, self.shape[::-1])
        last = np.clip(np.ceil(at.max(axis=0)) + 1, 0, self.shape[::-1])
        if not (last > first).all():
            raise self.source.problem("it lies outside the city. Check its CRS and its extent.")
        return Window(*first.astype(int), *(last - first).astype(int))

    def read(
        self, meaning: Meaning, notes: list[str], window: Window | None = None
    ) -> tuple[Floats, Affine]:
        """Values with NaN for no data, and the transform of the part that was read."""
        window = window or Window(0, 0, self.shape[1], self.shape[0])
        size = int(window.width) * int(window.height)
        check_limit(size, MAX_CELLS, f"cells in {self.source.place}", "Clip or coarsen it.")
        cells, scale, offset = self._cells(window)
        with np.errstate(over="ignore"):  # float64's usual nodata is beyond float32
            values = np.ma.getdata(cells).astype(np.float32)
        values[np.ma.getmaskarray(cells)] = np.nan
        if self.nodata is not None:  # GDAL overlooks it in a file that also has a mask
            values[np.ma.getdata(cells) == self.nodata] = np.nan
        # Many files mark gaps without declaring the marker.
        marked = np.isin(values, UNDECLARED_NODATA) | (np.abs(values) > 1e30)
        if marked.any():
            marker = np.ma.getdata(cells)[marked][0]
            notes.append(f"{self.source.place}: took {marker:g} to mean no data.")
            values[marked] = np.nan
        if (scale, offset) != (1, 0):
            values = values * np.float32(scale) + np.float32(offset)
        if meaning == "counts":
            why = "a count cannot be negative. Declare it as nodata"
            self._refuse(values < 0, values, window, why)
        if meaning == "classes":
            self._refuse(values > np.floor(values), values, window, "classes must be whole numbers")
        return values, self.transform @ Affine.translation(window.col_off, window.row_off)

    def _cells(self, window: Window) -> tuple[NDArray[Any], float, float]:
        """The numbers as stored, masked where the file says so, and their scale and offset."""
        data = self.source.data
        if not isinstance(data, Path):
            return (data.values if isinstance(data, Raster) else data)[window.toslices()], 1, 0
        try:
            with gdal.raster(data) as file:
                cells = file.read(self.band, window=window, masked=True)
                for alpha in _alpha_bands(file):  # GDAL applies these only in 8 and 16 bit images
                    cells[file.read(alpha, window=window) == 0] = np.ma.masked
                return cells, file.scales[self.band - 1], file.offsets[self.band - 1]
        except RasterioError as error:
            raise self.source.problem(f"its cells cannot be read ({error}).") from None

    def is_on(self, grid: Grid) -> bool:
        """Whether the corners agree to a thousandth of a cell."""
        west, south, east, north = grid.bounds
        corners = [(west, north), (east, north), (west, south), (east, south)]
        near = np.allclose(self.corners(), corners, rtol=0, atol=grid.cell_width_m / 1000)
        return bool(near) and self.shape == grid.shape and same_crs(self.crs, grid.crs)

    def on(self, grid: Grid, meaning: Meaning, notes: list[str]) -> Floats:
        """The values on the city's grid."""
        same = self.is_on(grid)
        window = None if same else self.window(grid.bounds, grid.crs)
        values, transform = self.read(meaning, notes, window)
        if not same:
            method, how = ALIGNMENT[meaning]
            values, _ = reproject(
                values,
                np.full(grid.shape, np.nan, np.float32),
                src_transform=transform,
                src_crs=self.crs.to_wkt(),
                src_nodata=np.nan,
                dst_transform=grid.transform,
                dst_crs=grid.crs.to_wkt(),
                dst_nodata=np.nan,
                resampling=method,
            )
            notes.append(f"{self.source.place}: aligned with the land grid, {how}.")
        return values

    def _refuse(self, bad: NDArray[np.bool_], values: Floats, window: Window, why: str) -> None:
        """Name the first bad cell, if there is one."""
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            raise self.source.problem(
                f"row {window.row_off + row + 1}, column {window.col_off + column + 1} holds "
                f"{values[row, column]:g} ({bad.sum():,} such cells): {why}."
            )


def _alpha_bands(file: rasterio.DatasetReader) -> list[int]:
    """The bands that mark where the others are transparent. Clipping a raster often adds one."""
    return [band for band in file.indexes if file.colorinterp[band - 1] == ColorInterp.alpha]


def open_raster(source: Located, grid: Grid | None = None, cure: str = SAVE_AGAIN) -> RasterFile:
    """The position and size of a raster file, a Raster, or a bare array on `grid`."""
    if source.join:
        raise source.problem("a raster has no ids to join a table to. Remove join.")
    if not isinstance(source.data, Path):
        if not source.is_raster:
            raise source.problem(f"a raster is needed here. {cure}")
        raster = source.data
        if isinstance(raster, np.ndarray):
            if grid is None:
                raise source.problem("an array needs a place. Give a Raster, or the land's grid.")
            raster = Raster(raster, grid)
        at = raster.grid
        if raster.values.shape != at.shape:
            raise source.problem(f"the array is {raster.values.shape}, its grid {at.shape}.")
        return RasterFile(source, at.crs, at.transform, at.shape, raster.nodata)
    try:
        with gdal.raster(source.data) as file:
            if not file.count:
                raise source.problem("it holds several rasters. Save one of them as a GeoTIFF.")
            bands = [band for band in file.indexes if band not in _alpha_bands(file)]
            band = source.spec.layer or (bands[0] if len(bands) == 1 else 0)
            if str(band) not in map(str, file.indexes):
                raise source.problem(f"it has {file.count} bands. Choose one, as in layer = 1.")
            if file.transform.is_identity:
                raise source.problem("it has no position on the Earth. Georeference it.")
            crs = source.settle_crs(file.crs.to_wkt() if file.crs else None)
            return RasterFile(source, crs, file.transform, file.shape, file.nodata, int(band))
    except RasterioError as error:
        with reading(source):
            source.refuse_references()
        cure = cure if not source.is_raster else f"({error}) {SAVE_AGAIN}"
        raise source.problem(f"the file cannot be read as a raster. {cure}") from None
