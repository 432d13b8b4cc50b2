"""Where new stores may open in a city that lists no candidates: a grid that follows the radius.

The coarse grid has cells of about half the radius, as the paper's has. For the methods that can
use more, each cell is divided into an odd number of parts each way, so its centre stays a site.
"""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from townlab.arrays import Floats, Ints
from townlab.city.city import City
from townlab.siting.data.layers import Layers
from townlab.siting.equations import CROWDED_CELLS, DISPERSED_CELLS
from townlab.siting.settings import MEASURED, SitingSettings

SITES_PER_RADIUS, MOST_SITES_PER_RADIUS = 6, 18
PAIRS_FOR_POINTS = 1_000_000  # of a site and a point in reach, which a search can afford
LEAST_CELLS, CELLS_PER_STORE, MOST_CELLS = 200, 5, 2500  # in the boundary, on the coarse grid
MOST_CELLS_IN_BOUNDS = 100_000
# For an objective with no radius, which measures every trip. Slow methods get fewer.
MEASURED_CELLS, FEW_MEASURED_CELLS, LEAST_MEASURED_CELL_M = 1500, 400, 100.0
MOST_PARTS, MOST_SITES, PAIRS_OF_SITES = 15, 80_000, 8_000_000
# These get one candidate to a cell, since a finer grid slows them too much.
COARSE_METHODS = ("exact", "geoppo", "ppo", "pretrained", "ga", "pso")


def default_grid(city: City, s: SitingSettings, reach_m: float) -> tuple[float, int]:
    """The side of a coarse cell, and the number of parts into which it is divided each way."""
    area, spacing_m = city.boundary.area, reach_m / SITES_PER_RADIUS
    west, south, east, north = city.boundary.bounds
    width, height = east - west, north - south
    smallest_m = max(math.sqrt(width * height / MOST_CELLS_IN_BOUNDS), max(width, height) / 2000)
    largest_m = math.sqrt(area / max(LEAST_CELLS, CELLS_PER_STORE * s.likely_stores))
    if s.objective in MEASURED:
        cells = FEW_MEASURED_CELLS if s.method in COARSE_METHODS else MEASURED_CELLS
        cell_m = min(max(math.sqrt(area / cells), LEAST_MEASURED_CELL_M), largest_m)
        return float(f"{max(cell_m, smallest_m, 1.0):.2g}"), 1
    cell_m = min(max(reach_m / 2, math.sqrt(area / MOST_CELLS)), largest_m)
    cell_m = max(cell_m, smallest_m, 1.0)
    if cell_m > spacing_m:
        cell_m = _nearest_odd(cell_m / spacing_m) * spacing_m

    # With few demand points, a small move can cover one more, and more sites cost little time.
    population = city.need("population", "store siting")
    if not population.area.any():
        per_radius = min(
            math.sqrt(PAIRS_FOR_POINTS / math.pi / len(population)), MOST_SITES_PER_RADIUS
        )
        spacing_m = min(spacing_m, max(reach_m / per_radius, math.sqrt(area / MOST_SITES)))
    parts = min(_nearest_odd(cell_m / spacing_m), MOST_PARTS)

    # Rules on spacing list the pairs of sites that they affect, which a fine grid multiplies.
    cells_apart = (
        DISPERSED_CELLS[1] if s.dispersion_bonus else CROWDED_CELLS * (s.crowding_penalty > 0)
    )
    affected = min(math.pi * max(s.min_spacing_m, cells_apart * s.paper_cell_m) ** 2, area)
    while parts > 1 and area * affected / (cell_m / parts) ** 4 > PAIRS_OF_SITES:
        parts -= 2
    return float(f"{cell_m:.2g}"), parts


def _nearest_odd(number: float) -> int:
    return 2 * int(number / 2) + 1


def sites_between(
    layers: Layers, parts: int, uncovered: Floats, radius_m: float, required: tuple[str, ...]
) -> tuple[NDArray[np.object_], Floats]:
    """The ids, such as r12c7.1, and the places of the parts' centres, without the cells' own.

    In a large region only the cells with the most `uncovered` demand in reach are divided.
    """
    grid = layers.grid
    cells = np.flatnonzero(grid.touched_by([layers.city.boundary]))
    names = layers.names(cells)
    nearby = uniform_filter(uncovered, 2 * math.ceil(radius_m / layers.cell_m) + 1).ravel()[cells]
    nearby[np.isin(names, [name.partition(".")[0] for name in required])] = np.inf
    divided: Ints = np.sort(np.argsort(-nearby, kind="stable")[: MOST_SITES // parts**2])

    part = np.delete(np.arange(parts**2), parts**2 // 2)
    down, across = np.divmod(part, parts)
    offsets = np.column_stack([across - parts // 2, parts // 2 - down]) * layers.cell_m / parts
    xy = (grid.centres(cells[divided])[:, None] + offsets.round()).reshape(-1, 2)
    ids = (names[divided, None] + np.array([f".{k + 1}" for k in part], dtype=object)).ravel()
    inside = shapely.intersects_xy(layers.city.boundary, *xy.T)
    return ids[inside], xy[inside]
