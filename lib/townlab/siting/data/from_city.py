"""From a city's layers to a `Geography`. People, stores and listed candidates are not moved."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE
from townlab.siting.data import routes
from townlab.siting.data.candidates import COARSE_METHODS, default_grid, sites_between
from townlab.siting.data.demand import check_column, residents_of
from townlab.siting.data.geography import Geography
from townlab.siting.data.layers import Layers
from townlab.siting.data.places import Places
from townlab.siting.settings import SitingSettings
from townlab.spatial.residents import POINTS, Residents

# Errors in coverage arise at the edges of the stores' circles, so more stores get more points.
POINTS_PER_STORE, MOST_POINTS = 2000, 4_000_000
ROUTED_POINTS = 30_000  # for objectives that hold the route from each point to every site
SMOOTH_POINTS = 60_000  # for sales and the mean trip, which have no edge at a radius

type Layer = gpd.GeoDataFrame | None


def geography_of(city: City, s: SitingSettings) -> Geography:
    """The demand points, candidates and stores that these settings select."""
    population = city.need("population", "store siting")
    if s.demand == "rows" and "rows" not in population:
        city = city.replace(population=(population := population.assign(rows=1.0)))
    if not population["count"].sum() > 0:
        raise InputError(f"Nobody lives in {city.name}. Check the population's count column.")
    check_column(population, s)
    s = routes.with_usual_minutes(city, s)
    travel, notes = routes.travel_of(city, s)
    if by_table := travel.table is not None:
        s = s.replace(points=True)
    no_places = Places(travel=travel, unit="minutes" if s.minutes else "metres")
    own, rivals = (_places(no_places, stores) for stores in _open_stores(city, s))
    scale = routes.straight_metres_per_unit(city, travel, s)
    reach_m = s.radius_m if travel.streets is None else max((s.minutes or s.radius_m) * scale, 1)

    cell_m, parts = (s.cell_m, 1) if s.cell_m else default_grid(city, s, reach_m)
    layers = Layers(city, cell_m, s.smoothing_cells)
    paper_layers = layers if cell_m == s.paper_cell_m else replace(layers, cell_m=s.paper_cell_m)
    if by_table:  # the table has one distance for a whole zone
        counts = population["count"].to_numpy(dtype=float)
        xy, people, rows = Residents(coordinates(population), counts, np.arange(len(counts)))
    else:
        circles = city.boundary.area / (np.pi * reach_m**2)
        total = min(max(POINTS_PER_STORE * int(min(s.likely_stores, circles)), POINTS), MOST_POINTS)
        if travel.streets is not None and s.objective != "coverage":
            total = ROUTED_POINTS
        elif s.objective in ("sales", "distance"):
            total = max(SMOOTH_POINTS, total // 4)
        xy, people, rows = residents_of(population, s, total)
    demand = people * paper_layers.demand_per_person(s, xy) if s.demand == "weighted" else people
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
        no_places,
        own,
        rivals,
        (),
        layers,
        paper_layers,
        rows,
        notes=(*notes,),
        straight_m_per_unit=scale,
    )
    if s.demand not in ("people", "weighted"):
        geography = replace(geography, demand=geography.shared_out(s.demand))

    if not s.stores:  # stores only close, so there are no candidates
        return routes.with_table(geography, city) if by_table else geography
    if city.candidates is not None:
        geography = _with_listed(geography, layers, city.candidates)
        return routes.with_table(geography, city) if by_table else geography
    if s.points and not geography.is_private:
        note = "There is no [candidates] table, so every demand point is a candidate."
        return _with_listed(geography.noted(note), layers, _demand_points(city))
    if s.points:
        note = "Homes are not listed as sites, so the candidates are on a grid."
        geography = geography.noted(note)
    geography = _with_grid(geography, layers, parts)
    return geography.coarse() if s.method in COARSE_METHODS or s.close else geography


def _with_listed(geography: Geography, layers: Layers, table: gpd.GeoDataFrame) -> Geography:
    s, xy = geography.settings, coordinates(table)
    required = (table["required"] | table["id"].isin(s.required)).to_numpy()
    left_out = geography.is_taken(xy) & ~required
    if left_out.any() and layers.city.candidates is not None:
        where = "in the cell of" if s.avoid_rival_cells and not s.points else "at"
        names = some(table["id"][left_out])
        geography = geography.noted(
            f"A store is already {where} candidates {names}, which are left out."
        )
    outside = ~left_out & ~shapely.intersects_xy(layers.city.boundary, *xy.T)
    if outside.any() and layers.city.candidates is not None:
        names = some(table["id"][outside])
        geography = geography.noted(f"Candidates {names} are outside the boundary, and are kept.")
    always_required = tuple(table["id"][table["required"]])
    candidates = _places(geography.candidates, table[~left_out])
    return replace(geography, candidates=candidates, always_required=always_required)


def _with_grid(geography: Geography, layers: Layers, parts: int) -> Geography:
    """The cells' centres first, and then the sites between them."""
    s, grid, cells = geography.settings, layers.grid, np.flatnonzero(layers.inside)
    ids, xy = layers.names(cells), grid.centres(cells)
    if parts > 1:
        uncovered = geography.demand * ~geography.already_covered
        by_cell = np.bincount(grid.cell_of(geography.demand_xy), uncovered, grid.size)
        more = sites_between(
            layers, parts, by_cell.reshape(grid.shape), geography.reach_m, s.required
        )
        ids, xy = np.r_[ids, more[0]], np.vstack([xy, more[1]])
    xy[:] = routes.onto_streets(geography, layers.city, xy, layers.cell_m / parts / 2)

    # One of our stores takes its cell, or its part of a divided one.
    free = ~geography.is_taken(xy, layers.cell_m / parts / 2)
    if parts == 1:
        free &= ~layers.share_a_cell(xy, geography.own.xy)
    if geography.reach_m < HEXAGON_M and geography.is_private:
        # So small a circle around a few people would reveal where they live.
        reach = (
            geography.candidates.at(ids, xy).reach(geography.demand_index, geography.radius).tocoo()
        )
        free &= ~geography.too_few(reach.col, reach.row, len(ids))
        note = f"For privacy, no site may reach only a few homes: it needs {LEAST_PEOPLE}, or none."
        geography = geography.noted(note)
    required = pd.Index(ids).isin(s.required)
    coarse, free = required | (np.arange(len(ids)) < len(cells)), free | required
    rows = np.r_[np.flatnonzero(free & coarse), np.flatnonzero(free & ~coarse)]
    count = int((free & coarse).sum()) if parts > 1 else None
    candidates = geography.candidates.at(ids[rows], xy[rows])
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


def _open_stores(city: City, s: SitingSettings) -> tuple[Layer, Layer]:
    """Our stores and our rivals', without the closed ones."""
    known = set() if city.stores is None else set(city.stores["id"])
    if unknown := [name for name in s.closed if name not in known]:
        raise InputError(f"closed names {some(unknown)}, but no store in {city.name} has that id.")
    if (s.greenfield and s.objective != "sales") or (stores := city.open_stores) is None:
        return None, None
    # Sales are won from rivals, so for that objective greenfield removes only our own stores.
    stores = stores[~stores["id"].isin(s.closed) & ~(stores["own"] & s.greenfield)]
    return stores[stores["own"]], stores[~stores["own"]]


def _places(like: Places, table: Layer) -> Places:
    if table is None:
        return like
    return like.at(table["id"].to_numpy(dtype=object), coordinates(table))
