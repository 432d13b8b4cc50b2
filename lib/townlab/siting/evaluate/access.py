"""What a plan means for people: who is served by which store, and distances by income group."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from townlab.arrays import Floats, Ints
from townlab.city.income import income_third
from townlab.privacy import LEAST_PEOPLE
from townlab.siting.data.places import Places
from townlab.siting.evaluate.scoring import locate
from townlab.siting.problem import Problem
from townlab.spatial.areas import joint_area
from townlab.spatial.groups import means_by_income

NOBODY = -1


def who_is_served(problem: Problem, sites: ArrayLike) -> gpd.GeoDataFrame:
    """A row for the people of each area whom one store serves, and for those whom none does.

    An area is a grid cell or, with `points`, a row of the population. A store serves people if it
    is the nearest of ours and within the radius. Individuals are pooled by hexagon, and rows of too
    few are pooled again, with no place.
    """
    stores, areas = locate(problem, sites), problem.areas
    away, store = _serving_store(problem, stores)
    keys = {"area": areas.of_point, "store": store, "before": problem.already_covered}
    points = pd.DataFrame(keys).assign(after=store != NOBODY)
    for column in ("area", "store") if problem.is_private else ():
        row = _row_numbers(points)
        points.loc[problem.too_few(slice(None), row)[row], column] = NOBODY
    row = _row_numbers(points)
    rows = points.iloc[np.unique(row, return_index=True)[1]]
    people = np.bincount(row, problem.people)

    def mean(values: Floats) -> Floats:
        weight = np.where(people[row] > 0, problem.people, 1.0)
        return np.bincount(row, weight / np.bincount(row, weight)[row] * values).astype(float)

    store_ids = np.concatenate([problem.serving.ids, stores.ids, [None]])
    table = {
        "id": pd.array(np.concatenate([areas.ids, [None]])[rows["area"]], dtype="string"),
        "people": people,
        "demand": np.bincount(row, problem.demand),
        "covered_before": rows["before"].to_numpy(),
        "covered": rows["after"].to_numpy(),
        "store": pd.array(store_ids[rows["store"]], dtype="string"),
        "store_is_new": rows["store"].to_numpy() >= len(problem.serving),
        "minutes" if problem.settings.minutes else "distance_m": mean(
            np.where(np.isfinite(away), away, np.nan)
        ),
    }
    if problem.is_private:
        geometry = _points(areas.xy[rows["area"]])
        geometry[rows["area"].to_numpy() == NOBODY] = None
    else:
        geometry = _points(np.column_stack([mean(axis) for axis in problem.demand_xy.T]))
    shown = ~problem.too_few(slice(None), row) & ((people > 0) | (areas.kind == "rows"))
    return gpd.GeoDataFrame(table, geometry=geometry, crs=problem.crs)[shown].reset_index(drop=True)


def describe_sites(problem: Problem, sites: ArrayLike) -> gpd.GeoDataFrame:
    """A row for each new store: where it is, and whom it serves.

    people_served    people for whom it is the nearest of our stores, within the radius
    added_coverage   the share of demand that it adds to the stores above it in the table
    sole_coverage    the share of demand that no other store of ours covers

    A figure on fewer than five individuals is left empty.
    """
    stores, share = locate(problem, sites), problem.demand / problem.demand.sum()
    first, stores_over = np.full(len(share), NOBODY), problem.already_covered.astype(int)
    reaches = stores.each_reach(problem.demand_index, problem.radius)
    for number, points in enumerate(reaches):
        first[points[stores_over[points] == 0]] = number
        stores_over[points] += 1
    nearest = _serving_store(problem, stores)[1] - len(problem.serving)

    def by_store(store: Ints, amounts: Floats) -> Floats:
        points = store >= 0
        totals = np.bincount(store[points], amounts[points], len(stores))
        return np.where(problem.too_few(points, store[points], len(stores)), np.nan, totals)

    geometry = gpd.GeoSeries(_points(stores.xy), crs=problem.crs)
    table = pd.DataFrame({"id": stores.ids.astype(str), "x": geometry.x, "y": geometry.y})
    if problem.crs is not None:
        on_globe = geometry.to_crs(4326)
        table = table.assign(lon=on_globe.x, lat=on_globe.y)
    table = table.assign(
        required=table["id"].isin(problem.candidates.ids[problem.required]),
        people_served=by_store(nearest, problem.people),
        added_coverage=by_store(first, share),
        sole_coverage=by_store(np.where(stores_over == 1, first, NOBODY), share),
    )
    return gpd.GeoDataFrame(table, geometry=geometry)


def access_by_income(problem: Problem, sites: ArrayLike) -> pd.DataFrame:
    """Coverage and the mean distance to the nearest store, before and after the plan.

    People are split into thirds by the income of their district. `km` is to one of our stores
    and `any_km` to anyone's; each is empty where there is no store to measure to. With travel
    times, the columns say `minutes` in place of `km`.
    """
    stores = locate(problem, sites)
    unit, per = ("minutes", 1) if problem.settings.minutes else ("km", 1000)
    ours = problem.nearest_serving[0] / per
    rivals, new = (group.nearest(problem.demand_xy)[0] / per for group in (problem.rivals, stores))
    measures: dict[str, NDArray[Any]] = {
        "covered_before": problem.already_covered,
        "covered_after": problem.already_covered | problem.covered_by(stores),
        f"{unit}_before": ours,
        f"{unit}_after": np.minimum(ours, new),
        f"any_{unit}_before": np.minimum(ours, rivals),
        f"any_{unit}_after": np.minimum.reduce([ours, rivals, new]),
    }
    table = means_by_income(measures, problem.people, _thirds(problem)).replace(np.inf, np.nan)
    if problem.is_private and problem.is_new_home.sum() < LEAST_PEOPLE:
        table[table.filter(like=f"{unit}_").columns] = np.nan
    return table


def service_areas(problem: Problem, sites: ArrayLike) -> gpd.GeoDataFrame:
    """The land within the radius of our existing stores, and that within it of the new ones."""
    assert problem.layers is not None
    city, groups = problem.layers.city, {"existing": problem.serving, "new": locate(problem, sites)}
    shapes = [joint_area(city, p.travel, p.xy, problem.radius, p.unit) for p in groups.values()]
    areas = gpd.GeoDataFrame({"stores": list(groups)}, geometry=shapes, crs=problem.crs)
    return areas[~areas.is_empty].reset_index(drop=True)


def _serving_store(problem: Problem, new: Places) -> tuple[Floats, Ints]:
    """The distance to the nearest of our stores and, within the radius, its row: old ones first."""
    (to_old, old), (to_new, nearest) = problem.nearest_serving, new.nearest(problem.demand_xy)
    store = np.where(to_new < to_old, nearest + len(problem.serving), old)
    covered = problem.already_covered | problem.covered_by(new)
    return np.minimum(to_old, to_new), np.where(covered, store, NOBODY)


def _thirds(problem: Problem) -> Ints | None:
    """The income third of each demand point. None if one would describe too few people."""
    layers = problem.layers
    if layers is None or "income" not in (population := layers.city.need("population", "siting")):
        return None
    third = income_third(population, population["income"])[problem.population_rows]
    return None if problem.too_few(slice(None), third).any() else third


def _row_numbers(keys: pd.DataFrame) -> Ints:
    return np.asarray(keys.groupby(list(keys.columns)).ngroup())


def _points(xy: Floats) -> gpd.array.GeometryArray:
    return gpd.points_from_xy(*xy.T)
