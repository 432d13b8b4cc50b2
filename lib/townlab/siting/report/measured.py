"""What a result adds for an objective with a unit of its own: sales, distance or worst."""

from typing import Any

import geopandas as gpd
import numpy as np

from townlab.arrays import Floats
from townlab.siting.data.places import Places
from townlab.siting.evaluate.scoring import Score
from townlab.siting.objectives.measured import Measured
from townlab.siting.objectives.sales import Sales
from townlab.siting.problem import Problem


def summary_of(today: Measured, scores: dict[str, Score], judged: Score) -> dict[str, Any]:
    """The measure under fixed keys, as it is today and under the plan."""
    key, unit, _ = today.measure
    summary = {"objective_name": key, "objective_value": judged.value, "objective_unit": unit}
    if not today.faults(today.no_stores):
        summary["objective_before"] = today.measures(today.no_stores)[key]
    if "greedy" in scores:
        summary["greedy_value"] = scores["greedy"].value
    if isinstance(today, Sales):
        huff = today.market.fit.huff
        summary["sales_evidence"] = today.market.fit.evidence
        summary |= {
            name: getattr(huff, name) for name in ("decay", "distance_decay", "size_exponent")
        }
    return summary


def store_columns(today: Measured, planned: Measured, new: Places) -> dict[str, Floats]:
    """For sales, what each existing store of ours sells before and after. Rivals come last."""
    if not isinstance(today, Sales) or not isinstance(planned, Sales):
        return {}
    rivals = np.full(len(today.geography.rivals), np.nan)
    return {
        "sales_before": np.r_[today.own_sales(today.no_stores), rivals],
        "sales_after": np.r_[planned.own_sales(new), rivals],
    }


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
