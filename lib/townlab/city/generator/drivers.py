"""The drivers of where each income group lives, and their true weights.

Every driver is fixed before the first land map is drawn, so none can reveal later growth.
"""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from townlab.arrays import Floats, Mask
from townlab.city.generator.layout import Layout
from townlab.city.generator.sampling import cells_under, metres_to, noise, resample
from townlab.city.grid import Grid
from townlab.city.land import Features

# How the log of a group's density changes from a driver's lowest value to its highest.
# "stations", "centres" and "shore" are distances, so a negative weight means "wants to be near".
# The soil has no effect. It tests whether a model gives importance to an irrelevant driver.
DRIVER_WEIGHTS = {
    "low": {
        "stations": -1.4, "centres": -0.5, "pois": 1.0, "roads": 0.4, "shore": 0.6,
        "elevation": -0.9, "slope": -0.3, "traffic_noise": 0.6, "soil": 0.0,
    },
    "middle": {
        "stations": -0.6, "centres": 0.5, "pois": 1.5, "roads": 0.6, "shore": -0.3,
        "elevation": 0.3, "slope": -0.7, "traffic_noise": -0.4, "soil": 0.0,
    },
    "high": {
        "stations": 0.6, "centres": -0.8, "pois": 1.0, "roads": -0.3, "shore": -1.2,
        "elevation": 1.3, "slope": -0.3, "traffic_noise": -1.0, "soil": 0.0,
    },
}  # fmt: skip


def vector_drivers(
    layout: Layout, roads: gpd.GeoDataFrame, pois: gpd.GeoDataFrame
) -> dict[str, Features]:
    """The drivers that are measured from features, to which a planner can add."""
    is_station = (pois["class"] == "station").to_numpy()
    return {
        "stations": Features(pois.geometry.to_numpy()[is_station], "distance"),
        "centres": Features(shapely.points(layout.centres), "distance"),
        "pois": Features(pois.geometry.to_numpy()[~is_station], "density"),
        "roads": Features(roads.geometry.to_numpy(), "density"),
    }


def raster_drivers(
    layout: Layout, roads: gpd.GeoDataFrame, grid: Grid, known: Mask, rng: np.random.Generator
) -> dict[str, NDArray[np.float32]]:
    """Elevation and shore in metres, slope in percent, noise in decibels, and a soil index."""
    terrain = layout.terrain
    rise = np.hypot(*np.gradient(terrain.elevation_m, terrain.grid.cell_width_m))
    motorway_m = metres_to_roads(roads[roads["class"] == "motorway"], grid)
    surfaces = {
        "shore": np.round(resample(terrain.shore_m, terrain.grid, grid), -1),
        "elevation": np.round(resample(terrain.elevation_m, terrain.grid, grid), 1),
        "slope": np.round(resample(100 * rise, terrain.grid, grid), 2),
        "traffic_noise": np.round(80 - 15 * np.log10(1 + motorway_m / 25), 1),
        "soil": np.round(noise(grid, terrain.span_m / 10, rng), 1),
    }
    return {
        name: np.where(known, values, np.nan).astype(np.float32)
        for name, values in surfaces.items()
    }


def metres_to_roads(roads: gpd.GeoDataFrame, grid: Grid) -> Floats:
    """The distance from each cell to the nearest cell that one of the roads crosses."""
    lines = shapely.segmentize(roads.geometry.to_numpy(), grid.cell_width_m / 2)
    return metres_to(cells_under(shapely.get_coordinates(lines), grid), grid)


def preferences(drivers: Mapping[str, Floats], cells: Mask, homes: Mask) -> dict[str, Floats]:
    """Σ weight × rank for each group, on the marked cells.

    A rank runs from 0 to 1 over the cells in `homes`. It is monotonic in the driver but not linear,
    so the true utility is not the linear one that the growth model assumes.
    """
    utility = {group: np.zeros(cells.sum()) for group in DRIVER_WEIGHTS}
    for name, values in drivers.items():
        steps = np.unique(np.quantile(values[homes], np.linspace(0, 1, 17)))
        rank = np.interp(values[cells], steps, np.linspace(0, 1, len(steps)))
        for group, weights in DRIVER_WEIGHTS.items():
            utility[group] += weights[name] * rank
    return dict(utility)
