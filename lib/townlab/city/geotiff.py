"""Rasters that are already on a city's grid, to and from GeoTIFF."""

from pathlib import Path

import numpy as np
import rasterio

from townlab.city.grid import Grid, Raster


def write_geotiff(raster: Raster, path: Path) -> None:
    """Write one compressed band. True and False become 1 and 0."""
    values = raster.values.astype(np.uint8) if raster.values.dtype == bool else raster.values
    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            height=raster.grid.shape[0],
            width=raster.grid.shape[1],
            count=1,
            dtype=values.dtype,
            crs=raster.grid.crs.to_wkt(),
            transform=raster.grid.transform,
            nodata=np.nan if values.dtype.kind == "f" else raster.nodata,
            compress="deflate",
            zlevel=1,  # twice as fast as the default level, for files about 5% larger
            tiled=True,
        ) as file:
            file.write(values, 1)
        # GDAL only logs a failed write, where Python raises.
        path.write_bytes(memory.read())


def read_geotiff(path: Path) -> Raster:
    """Read what `write_geotiff` wrote."""
    with rasterio.open(path, driver="GTiff") as file:
        grid = Grid.from_transform(file.crs.to_wkt(), file.transform, file.shape)
        values = file.read(1)
        has_marker = file.nodata is not None and values.dtype.kind != "f"
        return Raster(values, grid, int(file.nodata) if has_marker else None)
