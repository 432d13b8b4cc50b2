"""The what-if: grow the city, site stores, and simulate the market with and without them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

import townlab as tl
from townlab.city.city import City, coordinates
from townlab.city.reading.sources import TEXT, WORKBOOKS
from townlab.errors import InputError, some
from townlab.memory import released
from townlab.progress import progress_bar
from townlab.settings import MAX_SEED
from townlab.shopping.clock import WEEK
from townlab.shopping.model import ShoppingModel
from townlab.shopping.policy import ShoppingPolicy
from townlab.studies import newcomers
from townlab.studies.chain_result import (
    CROWDED,
    GROWN,
    NOTHING,
    TODAY,
    YOURS,
    WhatIfResult,
    tabulate,
)
from townlab.studies.settings import WhatIfSettings
from townlab.studies.trial import SETTLING_WEEKS, Plan, Trial, try_plan

USUAL_STORES = 5
MAX_OUTSIDE_M = 20_000
NO_SITES = np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class SoFar:
    """What the what-if has found, after growing, siting, training and each replicate."""

    newcomers: gpd.GeoDataFrame | None = None
    plans: tuple[Plan, ...] = ()
    policy: ShoppingPolicy | None = None
    trials: Mapping[tuple[str, int], Trial] = field(default_factory=dict)


def what_if(
    city: City,
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    policy: ShoppingPolicy | None = None,
    sites: Any = (),
    watch: Callable[[SoFar], object] = lambda so_far: None,
    **settings: Any,
) -> WhatIfResult:
    """What new stores would sell in the grown city. `settings` are `WhatIfSettings` fields.

    sites   your own plan: pairs of longitude and latitude, a GeoDataFrame, or a file of either
    policy  a trained store-aware policy, in place of training one in today's city
    watch   called after each stage; it may raise to stop the run
    """
    began = perf_counter()
    if preset != "default":
        raise InputError("No paper has the what-if, so it has only the default preset.")
    asked = WhatIfSettings(sites=_as_lonlat(sites), **settings)
    stores = city.need("stores", "the what-if")
    city.need("population", "the what-if")
    if unknown := set(asked.closures) - set(stores["id"]):
        raise InputError(f"closures names {some(sorted(unknown))}, but no store has that id.")
    own_plan = _own_plan(city, asked)

    arrived, notes = _grow(city, asked, seed, progress)
    watch(SoFar(arrived))
    grown = city if arrived is None else newcomers.grown_city(city, arrived)
    plans = [Plan(NOTHING, NO_SITES), *_sited(city, grown, asked, seed), *own_plan]
    watch(SoFar(arrived, tuple(plans)))
    policy = policy or _train(city, asked, seed, progress)
    watch(SoFar(arrived, tuple(plans), policy))
    ours = stores[stores["own"]] if stores["own"].any() else stores
    area = asked.floor_area_m2 or float(ours["floor_area_m2"].median())

    trials: dict[tuple[str, int], Trial] = {}
    with progress_bar("Markets", asked.replicates * len(plans), show=progress) as bar:
        for replicate in range(asked.replicates):
            paired = (seed + replicate) % (MAX_SEED + 1)
            homes = newcomers.draw_homes(grown, city, asked.customers, paired)
            model = ShoppingModel(
                city,
                seed=paired,
                policy=policy,
                homes=homes,
                **dict(policy.settings) | _market_settings(asked),
            )
            setup = model.setup
            with released(model):
                for plan in plans:
                    trials[plan.name, paired] = try_plan(model, plan, homes, area, asked)
                    bar.update()
            watch(SoFar(arrived, tuple(plans), policy, dict(trials)))

    coverage = _coverage(grown, plans, asked)
    measures, tables, rasters = tabulate(city, trials, coverage, arrived, asked)
    if city.transactions is None:
        notes.append(
            "With no log, customers' habits and baskets are assumed, so sales are nominal."
        )
    return WhatIfResult.build(
        city,
        asked,
        seed=seed,
        seconds=perf_counter() - began,
        measures=measures,
        tables=tables,
        used=city.layers,
        rasters=rasters,
        generated=("customers", *setup.generated),
        imputed=setup.imputed,
        notes=[
            "Sales are a week's, for every 1,000 customers. Intervals are 95%, over paired seeds, "
            "and take the growth forecast and the learned policy as given.",
            *notes,
        ],
    )


def _as_lonlat(sites: Any) -> tuple[float, ...]:
    if isinstance(sites, str | Path | gpd.GeoDataFrame | gpd.GeoSeries):
        source = {"file": sites}
        if isinstance(sites, str | Path) and Path(sites).suffix.lower() in TEXT + WORKBOOKS:
            source |= {"x": "lon", "y": "lat", "crs": "EPSG:4326"}
        sites = coordinates(tl.make_city(candidates=source).need("candidates", "").to_crs(4326))
    return tuple(np.ravel(sites).tolist())


def _own_plan(city: City, asked: WhatIfSettings) -> list[Plan]:
    if not (asked.sites or asked.closures or asked.stores == 0):
        return []
    points = gpd.GeoSeries.from_xy(asked.sites[::2], asked.sites[1::2], crs=4326).to_crs(city.crs)
    if (far := ~shapely.intersects(points.to_numpy(), city.boundary.buffer(MAX_OUTSIDE_M))).any():
        raise InputError(
            f"Site {some(np.flatnonzero(far) + 1)} is far from {city.name}. "
            "Give longitude first, then latitude."
        )
    return [Plan(YOURS, coordinates(points), asked.closures)]


def _grow(
    city: City, asked: WhatIfSettings, seed: int, progress: bool
) -> tuple[gpd.GeoDataFrame | None, list[str]]:
    if asked.years == 0 or asked.newcomers == 0:
        return None, []
    if city.land is None and asked.years is None and asked.newcomers is None:
        return None, [f"{city.name} has no land maps, so it does not grow."]
    start = city.need("land", "growing the city").years[-1]
    end = None if asked.years is None else start + asked.years
    growth = tl.growth.run(
        city, seed=seed, progress=progress, start=start, end=end, newcomers=asked.newcomers
    )
    summary = growth.summary
    note = f"{summary['placed']:,} newcomers settle from {start} to {summary['end']}."
    arrived = newcomers.as_population(growth, city) if summary["placed"] else None
    return arrived, [note, *summary["notes"]]


def _siting_settings(asked: WhatIfSettings) -> dict[str, Any]:
    # A table of network distances cannot know the newcomers' homes.
    grid = {"radius_m": asked.radius_m, "cell_m": asked.cell_m, "straight_lines": True}
    return {**grid, "closed": asked.closures, "baselines": False}


def _coverage(city: City, plans: list[Plan], asked: WhatIfSettings) -> dict[str, float]:
    """By plan. Those that close the same stores share a problem, which is slow to make."""
    settings, problems = _siting_settings(asked), {}
    for closures in {plan.closures for plan in plans}:
        settings.update(stores=1, closed=closures)
        problems[closures] = tl.siting.make_problem(city, **settings)
    return {plan.name: tl.siting.score(problems[plan.closures], plan.xy).coverage for plan in plans}


def _sited(today: City, grown: City, asked: WhatIfSettings, seed: int) -> list[Plan]:
    """The plans that cover the most people, today and in the grown city, and a rule of thumb."""
    count = asked.stores
    if count is None:
        count = len(asked.sites) // 2 if asked.sites or asked.closures else USUAL_STORES

    def plan(name: str, city: City, **changes: Any) -> Plan:
        settings = _siting_settings(asked) | changes
        sites = tl.siting.run(city, seed=seed, stores=count, **settings).sites
        return Plan(name, sites.sort_values(["x", "y"])[["x", "y"]].to_numpy(), asked.closures)

    if not count:
        return []
    plans = [plan(TODAY, today)]
    if grown is not today:
        plans.append(plan(GROWN, grown))
    if asked.baselines:  # the most people in a cell and the four beside it, served already or not
        rule = {"method": "greedy", "radius_m": asked.cell_m, "own_stores_cover": False}
        plans.append(plan(CROWDED, today, **rule))
    return plans


def _train(city: City, asked: WhatIfSettings, seed: int, progress: bool) -> ShoppingPolicy:
    mode = "online" if city.transactions is None else "hybrid"
    steps = {"steps": asked.training_steps, "decay_steps": asked.training_steps}
    model = ShoppingModel(city, seed=seed, progress=progress, mode=mode, rivals=True, **steps)  # type: ignore[arg-type]
    with released(model):
        model.run_model(progress=progress)
        return model.policy()


def _market_settings(asked: WhatIfSettings) -> dict[str, Any]:
    """Offline mode keeps the policy as it is, so only the plan differs between two runs."""
    steps = (SETTLING_WEEKS + asked.weeks) * WEEK
    return {"mode": "offline", "rivals": True, "pricing": asked.pricing, "steps": steps}
