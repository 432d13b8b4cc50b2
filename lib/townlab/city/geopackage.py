"""One layer to a GeoPackage."""

import io
from pathlib import Path

import geopandas as gpd


def write_geopackage(layer: gpd.GeoDataFrame, path: Path) -> None:
    """Build the file in memory, since on a full disk GDAL may only log where Python raises."""
    memory = io.BytesIO()
    layer.to_file(memory, driver="GPKG", layer=path.stem, index=False, SPATIAL_INDEX="NO")
    path.write_bytes(memory.getvalue())
