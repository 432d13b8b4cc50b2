"""From a finished simulation to its result: measures, tables and the baselines beside them."""

from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.errors import InputError
from townlab.rl.awac import Losses
from townlab.shopping.behaviour import Yardstick, replication, simulated_habits
from townlab.shopping.clock import WEEK
from townlab.shopping.contest import Contest, contest, pricing_row
from townlab.shopping.hexagons import competition, hexagon_map
from townlab.shopping.history import Tally
from townlab.shopping.market import STRATEGIES
from townlab.shopping.optimum import best_routines
from townlab.shopping.result import ShoppingResult
from townlab.shopping.scoring import Scorer
from townlab.shopping.simulation import Simulation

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
        learner = {"method": f"AWAC, {run.settings.mode}", **measures}
        priced = pricing_row(f"{run.settings.pricing} (this run)", landscape, history, review)
        others = Contest()
        if run.settings.baselines:
            others = contest(run, scorer, review, progress)
        measures, tables = measures | others.measures, tables | others.tables
        tables["scores"] = pd.DataFrame([learner, *others.methods])
        tables["pricing"] = pd.DataFrame([priced, *others.pricing])
        tables["methods"] = tables["scores"].filter(["method", *SHOWN, "replicated"])
        if yardstick:
            measures["log_trips_per_week"] = yardstick.observed.at["all", "trips_per_week"]
            measures["log_mean_trip_km"] = yardstick.observed.at["all", "distance_km"]
        measures |= competition(run.customers.xy, tally.visits, run.settings.hexagon_m)
        measures |= {f"share_{name}": priced[name] for name in STRATEGIES}
        measures |= {
            "optimal_reward": scorer.optimum.reward_per_step.mean(),
            "sales_per_week": priced["sales_per_week"],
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
        used=("population", "stores", "customers", "transactions", "distances"),
        generated=setup.generated,
        imputed=setup.imputed,
        notes=[*setup.notes, *others.notes, *_notes(run, first_step)],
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


def _notes(run: Simulation, first_step: int) -> Iterator[str]:
    evidence = run.setup.evidence
    if evidence is not None and evidence.held_out is None:
        yield "No weeks were held out: behaviour is compared with the weeks it was learned from."
    if evidence is not None and (~evidence.stores.own & ~evidence.stores.open).any():
        yield "The log has no trips to the rivals, so its distances are not this market's."
    if evidence is not None and (beyond := run.shoppers.log_view.unlisted(evidence.training)):
        yield f"In the log, {beyond:,} trips beyond the shortlist count as trips to its last store."
    if not run.stores.table().equals(run.setup.stores.table()):
        yield "Stores changed during the run. The optimum and the baselines are for the last ones."
    yield from run.settings.notes_on_changes(run.landscape.settings)
    if first_step:
        yield f"The trips table starts at step {first_step:,}; earlier steps are kept as totals."
