"""How the land maps change from one date to the next, and which changes are implausible.

Homes are seldom pulled down, and a city's rate of growth seldom triples. Where the maps show
either, the cause is usually a classification error or a new mapping method.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from townlab.city.land import NO_CLASS, Land

LOST_SHARE = 0.02  # of the residential cells: a larger loss in one period is implausible
FLICKER_SHARE = 0.05  # of a period's new residential cells
REMAPPING_FACTOR = 3  # times the yearly rate of growth in every other period
MOST_CLASSES_SHOWN = 10


def transition_table(land: Land) -> pd.DataFrame:
    """For each period, the cells that go from one class to another, or stay in it."""
    rows = []
    for start, end in pairwise(land.years):
        known = (land.maps[start] != NO_CLASS) & (land.maps[end] != NO_CLASS)
        (before, sources), (after, targets) = (
            pd.factorize(land.maps[year][known], sort=True) for year in (start, end)
        )
        for pair, cells in (
            pd.Series(before * len(targets) + after).value_counts().sort_index().items()
        ):
            source, target = divmod(int(pair), len(targets))
            classes = land.class_name(sources[source]), land.class_name(targets[target])
            rows.append((start, end, *classes, cells, cells * land.cell_hectares))
    return pd.DataFrame(rows, columns=["start", "end", "from", "to", "cells", "hectares"])


def transition_matrices(table: pd.DataFrame) -> pd.DataFrame:
    """`transition_table` with a row for each period and earlier class, and a column for each later.

    The rarest classes are joined, if there are too many to read.
    """
    sizes = pd.concat([table.groupby(side)["cells"].sum() for side in ("from", "to")])
    common = sizes.groupby(level=0).sum().nlargest(MOST_CLASSES_SHOWN).index
    source, target = (
        table[side].where(table[side].isin(common), "other") for side in ("from", "to")
    )
    matrix = table.groupby(["start", "end", source, "to " + target])["cells"].sum()
    return matrix.unstack(fill_value=0).rename_axis(columns=None).reset_index()


def residential_change(land: Land) -> pd.DataFrame:
    """For each period: the residential cells at its start, and those gained, lost and regained."""
    rows, earlier = [], np.zeros(land.grid.shape, bool)
    for start, end in pairwise(land.years):
        known = (land.maps[start] != NO_CLASS) & (land.maps[end] != NO_CLASS)
        before, after = (land.is_residential(year) & known for year in (start, end))
        gained = after & ~before
        counted = before, gained, before & ~after, gained & earlier
        rows.append((start, end, *map(np.count_nonzero, counted)))
        earlier |= before
    return pd.DataFrame(rows, columns=["start", "end", "homes", "gained", "lost", "regained"])


def remapped_periods(change: pd.DataFrame) -> list[tuple[int, int]]:
    """The period, if any, that grew far faster than all others, and that also lost homes.

    A real boom removes no homes. A new mapping method moves cells both ways.
    """
    if len(change) < 2:
        return []
    rate = np.log1p(change["gained"] / change["homes"].clip(1)) / (change["end"] - change["start"])
    fastest, second = rate.nlargest(2).index
    period = change.loc[fastest]
    is_jump = rate[fastest] > REMAPPING_FACTOR * rate[second]
    loses = period["lost"] > LOST_SHARE / 2 * period["homes"]
    return [(int(period["start"]), int(period["end"]))] if is_jump and loses else []


def sound_periods(land: Land) -> list[tuple[int, int]]:
    """The periods between the maps, but for a remapped one."""
    remapped = remapped_periods(residential_change(land))
    return [period for period in pairwise(land.years) if period not in remapped]


def implausible_changes(land: Land) -> Iterator[str]:
    """A sentence for each change that is more likely an error of the maps than a real event."""
    change = residential_change(land)
    for start, end in remapped_periods(change):
        yield (
            f"In {start}–{end} residential land grows over {REMAPPING_FACTOR} times as fast as in "
            "any other period, and some is lost. The two maps may have been made by different "
            "methods."
        )
    for start, end, homes, gained, lost, regained in change.itertuples(index=False):
        if lost > LOST_SHARE * homes:
            yield (
                f"{lost:,} of the {homes:,} residential cells of {start} ({lost / homes:.0%}) are "
                f"not residential in {end}. So large a loss is usually an error of classification."
            )
        if regained > FLICKER_SHARE * gained:
            yield (
                f"{regained:,} of the {gained:,} cells that become residential in {start}–{end} "
                f"({regained / gained:.0%}) were residential on an earlier map: their class "
                "changes back and forth."
            )
