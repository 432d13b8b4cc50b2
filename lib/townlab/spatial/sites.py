"""A user's own sites for new stores, from a file or a table."""

from pathlib import Path
from typing import Any

import geopandas as gpd

from townlab.city.load import make_city
from townlab.city.reading.sources import TEXT, WORKBOOKS

type SiteLayer = str | Path | gpd.GeoDataFrame | gpd.GeoSeries


def read_sites(sites: SiteLayer) -> gpd.GeoDataFrame:
    """Points, or a table with lon and lat such as `site`'s sites.csv, checked as candidates are."""
    source: dict[str, Any] = {"file": sites}
    if isinstance(sites, str | Path) and Path(sites).suffix.lower() in TEXT + WORKBOOKS:
        source |= {"x": "lon", "y": "lat", "crs": "EPSG:4326"}
    return make_city(candidates=source).need("candidates", "a plan")
