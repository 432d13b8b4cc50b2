"""The layers of a city. Individuals appear only pooled."""

from typing import Any

import geopandas as gpd
import numpy as np

from townlab import figures
from townlab.city.city import City
from townlab.city.grid import Raster
from townlab.city.individuals import lists_homes, pool
from townlab.city.land import Land
from townlab.mapping import live
from townlab.mapping.backdrop import backdrop, draw_backdrop
from townlab.mapping.layers import Layer, amounts, classes, marked, shaded
from townlab.privacy import HEXAGON_M


def explore_city(city: City) -> Any:
    def still() -> figures.Figure:
        figure, (ax,) = figures.panels(size=(8, 7))
        figures.frame_map(ax, city.boundary)
        return draw_backdrop(figures.headline(figure, city.name), backdrop(city))

    outline = gpd.GeoDataFrame(geometry=[city.boundary], crs=city.crs)
    return live.explore(city_layers(city), outline, backdrop(city), city.generated, still)


def city_layers(city: City) -> list[Layer]:
    """From the bottom up. Only one layer of areas is shown at the start."""
    layers: list[Layer] = []
    if (people := city.population) is not None:
        layers.append(_people(people, city.count_unit.capitalize()))
    if city.land is not None:
        layers += _land(city.land, shown=not layers)
    if city.is_located("customers"):
        homes = city.need("customers", "")
        layers.append(_pooled("Customers", homes, np.ones(len(homes)), shown=not layers))
    if city.pois is not None:
        layers.append(
            marked("Points of interest", city.pois, figures.PINK, radius_px=2, shown=False)
        )
    if city.candidates is not None:
        layers.append(marked("Candidates", city.candidates, figures.ORANGE, radius_px=4))
    if city.is_located("stores"):
        layers += store_layers(city.open_stores)
    return layers


def store_layers(stores: gpd.GeoDataFrame) -> list[Layer]:
    """Rivals and our own stores, in their usual colours."""
    facts = stores.drop(columns="own")
    return [
        marked("Rival stores", facts[~stores["own"]], figures.RIVAL_STORE, radius_px=4),
        marked("Our stores", facts[stores["own"]], figures.OWN_STORE),
    ]


def _people(people: gpd.GeoDataFrame, unit: str) -> Layer:
    if lists_homes(people):
        return _pooled(unit, people, people["count"], shown=True)
    if not (people.area > 0).all():
        return shaded(unit, people.set_geometry(people.centroid), "count", radius_px=4)
    dense = people.assign(per_km2=1e6 * people["count"] / people.area)
    return shaded(f"{unit} per km²", dense, "per_km2")


def _pooled(unit: str, homes: gpd.GeoDataFrame, counts: Any, *, shown: bool) -> Layer:
    pools = pool(homes, counts, HEXAGON_M)
    name = f"{unit} in a {pools.grid.cell_width_m:g} m cell"
    return amounts(name, Raster(pools.total(counts), pools.grid), shown=shown)


def _land(land: Land, *, shown: bool) -> list[Layer]:
    layers: list[Layer] = [
        amounts(f"Driver: {name}", Raster(values, land.grid), shown=False)
        for name, values in land.drivers.items()
    ]
    for year in land.years:
        kinds = {
            "convertible": (land.is_convertible(year), figures.PALE),
            "protected": (land.protected, figures.GREEN),
            "residential": (land.is_residential(year), figures.RED),
        }
        is_shown = shown and year == land.years[-1]
        layers.append(classes(f"Land in {year}", land.grid, kinds, shown=is_shown))
    return layers
