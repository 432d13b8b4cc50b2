"""Intervals, paired comparisons and sensitivity indices, from a table of runs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from townlab.studies import designs
from townlab.studies.settings import Study

CONFIDENCE = 0.95


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    seeds: int


def mean_interval(values: ArrayLike) -> Interval:
    """The mean ± t · s / √n: Student's 95% interval. One value has none, and NaN is left out."""
    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    count = len(known)
    mean = float(known.mean()) if count else np.nan
    if count < 2:
        return Interval(mean, np.nan, np.nan, count)
    t = special.stdtrit(count - 1, (1 + CONFIDENCE) / 2)
    half = float(t * known.std(ddof=1) / np.sqrt(count))
    return Interval(mean, mean - half, mean + half, count)


def range_of_draws(values: ArrayLike) -> Interval:
    """The first value is a best estimate. The others are draws, of which 95% are in the range."""
    best, draws = float(np.asarray(values)[0]), np.asarray(values)[1:]
    if not len(draws):
        return Interval(best, np.nan, np.nan, 0)
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="hazen")
    return Interval(best, float(min(low, best)), float(max(high, best)), len(draws))


def intervals(runs: pd.DataFrame, by: list[str], measures: list[str]) -> pd.DataFrame:
    """One row for each group and measure."""
    rows = [
        (*group, measure, *mean_interval(part[measure]))
        for measure in measures
        for group, part in runs.groupby(by, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*by, "measure", *Interval._fields])


def differences(runs: pd.DataFrame, by: str, measures: list[str], reference: str) -> pd.DataFrame:
    """Each group minus the reference, seed by seed, so that shared random draws cancel."""
    first = runs[runs[by] == reference].set_index("seed")[measures]
    others = runs[runs[by] != reference].copy()
    others[measures] = others[measures] - first.reindex(others["seed"]).to_numpy()
    return intervals(others, [by], measures).assign(versus=reference)


def sensitivity(study: Study, outputs: ArrayLike) -> pd.DataFrame:
    """For each factor, Morris's or Sobol's indices with the half-widths of bootstrap intervals."""
    from SALib.analyze import morris, sobol

    problem, values = designs.problem(study), np.asarray(outputs, dtype=float)
    options: dict[str, Any] = {"conf_level": CONFIDENCE, "num_resamples": 500, "seed": 1}
    if study.design == "morris":
        names = {"mu": "mu", "mu_star": "mu_star", "mu_star_conf": "mu_star_pm", "sigma": "sigma"}
        points = designs.sample(study)
        found = morris.analyze(problem, points, values, num_levels=designs.MORRIS_LEVELS, **options)
    else:
        names = {"S1": "first", "S1_conf": "first_pm", "ST": "total", "ST_conf": "total_pm"}
        # A measure that never moves has no variance to share out.
        found = dict.fromkeys(names, np.zeros(len(study.vary)))
        if np.ptp(values) > 0:
            found = sobol.analyze(problem, values, calc_second_order=False, **options)
    columns = {ours: np.asarray(found[theirs], dtype=float) for theirs, ours in names.items()}
    return pd.DataFrame({"factor": problem["names"], **columns})
