"""A run as a summary, tables and rasters."""

from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Layer, Mask
from townlab.city.grid import Raster
from townlab.city.land import NO_CLASS
from townlab.growth.data.cells import distance_to_centre_m, neighbour_sum
from townlab.growth.equations import Verdict
from townlab.growth.evaluate.comparison import standing
from townlab.growth.evaluate.scoring import NOT_SCORED, Scorer, compactness, ratio
from townlab.growth.extensions.rules import developer_for
from townlab.growth.report.contents import Ground, layer_names
from townlab.growth.report.forecast import forecast
from townlab.growth.report.notes import notes
from townlab.growth.report.record import Record
from townlab.growth.report.result import GrowthResult
from townlab.growth.settling import Sites
from townlab.hooks import Hook

RULES = {
    Verdict.PROTECTED: "protected",
    Verdict.NO_NEIGHBOURS: "too few residential neighbours",
    Verdict.FEW_CHOOSERS: "too few choosers",
}


def conclude(record: Record, share_of_runs: Layer | None) -> GrowthResult:
    """The result of a finished run, scored if the end year has a map."""
    began = perf_counter()
    inputs, scorer = record.inputs, record.comparison.scorer
    fit, new, maps = inputs.fit, record.new_residential(), rasters(record)
    ahead = forecast(record, new)
    maps["probability"] = Raster(ahead.probability, fit.land.grid)
    if share_of_runs is not None:
        maps["share_of_runs"] = Raster(share_of_runs, fit.land.grid)
    groups = _who_settles_where(record, maps, new)
    tables = {
        "groups": groups,
        "preferences": fit.preferences.table(),
        "shap": fit.preferences.curves,
        "calibration": pd.DataFrame(
            inputs.utility_rule.slopes.items(), columns=["part", "log_odds_per_unit"]
        ),
        "rounds": pd.DataFrame(record.round_log),
        "passes": pd.DataFrame(record.pass_log),
        **ahead.tables,
    }
    tables["refusals"] = _refusals(record, tables["passes"])
    measures = {
        "start": inputs.years[0],
        "end": inputs.years[-1],
        "demand": "people" if inputs.demand.cells is None else "cells",
        "demand_source": inputs.demand.source,
        "new_cells": int(new.sum()),
        "nominal_people": record.nominal_people,
        "count_unit": record.count_unit,
        **{name: int(groups[name].sum()) for name in ("newcomers", "placed", "unplaced")},
        "rounds": record.settings.rounds,
        "passes": record.periods[-1].passes,
        **record.calibrated,
        "calibrated_on": fit.past.name,
        "preference_target": fit.preferences.target,
        "blocked_r2": float(pd.Series(fit.preferences.blocked_r2).mean()),
        **compactness(new, inputs.at_start.homes),
        **ahead.measures,
    }
    if scorer is not None:
        scores, tables["methods"], tables["tolerance"] = _validation(record, scorer)
        measures |= scores
    if share_of_runs is not None:
        measures |= _agreement_of_seeds(share_of_runs, scorer)
    has_people = bool(fit.land.population)
    return GrowthResult.build(
        inputs.city,
        record.settings,
        seed=inputs.seed,
        seconds=record.seconds + perf_counter() - began,
        measures=measures,
        tables=tables,
        used=record.used,
        rasters=maps,
        imputed=[] if has_people else ["land.population"],
        notes=notes(record, measures, tables),
    )


def _validation(
    record: Record, scorer: Scorer
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """Score the agents, and each baseline given the same land and the same number of cells."""
    homes, comparison = record.inputs.at_start.homes, record.comparison
    predictions = comparison.predictions(record.new_residential())
    scores, tolerance = {}, []
    for method, cells in predictions.items():
        scores[method] = scorer.agreement(cells) | scorer.matches(cells, record.settings.close_m)
        scores[method] |= compactness(cells, homes)
        tolerance += [(method, *point) for point in scorer.by_tolerance(cells).items()]
    shown = ["figure_of_merit", "quantity_disagreement", "allocation_disagreement", "mac_n"]
    methods = pd.DataFrame([{"method": method, **row} for method, row in scores.items()])
    measures = scores[comparison.agents] | {
        "observed_cells": int(scorer.observed.sum()),
        "observed_compactness": compactness(scorer.observed, homes)["compactness"],
        **standing(comparison.merits(predictions)),
    }
    return (
        measures,
        methods[["method", *shown, "mac_p", "compactness"]],
        pd.DataFrame(tolerance, columns=["method", "tolerance_m", "figure_of_merit"]),
    )


def _agreement_of_seeds(share_of_runs: Layer, scorer: Scorer | None) -> dict[str, float]:
    """How far the seeds agree, and how well the cells that they agree on match the real map."""
    always, never = share_of_runs == 1, share_of_runs == 0
    measures: dict[str, float] = {"cells_in_every_run": int(always.sum())}
    if scorer is not None:
        sure, ever = scorer.agreement(always), scorer.agreement(~never)
        measures["every_run_hit_share"] = ratio(sure["hits"], sure["hits"] + sure["false_alarms"])
        measures["no_run_miss_share"] = ratio(ever["misses"], ever["hits"] + ever["misses"])
    return measures


def _who_settles_where(record: Record, maps: dict[str, Raster], new: Mask) -> pd.DataFrame:
    """For each group: how many came, how many live on new land, and how far out."""
    start = record.inputs.at_start
    to_centre_m = distance_to_centre_m(start.homes, start.land.grid)
    unplaced = np.sum([period.waiting for period in record.periods], axis=0)
    rows = []
    layers = layer_names("residents", record.inputs.fit.groups)
    for (group, layer), without_home in zip(layers.items(), unplaced.tolist(), strict=True):
        residents = maps[layer].values
        placed = int(residents.sum())
        metres = float((residents * to_centre_m).sum())
        rows.append(
            {
                "group": group,
                "newcomers": placed + without_home,
                "placed": placed,
                "unplaced": without_home,
                "on_new_land": int(residents[new].sum()),
                "mean_km_to_centre": metres / placed / 1000 if placed else None,
                "unit": record.count_unit,
            }
        )
    return pd.DataFrame(rows).astype({"mean_km_to_centre": float})


def _refusals(record: Record, passes: pd.DataFrame) -> pd.DataFrame:
    """Why the open cells stayed open, and how many choices each rule refused in last rounds."""
    now = record.periods[-1]
    built = now.town.homes | now.new_residential()
    left = ~built & (now.town.capacity > 0)
    capacity, neighbours = now.town.capacity[left], neighbour_sum(built.astype(np.uint8))[left]
    full = Sites(np.flatnonzero(left), capacity, capacity, neighbours, now.town.protected[left])
    verdicts = developer_for(record.settings, now.town)(full)
    # A cell that would be accepted when fully chosen lacked only choosers.
    verdicts[verdicts == Verdict.ACCEPTED] = Verdict.FEW_CHOOSERS
    developer = record.settings.developer
    rules = RULES | ({Verdict.OWN_RULE: str(developer)} if isinstance(developer, Hook) else {})
    last = passes[passes["round"] == now.round]
    rows = [
        (rule, int((verdicts == verdict).sum()), int(last[verdict.name.lower()].sum()))
        for verdict, rule in rules.items()
    ]
    return pd.DataFrame(rows, columns=["rule", "cells_left_open", "choices_refused"])


def rasters(record: Record) -> dict[str, Raster]:
    """Every map of the run as it stands. docs/growth.md lists them."""
    at_start, periods, scorer = record.inputs.at_start, record.periods, record.comparison.scorer
    land, now = at_start.land, periods[-1]
    town, new = periods[0].town, record.new_residential()
    habitable = town.homes | (town.capacity > 0)

    ground = np.where(habitable, Ground.OPEN, Ground.OTHER).astype(np.uint8)
    ground[habitable & town.protected] = Ground.PROTECTED
    ground[town.homes] = Ground.HOME
    ground[land.maps[land.years[-1]] == NO_CLASS] = NOT_SCORED
    marked = {"land": ground}
    if scorer is not None:
        marked["errors"] = scorer.errors(new)

    def where_habitable(values: NDArray[Any]) -> NDArray[np.float32]:
        return np.where(habitable, values, np.float32("nan")).astype(np.float32, copy=False)

    maps: dict[str, NDArray[Any]] = {
        "new_residential": new.astype(np.uint8),
        "capacity": where_habitable(town.capacity),
    }
    if len(record.inputs.years) > 2:
        years = [period.year * period.new_residential() for period in periods]
        maps["converted_by"] = np.max(years, axis=0).astype(np.int32)
    stacks = {
        "residents": record.residents(),
        "attractiveness": where_habitable(at_start.attractiveness),
        "utility": where_habitable(town.utility),
        "attraction": where_habitable(now.attraction),
    }
    for kind, stack in stacks.items():
        maps |= zip(layer_names(kind, record.inputs.fit.groups).values(), stack, strict=True)
    drivers = at_start.drivers
    maps |= zip(layer_names("driver", list(drivers)).values(), drivers.values(), strict=True)
    return {name: Raster(values, land.grid) for name, values in maps.items()} | {
        name: Raster(values, land.grid, NOT_SCORED) for name, values in marked.items()
    }
