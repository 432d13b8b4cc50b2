"""What each run uses and houses, and how a scenario differs from the baseline on the same seeds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from townlab.city.land import Zones
from townlab.growth.report.record import Record

OUTSIDE, EVERYONE, TOTAL = "outside the zones", "all", ""
KEYS = ["measure", "zone", "group", "land_class"]


def account(record: Record, zones: Zones) -> pd.Series:
    """One run's hectares by zone and by class, and its people by zone and income group."""
    land, new = record.inputs.fit.land, record.new_residential()
    names, places = (OUTSIDE, *zones.names), zones.numbers + 1
    amounts: dict[tuple[str, ...], float] = {}

    def by_zone(measure: str, group: str, counts: NDArray[Any]) -> None:
        cells = np.flatnonzero(counts)
        sums = np.bincount(places.flat[cells], counts.flat[cells], len(names))
        sums = sums * (land.cell_hectares if measure == "hectares" else 1)
        amounts[measure, TOTAL, group, TOTAL] = sums.sum()
        amounts.update(
            {(measure, name, group, TOTAL): n for name, n in zip(names, sums, strict=True)}
        )

    by_zone("hectares", EVERYONE, new)
    for group, residents in zip(record.inputs.fit.groups, record.residents(), strict=True):
        by_zone("people", group, residents)
    amounts["unplaced", TOTAL, EVERYONE, TOTAL] = sum(sum(end.waiting) for end in record.periods)
    classes = land.maps[land.years[-1]][new]
    for kind in land.convertible:
        lost = np.count_nonzero(classes == kind) * land.cell_hectares
        amounts["hectares", TOTAL, EVERYONE, land.class_name(kind)] = lost
    return pd.Series(amounts.values(), pd.MultiIndex.from_tuples(amounts, names=KEYS), float)


def differences(runs: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    """The mean over seeds (columns), and the paired difference with its 95% interval (Student)."""
    paired, seeds = runs.to_numpy() - baseline.to_numpy(), runs.shape[1]
    difference = paired.mean(axis=1)
    half = stdtrit(seeds - 1, 0.975) * paired.std(axis=1, ddof=1) / np.sqrt(seeds)
    columns = {
        "mean": runs.mean(axis=1),
        "difference": difference,
        "low": difference - half,
        "high": difference + half,
        "only_noise": np.abs(difference) <= half + 1e-9,
    }
    return pd.DataFrame(columns).reset_index()
