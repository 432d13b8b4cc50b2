"""Land use and residents through time.

Builders add whole estates, in waves, at the edge of town and sometimes beyond it. Unlike the growth
model, this has no households that choose among cells.
"""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from townlab.arrays import Floats, Mask
from townlab.city.generator.drivers import (
    metres_to_roads,
    preferences,
    raster_drivers,
    vector_drivers,
)
from townlab.city.generator.layout import Layout
from townlab.city.generator.sampling import metres_to, noise, resample
from townlab.city.grid import Grid
from townlab.city.land import NO_CLASS, Land
from townlab.errors import InputError

OPEN, PUBLIC, COMMERCIAL, RESIDENTIAL, INDUSTRIAL, WATER = range(1, 7)
LAND_CLASSES = {
    OPEN: "open",
    PUBLIC: "public",
    COMMERCIAL: "commercial",
    RESIDENTIAL: "residential",
    INDUSTRIAL: "industrial",
    WATER: "water",
}
INCOME_MIX = {"low": 0.35, "middle": 0.45, "high": 0.2}
BUILT_SHARE = 0.52  # of the city, in the first year
INFILL_SHARE = 0.25  # of newcomers, who move into land that is residential already
WAVES = 4  # of building, between two maps


def build_land(
    layout: Layout,
    roads: gpd.GeoDataFrame,
    pois: gpd.GeoDataFrame,
    *,
    cell_m: float,
    years: Sequence[int],
    people: float,
    newcomers: float,
    rng: np.random.Generator,
) -> Land:
    """Maps that end with `people` residents, of whom `newcomers` arrived in each period."""
    terrain = layout.terrain
    grid = Grid.covering(terrain.boundary.bounds, cell_m, terrain.grid.crs)
    inside = grid.inside(terrain.boundary)
    if inside.sum() < 100:
        raise InputError(
            f"Only {inside.sum()} land cells of {cell_m:g} m fit in the city, and land maps need "
            "100. Use a smaller land_cell_m or a larger area."
        )
    wildness = resample(terrain.wildness, terrain.grid, grid)
    protected = inside & (wildness > 0)
    use = _first_map(layout, roads, grid, inside, protected, rng)
    use[protected & (wildness > np.quantile(wildness[inside], 0.995))] = WATER  # ponds
    shore = ndimage.binary_fill_holes(metres_to(inside, grid) < 0.06 * terrain.span_m) & ~inside
    use[shore & (resample(terrain.wetness, terrain.grid, grid) > -0.002)] = WATER

    features = vector_drivers(layout, roads, pois)
    drivers = {name: shapes.measure(grid) for name, shapes in features.items()}
    drivers |= raster_drivers(layout, roads, grid, use != NO_CLASS, rng)

    # How many of each group a cell holds once it is residential.
    room = np.zeros((len(INCOME_MIX), *grid.shape), dtype=np.float32)
    utility = preferences(drivers, inside, use == RESIDENTIAL)
    first_people = people - newcomers * (len(years) - 1)
    for layer, (group, share) in zip(room, INCOME_MIX.items(), strict=True):
        layer[inside] = np.exp(utility[group] + 0.2 * noise(grid, 200, rng)[inside])
        layer *= share * first_people / layer[use == RESIDENTIAL].sum(dtype=float)

    maps, residents = [use], [room * (use == RESIDENTIAL)]
    for _ in years[1:]:
        in_estates = (1 - INFILL_SHARE) * newcomers
        maps.append(_build_estates(maps[-1], room.sum(axis=0), protected, in_estates, grid, rng))
        estates = room * (maps[-1] != maps[-2])
        infill = newcomers - estates.sum(dtype=float)
        crowding = float(1 + infill / residents[-1].sum(dtype=float))
        residents.append(residents[-1] * crowding + estates)
    return Land(
        grid,
        maps=dict(zip(years, maps, strict=True)),
        residential=(RESIDENTIAL,),
        convertible=(OPEN, PUBLIC),
        protected=protected,
        population={
            year: dict(zip(INCOME_MIX, layers, strict=True))
            for year, layers in zip(years, residents, strict=True)
        },
        drivers=drivers,
        features=features,
    )


def _first_map(
    layout: Layout,
    roads: gpd.GeoDataFrame,
    grid: Grid,
    inside: Mask,
    protected: Mask,
    rng: np.random.Generator,
) -> NDArray[np.int32]:
    """Build where the layout is densest, then zone some of that for work and public services."""
    terrain = layout.terrain
    crowding = np.log(resample(layout.density, terrain.grid, grid) + 0.02)
    main_m = metres_to_roads(roads[roads["class"].isin(["primary", "secondary"])], grid)
    motorway_m = metres_to_roads(roads[roads["class"] == "motorway"], grid)
    use = np.where(inside, OPEN, NO_CLASS).astype(np.int32)

    def zone(kind: int, among: Mask, share: float, fit: Floats) -> None:
        use[among & (fit >= np.quantile(fit[among], 1 - share))] = kind

    urban = resample(layout.urbanity, terrain.grid, grid) + 0.25 * noise(grid, 350, rng, 2)
    urban += 0.4 * np.exp(-main_m / 150)
    zone(RESIDENTIAL, inside & ~protected, BUILT_SHARE, urban)
    trade = crowding + 1.2 * np.exp(-main_m / 80) + 0.3 * noise(grid, 200, rng, 2)
    zone(COMMERCIAL, use == RESIDENTIAL, 0.07, trade)
    industry = noise(grid, 1000, rng, 2) + 2 * np.exp(-motorway_m / 600) - 0.7 * crowding
    zone(INDUSTRIAL, use == RESIDENTIAL, 0.09, industry)
    zone(PUBLIC, use == RESIDENTIAL, 0.05, noise(grid, 250, rng, 2.5))
    return use


def _build_estates(
    before: NDArray[np.int32],
    room: Floats,
    protected: Mask,
    people: float,
    grid: Grid,
    rng: np.random.Generator,
) -> NDArray[np.int32]:
    """The next map: the best free land turns residential until it holds `people`, or runs out."""
    use = before.copy()
    # Which owners will sell is a random draw that no driver predicts.
    for_sale = noise(grid, 300, rng, 2)
    # Land is expensive inside built-up districts, which pushes builders to the edge of town.
    built = np.isin(use, (PUBLIC, COMMERCIAL, RESIDENTIAL, INDUSTRIAL)).astype(np.float32)
    window = max(3, round(3000 / grid.cell_width_m))
    dry = ndimage.uniform_filter((~np.isin(use, (NO_CLASS, WATER))).astype(np.float32), window)
    price = ndimage.uniform_filter(built, window) / np.maximum(dry, 0.1)
    for _ in range(WAVES):
        free = np.flatnonzero(np.isin(use, (OPEN, PUBLIC)) & ~protected)
        homes = (use == RESIDENTIAL).astype(np.float32)
        neighbours = ndimage.gaussian_filter(homes, max(100 / grid.cell_width_m, 0.8))
        profit = (
            2.0 * np.log(room.ravel()[free])
            + 2.5 * np.sqrt(neighbours.ravel()[free])
            - 3.0 * price.ravel()[free]
            + 0.7 * for_sale.ravel()[free]
            - 2.0 * (use.ravel()[free] == PUBLIC)
            + rng.normal(0, 0.15, len(free))
        )
        best_first = free[np.argsort(-profit)]
        housed = np.cumsum(room.ravel()[best_first], dtype=float)
        use.flat[best_first[housed <= people / WAVES]] = RESIDENTIAL
    return use
