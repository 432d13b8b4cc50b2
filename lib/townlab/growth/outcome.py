"""A finished run as a summary and tables."""

from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from townlab.arrays import Layer, Mask
from townlab.city.grid import Raster
from townlab.growth.comparison import AGENTS, standing
from townlab.growth.layers import layer_names
from townlab.growth.neighbourhood import distance_to_centre_m, neighbour_sum
from townlab.growth.notes import notes
from townlab.growth.result import GrowthResult
from townlab.growth.rules import Verdict, judge
from townlab.growth.scoring import Scorer, compactness, ratio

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
        "nominal_people": model.nominal_people,
        "count_unit": model.count_unit,
        **{name: int(groups[name].sum()) for name in ("newcomers", "placed", "unplaced")},
        "rounds": model.settings.rounds,
        "passes": model.snapshot().passes,
        **model.calibrated,
        "calibrated_on": fit.calibrated_on,
        "preference_target": fit.preferences.target,
        "blocked_r2": float(pd.Series(fit.preferences.blocked_r2).mean()),
        **compactness(new, homes),
    }
    if model.scorer is not None:
        scores, tables["methods"], tables["tolerance"] = _validation(model, model.scorer)
        measures |= scores
    if probability is not None:
        measures |= _agreement_of_seeds(probability, model.scorer)
    has_people = bool(fit.land.population)
    return GrowthResult.build(
        model.city,
        model.settings,
        seed=model.seed,
        seconds=model.seconds + perf_counter() - began,
        measures=measures,
        tables=tables,
        used=model.used,
        rasters=rasters,
        imputed=[] if has_people else ["land.population"],
        notes=notes(model, measures, tables),
    )


def _validation(
    model: "GrowthModel", scorer: Scorer
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """Score the agents, and each baseline given the same land and the same number of cells."""
    homes = model.fit.land.is_residential(model.fit.start)
    scores, tolerance = {}, []
    for method, cells in model.predictions().items():
        scores[method] = scorer.agreement(cells) | scorer.matches(cells, model.settings.close_m)
        scores[method] |= compactness(cells, homes)
        tolerance += [(method, *point) for point in scorer.by_tolerance(cells).items()]
    shown = ["figure_of_merit", "quantity_disagreement", "allocation_disagreement", "mac_n"]
    methods = pd.DataFrame([{"method": method, **row} for method, row in scores.items()])
    measures = scores[AGENTS] | {
        "observed_cells": int(scorer.observed.sum()),
        "observed_compactness": compactness(scorer.observed, homes)["compactness"],
        **standing({method: row["figure_of_merit"] for method, row in scores.items()}),
    }
    return (
        measures,
        methods[["method", *shown, "mac_p", "compactness"]],
        pd.DataFrame(tolerance, columns=["method", "tolerance_m", "figure_of_merit"]),
    )


def _agreement_of_seeds(share_of_runs: Layer, scorer: Scorer | None) -> dict[str, float]:
    """How far the seeds agree, and how little their agreement says about the real map."""
    always, never = share_of_runs == 1, share_of_runs == 0
    measures: dict[str, float] = {"cells_in_every_run": int(always.sum())}
    if scorer is not None:
        sure, ever = scorer.agreement(always), scorer.agreement(~never)
        measures["every_run_hit_share"] = ratio(sure["hits"], sure["hits"] + sure["false_alarms"])
        measures["no_run_miss_share"] = ratio(ever["misses"], ever["hits"] + ever["misses"])
    return measures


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
                "unit": model.count_unit,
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
