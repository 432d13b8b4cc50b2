"""From a city's layers to a `Problem`. People, stores and listed candidates stay where they are."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE
from townlab.siting.candidates import default_grid, sites_between
from townlab.siting.layers import Layers
from townlab.siting.places import Places
from townlab.siting.pooling import too_few
from townlab.siting.problem import Problem
from townlab.siting.residents import Residents, spread_over_zones
from townlab.siting.settings import FINE_GRID_METHODS, SitingSettings


def make_problem(city: City, *, preset: str = "default", **settings: Any) -> Problem:
    """The siting question that these settings ask of a city."""
    s = SitingSettings.preset(preset, **settings)
    population = city.need("population", "store siting")
    if not population["count"].sum() > 0:
        raise InputError(f"Nobody lives in {city.name}. Check the population's count column.")
    own, rivals = _open_stores(city, s)
    by_road = not s.straight_lines and _has_network(city)
    notes = []
    if by_road:
        notes.append("Distances are the city's network distances, so no grid is used.")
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
        xy, people, rows = spread_over_zones(population, int(min(s.stores, circles)))
    demand = people if s.demand == "people" else people * paper_layers.demand_per_person(s, xy)
    if not demand.any():
        raise InputError(
            "Weighted demand is 0 everywhere: people live only in cells with the lowest density or "
            "amenity index. Use demand='people', or a smaller cell_m."
        )
    problem = Problem(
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
        problem = _with_listed(problem, layers, city.candidates)
        return _with_network(problem, city) if by_road else problem
    if s.points and not problem.is_private:
        note = "There is no [candidates] table, so every demand point is a candidate."
        return _with_listed(_noted(problem, note), layers, _demand_points(city))
    if s.points:
        note = "Homes are not listed as sites, so the candidates are on a grid."
        problem = _noted(problem, note)
    problem = _with_grid(problem, layers, parts)
    return problem if s.method in FINE_GRID_METHODS else problem.coarse()


def _with_listed(problem: Problem, layers: Layers, table: gpd.GeoDataFrame) -> Problem:
    s, xy = problem.settings, coordinates(table)
    required = (table["required"] | table["id"].isin(s.required)).to_numpy()
    left_out = problem.is_taken(xy) & ~required
    if left_out.any() and layers.city.candidates is not None:
        where = "in the cell of" if s.avoid_rival_cells and not s.points else "at"
        names = some(table["id"][left_out])
        problem = _noted(
            problem, f"A store is already {where} candidates {names}, which are left out."
        )
    always_required = tuple(table["id"][table["required"]])
    return replace(problem, candidates=_places(table[~left_out]), always_required=always_required)


def _with_grid(problem: Problem, layers: Layers, parts: int) -> Problem:
    """The cells' centres first, and then the sites between them."""
    s, grid, cells = problem.settings, layers.grid, np.flatnonzero(layers.inside)
    ids, xy = layers.names(cells), grid.centres(cells)
    if parts > 1:
        uncovered = problem.demand * ~problem.already_covered
        by_cell = np.bincount(grid.cell_of(problem.demand_xy), uncovered, grid.size)
        more = sites_between(layers, parts, by_cell.reshape(grid.shape), s.radius_m, s.required)
        ids, xy = np.r_[ids, more[0]], np.vstack([xy, more[1]])

    # One of our stores takes its cell, or its part of a divided one.
    free = ~problem.is_taken(xy, layers.cell_m / parts / 2)
    if parts == 1:
        free &= ~layers.share_a_cell(xy, problem.own.xy)
    if s.radius_m < HEXAGON_M and problem.is_private:
        # So small a circle round a few people would point at their homes.
        reach = Places(ids, xy).reach(problem.demand_index, s.radius_m).tocoo()
        free &= ~too_few(problem, reach.col, reach.row, len(ids))
        note = f"For privacy, no site may reach only a few homes: it needs {LEAST_PEOPLE}, or none."
        problem = _noted(problem, note)
    required = pd.Index(ids).isin(s.required)
    coarse, free = required | (np.arange(len(ids)) < len(cells)), free | required
    rows = np.r_[np.flatnonzero(free & coarse), np.flatnonzero(free & ~coarse)]
    count = int((free & coarse).sum()) if parts > 1 else None
    candidates = Places(ids[rows], xy[rows])
    return replace(
        problem, candidates=candidates, on_grid=True, cell_parts=parts, coarse_count=count
    )


def _demand_points(city: City) -> gpd.GeoDataFrame:
    """The population as candidates. A zone whose centroid is in the water gets a point on land."""
    table = city.need("population", "store siting")
    shapes = table.geometry.to_numpy()
    places = shapely.centroid(shapes)
    shapely.prepare(city.boundary)
    astray = ~shapely.intersects(city.boundary, places) & (shapely.area(shapes) > 0)
    on_land = shapely.intersection(shapes[astray], city.boundary)
    places[astray] = shapely.point_on_surface(on_land)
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


def _noted(problem: Problem, note: str) -> Problem:
    return replace(problem, notes=(*problem.notes, note))


def _has_network(city: City) -> bool:
    """A table of distances may be meant only for shopping, from customers to stores."""
    if city.distances is None or city.candidates is None or city.population is None:
        return False
    from_people = city.distances["origin"].isin(city.population["id"])
    return bool((from_people & city.distances["destination"].isin(city.candidates["id"])).any())


def _with_network(problem: Problem, city: City) -> Problem:
    """Attach the listed distances. A pair that is not listed is out of reach."""
    distances, population = (
        city.need(name, "store siting") for name in ("distances", "population")
    )
    column = pd.Index(population["id"]).get_indexer(distances["origin"])

    def attach(places: Places) -> Places:
        row = pd.Index(places.ids).get_indexer(distances["destination"])
        listed = (row >= 0) & (column >= 0)
        entries = distances["metres"].to_numpy(dtype=float)[listed], (row[listed], column[listed])
        return replace(places, metres=sparse.csr_array(entries, (len(places), len(population))))

    candidates, own, rivals = map(attach, (problem.candidates, problem.own, problem.rivals))
    if problem.settings.own_stores_cover and len(unlisted := _unlisted(own)):
        raise InputError(
            f"[distances] has no row for our stores {some(unlisted)}, so what they cover is "
            "unknown. Add their rows, or use greenfield or straight_lines."
        )
    if len(unlisted := _unlisted(candidates)):
        problem = _noted(
            problem, f"[distances] has no row for {some(unlisted)}, which so cover nobody."
        )
    if share := np.delete(problem.people, column[column >= 0]).sum() / problem.people.sum():
        note = f"[distances] has no row for {share:.2%} of people, who count as not covered."
        problem = _noted(problem, note)
    return replace(problem, candidates=candidates, own=own, rivals=rivals)


def _unlisted(places: Places) -> list[str]:
    assert places.metres is not None
    return list(places.ids[np.diff(places.metres.indptr) == 0])
