"""One plan's market on one seed, and what it changes against the same seed with no plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from townlab.shopping.data.calendar import WEEK
from townlab.shopping.model import Simulation
from townlab.studies.plans import CLOSURES, NOTHING, Plan
from townlab.studies.settings import WhatIfSettings

SETTLING_WEEKS = 4
PER_CUSTOMERS = 1000


@dataclass(frozen=True, eq=False)
class Trial:
    """stores: id, kind (own, rival or new), x, y, open and weekly sales per 1,000 customers."""

    stores: pd.DataFrame
    customers: pd.DataFrame

    def sales(self, *kinds: str) -> float:
        return float(self.stores["sales"][self.stores["kind"].isin(kinds)].sum())


def try_plan(
    model: Simulation, plan: Plan, homes: gpd.GeoDataFrame, area: float, asked: WhatIfSettings
) -> Trial:
    """Run the market from its start with the plan carried out."""
    model.reset()
    existing = len(model.stores)
    for x, y in plan.xy:
        model.open_store(x, y, area)
    for store in plan.closures:
        model.close_store(store)
    model.run_model()

    stores, km = model.stores, model.geography.km
    tally = model.history.tally(model.geography, asked.weeks * WEEK)
    kind = np.where(stores.own, "own", "rival")
    kind[existing:] = "new"
    sales = tally.sales / tally.weeks * PER_CUSTOMERS / len(homes)
    x, y = stores.xy.T
    by_store = {"id": stores.ids, "kind": kind, "x": x, "y": y, "open": stores.open, "sales": sales}
    ours = stores.open & stores.own
    by_customer = {
        "group": homes["group"].to_numpy(),
        "trips": tally.trips,
        "km": tally.km,
        "nearest_km": km[:, stores.open].min(axis=1),
        "nearest_own_km": km[:, ours].min(axis=1) if ours.any() else np.nan,
    }
    return Trial(pd.DataFrame(by_store), pd.DataFrame(by_customer))


def sales_effects(before: Trial, after: Trial, closures_alone: Trial) -> dict[str, float]:
    """new_store_sales = won_from_rivals + taken_from_own + lost_by_closing + market_growth."""
    new = after.sales("new")
    won = before.sales("rival") - after.sales("rival")
    lost = before.sales("own") - closures_alone.sales("own")
    taken = closures_alone.sales("own") - after.sales("own")
    return {
        "net_gain": new - taken - lost,
        "new_store_sales": new,
        "won_from_rivals": won,
        "taken_from_own": taken,
        "lost_by_closing": lost,
        "market_growth": new - won - taken - lost,
        "trip_km_change": travel(after.customers)["trip_km"] - travel(before.customers)["trip_km"],
    }


def effects_of(trials: Mapping[tuple[str, int], Trial], plan: str) -> pd.DataFrame:
    """A row of `sales_effects` for each seed on which the plan was tried."""
    rows = []
    for (name, seed), after in trials.items():
        if name == plan:
            before, opens = trials[NOTHING, seed], (after.stores["kind"] == "new").any()
            closures_alone = trials.get((CLOSURES, seed), before) if opens else after
            rows.append({"plan": plan, "seed": seed} | sales_effects(before, after, closures_alone))
    return pd.DataFrame(rows)


def travel(customers: pd.DataFrame) -> dict[str, Any]:
    """The mean trip, and the mean distance to the nearest store and to the nearest of ours."""
    trips = customers["trips"].sum()
    return {
        "trip_km": customers["km"].sum() / trips if trips else np.nan,
        **customers[["nearest_km", "nearest_own_km"]].astype(float).mean(),
    }
