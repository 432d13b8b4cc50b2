"""The last networks that were built. Each is known by the content of its roads."""

from hashlib import sha256
from threading import Lock

import geopandas as gpd
import pandas as pd
import shapely

from townlab.errors import check_limit
from townlab.spatial.streets.network import Streets
from townlab.spatial.streets.speeds import Way

KEPT = 2
MAX_VERTICES = 5_000_000

_networks: dict[tuple[str, Way], Streets] = {}
_lock = Lock()


def streets_of(roads: gpd.GeoDataFrame, way: Way) -> Streets:
    """The network of these roads, built only if it is not among the last ones."""
    vertices = shapely.get_num_coordinates(roads.geometry.to_numpy()).sum()
    check_limit(vertices, MAX_VERTICES, "vertices in [roads]", "Clip the file to the city.")
    key = _digest(roads), way
    with _lock:
        _networks[key] = _networks.pop(key) if key in _networks else Streets(roads, way)
        if len(_networks) > KEPT:
            del _networks[next(iter(_networks))]
        return _networks[key]


def _digest(roads: gpd.GeoDataFrame) -> str:
    shapes, columns = roads.geometry.to_numpy(), roads.filter(["class", "speed_kmh", "oneway"])
    digest = sha256(shapely.get_coordinates(shapes).tobytes() + str(list(columns)).encode())
    sizes = shapely.get_num_coordinates(shapes), shapely.get_num_geometries(shapes)
    facts = columns.assign(points=sizes[0], parts=sizes[1], kind=shapely.get_type_id(shapes))
    digest.update(pd.util.hash_pandas_object(facts, index=False).to_numpy().tobytes())
    return digest.hexdigest()
