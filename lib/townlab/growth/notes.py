"""What a reader must know about a run: who won, what was assumed, and what was left out."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from townlab.city.land import NO_CLASS
from townlab.errors import some
from townlab.growth import comparison
from townlab.growth.drivers import is_circular

if TYPE_CHECKING:
    from townlab.growth.model import GrowthModel

type Measures = Mapping[str, Any]


def notes(
    model: "GrowthModel", measures: Measures, tables: Mapping[str, pd.DataFrame]
) -> list[str]:
    """The run's notes, with the verdict first."""
    return [
        *_on_scores(model, measures, tables),
        *_on_demand(model, measures, tables["refusals"]),
        *_on_people(model),
        *_on_the_fit(model),
        *_on_replicates(model, measures),
        *model.settings.notes_on_changes(model.first_settings),
    ]


def _on_scores(
    model: "GrowthModel", measures: Measures, tables: Mapping[str, pd.DataFrame]
) -> Iterator[str]:
    start, end, land = model.years[0], model.years[-1], model.city.need("land", "scoring")
    if model.scorer is None:
        yield f"There is no map of {end}, so this forecast is not scored or compared with a rule."
        return
    yield f"{comparison.finding(comparison.merits_of(tables['methods']))}."
    if (measures["ratio_to_best_baseline"] or 0) > 1:
        yield "That lead is from one seed. Compare several seeds before you rely on it."
    observed, new_cells = measures["observed_cells"], measures["new_cells"]
    if abs(new_cells - observed) > 0.1 * observed:
        yield (
            f"{observed:,} cells really converted, against {new_cells:,} here, so every score "
            f"mixes errors of quantity and of location. To judge location alone, set new_cells "
            f"to {observed}."
        )
    before, after = land.is_residential(start), land.is_residential(end)
    gained = after & ~before & (land.maps[start] != NO_CLASS)
    if unscored := int((gained & ~model.scorer.scored).sum()):
        yield (
            f"{unscored:,} cells were built on protected or unconvertible land in {start}–{end}. "
            "The model cannot build there, and the scores leave them out."
        )
    if lost := int((before & ~after & (land.maps[end] != NO_CLASS)).sum()):
        yield (
            f"{lost:,} of the {int(before.sum()):,} residential cells of {start} are not "
            f"residential in {end}. The model and the scores count only gains."
        )


def _on_demand(model: "GrowthModel", measures: Measures, refusals: pd.DataFrame) -> Iterator[str]:
    demand, new_cells = model.demand, measures["new_cells"]
    amount = demand.people if demand.cells is None else demand.cells
    unit = model.count_unit if demand.cells is None else "cells"
    yield f"Demand: {amount:,} {unit} ({demand.source.replace('people', unit)})."
    by_rule = ", ".join(f"{rule} {cells:,}" for rule, cells, _ in refusals.itertuples(index=False))
    if amount and not new_cells:
        housed = " The spare room in existing homes housed everyone."
        enough = demand.cells is None and not measures["unplaced"]
        yield f"Nothing converted.{housed * enough} Cells left open, by rule: {by_rule}."
    elif new_cells < (demand.cells or 0):
        yield f"Only {new_cells:,} cells converted. Cells left open, by rule: {by_rule}."
    if measures["unplaced"]:
        yield (
            f"{measures['unplaced']:,} of {measures['newcomers']:,} {model.count_unit} "
            "were not placed."
        )
    if measures["passes"] >= model.settings.max_passes:
        yield f"The last round reached the limit of {model.settings.max_passes:,} passes."


def _on_people(model: "GrowthModel") -> Iterator[str]:
    start, population = model.fit.start, model.fit.land.population
    if not population:
        assumed = (
            f"There is no population map up to {start}, so each home cell is taken to hold "
            f"{model.settings.people_per_cell:g} {model.city.count_unit} (people_per_cell)."
        )
        if model.nominal_people:
            yield f"{assumed} Every count of people is nominal, and is no estimate for this city."
        else:
            yield f"{assumed} The number of new cells rests on that assumption."
        return
    if max(population) < start:
        yield f"The population of {max(population)} stands in for that of {start}."
    if model.demand.cells:
        yield "The count of newcomers is the model's: those whom new cells and spare room took."


def _on_the_fit(model: "GrowthModel") -> Iterator[str]:
    fit = model.fit
    if fit.change is None and model.settings.utility == "blend":
        yield "There is no earlier growth to learn from, only where homes stand."
    r2 = dict(zip(fit.groups, fit.preferences.blocked_r2, strict=True))
    if failed := [group for group, value in r2.items() if not value > 0]:
        whose = "" if len(failed) == len(r2) else f" of {some(failed)}"
        yield f"The drivers do not predict held-out blocks, so distrust the preferences{whose}."
    elif is_circular(fit.preferences.target, fit.preferences.drivers):
        yield (
            "The preferences predict the residential share from the distance to built land. Both "
            "come from one map, so their R² is no evidence about what residents like."
        )


def _on_replicates(model: "GrowthModel", measures: Measures) -> Iterator[str]:
    if "cells_in_every_run" not in measures:
        return
    yield (
        f"The map named probability is the share of {model.settings.replicates} seeds in which "
        "a cell converts. It is not the probability that the cell is really built on. All else "
        "is from the first seed."
    )
    built, unforeseen = (measures.get(f"{key}_share") for key in ("every_run_hit", "no_run_miss"))
    if pd.notna(built) and pd.notna(unforeseen):
        yield (
            f"Of the cells that convert with every seed, {built:.0%} were really built on. "
            f"{unforeseen:.0%} of the real growth is on cells that convert with no seed."
        )
