"""A place's boundary, supermarkets, roads and points of interest, from OpenStreetMap."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import geopandas as gpd

from townlab.errors import InputError, some

CREDIT = "© OpenStreetMap contributors (ODbL)"
MAIN_ROADS = ["motorway", "trunk", "primary", "secondary", "tertiary"]
MINOR_STREETS = ["unclassified", "residential", "living_street", "service", "road"]
PATHS = ["pedestrian", "footway", "path", "steps", "cycleway"]
STREETS = [*MAIN_ROADS, *(f"{name}_link" for name in MAIN_ROADS), *MINOR_STREETS, *PATHS]
ONE_WAY = {"yes": "yes", "true": "yes", "1": "yes", "-1": "-1", "reverse": "-1"}
# For each layer: what to ask for, the kinds of shape to keep, and the tags to keep as columns.
QUERIES: dict[str, tuple[dict[str, Any], str, list[str]]] = {
    "stores": ({"shop": "supermarket"}, "Point|Polygon", ["name", "brand"]),
    "roads": ({"highway": MAIN_ROADS}, "LineString", ["highway", "name"]),
    "pois": ({"amenity": True}, "Point|Polygon", ["amenity"]),
}
MAX_AREA_KM2, MAX_STREETS_KM2 = 20_000, 3000
MAX_BUSY_REPLIES = 3  # in a row. OSMnx waits about a minute after each
REPLIES = ".townlab-osm"  # the folder that keeps the replies of an unfinished download
# A search also finds hotels, stations and parks that have the city's name.
AREA_CLASSES = {"boundary", "place"}
NOT_TOWNS = {"house", "houses", "farm", "plot", "square", "isolated_dwelling", "city_block"}
NOT_TOWNS |= {"national_park", "protected_area", "forest"}


def fetch(
    place: str, folder: Path, streets: bool = False
) -> tuple[dict[str, gpd.GeoDataFrame], str | None]:
    """The layers by name, in lon/lat, and the problem that stopped the download, if one did.

    A layer that the place has nothing of is left out. After a problem, the finished replies stay
    in `folder`, and the next call asks only for the others. `streets` adds all minor streets and
    paths to the main roads.
    """
    if find_spec("osmnx") is None:
        raise InputError(
            "OpenStreetMap needs the osm extra. In the townlab folder: pip install '.[osm]'"
        )
    with _requesting():
        boundary = _boundary(place, MAX_STREETS_KM2 if streets else MAX_AREA_KM2)
    layers = {"boundary": boundary}
    for number, name in enumerate(QUERIES):
        try:
            with _requesting(cache=folder / REPLIES):
                found = _layer(name, boundary, streets)
        except InputError as error:
            return layers, f"Not downloaded: {', '.join([*QUERIES][number:])}. {error}"
        if found is not None:
            layers[name] = found
    shutil.rmtree(folder / REPLIES, ignore_errors=True)
    return layers, None


def _boundary(place: str, most_km2: float) -> gpd.GeoDataFrame:
    """The outline of the best-known town, district or region of that name."""
    # OSMnx's public geocoder takes the first polygon of any kind.
    from osmnx._nominatim import _download_nominatim_element

    matches = _download_nominatim_element(place, limit=50)
    outlines = [one for one in matches if "Polygon" in one.get("geojson", {}).get("type", "")]
    towns = [one for one in outlines if _is_town(one)]
    if not towns:
        others = [f"{one['display_name']} ({one['type']})" for one in outlines]
        raise InputError(
            f"OpenStreetMap has no outline for {place!r}"
            + (f" as a town or district. It has only {some(others, 2)}" if others else "")
            + '. Check the spelling and add the country, as in "Lyon, France", '
            "or name the district that the town is in."
        )
    best = max(towns, key=lambda one: one["importance"])
    feature = {"geometry": best["geojson"], "properties": {"display_name": best["display_name"]}}
    boundary = gpd.GeoDataFrame.from_features([feature], 4326, ["display_name", "geometry"])
    if boundary.to_crs("ESRI:54009").area.sum() / 1e6 > most_km2:
        cure = (
            "Name a city." if most_km2 == MAX_AREA_KM2 else "Name a city, or leave out --streets."
        )
        raise InputError(f"{place!r} is over {most_km2:,} km². {cure}")
    return boundary


def _is_town(match: dict[str, Any]) -> bool:
    return match.get("class", "place") in AREA_CLASSES and match.get("type") not in NOT_TOWNS


def _layer(name: str, boundary: gpd.GeoDataFrame, streets: bool) -> gpd.GeoDataFrame | None:
    import osmnx
    from osmnx._errors import InsufficientResponseError

    tags, shapes, columns = QUERIES[name]
    if name == "roads" and streets:
        tags = {"highway": STREETS}
    try:
        found = osmnx.features_from_polygon(boundary.geometry.iloc[0], tags)
    except InsufficientResponseError as error:
        if error.__cause__:  # a reply that is not JSON, as opposed to an empty one
            raise
        return None
    found = found[found.geom_type.str.contains(shapes)]
    if name == "roads":
        found, columns = _public_roads(found), [*columns, "oneway"]
    layer = _tidy(found, columns)
    if name == "stores":
        area = layer.to_crs(boundary.estimate_utm_crs()).area
        layer["footprint_m2"] = area.round().where(area >= 1)
    return layer if len(layer) else None


def _public_roads(found: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Without private ways, and with `oneway` as yes, no or -1.

    A motorway or a roundabout is one-way unless its tag says otherwise.
    """
    tags = found.reindex(columns=["highway", "oneway", "junction", "access", "foot"])
    implied = tags["highway"].eq("motorway") | tags["junction"].isin(["roundabout", "circular"])
    oneway = tags["oneway"].map(ONE_WAY).fillna("no").mask(tags["oneway"].isna() & implied, "yes")
    is_closed = tags["access"].isin(["private", "no"])
    on_foot = is_closed & tags["foot"].isin(["yes", "designated", "permissive"])
    roads = found.assign(oneway=oneway, highway=tags["highway"].mask(on_foot, "footway"))
    return roads[~is_closed | on_foot]


@contextmanager
def _requesting(cache: Path | None = None) -> Iterator[None]:
    """Set OSMnx up for townlab's requests, and turn each way of failing into its own message."""
    import requests
    from osmnx import settings
    from osmnx._errors import InsufficientResponseError, ResponseStatusCodeError

    busy = 0

    def check(response: requests.Response, **options: Any) -> None:
        # OSMnx retries a busy server for ever, and takes a reply that was cut short as whole.
        nonlocal busy
        status = f"HTTP {response.status_code} {response.reason}"
        if response.status_code in (429, 502, 504):
            busy += 1
        elif response.status_code >= 500:
            raise InputError(f"OpenStreetMap's server failed ({status}). Try again later.")
        elif not response.ok:
            raise InputError(
                f"OpenStreetMap's server, or a proxy, refused the request ({status}). It may "
                "limit an address that many people share. Try later, or from another network."
            )
        elif not response.is_redirect and not response.url.endswith("/status"):
            busy = 0  # OSMnx reads /status before each try, and a busy server still answers that
        if busy >= MAX_BUSY_REPLIES or b'"remark": "runtime error' in response.content[-500:]:
            raise InputError("OpenStreetMap's server is too busy. Try again in a few minutes.")

    ours = {
        "http_user_agent": f"townlab/{version('townlab')} OSMnx/{version('osmnx')}",
        "requests_kwargs": {**settings.requests_kwargs, "hooks": {"response": check}},
        "use_cache": cache is not None,
        "cache_folder": cache,
    }
    before = {name: getattr(settings, name) for name in ours}
    vars(settings).update(ours)
    try:
        yield
    except requests.ReadTimeout:
        raise InputError("OpenStreetMap's server did not answer in time. Try again.") from None
    except requests.RequestException as error:
        raise InputError(
            f"OpenStreetMap could not be reached ({type(error).__name__}). Check the network."
        ) from None
    except (ResponseStatusCodeError, InsufficientResponseError):
        raise InputError(
            "OpenStreetMap could not be reached: the reply is not its data. "
            "Check in a browser whether this network asks you to sign in."
        ) from None
    finally:
        vars(settings).update(before)


def _tidy(found: gpd.GeoDataFrame, columns: list[str]) -> gpd.GeoDataFrame:
    """Only the tags that the models use: the others include telephone numbers and emails."""
    ids = [f"{element}/{number}" for element, number in found.index]
    kept = found.reindex(columns=[*columns, "geometry"]).reset_index(drop=True)
    return kept.astype(dict.fromkeys(columns, "str")).assign(osm_id=ids)
