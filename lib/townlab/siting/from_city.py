"""From a city's layers to a `Problem`, on a grid or on the points themselves."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import sparse

from townlab.arrays import Floats
from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.siting.distances import within
from townlab.siting.equations import weighted_demand
from townlab.siting.layers import Layers
from townlab.siting.problem import Places, Problem
from townlab.siting.settings import SitingSettings

SAME_PLACE_M = 1.0  # among points, a candidate this near to a store is that store's own site


def make_problem(city: City, *, preset: str = "default", **settings: Any) -> Problem:
    """The siting question that these settings ask of a city."""
    chosen = SitingSettings.preset(preset, **settings)
    if not city.need("population", "store siting")["count"].sum() > 0:
        raise InputError(f"Nobody lives in {city.name}. Check the population's count column.")
    layers = Layers(city, chosen.cell_m, chosen.smoothing_cells)
    own, rivals = _open_stores(city, chosen)
    by_road = not chosen.straight_lines and _has_network(city)
    notes = []
    if by_road:
        notes.append("Distances are the city's network distances, so no grid is used.")
        chosen = chosen.replace(points=True)
    elif city.distances is not None and not chosen.straight_lines:
        notes.append("[distances] joins no population to a candidate, so straight lines are used.")
    if chosen.points:
        return _on_points(layers, chosen, own, rivals, by_road, notes)
    return _on_grid(layers, chosen, own, rivals, notes)


def _on_grid(
    layers: Layers, s: SitingSettings, own: Places, rivals: Places, notes: list[str]
) -> Problem:
    grid, table = layers.grid, layers.city.candidates
    cells = np.flatnonzero(layers.people > 0)
    people = demand = layers.people.ravel()[cells]
    if s.demand == "weighted":
        maps = layers.density, layers.amenity, layers.road
        demand = weighted_demand(*maps, s.road_weight).ravel()[cells]

    if table is None:
        site_cells = np.flatnonzero(layers.inside)
        sites = pd.DataFrame(
            {"id": layers.names(site_cells), "required": False, "cell": site_cells}
        )
    else:
        sites = pd.DataFrame(table[["id", "required"]]).assign(
            cell=grid.cell_of(coordinates(table))
        )
    always_required = tuple(sites["id"][sites["required"]])
    sites["required"] |= sites["id"].isin(s.required)
    required = sites[sites["required"]]
    if (clash := required["cell"].duplicated(keep=False) | (required["cell"] < 0)).any():
        raise InputError(
            f"The required candidates {some(required['id'][clash])} share a cell or lie off the "
            "grid. Use points, or a smaller cell_m."
        )
    taken = grid.cell_of(_forbidden_xy(s, own, rivals))
    free = sites[sites["required"] | ((sites["cell"] >= 0) & ~sites["cell"].isin(taken))]
    free = free.sort_values(["cell", "required"], ascending=[True, False]).drop_duplicates("cell")
    if table is not None:
        notes.append(
            f"The {len(table):,} candidates were moved to the centres of {len(free):,} free cells. "
            "Use points to keep them where they are."
        )

    candidates = Places(free["id"].to_numpy(dtype=object), grid.centres(free["cell"]))
    own, rivals = (Places(stores.ids, layers.snap(stores.xy)) for stores in (own, rivals))
    places = candidates, own, rivals
    return Problem(
        s, grid.centres(cells), demand, people, *places, always_required, layers, cells, (*notes,)
    )


def _on_points(
    layers: Layers, s: SitingSettings, own: Places, rivals: Places, by_road: bool, notes: list[str]
) -> Problem:
    city = layers.city
    population, table = city.need("population", "store siting"), city.candidates
    xy, people = coordinates(population), population["count"].to_numpy(dtype=float)
    demand = people
    if s.demand == "weighted":
        cell = layers.grid.cell_of(xy)
        maps = people / people.max(), layers.amenity.ravel()[cell], layers.road.ravel()[cell]
        demand = weighted_demand(*maps, s.road_weight)

    if table is None:
        notes.append("There is no [candidates] table, so every demand point is a candidate.")
        table = population.assign(required=False)
    required = (table["required"] | table["id"].isin(s.required)).to_numpy()
    cure = "Remove repeated candidates or stores."
    taken = within(coordinates(table), _forbidden_xy(s, own, rivals), SAME_PLACE_M, cure)
    candidates = _places(table[required | (taken.sum(axis=1) == 0)])
    if by_road:
        candidates, own, rivals = (_with_network(city, p) for p in (candidates, own, rivals))
        if s.own_stores_cover and len(unlisted := _unlisted(own)):
            raise InputError(
                f"[distances] has no row for our stores {some(unlisted)}, so what they cover is "
                "unknown. Add their rows, or use greenfield or straight_lines."
            )
        if len(unlisted := _unlisted(candidates)):
            notes.append(f"[distances] has no row for {some(unlisted)}, which so cover nobody.")
    always_required = tuple(table["id"][table["required"]])
    places = candidates, own, rivals
    return Problem(s, xy, demand, people, *places, always_required, layers, None, (*notes,))


def _open_stores(city: City, s: SitingSettings) -> tuple[Places, Places]:
    """Our stores and our rivals', without the closed ones."""
    known = set() if city.stores is None else set(city.stores["id"])
    if unknown := [name for name in s.closed if name not in known]:
        raise InputError(f"closed names {some(unknown)}, but no store in {city.name} has that id.")
    if city.stores is None or s.greenfield:
        return Places(), Places()
    stores = city.stores[~city.stores["id"].isin(s.closed)]
    return _places(stores[stores["own"]]), _places(stores[~stores["own"]])


def _forbidden_xy(s: SitingSettings, own: Places, rivals: Places) -> Floats:
    """Where a new store may not open. Equation 10."""
    return np.concatenate([own.xy, rivals.xy]) if s.avoid_rival_cells else own.xy


def _places(table: gpd.GeoDataFrame) -> Places:
    return Places(table["id"].to_numpy(dtype=object), coordinates(table))


def _has_network(city: City) -> bool:
    """A table of distances may be meant only for shopping, from customers to stores."""
    if city.distances is None or city.candidates is None or city.population is None:
        return False
    from_people = city.distances["origin"].isin(city.population["id"])
    return bool((from_people & city.distances["destination"].isin(city.candidates["id"])).any())


def _with_network(city: City, places: Places) -> Places:
    """Attach the listed distances. A pair that is not listed is out of reach."""
    distances, population = (
        city.need(name, "store siting") for name in ("distances", "population")
    )
    row = pd.Index(places.ids).get_indexer(distances["destination"])
    column = pd.Index(population["id"]).get_indexer(distances["origin"])
    listed = (row >= 0) & (column >= 0)
    entries = distances["metres"].to_numpy(dtype=float)[listed], (row[listed], column[listed])
    metres = sparse.csr_array(entries, shape=(len(places), len(population)))
    return Places(places.ids, places.xy, metres)


def _unlisted(places: Places) -> list[str]:
    assert places.metres is not None
    return list(places.ids[np.diff(places.metres.indptr) == 0])
