"""The layers of points: residents, stores, points of interest and candidate sites."""

import geopandas as gpd
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from townlab.arrays import Floats
from townlab.city.generator.layout import MEDIAN_INCOME, Layout
from townlab.city.generator.sampling import draw_rows, ids, point_layer, scatter
from townlab.city.grid import Grid

# Class: how many to a km², the exponent of their dependence on density, and their weight.
POI_CLASSES = {
    "shop": (2.5, 1.7, 1.0),
    "restaurant": (1.5, 2.0, 0.8),
    "office": (1.0, 2.5, 0.7),
    "clinic": (0.4, 1.3, 0.6),
    "school": (0.8, 0.9, 0.5),
    "leisure": (0.6, 0.5, 0.4),
}
STATION_WEIGHT = 0.9


def place_people(layout: Layout, people: int, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """One point for each inhabited block, with its residents and their income."""
    terrain = layout.terrain
    cells = np.flatnonzero(terrain.inside)
    density = layout.density.ravel()[cells]
    counts = rng.multinomial(people, density / density.sum())
    cells, counts = cells[counts > 0], counts[counts > 0]
    columns = {
        "id": ids("B", len(cells)),
        "count": counts.astype(float),
        "income": layout.income.ravel()[cells],
    }
    return point_layer(
        scatter(cells, terrain.grid, terrain.boundary, rng), terrain.grid.crs, columns
    )


def with_income(layout: Layout, population: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A real population, each row given the mean income of the blocks under it."""
    rows, cells, share = layout.terrain.grid.overlaps(population.geometry.to_numpy())
    income = np.bincount(rows, share * layout.income.ravel()[cells], len(population))
    income = income + (1 - np.bincount(rows, share, len(population))) * MEDIAN_INCOME
    return population.assign(income=np.round(income, -2))[["id", "count", "income", "geometry"]]


def place_stores(
    layout: Layout, own: int, rivals: int, rng: np.random.Generator
) -> gpd.GeoDataFrame:
    """Two chains. Each opens where people live and away from its own stores, ignoring the other."""
    terrain = layout.terrain
    cells = np.concatenate([_chain(layout, count, rng) for count in (rivals, own)])
    # Land is cheap in the suburbs, so their stores are larger.
    typical_m2 = 2400 * np.clip(layout.density.ravel()[cells], 0.3, 5) ** -0.25
    area_m2 = np.clip(typical_m2 * rng.lognormal(0, 0.5, len(cells)), 400, 9000)
    columns = {
        "id": ids("R", rivals) + ids("S", own),
        "own": np.arange(len(cells)) >= rivals,
        "floor_area_m2": np.round(area_m2, -1),
    }
    return point_layer(
        scatter(cells, terrain.grid, terrain.boundary, rng), terrain.grid.crs, columns
    )


def _chain(layout: Layout, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    cells = np.flatnonzero(layout.terrain.inside & (layout.terrain.wildness < 0))
    x, y = layout.terrain.grid.centres(cells).T.copy()
    appeal = layout.density.ravel()[cells] * expit((layout.urbanity.ravel()[cells] - 0.1) / 0.08)
    spacing_m = layout.terrain.span_m / np.sqrt(max(count, 1))
    chosen = np.empty(count, dtype=np.int64)
    gap = np.full(len(cells), 25.0)  # to the chain's nearest store, in spacings, squared
    for store in range(count):
        # A chain keeps its stores apart, and prefers districts far from all of them.
        running = np.cumsum(appeal * (np.clip(4 * gap, 0.01, 1) + gap * gap * gap / 2))
        chosen[store] = at = np.searchsorted(running, rng.random() * running[-1])
        gap = np.minimum(gap, ((x - x[at]) ** 2 + (y - y[at]) ** 2) / spacing_m**2)
    return np.asarray(cells[chosen])


def place_pois(layout: Layout, stations: Floats, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """Points of interest by class, the stations among them."""
    terrain = layout.terrain
    cells = [
        draw_rows(layout.density**tightness, int(np.ceil(per_km2 * terrain.span_m**2 / 1e6)), rng)
        for per_km2, tightness, _ in POI_CLASSES.values()
    ]
    xy = scatter(np.concatenate(cells), terrain.grid, terrain.boundary, rng)
    counts = [*map(len, cells), len(stations)]
    weights = [weight for *_, weight in POI_CLASSES.values()]
    columns = {
        "class": np.repeat([*POI_CLASSES, "station"], counts),
        "weight": np.repeat([*weights, STATION_WEIGHT], counts),
    }
    return point_layer(np.vstack([xy, stations]), terrain.grid.crs, columns)


def place_candidates(layout: Layout, cell_m: float) -> gpd.GeoDataFrame:
    """A candidate site at the centre of each cell, where that centre is in the city."""
    boundary = layout.terrain.boundary
    grid = Grid.covering(boundary.bounds, cell_m, layout.terrain.grid.crs)
    xy = grid.centres(np.flatnonzero(grid.inside(boundary)))
    return point_layer(xy, grid.crs, {"id": ids("K", len(xy)), "required": False})
