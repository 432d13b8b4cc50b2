"""One call from a city to a result."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from townlab.city.city import City
from townlab.siting.from_city import make_problem
from townlab.siting.methods import Plan, load_method, solve
from townlab.siting.outcome import conclude
from townlab.siting.result import SitingResult
from townlab.siting.scoring import score
from townlab.siting.settings import SitingSettings


def run(
    city: City,
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    sites: ArrayLike | None = None,
    policy: str | Path | None = None,
    **settings: Any,
) -> SitingResult:
    """Choose where new stores should go. `SitingSettings` lists the settings.

    `sites` reports on a plan of your own instead, given as candidates' ids or rows of x and y.
    `policy` is a file from `pretrain`, for the method "pretrained".
    """
    if sites is not None:
        count = len(np.atleast_1d(sites))
        settings = {"stores": max(count, 1), "baselines": count > 0, **settings}
    load_method(SitingSettings.preset(preset, **settings).method)
    began = time.perf_counter()
    problem = make_problem(city, preset=preset, **settings)
    if sites is None:
        plan = solve(problem, seed=seed, progress=progress, policy=policy)
    else:
        judged = score(problem, sites)
        if not len(judged.stores):  # a report on the city as it stands, which breaks no rule
            judged = replace(judged, faults=())
        plan = Plan("given", np.empty(0, dtype=np.int64), judged)
    return conclude(problem, plan, seed, began, sites)
