"""Put the layers together into a city."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np

from townlab.city.city import City
from townlab.city.generator import places
from townlab.city.generator.drivers import DRIVER_WEIGHTS
from townlab.city.generator.history import LAND_CLASSES, build_land
from townlab.city.generator.layout import Layout, income_at, lay_out
from townlab.city.generator.limits import check_cells, check_count, check_history, check_range
from townlab.city.generator.log import add_log, check_log_size
from townlab.city.generator.sampling import draw_rows, ids, point_layer, scatter
from townlab.city.generator.terrain import invent_terrain, terrain_within
from townlab.city.generator.transport import build_roads, place_stations
from townlab.city.land import Land
from townlab.errors import InputError
from townlab.settings import check_seed

PEOPLE_PER_KM2 = 4000
NEWCOMER_SHARE = 0.08  # of the last year's people, in each period


def generate_city(
    seed: int = 0,
    *,
    area_km2: float = 430,
    people: int | None = None,
    block_m: float | None = None,
    stores: int = 37,
    rivals: int = 60,
    candidates: bool = False,
    candidate_cell_m: float = 1000,
    log: bool = True,
    customers: int = 1500,
    weeks: int = 26,
    land: bool = True,
    land_cell_m: float = 50,
    years: Sequence[int] = (2014, 2019, 2024),
    newcomers: int | None = None,
    within: City | None = None,
) -> City:
    """An invented city with every layer that the models need, and its ground truth in `truth`.

    area_km2     dry land inside the boundary
    people       residents in the last year; by default 4,000 to a km²
    block_m      spacing of the population's points; by default 250, and less in a small city
    stores       our chain's stores; `rivals` are everyone else's
    candidates   whether to list a site in each cell of `candidate_cell_m`
    log          whether to make `customers` and their trips over `weeks` weeks
    land         whether to make maps of `land_cell_m` cells for each of `years`
    newcomers    people who arrive between one map and the next; by default 8% of `people`
    within       a real city whose boundary and population replace `area_km2` and `people`;
                 its other layers are not used

    `land=False, log=False` is by far the quickest, and changes none of the other layers.
    """
    if not isinstance(within, City | None):
        raise InputError(f"within must be a City, such as load_city({within!r}).")
    real_people = None if within is None else within.population
    if within is not None:
        area_km2 = within.boundary.area / 1e6
    check_range("area_km2", area_km2, 1, 20_000)
    if real_people is not None:
        total = float(real_people["count"].sum())
    else:
        total = round(PEOPLE_PER_KM2 * area_km2) if people is None else people
    if block_m is None:
        block_m = 250 if area_km2 >= 150 else 100 if area_km2 >= 20 else 50
    if newcomers is None:
        newcomers = round(total * min(NEWCOMER_SHARE, 0.5 / max(len(years), 1)))
    check_seed(seed)
    check_range("people", total, 1, 1e9)
    check_count("stores", stores, 1 if log else 0, 5000)
    check_count("rivals", rivals, 0, 5000)
    check_cells("block_m", block_m, area_km2, 1_000_000)
    if candidates:
        check_cells("candidate_cell_m", candidate_cell_m, area_km2, 1_000_000)
    if log:
        check_log_size(customers, weeks)
    if land:
        check_cells("land_cell_m", land_cell_m, area_km2, 10_000_000)
        check_history(years, newcomers, total)

    # Each layer has a random stream of its own, so that resizing one changes no other.
    parts = ("terrain", "layout", "people", "stores", "roads", "pois", "land", "homes")
    rng = dict(zip(parts, np.random.default_rng(seed).spawn(len(parts)), strict=True))
    if within is None:
        terrain = invent_terrain(area_km2, block_m, rng["terrain"])
    else:
        terrain = terrain_within(within.boundary, within.crs, block_m, rng["terrain"])
    layout = lay_out(terrain, real_people, rng["layout"])
    roads, network = build_roads(layout, rng["roads"])
    pois = places.place_pois(layout, place_stations(layout), rng["pois"])
    layers = {"roads": network, "pois": pois}
    truth: dict[str, object] = {"centres": layout.centres}
    if real_people is None:
        layers["population"] = places.place_people(layout, int(total), rng["people"])
    if stores + rivals:
        layers["stores"] = places.place_stores(layout, stores, rivals, rng["stores"])
    if candidates:
        layers["candidates"] = places.place_candidates(layout, candidate_cell_m)
    if land:
        sizes = {"cell_m": land_cell_m, "people": total, "newcomers": newcomers}
        layers["land"] = build_land(layout, roads, pois, years=years, rng=rng["land"], **sizes)
        truth["driver_weights"] = {group: dict(row) for group, row in DRIVER_WEIGHTS.items()}
        truth["land_classes"] = dict(LAND_CLASSES)
        truth["newcomers"] = newcomers
    if log:
        layers["customers"] = _customers(layout, layers.get("land"), customers, rng["homes"])

    if within is None:
        city = City(f"Generated city {seed}", terrain.grid.crs, terrain.boundary)
        city = city.replace(generated=("boundary",))
    else:
        city = _real_part(within, layout)
    city = city.replace(**layers, generated=(*city.generated, *layers), truth=truth)
    return add_log(city, weeks=weeks, seed=seed) if log else city


def _real_part(city: City, layout: Layout) -> City:
    """A city's boundary and population, with generated incomes if it has none."""

    def kept(labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in labels if name.startswith(("boundary", "population")))

    population, generated = city.population, kept(city.generated)
    if population is not None and "income" not in population:
        population = places.with_income(layout, population)
        generated += ("population.income",)
    return City(
        city.name,
        city.crs,
        city.boundary,
        population,
        generated=generated,
        imputed=kept(city.imputed),
        credits=city.credits,
        count_unit=city.count_unit,
    )


def _customers(
    layout: Layout, land: Land | None, count: int, rng: np.random.Generator
) -> gpd.GeoDataFrame:
    """Homes spread as the population is, and on residential land if there are land maps."""
    terrain = layout.terrain
    grid, residents = terrain.grid, layout.density
    if land is not None:
        grid, residents = land.grid, np.sum(list(land.population[land.years[-1]].values()), axis=0)
        cells = np.flatnonzero(residents)
        blocks = terrain.grid.cell_of(grid.centres(cells))
        by_block = np.bincount(blocks, residents.flat[cells], terrain.grid.size)
        factors = terrain.correction(by_block.reshape(terrain.grid.shape), layout.density)
        residents.flat[cells] *= factors.flat[blocks]
    xy = scatter(draw_rows(residents, count, rng), grid, terrain.boundary, rng)
    return point_layer(xy, grid.crs, {"id": ids("C", count), "income": income_at(layout, xy)})
