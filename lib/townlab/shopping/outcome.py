"""From a finished simulation to its result: measures, tables and the baselines beside them."""

from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.errors import InputError
from townlab.progress import progress_bar
from townlab.rl.awac import Losses
from townlab.shopping import baselines
from townlab.shopping.behaviour import Yardstick, replication, simulated_habits
from townlab.shopping.clock import FOUR_WEEKS, WEEK
from townlab.shopping.hexagons import competition, hexagon_map
from townlab.shopping.history import History, Tally
from townlab.shopping.huff import VARIABLES
from townlab.shopping.learning import Shoppers, epsilon
from townlab.shopping.market import STRATEGIES
from townlab.shopping.optimum import best_routines
from townlab.shopping.result import ShoppingResult
from townlab.shopping.scoring import Scorer, shares_of_optimal
from townlab.shopping.simulation import Simulation

BASELINE_CUSTOMER_WEEKS = 40_000  # enough to measure a rule that does not learn
SHOWN = ("share_of_optimal", "median_share_of_optimal", "trips_per_week", "mean_trip_km")


def conclude(run: Simulation, progress: bool = False) -> ShoppingResult:
    """Measure a simulation without changing it."""
    if not len(run.history):
        raise InputError("The model has made no step yet, so there is nothing to measure.")
    setup, landscape, history, before = run.setup, run.landscape, run.history, run.seconds
    with run.working():
        yardstick = Yardstick.of(setup.evidence, landscape) if setup.evidence else None
        scorer = Scorer(landscape, best_routines(landscape), yardstick)
        review = history.review_steps(run.settings.review_weeks)
        tally = history.tally(landscape, review)
        measures: dict[str, Any] = {**scorer.last_four_weeks(history), **scorer.likeness(tally)}
        tables = _tables(run, scorer, tally)
        tables["trips"], first_step = history.trips_table(landscape)
        methods = [{"method": f"AWAC, {run.settings.mode}", **measures}]
        pricing = [_pricing(f"{run.settings.pricing} (this run)", run, history, review)]
        if run.settings.baselines:
            measures |= _baselines(run, scorer, review, methods, pricing, tables, progress)
        tables["scores"], tables["pricing"] = pd.DataFrame(methods), pd.DataFrame(pricing)
        tables["methods"] = tables["scores"].filter(["method", *SHOWN, "replicated"])
        if yardstick:
            measures["log_trips_per_week"] = yardstick.observed.at["all", "trips_per_week"]
            measures["log_mean_trip_km"] = yardstick.observed.at["all", "distance_km"]
        measures |= competition(run.customers.xy, tally.visits, run.settings.hexagon_m)
        measures |= {f"share_{name}": pricing[0][name] for name in STRATEGIES}
        measures |= {
            "optimal_reward": scorer.optimum.reward_per_step.mean(),
            "sales_per_week": pricing[0]["sales_per_week"],
            "own_sales_per_week": tally.sales[run.stores.own].sum() / tally.weeks,
            "effective_sample_share": tables["learning"]["effective_share"].tail(100).mean(),
            "temperature": run.settings.awac_temperature,
            "customers": len(run.customers),
            "stores": int(run.stores.open.sum()),
            "steps": len(history),
            "review_weeks": tally.weeks,
            "trips_from_step": first_step,
        }
    seconds, run.seconds = run.seconds, before
    return ShoppingResult.build(
        setup.city,
        run.settings,
        seed=run.seed,
        seconds=seconds,
        measures=measures,
        tables=tables,
        generated=setup.generated,
        imputed=setup.imputed,
        notes=[*setup.notes, *_notes(run, first_step)],
    )


def _tables(run: Simulation, scorer: Scorer, tally: Tally) -> dict[str, pd.DataFrame]:
    city, customers, stores, weeks = run.setup.city, run.customers, run.stores, tally.weeks
    by_store = stores.table().assign(
        trips_per_week=tally.visits.sum(axis=0) / weeks,
        sales_per_week=tally.sales / weeks,
        market_share=tally.sales / (tally.sales.sum() or 1),
    )
    by_customer = (
        customers.table()
        .rename(columns=lambda name: f"usual_{name}" if name.endswith(("week", "share")) else name)
        .assign(
            trips_per_week=tally.trips / weeks,
            km_per_week=tally.km / weeks,
            spend_per_week=tally.spend / weeks,
            nearest_open_km=run.landscape.km[
                np.arange(len(customers)), run.landscape.nearest_store
            ],
            mean_reward=tally.reward / weeks / WEEK,
            optimal_reward=scorer.optimum.reward_per_step,
        )
    )
    width_m = run.settings.hexagon_m
    tables = {
        "clusters": run.setup.typology.table(),
        "stores": gpd.GeoDataFrame(by_store, geometry=shapely.points(stores.xy), crs=city.crs),
        "customers": by_customer,
        "hexagons": hexagon_map(
            customers.xy, tally.visits, stores.ids, width_m, city.boundary, city.crs
        ),
        "steps": run.curves(),
        "learning": pd.DataFrame(run.updates, columns=["step", *Losses._fields], dtype=float),
    }
    if scorer.yardstick:
        tables["behaviour"] = scorer.yardstick.compare(simulated_habits(run.landscape, tally))
        tables["replication"] = replication(tables["behaviour"])
    return tables


def _pricing(name: str, run: Simulation, history: History, steps: int) -> dict[str, Any]:
    last = history.steps_table(run.landscape, len(history) - steps)
    shares = last[list(STRATEGIES)].mean()
    return {"pricing": name, **shares, "sales_per_week": last["sales"].mean() * WEEK}


def _baselines(
    run: Simulation,
    scorer: Scorer,
    review: int,
    methods: list[dict[str, Any]],
    pricing: list[dict[str, Any]],
    tables: dict[str, pd.DataFrame],
    progress: bool,
) -> dict[str, float]:
    """Add each baseline's row to `methods` or `pricing`, and return those for the summary."""
    landscape, evidence, actor = run.landscape, run.setup.evidence, run.shoppers.awac.actor
    weeks = BASELINE_CUSTOMER_WEEKS // len(run.customers)
    measured = max(min(review, weeks * WEEK), FOUR_WEEKS)
    steps = 2 * FOUR_WEEKS + measured  # routines settle first
    nearest = best_routines(landscape, landscape.nearest_store)
    rules: dict[str, baselines.Rule] = {
        "Exact optimum": scorer.optimum.choose,
        "Nearest store, best timing": nearest.choose,
        "Nearest store, usual pace": baselines.nearest_store(landscape),
    }
    with progress_bar("Baselines", 8, show=progress) as bar:
        if evidence is None:
            rules["Huff, not fitted"] = baselines.huff_choice(
                landscape, baselines.TEXTBOOK_EXPONENTS
            )
        else:
            exponents, errors = baselines.fitted_exponents(evidence, landscape)
            columns = {"variable": VARIABLES, "exponent": exponents, "standard_error": errors}
            tables["huff"] = pd.DataFrame(columns)
            rules["Fitted Huff"] = baselines.huff_choice(landscape, exponents)
            clone = Shoppers(landscape, evidence, run.seed, view=run.shoppers.view)
            clone.pretrain(imitate=True)
            rules["Behaviour cloning"] = lambda market: clone.view.choose(clone.awac.actor, market)
        bar.update()
        for name, rule in rules.items():
            history = baselines.simulate(landscape, rule, steps, run.seed)
            likeness = scorer.likeness(history.tally(landscape, measured))
            methods.append({"method": name, **scorer.last_four_weeks(history), **likeness})
            bar.update()
        view, chance = run.shoppers.view, epsilon(run.settings, run.market.step)
        for name in ("random", "normal"):
            history = baselines.simulate(
                landscape,
                lambda market: view.choose(actor, market, chance),
                steps,
                run.seed,
                random_prices=name == "random",
            )
            pricing.append(_pricing(name, run, history, measured))
            bar.update()
    total, median = shares_of_optimal(nearest.reward_per_step, scorer.optimum.reward_per_step)
    return {"nearest_share_of_optimal": total, "nearest_median_share_of_optimal": median}


def _notes(run: Simulation, first_step: int) -> Iterator[str]:
    evidence = run.setup.evidence
    if evidence is not None and evidence.held_out is None:
        yield "No weeks were held out: behaviour is compared with the weeks it was learned from."
    if evidence is not None and (run.stores.open & ~run.stores.own & ~evidence.stores.open).any():
        yield "The log has no trips to the rivals, so its distances are not this market's."
    if evidence is not None and (beyond := run.shoppers.log_view.unlisted(evidence.training)):
        yield f"In the log, {beyond:,} trips beyond the shortlist count as trips to its last store."
    if not run.stores.table().equals(run.setup.stores.table()):
        yield "Stores changed during the run. The optimum and the baselines are for the last ones."
    if first_step:
        yield f"The trips table starts at step {first_step:,}; earlier steps are kept as totals."
