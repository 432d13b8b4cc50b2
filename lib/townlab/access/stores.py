"""The stores that people can use today, and those that a plan opens or closes."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.access.settings import AccessSettings
from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.spatial.places import Points
from townlab.spatial.sites import read_sites

MAX_OUTSIDE_M = 20_000
COLUMNS = ["id", "name", "brand", "own", "floor_area_m2", "geometry"]


def stores_of(city: City, sites: Any, s: AccessSettings) -> gpd.GeoDataFrame:
    """Today's open stores and then the new ones. `before` and `after` say when each is open."""
    if sites is None:
        city.need("stores", "access")
    today = city.open_stores
    if today is None:
        empty = {"id": pd.Series(dtype=str), "own": pd.Series(dtype=bool), "floor_area_m2": []}
        today = gpd.GeoDataFrame(empty, geometry=[], crs=city.crs)
    if unknown := [name for name in s.closed if name not in set(today["id"])]:
        raise InputError(f"closed names {some(unknown)}, but no open store has that id.")
    stores = today.filter(COLUMNS).assign(before=True, after=~today["id"].isin(s.closed))
    if sites is not None:
        xy = _checked(_coordinates(city, sites), city)
        columns = {
            "id": [f"new {number + 1}" for number in range(len(xy))],
            "own": True,
            "floor_area_m2": s.floor_area_m2 or today["floor_area_m2"].median(),
        }
        new = gpd.GeoDataFrame(columns, geometry=shapely.points(xy), crs=city.crs)
        stores = pd.concat([stores, new.assign(before=False, after=True)])
    if not len(stores):
        raise InputError(f"{city.name} has no open store. Check opened and closed in [stores].")
    return stores.reset_index(drop=True)


def _coordinates(city: City, sites: Any) -> Any:
    if isinstance(sites, str | Path | gpd.GeoDataFrame | gpd.GeoSeries):
        return coordinates(read_sites(sites).to_crs(city.crs))
    if np.asarray(sites).dtype.kind not in "UO":
        return Points.of(sites).xy
    candidates = city.need("candidates", "a plan given by ids").set_index("id")
    if unknown := [name for name in sites if name not in candidates.index]:
        raise InputError(f"No candidate is called {some(unknown)}.")
    return coordinates(candidates.loc[list(sites)])


def _checked(xy: Any, city: City) -> Any:
    near = shapely.dwithin(city.boundary.convex_hull, shapely.points(xy), MAX_OUTSIDE_M)
    if not near.all():
        raise InputError(
            f"Site {some(np.flatnonzero(~near) + 1)} is far from {city.name}. A file needs lon and "
            "lat, and an array needs x and y in the city's CRS."
        )
    return xy
