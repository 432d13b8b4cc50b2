"""The what-if: grow the city, site stores, and simulate the market with and without them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import geopandas as gpd

import townlab as tl
from townlab.city.city import City
from townlab.errors import InputError, some
from townlab.progress import progress_bar
from townlab.results.result import Result
from townlab.settings import MAX_SEED
from townlab.shopping.data.calendar import WEEK
from townlab.shopping.extensions.policy import ShoppingPolicy
from townlab.shopping.model import Simulation
from townlab.studies import newcomers, plans
from townlab.studies.chain_result import WhatIfResult
from townlab.studies.chain_tables import tabulate
from townlab.studies.plans import CROWDED, NOTHING, Plan
from townlab.studies.settings import WhatIfSettings
from townlab.studies.trial import SETTLING_WEEKS, Trial, try_plan

ALWAYS_USED = ("population", "stores")
INTERVALS = (
    "Sales are a week's, for every 1,000 customers. Intervals are 95%, over paired seeds, "
    "and take the growth forecast and the learned policy as given."
)


@dataclass(frozen=True, eq=False)
class SoFar:
    """What the what-if has found, after growing, siting, training and each replicate."""

    newcomers: gpd.GeoDataFrame | None = None
    plans: tuple[Plan, ...] = ()
    policy: ShoppingPolicy | None = None
    trials: Mapping[tuple[str, int], Trial] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()


@dataclass
class _Caveats:
    """What the three models assumed, and which of their data are generated or imputed."""

    notes: list[str] = field(default_factory=lambda: [INTERVALS])
    generated: set[str] = field(default_factory=lambda: {"customers"})
    imputed: set[str] = field(default_factory=set)

    def add(self, stage: str, notes: Iterable[str]) -> None:
        self.notes += [said for note in notes if (said := f"{stage}: {note}") not in self.notes]

    def add_result(self, stage: str, result: Result) -> None:
        self.add(stage, result.summary["notes"])
        self.generated.update(result.summary["generated"])
        self.imputed.update(result.summary["imputed"])

    def add_model(self, model: Simulation) -> None:
        self.add("Store choice", model.notes)
        self.generated.update(model.setup.all_generated)
        self.imputed.update(model.setup.imputed, model.setup.city.imputed_in(model.setup.used))

    def attach(self, so_far: SoFar) -> SoFar:
        return replace(so_far, notes=tuple(self.notes), generated=tuple(sorted(self.generated)))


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
    asked = WhatIfSettings(sites=plans.as_lonlat(sites), **settings)
    if isinstance(sites, str | Path):
        city = city.replace(inputs=(*city.inputs, Path(sites).expanduser().resolve()))
    caveats = _Caveats()
    if city.has_minutes and not asked.straight_lines:
        caveats.add(
            "Siting and store choice",
            ["[distances] holds minutes, and the what-if needs metres, so it uses straight lines."],
        )
    if asked.straight_lines or city.has_minutes:
        city = city.replace(distances=None)
    city.check_log()
    stores = competing_stores(city)
    if unknown := set(asked.closures) - set(stores["id"]):
        raise InputError(
            f"closures names {some(sorted(unknown))}, but no store has that id and is open."
        )
    # Made now, so that a site or a table that cannot be measured is refused before the long run.
    problem, given = plans.make_problem(city, asked, asked.closures), plans.given_plans(city, asked)
    for plan in given:
        tl.siting.score(problem, plan.xy)

    caveats.generated.update(city.generated_in(ALWAYS_USED))
    arrived = _grow(city, asked, seed, progress, caveats)
    watch(caveats.attach(SoFar(arrived)))
    grown = demand = city if arrived is None else newcomers.grown_city(city, arrived)
    if arrived is not None and problem.candidates.metres is not None:
        demand = newcomers.grown_zones(city, arrived)
        caveats.add("Siting", ["Newcomers take the distances of the zone that is nearest to them."])
    caveats.add("Siting", problem.notes)
    compared = [Plan(NOTHING)]
    for plan, result in plans.sited_plans(city, demand, asked, seed):
        compared.append(plan)
        if plan.name != CROWDED:  # the rule of thumb makes no claim about coverage
            caveats.add_result("Siting", result)
    compared += given
    watch(caveats.attach(SoFar(arrived, tuple(compared))))
    policy = policy or _train(city, asked, seed, progress, caveats)
    watch(caveats.attach(SoFar(arrived, tuple(compared), policy)))

    ours = stores[stores["own"]] if stores["own"].any() else stores
    area = asked.floor_area_m2 or float(ours["floor_area_m2"].median())
    if asked.floor_area_m2 is None and any(len(plan.xy) for plan in compared):
        caveats.add("Store choice", [f"Each new store has the median floor area, {area:,.0f} m²."])
    market = dict(policy.settings) | _market_settings(asked)
    trials: dict[tuple[str, int], Trial] = {}
    with progress_bar("Markets", asked.replicates * len(compared), show=progress) as bar:
        for replicate in range(asked.replicates):
            paired = (seed + replicate) % (MAX_SEED + 1)
            homes = newcomers.draw_homes(grown, city, asked.customers, paired)
            model = Simulation(city, seed=paired, policy=policy, homes=homes, **market)
            caveats.add_model(model)
            for plan in compared:
                trials[plan.name, paired] = try_plan(model, plan, homes, area, asked)
                bar.update()
            watch(caveats.attach(SoFar(arrived, tuple(compared), policy, dict(trials))))

    if city.transactions is None:
        nominal = "With no log, habits and baskets are assumed, so sales are nominal."
        caveats.add("Store choice", [nominal])
    coverage = plans.coverage_of(demand, compared, asked)
    measures, tables, rasters = tabulate(city, trials, coverage, arrived, asked)
    return WhatIfResult.build(
        city,
        asked,
        seed=seed,
        seconds=perf_counter() - began,
        measures=measures,
        tables=tables,
        used=ALWAYS_USED,
        rasters=rasters,
        **vars(caveats),
    )


def competing_stores(city: City) -> gpd.GeoDataFrame:
    """The stores that are open today, of which at least one must be a rival's."""
    city.need("stores", "the what-if")
    city.need("population", "the what-if")
    stores = city.open_stores
    assert stores is not None
    if stores["own"].all():
        raise InputError(
            f"{city.name} lists no rivals, so a new store could only take sales from ours, and "
            "every plan would gain 0. Add the rivals to the file under [stores], and say which "
            'stores are ours, as in own = { brand = "Ours" }. For coverage alone, use townlab site.'
        )
    return stores


def _grow(
    city: City, asked: WhatIfSettings, seed: int, progress: bool, caveats: _Caveats
) -> gpd.GeoDataFrame | None:
    if asked.years == 0 or asked.newcomers == 0:
        return None
    if city.land is None and asked.years is None and asked.newcomers is None:
        caveats.notes.append(f"{city.name} has no land maps, so it does not grow.")
        return None
    land = city.need("land", "growing the city")
    start = land.years[-1]
    settings: dict[str, Any] = {"start": start, "newcomers": asked.newcomers}
    settings["end"] = None if asked.years is None else start + asked.years
    if not land.population:  # newcomers are added to real people, so they cannot be nominal
        settings |= {"people_per_cell": newcomers.people_per_built_cell(city), "vacancy": 0}
    growth = tl.growth.run(city, seed=seed, progress=progress, **settings)
    summary = growth.summary
    caveats.notes.append(
        f"{summary['placed']:,} newcomers settle from {start} to {summary['end']}."
    )
    if not land.population:
        caveats.add("Growth", ["New land is taken to be as dense as today's built land."])
    caveats.add_result("Growth", growth)
    return newcomers.as_population(growth, city) if summary["placed"] else None


def _train(
    city: City, asked: WhatIfSettings, seed: int, progress: bool, caveats: _Caveats
) -> ShoppingPolicy:
    """A log settles the policy in pre-training. Without one, the steps have to do it all."""
    mode, usual = ("online", 4000) if city.transactions is None else ("hybrid", 1000)
    steps = dict.fromkeys(("steps", "decay_steps"), asked.training_steps or usual)
    model = Simulation(city, seed=seed, progress=progress, mode=mode, rivals=True, **steps)  # type: ignore[arg-type]
    model.run_model(progress=progress)
    caveats.add_model(model)
    return model.policy()


def _market_settings(asked: WhatIfSettings) -> dict[str, Any]:
    """Offline mode keeps the policy as it is, so only the plan differs between two runs."""
    steps = (SETTLING_WEEKS + asked.weeks) * WEEK
    return {"mode": "offline", "rivals": True, "pricing": asked.pricing, "steps": steps}
