"""From the what-if's trials to its measures, tables and rasters."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from townlab.city.city import City
from townlab.city.grid import Raster
from townlab.city.income import INCOME_GROUPS
from townlab.city.individuals import shown_people
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE
from townlab.studies import statistics
from townlab.studies.chain_result import TRAVEL
from townlab.studies.plans import CROWDED, GROWN, NOTHING, TODAY, YOURS
from townlab.studies.settings import WhatIfSettings
from townlab.studies.trial import Trial, effects_of, travel


def tabulate(
    city: City,
    trials: Mapping[tuple[str, int], Trial],
    coverage: Mapping[str, float],
    newcomers: gpd.GeoDataFrame | None,
    asked: WhatIfSettings,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame], dict[str, Raster]]:
    """The measures, tables and rasters, from the trials by plan and seed."""
    access_rows, store_rows = [], []
    for (plan, seed), trial in trials.items():
        before, key = trials[NOTHING, seed], {"plan": plan, "seed": seed}
        change = trial.stores["sales"].sub(before.stores["sales"], fill_value=0)
        store_rows.append(trial.stores.assign(plan=plan, change=change))
        for group in (*INCOME_GROUPS, "all"):
            who = (trial.customers["group"] == group) | (group == "all")
            if who.sum() >= LEAST_PEOPLE:
                now, then = travel(trial.customers[who]), travel(before.customers[who])
                changes = {f"{name}_change": now[name] - then[name] for name in TRAVEL}
                access_rows.append(key | {"group": group} | now | changes)
    names = dict.fromkeys(plan for plan, _ in trials if plan != NOTHING)
    runs = pd.concat([effects_of(trials, plan) for plan in names], ignore_index=True)
    access = pd.DataFrame(access_rows)
    measured = list(runs.columns[2:])
    effects = statistics.intervals(runs, ["plan"], measured)
    plans = runs.groupby("plan", sort=False)[measured].mean().reset_index()
    plans.insert(1, "coverage", plans["plan"].map(coverage))
    same = ["plan", "id", "kind", "x", "y", "open"]
    stores = pd.concat(store_rows).groupby(same, sort=False).mean().reset_index()
    points = shapely.points(stores["x"], stores["y"])
    stores = gpd.GeoDataFrame(stores, geometry=points, crs=city.crs)
    sites = stores.loc[stores["kind"] == "new", ["plan", "id", "x", "y", "sales", "geometry"]]
    lonlat = sites.to_crs(4326).geometry
    tables = {
        "plans": plans,
        "effects": effects,
        "comparison": statistics.differences(runs, "plan", measured, plans["plan"].iloc[0]),
        "access": statistics.intervals(access, ["plan", "group"], list(access.columns[3:])),
        "sites": sites.assign(lon=lonlat.x, lat=lonlat.y).reset_index(drop=True),
        "stores": stores,
        "runs": runs,
    }
    grid = city.grid(max(asked.cell_m or 0, HEXAGON_M))
    rasters = {"people": Raster(shown_people(city.need("population", "the what-if"), grid), grid)}
    if newcomers is not None:  # they are simulated, so none is hidden
        rasters["newcomers"] = Raster(grid.spread(newcomers.geometry, newcomers["count"]), grid)
    is_rule = plans["plan"] == CROWDED
    measures = {
        **plans[plans["plan"].isin([TODAY, GROWN, YOURS])].iloc[-1].to_dict(),
        **({"crowded_net_gain": plans["net_gain"][is_rule].item()} if is_rule.any() else {}),
        "coverage_before": coverage[NOTHING],
        "newcomers": 0 if newcomers is None else int(newcomers["count"].sum()),
    }
    return measures, tables, rasters
