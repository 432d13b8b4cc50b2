"""The plans that a what-if compares: the sited ones, a rule of thumb and the user's own."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

import townlab as tl
from townlab.arrays import Floats
from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.results.result import Result
from townlab.spatial.sites import read_sites
from townlab.studies.settings import WhatIfSettings

NOTHING, TODAY, GROWN, YOURS = "no change", "for today", "for the grown city", "your plan"
CROWDED, CLOSURES = "where it is crowded", "closures alone"
USUAL_STORES = 5
MAX_OUTSIDE_M = 20_000
CROWD_RADIUS_M = 600  # about a square kilometre


@dataclass(frozen=True, eq=False)
class Plan:
    name: str
    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))  # of its new stores
    closures: tuple[str, ...] = ()


def as_lonlat(sites: Any) -> tuple[float, ...]:
    """Longitudes and latitudes in turn, from pairs, a GeoDataFrame or a file."""
    if isinstance(sites, str | Path | gpd.GeoDataFrame | gpd.GeoSeries):
        sites = coordinates(read_sites(sites).to_crs(4326))
    return tuple(np.ravel(sites).tolist())


def stores_to_site(asked: WhatIfSettings) -> int:
    if asked.stores is not None:
        return asked.stores
    return len(asked.sites) // 2 if asked.sites or asked.closures else USUAL_STORES


def given_plans(city: City, asked: WhatIfSettings) -> list[Plan]:
    """The user's own plan. Beside new stores, the closures alone show what they cost."""
    points = gpd.GeoSeries.from_xy(asked.sites[::2], asked.sites[1::2], crs=4326).to_crs(city.crs)
    around = city.boundary.convex_hull.buffer(MAX_OUTSIDE_M)
    if (far := ~shapely.intersects(points.to_numpy(), around)).any():
        raise InputError(
            f"Site {some(np.flatnonzero(far) + 1)} is far from {city.name}. "
            "Give longitude first, then latitude."
        )
    opens = bool(asked.sites or stores_to_site(asked))
    plans = [Plan(CLOSURES, closures=asked.closures)] if opens and asked.closures else []
    if asked.sites or not opens:
        plans.append(Plan(YOURS, coordinates(points), asked.closures))
    return plans


def sited_plans(
    today: City, grown: City, asked: WhatIfSettings, seed: int
) -> list[tuple[Plan, Result]]:
    """The plans that cover the most people, today and in the grown city, and a rule of thumb."""

    def plan(name: str, city: City, **changes: Any) -> tuple[Plan, Result]:
        result = tl.siting.run(city, seed=seed, baselines=False, **_siting(asked, **changes))
        xy = result.sites.sort_values(["x", "y"])[["x", "y"]].to_numpy()
        return Plan(name, xy, asked.closures), result

    if not stores_to_site(asked):
        return []
    plans = [plan(TODAY, today)]
    if grown is not today:
        plans.append(plan(GROWN, grown))
    if asked.baselines:  # the most people close by, served already or not
        rule = {"radius_m": CROWD_RADIUS_M, "straight_lines": True, "own_stores_cover": False}
        plans.append(plan(CROWDED, today, method="greedy", **rule))
    return plans


def coverage_of(city: City, plans: list[Plan], asked: WhatIfSettings) -> dict[str, float]:
    """By plan. Those that close the same stores share a problem, which is slow to make."""
    problems = {
        closed: make_problem(city, asked, closed) for closed in {plan.closures for plan in plans}
    }
    return {plan.name: tl.siting.score(problems[plan.closures], plan.xy).coverage for plan in plans}


def make_problem(city: City, asked: WhatIfSettings, closed: tuple[str, ...]) -> "tl.siting.Problem":
    """The siting problem by which coverage is measured, as `townlab site` would measure it."""
    return tl.siting.make_problem(city, **_siting(asked, closed=closed))


def _siting(asked: WhatIfSettings, **changes: Any) -> dict[str, Any]:
    grid = {"radius_m": asked.radius_m, "cell_m": asked.cell_m}
    return {**grid, "stores": max(stores_to_site(asked), 1), "closed": asked.closures, **changes}
