"""`run` goes from a city to a result. `solve` goes from a problem to a plan, by any method."""

import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from townlab.city.city import City
from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.progress import progress_bar
from townlab.settings import check_seed
from townlab.siting.evaluate.plan import Plan, bounded_plan, check_complete, given_plan, scored_plan
from townlab.siting.problem import Problem, make_problem
from townlab.siting.report.outcome import make_result
from townlab.siting.report.result import SitingResult
from townlab.siting.settings import SitingSettings
from townlab.siting.solvers import auto, closing, custom, greedy, measured, methods
from townlab.siting.solvers.timer import Milestone, Timer

if TYPE_CHECKING:
    from townlab.spatial.calibration import Calibration


def run(
    city: City,
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    sites: ArrayLike | None = None,
    policy: str | Path | None = None,
    calibration: "Calibration | None" = None,
    **settings: Any,
) -> SitingResult:
    """Choose where new stores should go. `SitingSettings` lists the settings.

    `sites` reports on a plan of your own instead, given as candidates' ids or rows of x and y.
    `policy` is a file from `pretrain`, for the method "pretrained".
    `calibration` is a fitted Huff model for the objective "sales", from `spatial.calibrate`.

    `objective(layout)` may be your function of a `Layout`, which returns one number to maximise.
    `method(task, rng)` may be your function of a `Task`, which returns candidates' row numbers.
    """
    if sites is not None and settings.get("close"):
        raise InputError("close chooses stores. With your own sites, name the stores in closed.")
    if sites is not None:
        count = len(np.atleast_1d(sites))
        settings = {"stores": max(count, 1), "baselines": count > 0, **settings}
    load(SitingSettings.preset(preset, **settings))
    began = time.perf_counter()
    problem = make_problem(city, preset=preset, calibration=calibration, **settings)
    if sites is None:
        plan = solve(problem, seed=seed, progress=progress, policy=policy)
    else:
        plan = given_plan(problem, sites)
    return make_result(problem, plan, seed, began, sites)


def solve(
    problem: Problem,
    method: methods.Method | None = None,
    *,
    seed: int = 0,
    progress: bool = False,
    watch: Callable[[Milestone], object] | None = None,
    policy: str | Path | None = None,
) -> Plan:
    """Solve by `method`, which is a name or your own function, or by the problem's own setting.

    `watch` is called with the plan so far as the search goes on; it may raise to stop it.
    `policy` is a file from `pretrain`, for the method "pretrained".
    """
    check_seed(seed)
    problem = methods.prepare(problem, method)
    s, milestones = problem.settings, []
    if policy is not None and s.method != "pretrained":
        raise InputError(f"A stored policy is for the method pretrained, not {s.method}.")
    load(s)
    with progress_bar(f"Siting by {s.method}", 100, show=progress) as bar:

        def announce(milestone: Milestone) -> None:
            milestones.append(replace(milestone, sites=problem.with_required(milestone.sites)))
            bar.update(int(100 * milestone.share_done) - bar.n)
            if watch is not None:
                watch(milestones[-1])

        timer = Timer(methods.time_limit_s(s), announce)
        plan = _search(problem, seed, timer, policy)
        timer.record(plan.sites[len(problem.required) :], 1.0)
    check_complete(problem, plan)
    seconds = milestones[-1].seconds
    return replace(plan, seconds=seconds, time_limit_hit=timer.was_hit, milestones=(*milestones,))


def _search(problem: Problem, seed: int, timer: Timer, policy: str | Path | None) -> Plan:
    """torch and pymoo are slow to import, so only the methods that use them do."""
    rng = np.random.default_rng(seed)
    if problem.settings.close:
        return bounded_plan(*closing.close_stores(problem, problem.settings.method, rng, timer))
    # If every store is required there is nothing to search, and `auto` returns that one plan.
    match problem.settings.method if problem.picks else "auto":
        case "geoppo" | "ppo":
            from townlab.siting import geoppo

            return geoppo.train(problem, seed, timer)
        case "pretrained":
            from townlab.siting.pretrained import training

            return training.pretrained_plan(problem, seed, timer, policy)
        case "ga" | "pso" as name:
            from townlab.siting.solvers import evolution

            search = evolution.genetic_algorithm if name == "ga" else evolution.particle_swarm
            return scored_plan(problem, search(problem, rng, timer))
        case "greedy":
            return scored_plan(problem, greedy.greedy(problem))
        case "random":
            return scored_plan(problem, greedy.random_sites(problem, rng))
        case Hook() as solver:
            return scored_plan(problem, custom.solve_by(solver, problem, rng, timer))
        case _:  # auto and exact
            return bounded_plan(problem, auto.auto(problem, rng, timer))


def load(s: SitingSettings) -> None:
    """`load_method`, and the same for the objective."""
    load_method(s.method)
    if s.method in ("auto", "exact") and (
        s.objective in ("sales", "distance") or s.budget is not None or s.close
    ):
        measured.warm_up()


def load_method(method: str) -> None:
    """Import and compile what a method needs, so that this is not counted in its time."""
    auto.warm_up()
    if method in methods.LEARNERS:
        import_module("townlab.siting.pretrained.training")
    if method in ("geoppo", "ppo"):
        import_module("townlab.rl.runtime").load_optimiser()
    if method in ("ga", "pso"):
        import_module("townlab.siting.solvers.evolution").warm_up()
