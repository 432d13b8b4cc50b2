"""What a plan means for people: who is served by which store, and how far each income has to go."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints
from townlab.siting.distances import TOLERANCE_M
from townlab.siting.problem import Places, Problem
from townlab.siting.scoring import score

INCOME_GROUPS = ("low", "middle", "high")


def nearest_store(problem: Problem, *groups: Places) -> tuple[Floats, Ints]:
    """For each demand point, the metres to its nearest store (inf if none) and that store's row."""
    metres, rows = np.full(len(problem.demand), np.inf), np.full(len(problem.demand), -1)
    if not sum(len(group) for group in groups):
        return metres, rows
    if problem.candidates.metres is None:
        metres, rows = KDTree(np.concatenate([g.xy for g in groups])).query(problem.demand_xy)
        return metres, rows
    listed = sparse.vstack([group.metres for group in groups]).tocoo()
    order = np.argsort(listed.data, kind="stable")
    points, first = np.unique(listed.col[order], return_index=True)
    metres[points], rows[points] = listed.data[order][first], listed.row[order][first]
    return metres, rows


def who_is_served(problem: Problem, sites: ArrayLike) -> gpd.GeoDataFrame:
    """A row for each demand point, with the nearest of our stores if that is within the radius."""
    judged = score(problem, sites)
    ours = _ours(problem), judged.stores
    metres, rows = nearest_store(problem, *ours)
    ids = np.concatenate([*(group.ids for group in ours), [None]])
    is_served = metres <= problem.settings.radius_m + TOLERANCE_M
    table = {
        "id": problem.demand_ids,
        "people": problem.people,
        "demand": problem.demand,
        "covered_before": problem.already_covered,
        "covered": judged.covered,
        "store": pd.array(ids[np.where(is_served, rows, -1)], dtype="string"),
        "store_is_new": is_served & (rows >= len(ours[0])),
        "distance_m": np.where(np.isfinite(metres), metres, np.nan),
    }
    return gpd.GeoDataFrame(table, geometry=_points(problem.demand_xy), crs=problem.crs)


def describe_sites(problem: Problem, sites: ArrayLike) -> gpd.GeoDataFrame:
    """A row for each new store: where it is, and whom it serves.

    people_served    people for whom it is the nearest of our stores, within the radius
    added_coverage   the share of demand that it adds to the stores above it in the table
    sole_coverage    the share of demand that no other store of ours covers
    """
    stores = score(problem, sites).stores
    reach = stores.reach(problem.demand_xy, problem.settings.radius_m).tocoo()
    share = problem.demand / problem.demand.sum() * ~problem.already_covered
    points, first, stores_over = np.unique(reach.col, return_index=True, return_counts=True)
    metres, rows = nearest_store(problem, _ours(problem), stores)
    rows = rows - len(_ours(problem))
    is_served = (rows >= 0) & (metres <= problem.settings.radius_m + TOLERANCE_M)

    def by_store(rows: Ints, amounts: Floats) -> Floats:
        return np.bincount(rows, amounts, len(stores)).astype(float)

    geometry = gpd.GeoSeries(_points(stores.xy), crs=problem.crs)
    table = pd.DataFrame({"id": stores.ids.astype(str), "x": geometry.x, "y": geometry.y})
    if problem.crs is not None:
        on_globe = geometry.to_crs(4326)
        table = table.assign(lon=on_globe.x, lat=on_globe.y)
    table = table.assign(
        required=table["id"].isin(problem.candidates.ids[problem.required]),
        people_served=by_store(rows[is_served], problem.people[is_served]),
        added_coverage=by_store(reach.row[first], share[points]),
        sole_coverage=by_store(reach.row[first], share[points] * (stores_over == 1)),
    )
    return gpd.GeoDataFrame(table, geometry=geometry)


def access_by_income(problem: Problem, sites: ArrayLike) -> pd.DataFrame:
    """Coverage and the mean distance to the nearest store, before and after the plan.

    People are split into thirds by the income of their district. `km` is to one of our stores
    and `any_km` to anyone's; each is empty where there is no store to measure to.
    """
    judged = score(problem, sites)
    ours, rivals, new = _ours(problem), problem.rivals, judged.stores
    measures: dict[str, NDArray[Any]] = {
        "covered_before": problem.already_covered,
        "covered_after": judged.covered,
        "km_before": nearest_store(problem, ours)[0] / 1000,
        "km_after": nearest_store(problem, ours, new)[0] / 1000,
        "any_km_before": nearest_store(problem, ours, rivals)[0] / 1000,
        "any_km_after": nearest_store(problem, ours, rivals, new)[0] / 1000,
    }
    rows = []
    for group, people in {**_people_by_income(problem), "all": problem.people}.items():
        if (there := people > 0).any():
            means = {k: np.average(v[there], weights=people[there]) for k, v in measures.items()}
            rows.append({"income": group, "people": people.sum(), **means})
    return pd.DataFrame(rows).replace(np.inf, np.nan)


def _people_by_income(problem: Problem) -> dict[str, Floats]:
    """Districts are grouped before they are gridded, so a mixed cell keeps rich and poor apart."""
    layers = problem.layers
    if layers is None or "income" not in (population := layers.city.need("population", "siting")):
        return {}
    count = population["count"].to_numpy(dtype=float)
    _, level = np.unique(population["income"].to_numpy(), return_inverse=True)
    at_level = np.bincount(level, count)
    middle_rank = (at_level.cumsum() - at_level / 2) / count.sum()
    third = np.minimum(3 * middle_rank, 2).astype(int)[level]
    groups = {name: count * (third == k) for k, name in enumerate(INCOME_GROUPS)}
    if problem.cells is None:
        return groups
    return {name: layers.spread(counts).ravel()[problem.cells] for name, counts in groups.items()}


def _ours(problem: Problem) -> Places:
    """Our existing stores, unless they serve nobody."""
    return problem.own if problem.settings.own_stores_cover else problem.own.take(np.arange(0))


def _points(xy: Floats) -> gpd.array.GeometryArray:
    return gpd.points_from_xy(*xy.T)
