"""Let GDAL read any local file, but never the network, and never a file that only names others."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyogrio
import rasterio
from rasterio.errors import NotGeoreferencedWarning

# The drivers of web services, and of formats that hold addresses or commands in place of data.
REFERRING = {
    *("VRT", "OGR_VRT", "GTI", "GDALG", "DERIVED", "MRF", "KMLSUPEROVERLAY", "STACIT", "STACTA"),
    *("HTTP", "WMS", "WMTS", "WCS", "WFS", "OAPIF", "OGCAPI", "CSW", "NGW", "DAAS", "EEDAI"),
    *("PLMOSAIC", "GPSBabel", "ADBC"),
}
# pyogrio cannot leave drivers out, so these files are recognised by their text, as GDAL does it.
REFERRING_TEXT = re.compile(
    rb"<(OGRVRTDataSource|OGRWFSDataSource|VRTDataset|GDAL_WMT?S|WCS_GDAL|GDALTileIndexDataset)"
    rb"|<(\w+:)?(WFS|WMS|WMT_MS)_Capabilities|gdal_streamed_alg",
    re.IGNORECASE,
)
HEAD_BYTES = 65_536
REFUSAL = (
    "this file refers to other files or to a web service, which townlab does not follow. "
    "Save the data itself, as a GeoPackage or a GeoTIFF."
)
# Ordinary formats can hold addresses too, such as that of a schema or a CRS. GDAL has no offline
# mode, but with a proxy that is not an address every request fails before it opens a connection.
OFFLINE = {
    "GDAL_HTTP_PROXY": "offline://",
    "GDAL_HTTPS_PROXY": "offline://",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # or reading would leave a file beside the user's
}
_ONE_AT_A_TIME = threading.RLock()  # the options belong to the whole process


@contextmanager
def offline() -> Iterator[None]:
    """Keep pyogrio off the network, and restore the user's own options afterwards."""
    with _ONE_AT_A_TIME:
        before = {name: pyogrio.get_gdal_config_option(name) for name in OFFLINE}
        # The hosts in these variables would be reached without the proxy.
        exempt = {
            name: os.environ.pop(name) for name in ("no_proxy", "NO_PROXY") if name in os.environ
        }
        pyogrio.set_gdal_config_options(OFFLINE)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(before)
            os.environ.update(exempt)


@contextmanager
def raster(path: Path) -> Iterator[rasterio.DatasetReader]:
    """Open a raster with any driver but those that refer to other sources."""
    with (
        offline(),
        rasterio.Env(**OFFLINE) as env,  # rasterio may have a copy of GDAL of its own
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        # XYZ would take a table of points for a raster.
        left_out = REFERRING if path.suffix.lower() == ".xyz" else {*REFERRING, "XYZ"}
        drivers = [name for name in env.drivers() if name not in left_out]
        with rasterio.DatasetReader(str(path.absolute()), driver=drivers) as file:
            yield file
