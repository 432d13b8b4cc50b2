"""A place's boundary, supermarkets, main roads and points of interest, from OpenStreetMap."""

from typing import Any

import geopandas as gpd

from townlab.errors import InputError

CREDIT = "© OpenStreetMap contributors (ODbL)"
MAIN_ROADS = ["motorway", "trunk", "primary", "secondary", "tertiary"]
# For each layer: what to ask for, the kinds of shape to keep, and the tags to keep as columns.
QUERIES: dict[str, tuple[dict[str, Any], str, list[str]]] = {
    "stores": ({"shop": "supermarket"}, "Point|Polygon", ["name", "brand"]),
    "roads": ({"highway": MAIN_ROADS}, "LineString", ["highway"]),
    "pois": ({"amenity": True}, "Point|Polygon", ["amenity"]),
}
MAX_AREA_KM2 = 20_000
MAX_BUSY_REPLIES = 3  # OSMnx waits about a minute after each


def fetch(place: str) -> dict[str, gpd.GeoDataFrame]:
    """The layers by name, in lon/lat. A layer that the place has nothing of is left out."""
    try:
        import osmnx
        import requests
        from osmnx._errors import InsufficientResponseError, ResponseStatusCodeError
    except ImportError:
        raise InputError(
            "OpenStreetMap needs the osm extra. In the townlab folder: pip install '.[osm]'"
        ) from None
    busy = 0

    def stop_when_refused(response: requests.Response, **options: Any) -> None:
        # OSMnx retries a busy server for ever, and takes a reply that was cut short as whole.
        nonlocal busy
        if response.status_code in (429, 502, 504):
            busy += 1
        else:
            response.raise_for_status()
        if busy >= MAX_BUSY_REPLIES or b'"remark": "runtime error' in response.content[-500:]:
            raise InputError("OpenStreetMap's server is too busy. Try again in a few minutes.")

    settings = osmnx.settings
    before = settings.use_cache, settings.requests_kwargs
    settings.use_cache = False  # it would leave a cache folder wherever the command is run
    settings.requests_kwargs = {**before[1], "hooks": {"response": stop_when_refused}}
    try:
        try:
            boundary = osmnx.geocode_to_gdf(place)[["display_name", "geometry"]]
        except (InsufficientResponseError, TypeError) as error:  # TypeError: only a point
            if isinstance(error.__cause__, ValueError):  # the reply was not JSON
                raise
            raise InputError(
                f"OpenStreetMap has no outline for {place!r}. "
                'Check the spelling, and add the country, as in "Lyon, France".'
            ) from None
        if boundary.to_crs("ESRI:54009").area.sum() / 1e6 > MAX_AREA_KM2:
            raise InputError(f"{place!r} is over {MAX_AREA_KM2:,} km². Name a city.")
        layers = {"boundary": boundary}
        for name, (tags, shapes, columns) in QUERIES.items():
            try:
                found = osmnx.features_from_polygon(boundary.geometry.iloc[0], tags)
            except InsufficientResponseError as error:
                if error.__cause__:  # a reply that is not JSON, as opposed to an empty one
                    raise
                continue
            if len(found := found[found.geom_type.str.contains(shapes)]):
                layers[name] = _tidy(found, columns)
    except (requests.RequestException, ResponseStatusCodeError, InsufficientResponseError) as error:
        raise InputError(
            f"OpenStreetMap could not be reached ({type(error).__name__}). "
            "Check the network, or try again later."
        ) from None
    finally:
        settings.use_cache, settings.requests_kwargs = before
    if "stores" in layers:
        area = layers["stores"].to_crs(boundary.estimate_utm_crs()).area
        layers["stores"]["footprint_m2"] = area.round().where(area >= 1)
    return layers


def _tidy(found: gpd.GeoDataFrame, columns: list[str]) -> gpd.GeoDataFrame:
    """Only the tags that the models use: the others include telephone numbers and emails."""
    ids = [f"{element}/{number}" for element, number in found.index]
    kept = found.reindex(columns=[*columns, "geometry"]).reset_index(drop=True)
    return kept.astype(dict.fromkeys(columns, "str")).assign(osm_id=ids)
