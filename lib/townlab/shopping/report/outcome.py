"""From a finished simulation to its result: measures, tables, baselines and notes."""

from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from townlab.errors import InputError
from townlab.privacy import LEAST_PEOPLE
from townlab.rl.awac import Losses
from townlab.shopping.control.inspection import effective_sample_share, map_of, notes
from townlab.shopping.control.state import SimulationState, check_shareable, timed
from townlab.shopping.data.pooling import map_width
from townlab.shopping.evaluate import baselines
from townlab.shopping.evaluate.hexagons import competition
from townlab.shopping.evaluate.history import Tally
from townlab.shopping.evaluate.scoring import ObservedHabits, Scorer, replication
from townlab.shopping.market import STRATEGIES
from townlab.shopping.report.result import ShoppingResult

SHARES = ("share_of_optimal", "median_share_of_optimal")


def result(self: SimulationState, *, progress: bool = False) -> ShoppingResult:
    """Measure the run so far. It can go on afterwards."""
    if not len(self.history):
        raise InputError("The model has made no step yet, so there is nothing to measure.")
    check_shareable(self)
    before = self.seconds
    with timed(self):
        measures, tables, more_notes = _measure(self, progress)
    seconds, self.seconds = self.seconds, before
    return ShoppingResult.build(
        self.setup.city,
        self.settings,
        seed=self.seed,
        seconds=seconds,
        measures=measures,
        tables=tables,
        used=self.setup.used,
        generated=self.setup.generated,
        imputed=self.setup.imputed,
        notes=[*notes(self), *more_notes],
    )


def _measure(
    run: SimulationState, progress: bool
) -> tuple[dict[str, Any], dict[str, pd.DataFrame], list[str]]:
    """The summary's measures, the tables, and notes on how they were made."""
    settings, evidence, geography, history = (
        run.settings,
        run.setup.evidence,
        run.geography,
        run.history,
    )
    habits = ObservedHabits.of(evidence, geography) if evidence else None
    scorer = Scorer.of(run.market.reward, habits)
    review = history.review_steps(settings.review_weeks)
    compared = baselines.compared_steps(review, len(run.customers))
    tally = history.tally(geography, review)
    recent = tally if compared == review else history.tally(geography, compared)

    measures: dict[str, Any] = {**scorer.last_four_weeks(history), **scorer.likeness(recent)}
    tables = _tables(run, tally)
    if habits and len(behaviour := habits.compare(habits.simulated(geography, recent))):
        tables |= {"behaviour": behaviour, "replication": replication(behaviour)}
    tables["trips"], first_step = history.trips_table(geography)

    others = baselines.BaselineScores()
    if settings.baselines:
        frozen = baselines.frozen_at(settings, run.market.step)
        others = baselines.score_baselines(
            run.customer_learner, frozen, evidence, scorer, compared, progress
        )
    name = " + ".join(settings.hooks.values()) or f"AWAC, {settings.mode}"
    priced = baselines.pricing_row(f"{settings.pricing} (this run)", geography, history, compared)
    rewards = ("mean_reward",) if scorer.optimum is None else SHARES
    tables |= others.tables
    tables["scores"] = pd.DataFrame([{"method": name, **measures}, *others.methods])
    tables["pricing"] = pd.DataFrame([priced, *others.pricing])
    shown = ["method", *rewards, "trips_per_week", "mean_trip_km", "replicated"]
    tables["methods"] = tables["scores"].filter(shown)

    measures |= others.measures
    if habits:
        measures["log_trips_per_week"] = habits.observed.at["all", "trips_per_week"]
        measures["log_mean_trip_km"] = habits.observed.at["all", "distance_km"]
    measures |= competition(run.customers.xy, tally.visits, settings.hexagon_m)
    reviewed = baselines.pricing_row("", geography, history, review)
    measures |= {f"share_{name}": reviewed[name] for name in STRATEGIES}
    measures |= {
        "optimal_reward": scorer.optimum.reward_per_step.mean() if scorer.optimum else np.nan,
        "sales_per_week": reviewed["sales_per_week"],
        "own_sales_per_week": tally.sales[run.stores.own].sum() / tally.weeks,
        "effective_sample_share": effective_sample_share(run),
        "temperature": settings.awac_temperature,
        "customers": len(run.customers),
        "stores": int(run.stores.open.sum()),
        "steps": len(history),
        "review_weeks": tally.weeks,
        "compared_weeks": recent.weeks,
        "trips_from_step": first_step,
    }
    return measures, tables, [*others.notes, *_notes(run, habits, first_step)]


def _tables(run: SimulationState, tally: Tally) -> dict[str, pd.DataFrame]:
    city, stores, weeks = run.setup.city, run.stores, tally.weeks
    by_store = stores.table().assign(
        trips_per_week=tally.visits.sum(axis=0) / weeks,
        sales_per_week=tally.sales / weeks,
        market_share=tally.sales / (tally.sales.sum() or 1),
    )
    return {
        "clusters": run.setup.typology.table(),
        "stores": gpd.GeoDataFrame(by_store, geometry=shapely.points(stores.xy), crs=city.crs),
        "customers": _customers(run, tally),
        "hexagons": map_of(run, tally.visits),
        "steps": run.history.shared_steps_table(run.geography),
        "learning": pd.DataFrame(
            run.customer_learner.updates, columns=["step", *Losses._fields], dtype=float
        ),
    }


def _customers(run: SimulationState, tally: Tally) -> pd.DataFrame:
    """One row a customer. Whatever depends on the home is taken at its hexagon's centre."""
    coarse, weeks = run.geography.coarse, tally.weeks
    table, km = coarse.customers.table(), run.history.shared_km(run.geography)
    table["nearest_km"] = coarse.travel.nearest_km(coarse.customers, run.setup.stores.chain)
    table["income"] = coarse.income
    usual = {name: f"usual_{name}" for name in table if name.endswith(("week", "share"))}
    return table.rename(columns=usual).assign(
        trips_per_week=tally.trips / weeks,
        km_per_week=np.einsum("ns,ns->n", tally.visits, km, dtype=float) / weeks,
        spend_per_week=tally.spend / weeks,
        nearest_open_km=coarse.km[np.arange(len(table)), coarse.nearest_store],
    )


def _notes(run: SimulationState, habits: ObservedHabits | None, first_step: int) -> Iterator[str]:
    evidence = run.setup.evidence
    if not run.market.reward.BUILT_IN:
        yield (
            f"The optimum of your reward, {run.settings.reward}, is not known, so there is no "
            "share_of_optimal and no baseline with the best timing. Compare mean_reward instead."
        )
    if evidence is not None and evidence.held_out is None:
        yield "No weeks were held out: behaviour is compared with the weeks it was learned from."
    if evidence is not None and (~evidence.stores.own & ~evidence.stores.open).any():
        yield "The log has no trips to the rivals, so its distances are not this market's."
    if evidence is not None and habits is None:
        yield "Too few customers shopped in the held-out weeks to compare with the log."
    if habits and (hidden := len(habits.training) - len(habits.observed)):
        yield (
            f"{hidden} clusters are not compared with the log, so that no figure describes fewer "
            f"than {LEAST_PEOPLE} customers."
        )
    if (width_m := map_width(run.settings.hexagon_m)) != run.settings.hexagon_m:
        yield f"Maps use hexagons of {width_m:,.0f} m, the finest that may be shown."
    if not run.stores.table().equals(run.setup.stores.table()):
        yield "Stores changed during the run. The optimum and the baselines are for the last ones."
    yield from run.settings.notes_on_changes(run.market.reward.settings)
    if first_step:
        yield f"The trips table starts at step {first_step:,}; earlier steps are kept as totals."
