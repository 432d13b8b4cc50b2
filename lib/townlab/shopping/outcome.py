"""From a finished simulation to its result: measures, tables and the baselines beside them."""

from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.errors import InputError
from townlab.privacy import LEAST_PEOPLE
from townlab.rl.awac import Losses
from townlab.shopping.behaviour import Yardstick, replication
from townlab.shopping.contest import Contest, compared_steps, contest, pricing_row
from townlab.shopping.hexagons import competition, hexagon_map
from townlab.shopping.history import Tally
from townlab.shopping.market import STRATEGIES
from townlab.shopping.optimum import best_routines
from townlab.shopping.pooling import map_width
from townlab.shopping.result import ShoppingResult
from townlab.shopping.scoring import Scorer
from townlab.shopping.setting_up import incomes
from townlab.shopping.simulation import Simulation

SHOWN = ("share_of_optimal", "median_share_of_optimal", "trips_per_week", "mean_trip_km")


def conclude(run: Simulation, progress: bool = False) -> ShoppingResult:
    """Measure a simulation without changing it."""
    if not len(run.history):
        raise InputError("The model has made no step yet, so there is nothing to measure.")
    run.check_shareable()
    setup, landscape, history, before = run.setup, run.landscape, run.history, run.seconds
    with run.working():
        yardstick = Yardstick.of(setup.evidence, landscape) if setup.evidence else None
        scorer = Scorer(landscape, best_routines(landscape), yardstick)
        review = history.review_steps(run.settings.review_weeks)
        tally = history.tally(landscape, review)
        compared = compared_steps(review, len(run.customers))
        recent = tally if compared == review else history.tally(landscape, compared)
        measures: dict[str, Any] = {**scorer.last_four_weeks(history), **scorer.likeness(recent)}
        tables = _tables(run, tally)
        if yardstick and len(
            behaviour := yardstick.compare(yardstick.simulated(landscape, recent))
        ):
            tables |= {"behaviour": behaviour, "replication": replication(behaviour)}
        tables["trips"], first_step = history.trips_table(landscape)
        learner = {"method": f"AWAC, {run.settings.mode}", **measures}
        priced = pricing_row(f"{run.settings.pricing} (this run)", landscape, history, compared)
        others = Contest()
        if run.settings.baselines:
            others = contest(run, scorer, compared, progress)
        measures, tables = measures | others.measures, tables | others.tables
        tables["scores"] = pd.DataFrame([learner, *others.methods])
        tables["pricing"] = pd.DataFrame([priced, *others.pricing])
        tables["methods"] = tables["scores"].filter(["method", *SHOWN, "replicated"])
        if yardstick:
            measures["log_trips_per_week"] = yardstick.observed.at["all", "trips_per_week"]
            measures["log_mean_trip_km"] = yardstick.observed.at["all", "distance_km"]
        measures |= competition(run.customers.xy, tally.visits, run.settings.hexagon_m)
        reviewed = pricing_row("", landscape, history, review)
        measures |= {f"share_{name}": reviewed[name] for name in STRATEGIES}
        measures |= {
            "optimal_reward": scorer.optimum.reward_per_step.mean(),
            "sales_per_week": reviewed["sales_per_week"],
            "own_sales_per_week": tally.sales[run.stores.own].sum() / tally.weeks,
            "effective_sample_share": run.effective_sample_share,
            "temperature": run.settings.awac_temperature,
            "customers": len(run.customers),
            "stores": int(run.stores.open.sum()),
            "steps": len(history),
            "review_weeks": tally.weeks,
            "compared_weeks": recent.weeks,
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
        used=setup.used,
        generated=setup.generated,
        imputed=setup.imputed,
        notes=[*run.notes, *others.notes, *_notes(run, yardstick, first_step)],
    )


def _tables(run: Simulation, tally: Tally) -> dict[str, pd.DataFrame]:
    city, customers, stores, weeks = run.setup.city, run.customers, run.stores, tally.weeks
    by_store = stores.table().assign(
        trips_per_week=tally.visits.sum(axis=0) / weeks,
        sales_per_week=tally.sales / weeks,
        market_share=tally.sales / (tally.sales.sum() or 1),
    )
    width_m = run.settings.hexagon_m
    return {
        "clusters": run.setup.typology.table(),
        "stores": gpd.GeoDataFrame(by_store, geometry=shapely.points(stores.xy), crs=city.crs),
        "customers": _customers(run, tally),
        "hexagons": hexagon_map(
            customers.xy, tally.visits, stores.ids, width_m, city.boundary, city.crs
        ),
        "steps": run.history.shared_steps_table(run.landscape),
        "learning": pd.DataFrame(run.updates, columns=["step", *Losses._fields], dtype=float),
    }


def _customers(run: Simulation, tally: Tally) -> pd.DataFrame:
    """One row a customer. Whatever depends on the home is taken at its hexagon's centre."""
    coarse, city, weeks = run.landscape.coarse, run.setup.city, tally.weeks
    table, km = coarse.customers.table(), run.history.shared_km(run.landscape)
    table["nearest_km"] = coarse.travel.nearest_km(coarse.customers, run.setup.stores.chain)
    if "population.income" in run.setup.used:  # a zone's income would name the zone
        centres = gpd.GeoDataFrame(geometry=shapely.points(coarse.customers.xy), crs=city.crs)
        table["income"] = incomes(centres, city)
    usual = {name: f"usual_{name}" for name in table if name.endswith(("week", "share"))}
    return table.rename(columns=usual).assign(
        trips_per_week=tally.trips / weeks,
        km_per_week=np.einsum("ns,ns->n", tally.visits, km, dtype=float) / weeks,
        spend_per_week=tally.spend / weeks,
        nearest_open_km=coarse.km[np.arange(len(table)), coarse.nearest_store],
    )


def _notes(run: Simulation, yardstick: Yardstick | None, first_step: int) -> Iterator[str]:
    evidence = run.setup.evidence
    if evidence is not None and evidence.held_out is None:
        yield "No weeks were held out: behaviour is compared with the weeks it was learned from."
    if evidence is not None and (~evidence.stores.own & ~evidence.stores.open).any():
        yield "The log has no trips to the rivals, so its distances are not this market's."
    if evidence is not None and yardstick is None:
        yield "Too few customers shopped in the held-out weeks to compare with the log."
    if yardstick and (hidden := len(yardstick.training) - len(yardstick.observed)):
        yield (
            f"{hidden} clusters are not compared with the log, so that no figure describes fewer "
            f"than {LEAST_PEOPLE} customers."
        )
    if (width_m := map_width(run.settings.hexagon_m)) != run.settings.hexagon_m:
        yield f"Maps use hexagons of {width_m:,.0f} m, the finest that may be shown."
    if not run.stores.table().equals(run.setup.stores.table()):
        yield "Stores changed during the run. The optimum and the baselines are for the last ones."
    yield from run.settings.notes_on_changes(run.landscape.settings)
    if first_step:
        yield f"The trips table starts at step {first_step:,}; earlier steps are kept as totals."
