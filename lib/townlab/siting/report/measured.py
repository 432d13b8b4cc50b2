"""What a result adds for an objective with a unit of its own: sales, distance or worst."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from townlab.arrays import Floats
from townlab.siting.data.places import Places
from townlab.siting.evaluate.scoring import Score
from townlab.siting.objectives.capacitated import Capacitated
from townlab.siting.objectives.measured import Measured
from townlab.siting.objectives.sales import Sales
from townlab.siting.problem import Problem
from townlab.siting.settings import PULL_SETTINGS


def summary_of(today: Problem, scores: dict[str, Score], judged: Score) -> dict[str, Any]:
    """The measure under fixed keys, as it is today and under the plan."""
    objective = today.measured
    assert objective is not None and today.layers is not None
    key, unit, _ = objective.measure
    summary = {"objective_name": key, "objective_value": judged.value, "objective_unit": unit}
    if not objective.faults(objective.no_stores):
        summary["objective_before"] = objective.measures(objective.no_stores)[key]
    if "greedy" in scores:
        summary["greedy_value"] = scores["greedy"].value
    if today.areas.kind == "cells":
        summary["cell_m"] = today.layers.cell_m
    if isinstance(objective, Capacitated):
        summary["capacities"] = True
    if isinstance(objective, Sales):
        fit = objective.market.fit
        summary["sales_evidence"] = fit.evidence
        summary |= {name: getattr(fit.huff, name) for name in PULL_SETTINGS[:3]}
    return summary


def tables_of(
    today: Problem, problem: Problem, new: Places, tables: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """More tables, and some of `tables` with more columns."""
    before, planned = today.measured, problem.measured
    assert before is not None and planned is not None
    more = {"sites": tables["sites"].assign(**planned.by_store(new))}
    if planned.name != "coverage":
        more["areas"] = by_area(problem, before, planned, new)
    if isinstance(before, Sales) and isinstance(planned, Sales):
        rivals = np.full(len(today.rivals), np.nan)
        more["stores"] = tables["stores"].assign(
            sales_before=np.r_[before.own_sales(before.no_stores), rivals],
            sales_after=np.r_[planned.own_sales(new), rivals],
        )
    if isinstance(planned, Capacitated) and not problem.is_private:
        more["assignment"] = assignment(problem, planned, new)
    return more


def assignment(problem: Problem, objective: Capacitated, new: Places) -> pd.DataFrame:
    """The people of each area who are sent to each new store."""
    units, parts, found = objective.units, objective.parts(new), []
    area, people = problem.areas.of_point[units.points], problem.people[units.points]
    for store, points in enumerate(new.each_reach(problem.demand_index, problem.radius)):
        sent = parts[:, store].repeat(units.sizes)
        if objective.name == "coverage":
            sent *= np.isin(units.points, points)
        rows = pd.Series((sent * people)[sent > 0]).groupby(area[sent > 0]).sum()
        ids = problem.areas.ids[rows.index].astype(str)
        found.append(pd.DataFrame({"id": ids, "store": new.ids[store], "people": rows.to_numpy()}))
    return pd.concat(found or [pd.DataFrame(columns=["id", "store", "people"])], ignore_index=True)


def by_area(problem: Problem, today: Measured, planned: Measured, new: Places) -> gpd.GeoDataFrame:
    """Each area's share of spend that is ours, or its trip to our stores, before and after.

    The trip is the mean of the area's demand, or its longest where that is the objective.
    """
    areas, is_worst = problem.areas, problem.settings.objective == "worst"
    weight = planned.market.spend if isinstance(planned, Sales) else problem.demand
    area, total = areas.of_point[weight > 0], np.bincount(areas.of_point, weight)

    def summarise(values: Floats) -> Floats:
        values, found = values[weight > 0], np.zeros(len(total))
        if is_worst and not problem.is_private:
            np.maximum.at(found, area, values)
        else:
            np.add.at(found, area, values * weight[weight > 0] / total[area])
        return np.where(np.isfinite(found), found, np.nan)

    table = {
        "id": areas.ids.astype(str),
        "people": np.bincount(areas.of_point, problem.people),
        "before": summarise(today.by_point(today.no_stores)),
        "after": summarise(planned.by_point(new)),
    }
    frame = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(*areas.xy.T), crs=problem.crs)
    shown = (total > 0) & ~problem.too_few(slice(None), areas.of_point)
    return frame[shown].reset_index(drop=True)
