"""What a planner can change: protected land, stations and the newcomers' incomes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import Transformer

from townlab.arrays import Mask
from townlab.city.grid import Grid
from townlab.city.land import Features, Land
from townlab.errors import InputError, some
from townlab.growth.data.land import groups_of, people_of
from townlab.growth.settings import GrowthSettings

STATION_WORDS = re.compile("station|subway|metro|transit|rail", re.IGNORECASE)


def protected_cells(land: Land, boxes: tuple[float, ...], areas: Any = None) -> Mask:
    """The land's protected cells, and those whose centre is in a box or in one of the areas.

    Boxes are west, south, east, north in degrees. Areas are shapely polygons in the city's CRS,
    or a GeoSeries or GeoDataFrame in any.
    """
    named = []
    for box in np.reshape(boxes, (-1, 4)).tolist():
        # In degrees a box is straight; on the map its sides bend a little.
        outline = shapely.segmentize(shapely.box(*box), max(np.ptp(box[::2]) / 16, 0.001))
        corners = _on_map(shapely.get_coordinates(outline), land.grid, "protect_box")
        named.append((f"protect_box = {box}", shapely.Polygon(corners)))
    if areas is not None:
        if getattr(areas, "crs", None) is not None:
            areas = areas.to_crs(land.grid.crs)
        shapes = shapely.make_valid(np.atleast_1d(getattr(areas, "geometry", areas)))
        named += [("The area to protect", shapely.union_all(shapes))] if len(shapes) else []
    protected = land.protected.copy()
    for name, shape in named:
        inside = land.grid.inside(shape)
        if not inside.any():
            raise InputError(f"{name} holds no cell's centre. {_extent(land.grid)}")
        protected |= inside
    return protected


def with_stations(land: Land, lon_lat: tuple[float, ...], driver: str | None = None) -> Land:
    """The land with more stations, and its station drivers measured again."""
    if not lon_lat:
        return land
    xy = _on_map(np.reshape(lon_lat, (-1, 2)), land.grid, "new_stations")
    if (land.grid.cell_of(xy) < 0).any():
        raise InputError(f"new_stations = {list(lon_lat)} is off the map. {_extent(land.grid)}")
    drivers = dict(land.drivers)
    for name in _station_drivers(land, driver):
        kind = land.features[name].kind if name in land.features else "distance"
        added = Features(np.asarray(shapely.points(xy)), kind).measure(land.grid)
        combine = np.minimum if kind == "distance" else np.add
        drivers[name] = combine(drivers[name], added)
    return replace(land, drivers=drivers)


def income_mix(land: Land, settings: GrowthSettings) -> tuple[float, ...]:
    """Each group's share of the newcomers: as asked, or else its share of today's residents."""
    groups, people = groups_of(land), people_of(land)
    shares = np.ones(1) if people is None else np.nansum(people, axis=(1, 2), dtype=float)
    if settings.income_mix:
        if len(settings.income_mix) != len(groups):
            raise InputError(f"income_mix needs one share for each of {some(groups)}.")
        shares = np.array(settings.income_mix)
    return tuple((shares / shares.sum()).tolist())


def _station_drivers(land: Land, named: str | None) -> list[str]:
    if named is None:
        # A raster does not say what it measures, so its name must.
        known = [name for name in land.drivers if name in land.features or "dist" in name.lower()]
        found = [name for name in known if STATION_WORDS.search(name)]
    else:
        found = [named] if named in land.drivers else []
    if not found:
        raise InputError(
            "A new station needs a driver that measures stations: from features, or a raster of "
            f"metres to the nearest. Name it with station_driver, from: {some(land.drivers, 20)}."
        )
    return found


def _on_map(lon_lat: NDArray[Any], grid: Grid, name: str) -> NDArray[np.float64]:
    project = Transformer.from_crs("EPSG:4326", grid.crs, always_xy=True)
    xy = np.column_stack(project.transform(*lon_lat.T.tolist()))
    if not np.isfinite(xy).all():
        raise InputError(f"{name} is not a place near this city. {_extent(grid)}")
    return xy


def _extent(grid: Grid) -> str:
    unproject = Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True)
    west, south, east, north = unproject.transform_bounds(*grid.bounds)
    return (
        f"The map spans longitude {west:.3f} to {east:.3f} and latitude {south:.3f} to "
        f"{north:.3f}; longitude comes first."
    )
