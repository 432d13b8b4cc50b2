"""Roads of four classes, side streets, and stations along the corridors."""

from collections.abc import Callable

import geopandas as gpd
import numpy as np
import shapely
from scipy import ndimage

from townlab.arrays import Floats, Mask
from townlab.city.generator.layout import Layout, curve
from townlab.city.generator.sampling import values_at
from townlab.city.generator.streets import Lines, street_network

ROAD_WEIGHTS = {"motorway": 0.9, "primary": 0.8, "secondary": 0.7, "local": 0.6}


type Paths = Callable[[Floats, Floats], list[Floats]]


def build_roads(
    layout: Layout, rng: np.random.Generator
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """The main roads, which drive growth, and the whole network with its side streets.

    Main roads are motorways around and through the city, corridors, and a grid where people live.
    """
    terrain = layout.terrain
    bridged = ndimage.binary_closing(terrain.inside, iterations=3) | terrain.inside
    open_land = terrain.inside & (terrain.wildness < 0)
    settled = ndimage.gaussian_filter(layout.density, 1.5)
    paths, half_m = _warped_grid(layout, rng)
    spacing_m = min(500, terrain.span_m / 20)
    along = np.arange(-half_m, half_m, terrain.grid.cell_width_m)
    streets = paths(along, np.arange(-half_m, half_m, spacing_m))
    lines = {
        "motorway": _stretches(_motorways(layout, rng), bridged, layout),
        "primary": _stretches(layout.corridors, bridged, layout),
        "secondary": _stretches(streets[::4], open_land & (settled > 0.3), layout),
        "local": _stretches(
            [path for number, path in enumerate(streets) if number % 4],
            open_land & (settled > 0.8),
            layout,
        ),
    }
    counts = [len(shapes) for shapes in lines.values()]
    roads = gpd.GeoDataFrame(
        {
            "class": np.repeat(list(lines), counts),
            "weight": np.repeat([ROAD_WEIGHTS[name] for name in lines], counts),
        },
        geometry=np.concatenate(list(lines.values())),
        crs=terrain.grid.crs,
    )
    # Side streets run between the lines of the main grid, on all dry land.
    step_m = spacing_m / (2 if spacing_m > 250 else 1)
    between = np.arange(step_m / 2 - half_m, half_m, step_m)
    return roads, street_network(roads, _stretches(paths(between, between), terrain.inside, layout))


def place_stations(layout: Layout) -> Floats:
    """A station at each centre, and one every kilometre or so along the busier corridors."""
    terrain = layout.terrain
    spacing_m = min(1200, terrain.span_m / 8)
    every = max(1, round(2 * spacing_m / terrain.grid.cell_width_m))
    stops = np.round(np.vstack([path[every::every] for path in layout.corridors]))
    busy = values_at(layout.density, terrain.grid, stops) > 1
    busy &= shapely.intersects_xy(terrain.boundary, *stops.T)
    stations = list(layout.centres)
    for stop in stops[busy]:
        if np.hypot(*(stations - stop).T).min() > 0.7 * spacing_m:
            stations.append(stop)
    return np.array(stations)


def _motorways(layout: Layout, rng: np.random.Generator) -> list[Floats]:
    """A ring around downtown, and a route along the city's long axis."""
    terrain = layout.terrain
    span_m, step_m = terrain.span_m, terrain.grid.cell_width_m / 2
    angle = np.linspace(0, 2 * np.pi, int(2 * span_m / step_m))
    wobble = sum(0.15 / n * np.sin(n * angle + rng.uniform(0, 2 * np.pi)) for n in (2, 3, 5))
    radius_m = rng.uniform(0.2, 0.33) * span_m * (1 + wobble)
    ring = layout.centres[0] + (radius_m * np.array([np.cos(angle), np.sin(angle)])).T
    xy = terrain.grid.centres(np.flatnonzero(terrain.inside))
    reach = 1.3 * span_m * np.array([np.cos(_long_axis(xy)), np.sin(_long_axis(xy))])
    middle = xy.mean(axis=0)
    return [
        ring,
        curve(middle, middle + reach, step_m, rng),
        curve(middle, middle - reach, step_m, rng),
    ]


def _long_axis(xy: Floats) -> float:
    """The direction in which points have most variance, in radians from east."""
    (xx, mixed), (_, yy) = np.cov(xy.T)
    return float(np.arctan2(2 * mixed, xx - yy) / 2)


def _warped_grid(layout: Layout, rng: np.random.Generator) -> tuple[Paths, float]:
    """A maker of two families of gently warped lines that cross at right angles.

    It takes the metres from the city's middle of the vertices along a line, and of the lines. The
    second value is the metres from the middle that cover the whole city.
    """
    span_m, corners = layout.terrain.span_m, np.reshape(layout.terrain.boundary.bounds, (2, 2))
    phases, angle = rng.uniform(0, 2 * np.pi, 2), rng.uniform(0, np.pi)

    def paths(vertices_m: Floats, lines_m: Floats) -> list[Floats]:
        along, across = np.meshgrid(vertices_m, lines_m)
        found = []
        for u, v in ((along, across), (across, along)):
            u, v = (
                u + 0.035 * span_m * np.sin(6 * v / span_m + phases[0]),
                v + 0.035 * span_m * np.sin(5 * u / span_m + phases[1]),
            )
            turned = [u * np.cos(angle) - v * np.sin(angle), u * np.sin(angle) + v * np.cos(angle)]
            found += list(corners.mean(axis=0) + np.stack(turned, axis=-1))
        return found

    return paths, np.hypot(*(corners[1] - corners[0])) / 2


def _stretches(paths: list[Floats], allowed: Mask, layout: Layout) -> Lines:
    """The parts of the paths that run over allowed blocks, as lines."""
    xy = np.round(np.vstack(paths))
    kept = values_at(allowed, layout.terrain.grid, xy)
    path = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    stretch = np.cumsum(~kept) + path
    kept &= np.bincount(stretch, kept)[stretch] > 2
    if not kept.any():
        return np.empty(0, dtype=object)
    numbers = np.unique(stretch[kept], return_inverse=True)[1]
    return np.asarray(shapely.linestrings(xy[kept], indices=numbers))
