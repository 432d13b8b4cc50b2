"""From a city's layers to a `Geography`. People, stores and listed candidates are not moved."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE
from townlab.siting.data.candidates import default_grid, sites_between
from townlab.siting.data.geography import NEEDS_MINUTES, NO_MINUTES, Geography
from townlab.siting.data.layers import Layers
from townlab.siting.data.places import Places
from townlab.siting.settings import SitingSettings
from townlab.spatial.residents import POINTS, Residents, spread_over_zones

# These get one candidate to a cell, since a finer grid slows them too much.
COARSE_METHODS = ("exact", "geoppo", "ppo", "pretrained", "ga", "pso")
# Errors in coverage arise at the edges of the stores' circles, so more stores get more points.
POINTS_PER_STORE, MOST_POINTS = 2000, 4_000_000


def geography_of(city: City, s: SitingSettings) -> Geography:
    """The demand points, candidates and stores that these settings select."""
    population = city.need("population", "store siting")
    if not population["count"].sum() > 0:
        raise InputError(f"Nobody lives in {city.name}. Check the population's count column.")
    own, rivals = _open_stores(city, s)
    by_road = not s.straight_lines and _has_network(city)
    notes = []
    if (by_road and city.has_minutes) != (s.minutes is not None):
        raise InputError(NEEDS_MINUTES if s.minutes is None else NO_MINUTES)
    if by_road:
        notes.append(
            f"A store covers those within {s.minutes:g} minutes by the city's travel times, so "
            "radius_m and the grid are not used."
            if s.minutes
            else "Distances are the city's network distances, so no grid is used."
        )
        s = s.replace(points=True)
    elif city.distances is not None and not s.straight_lines:
        notes.append("[distances] joins no population to a candidate, so straight lines are used.")

    cell_m, parts = (s.cell_m, 1) if s.cell_m else default_grid(city, s)
    layers = Layers(city, cell_m, s.smoothing_cells)
    paper_layers = layers if cell_m == s.paper_cell_m else replace(layers, cell_m=s.paper_cell_m)
    if by_road:  # the table has one distance for a whole zone
        counts = population["count"].to_numpy(dtype=float)
        xy, people, rows = Residents(coordinates(population), counts, np.arange(len(counts)))
    else:
        circles = city.boundary.area / (np.pi * s.radius_m**2)
        total = min(max(POINTS_PER_STORE * int(min(s.stores, circles)), POINTS), MOST_POINTS)
        xy, people, rows = spread_over_zones(population, total)
    demand = people if s.demand == "people" else people * paper_layers.demand_per_person(s, xy)
    if not demand.any():
        raise InputError(
            "Weighted demand is 0 everywhere: people live only in cells with the lowest density or "
            "amenity index. Use demand='people', or a smaller cell_m."
        )
    geography = Geography(
        s,
        xy,
        demand,
        people,
        Places(),
        own,
        rivals,
        (),
        layers,
        paper_layers,
        rows,
        notes=(*notes,),
    )

    if city.candidates is not None:
        geography = _with_listed(geography, layers, city.candidates)
        return _with_network(geography, city) if by_road else geography
    if s.points and not geography.is_private:
        note = "There is no [candidates] table, so every demand point is a candidate."
        return _with_listed(_noted(geography, note), layers, _demand_points(city))
    if s.points:
        note = "Homes are not listed as sites, so the candidates are on a grid."
        geography = _noted(geography, note)
    geography = _with_grid(geography, layers, parts)
    return geography.coarse() if s.method in COARSE_METHODS else geography


def _with_listed(geography: Geography, layers: Layers, table: gpd.GeoDataFrame) -> Geography:
    s, xy = geography.settings, coordinates(table)
    required = (table["required"] | table["id"].isin(s.required)).to_numpy()
    left_out = geography.is_taken(xy) & ~required
    if left_out.any() and layers.city.candidates is not None:
        where = "in the cell of" if s.avoid_rival_cells and not s.points else "at"
        names = some(table["id"][left_out])
        geography = _noted(
            geography, f"A store is already {where} candidates {names}, which are left out."
        )
    outside = ~left_out & ~shapely.intersects_xy(layers.city.boundary, *xy.T)
    if outside.any() and layers.city.candidates is not None:
        names = some(table["id"][outside])
        geography = _noted(geography, f"Candidates {names} are outside the boundary, and are kept.")
    always_required = tuple(table["id"][table["required"]])
    return replace(geography, candidates=_places(table[~left_out]), always_required=always_required)


def _with_grid(geography: Geography, layers: Layers, parts: int) -> Geography:
    """The cells' centres first, and then the sites between them."""
    s, grid, cells = geography.settings, layers.grid, np.flatnonzero(layers.inside)
    ids, xy = layers.names(cells), grid.centres(cells)
    if parts > 1:
        uncovered = geography.demand * ~geography.already_covered
        by_cell = np.bincount(grid.cell_of(geography.demand_xy), uncovered, grid.size)
        more = sites_between(layers, parts, by_cell.reshape(grid.shape), s.radius_m, s.required)
        ids, xy = np.r_[ids, more[0]], np.vstack([xy, more[1]])

    # One of our stores takes its cell, or its part of a divided one.
    free = ~geography.is_taken(xy, layers.cell_m / parts / 2)
    if parts == 1:
        free &= ~layers.share_a_cell(xy, geography.own.xy)
    if s.radius_m < HEXAGON_M and geography.is_private:
        # So small a circle around a few people would reveal where they live.
        reach = Places(ids, xy).reach(geography.demand_index, s.radius_m).tocoo()
        free &= ~geography.too_few(reach.col, reach.row, len(ids))
        note = f"For privacy, no site may reach only a few homes: it needs {LEAST_PEOPLE}, or none."
        geography = _noted(geography, note)
    required = pd.Index(ids).isin(s.required)
    coarse, free = required | (np.arange(len(ids)) < len(cells)), free | required
    rows = np.r_[np.flatnonzero(free & coarse), np.flatnonzero(free & ~coarse)]
    count = int((free & coarse).sum()) if parts > 1 else None
    candidates = Places(ids[rows], xy[rows])
    return replace(
        geography, candidates=candidates, on_grid=True, cell_parts=parts, coarse_count=count
    )


def _demand_points(city: City) -> gpd.GeoDataFrame:
    """The population as candidates. A zone whose centroid is in the water gets a point on land."""
    table = city.need("population", "store siting")
    shapes = table.geometry.to_numpy()
    places = shapely.centroid(shapes)
    shapely.prepare(city.boundary)
    outside = ~shapely.intersects(city.boundary, places) & (shapely.area(shapes) > 0)
    on_land = shapely.intersection(shapes[outside], city.boundary)
    places[outside] = shapely.point_on_surface(on_land)
    table = gpd.GeoDataFrame({"id": table["id"], "required": False}, geometry=places, crs=city.crs)
    return table[~table.is_empty]


def _open_stores(city: City, s: SitingSettings) -> tuple[Places, Places]:
    """Our stores and our rivals', without the closed ones."""
    known = set() if city.stores is None else set(city.stores["id"])
    if unknown := [name for name in s.closed if name not in known]:
        raise InputError(f"closed names {some(unknown)}, but no store in {city.name} has that id.")
    if s.greenfield or (stores := city.open_stores) is None:
        return Places(), Places()
    stores = stores[~stores["id"].isin(s.closed)]
    return _places(stores[stores["own"]]), _places(stores[~stores["own"]])


def _places(table: gpd.GeoDataFrame) -> Places:
    return Places(table["id"].to_numpy(dtype=object), coordinates(table))


def _noted(geography: Geography, note: str) -> Geography:
    return replace(geography, notes=(*geography.notes, note))


def _has_network(city: City) -> bool:
    """A table of distances may be meant only for shopping, from customers to stores."""
    if city.distances is None or city.candidates is None or city.population is None:
        return False
    from_people = city.distances["origin"].isin(city.population["id"])
    return bool((from_people & city.distances["destination"].isin(city.candidates["id"])).any())


def _with_network(geography: Geography, city: City) -> Geography:
    """Attach the listed distances or times. A pair that is not listed is out of reach."""
    distances, population = (
        city.need(name, "store siting") for name in ("distances", "population")
    )
    column = pd.Index(population["id"]).get_indexer(distances["origin"])
    unit = "minutes" if city.has_minutes else "metres"

    def attach(places: Places) -> Places:
        row = pd.Index(places.ids).get_indexer(distances["destination"])
        listed = (row >= 0) & (column >= 0)
        entries = distances[unit].to_numpy(dtype=float)[listed], (row[listed], column[listed])
        return replace(places, **{unit: sparse.csr_array(entries, (len(places), len(population)))})

    candidates, own, rivals = map(attach, (geography.candidates, geography.own, geography.rivals))
    if geography.settings.own_stores_cover and len(unlisted := _unlisted(own)):
        raise InputError(
            f"[distances] has no row for our stores {some(unlisted)}, so what they cover is "
            "unknown. Add their rows, or use greenfield or straight_lines."
        )
    if len(unlisted := _unlisted(candidates)):
        geography = _noted(
            geography, f"[distances] has no row for {some(unlisted)}, which so cover nobody."
        )
    if share := np.delete(geography.people, column[column >= 0]).sum() / geography.people.sum():
        note = f"[distances] has no row for {share:.2%} of people, who count as not covered."
        geography = _noted(geography, note)
    return replace(geography, candidates=candidates, own=own, rivals=rivals)


def _unlisted(places: Places) -> list[str]:
    assert places.listed is not None
    return list(places.ids[np.diff(places.listed.indptr) == 0])
