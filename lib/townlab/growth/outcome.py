"""A finished run as a summary, tables and notes."""

from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from townlab.arrays import Layer, Mask
from townlab.city.grid import Raster
from townlab.growth.baselines import top_cells
from townlab.growth.layers import layer_names
from townlab.growth.neighbourhood import distance_to_centre_m, neighbour_sum
from townlab.growth.result import AGENTS, GrowthResult
from townlab.growth.rules import Verdict, judge
from townlab.growth.scoring import Scorer, compactness

if TYPE_CHECKING:
    from townlab.growth.model import GrowthModel

RULES = {
    Verdict.PROTECTED: "protected",
    Verdict.NO_NEIGHBOURS: "too few residential neighbours",
    Verdict.FEW_CHOOSERS: "too few choosers",
}


def conclude(model: "GrowthModel", probability: Layer | None) -> GrowthResult:
    """Gather a finished model's outcome, and score it where the end year has a map."""
    began = perf_counter()
    fit, new, rasters = model.fit, model.new_residential(), model.rasters()
    if probability is not None:
        rasters["probability"] = Raster(probability, fit.land.grid)
    homes = fit.land.is_residential(fit.start)
    groups = _who_settles_where(model, rasters, new)
    tables = {
        "groups": groups,
        "preferences": fit.preferences.table(),
        "shap": fit.preferences.curves,
        "calibration": pd.DataFrame(fit.slopes.items(), columns=["part", "log_odds_per_unit"]),
        "rounds": pd.DataFrame(model.round_log),
        "passes": pd.DataFrame(model.pass_log),
    }
    tables["refusals"] = _refusals(model, tables["passes"])
    measures = {
        "start": model.years[0],
        "end": model.years[-1],
        "demand": "people" if model.demand.cells is None else "cells",
        "demand_source": model.demand.source,
        "new_cells": int(new.sum()),
        **{name: int(groups[name].sum()) for name in ("newcomers", "placed", "unplaced")},
        "rounds": model.settings.rounds,
        "passes": model.snapshot().passes,
        **model.calibrated,
        "calibrated_on": fit.calibrated_on,
        "preference_target": fit.preferences.target,
        "blocked_r2": float(np.mean(fit.preferences.blocked_r2)),
        **compactness(new, homes),
    }
    if model.scorer is not None:
        scores, tables["methods"], tables["tolerance"] = _validation(model, model.scorer, new)
        measures |= scores
    has_people = bool(fit.land.population)
    return GrowthResult.build(
        model.city,
        model.settings,
        seed=model.seed,
        seconds=model.seconds + perf_counter() - began,
        measures=measures,
        tables=tables,
        used=("land",),
        rasters=rasters,
        imputed=[] if has_people else ["land.population"],
        notes=_notes(model, measures, tables["refusals"]),
    )


def _validation(
    model: "GrowthModel", scorer: Scorer, new: Mask
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """Score the agents, and each baseline given the same land and the same number of cells."""
    land, start = model.fit.land, model.fit.start
    homes, allowed = land.is_residential(start), land.is_convertible(start) & ~model.protected
    rng = np.random.default_rng([model.seed, 1])
    maps = {AGENTS: new}
    for method, score in model.fit.baselines.items():
        maps[method] = top_cells(score, allowed, int(new.sum()), rng)

    scores, tolerance = {}, []
    for method, cells in maps.items():
        scores[method] = scorer.agreement(cells) | scorer.matches(cells, model.settings.close_m)
        scores[method] |= compactness(cells, homes)
        tolerance += [(method, *point) for point in scorer.by_tolerance(cells).items()]
    shown = ["figure_of_merit", "quantity_disagreement", "allocation_disagreement", "mac_n"]
    methods = pd.DataFrame([{"method": method, **row} for method, row in scores.items()])
    measures = scores[AGENTS] | {
        "observed_cells": int(scorer.observed.sum()),
        "observed_compactness": compactness(scorer.observed, homes)["compactness"],
        "figure_of_merit_xgboost": scores["XGBoost ranking"]["figure_of_merit"],
        "figure_of_merit_nearest": scores["nearest to built"]["figure_of_merit"],
        "figure_of_merit_random": scores["random"]["figure_of_merit"],
    }
    return (
        measures,
        methods[["method", *shown, "mac_p", "compactness"]],
        pd.DataFrame(tolerance, columns=["method", "tolerance_m", "figure_of_merit"]),
    )


def _who_settles_where(model: "GrowthModel", rasters: dict[str, Raster], new: Mask) -> pd.DataFrame:
    """For each group: how many came, how many live on new land, and how far out."""
    land = model.fit.land
    to_centre_m = distance_to_centre_m(land.is_residential(model.fit.start), land.grid)
    unplaced = np.sum([outcome.waiting for outcome in (*model.earlier, model.snapshot())], axis=0)
    rows = []
    layers = layer_names("residents", model.groups)
    for (group, layer), homeless in zip(layers.items(), unplaced.tolist(), strict=True):
        residents = rasters[layer].values
        placed = int(residents.sum())
        metres = float((residents * to_centre_m).sum())
        rows.append(
            {
                "group": group,
                "newcomers": placed + homeless,
                "placed": placed,
                "unplaced": homeless,
                "on_new_land": int(residents[new].sum()),
                "mean_km_to_centre": metres / placed / 1000 if placed else None,
            }
        )
    return pd.DataFrame(rows).astype({"mean_km_to_centre": float})


def _refusals(model: "GrowthModel", passes: pd.DataFrame) -> pd.DataFrame:
    """Why the open cells stayed open, and how many choices each rule refused in last rounds."""
    now = model.snapshot()
    built = now.town.homes | now.new_residential()
    left = ~built & (now.town.capacity > 0)
    verdicts = judge(
        now.town.protected[left],
        neighbour_sum(built.astype(np.uint8))[left],
        np.zeros(left.sum()),
        min_neighbours=model.settings.min_neighbours,
        min_demand_share=1,  # a cell that passes the other rules lacked only choosers
    )
    last = passes[passes["round"] == now.round]
    rows = [
        (rule, int((verdicts == verdict).sum()), int(last[verdict.name.lower()].sum()))
        for verdict, rule in RULES.items()
    ]
    return pd.DataFrame(rows, columns=["rule", "cells_left_open", "choices_refused"])


def _notes(model: "GrowthModel", measures: dict[str, Any], refusals: pd.DataFrame) -> list[str]:
    demand, settings, new_cells = model.demand, model.settings, measures["new_cells"]
    amount = demand.people if demand.cells is None else demand.cells
    notes = [f"Demand: {amount:,} {measures['demand']} ({demand.source})."]
    by_rule = ", ".join(f"{rule} {cells:,}" for rule, cells, _ in refusals.itertuples(index=False))
    if amount and not new_cells:
        housed = " The spare room in existing homes housed everyone."
        enough = demand.cells is None and not measures["unplaced"]
        notes.append(f"Nothing converted.{housed * enough} Cells left open, by rule: {by_rule}.")
    elif new_cells < (demand.cells or 0):
        notes.append(f"Only {new_cells:,} cells converted. Cells left open, by rule: {by_rule}.")
    if measures["unplaced"]:
        notes.append(f"{measures['unplaced']:,} of {measures['newcomers']:,} found no home.")
    if measures["passes"] >= settings.max_passes:
        notes.append(f"The last round reached the limit of {settings.max_passes:,} passes.")
    if not model.fit.land.population:
        notes.append(
            f"No population up to {model.fit.start}: every home cell is taken to hold "
            f"{settings.people_per_cell:g} people, so counts of people are nominal."
        )
    if model.fit.change is None and settings.utility == "blend":
        notes.append("There is no earlier growth to learn from, only where homes stand.")
    if settings.replicates > 1:
        notes.append(
            f"The probability map shows how {settings.replicates} seeds differ, not how likely "
            "the model is to be right. All else is from the first seed."
        )
    if measures["blocked_r2"] < 0:
        notes.append("The drivers do not predict held-out blocks, so distrust the preferences.")
    observed = measures.get("observed_cells")
    if observed is not None and abs(new_cells - observed) > 0.1 * observed:
        notes.append(
            f"{observed:,} cells really converted, against {new_cells:,} here, which lowers every "
            f"method's figure of merit. To judge location alone, set new_cells to {observed}."
        )
    return notes + settings.notes_on_changes(model.first_settings)
