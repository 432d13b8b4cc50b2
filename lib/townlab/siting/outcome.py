"""From a plan to its result: measures, tables and the baselines beside them."""

import time
from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from townlab.city.grid import Raster
from townlab.errors import InputError
from townlab.siting import access, baselines, equations
from townlab.siting.clock import Clock
from townlab.siting.methods import LEARNERS, Plan, solve
from townlab.siting.problem import Problem
from townlab.siting.result import USED, SitingResult
from townlab.siting.scoring import Score, score

MAX_MAP_WORK = 200_000_000  # cells × stores; past it the maps of existing stores are left out


def conclude(
    problem: Problem, plan: Plan, seed: int, began: float, sites: ArrayLike | None = None
) -> SitingResult:
    """`began` is the `perf_counter` at the start. `sites` are a user's, in place of the plan's."""
    if problem.layers is None:
        raise InputError("A result needs a city. Make the problem with make_problem.")
    sites = plan.sites if sites is None else sites
    s, notes = problem.settings, list(problem.notes)
    scores, proof = {plan.method: plan.score}, plan
    if plan.likeliest is not None:
        scores[f"{plan.method}, likeliest picks"] = score(problem, plan.likeliest)
        samples = f"up to {s.samples}" if plan.time_limit_hit else s.samples
        notes.append(
            f"The plan is the best of the policy's likeliest picks and {samples} sampled "
            "episodes, with no search afterwards."
        )
    if s.baselines:
        clock = Clock(None if s.time_limit_s is None else s.time_limit_s - plan.seconds)
        scores |= dict(_simple_baselines(problem, plan, seed))
        if plan.method not in ("auto", "exact", "greedy", "random") and clock.left_s > 0.1:
            limit_s = None if s.time_limit_s is None else clock.left_s
            proof = _reference(problem.replace(time_limit_s=limit_s), seed) or plan
            if proof is not plan:
                name = "optimum" if problem.coverage_only else "optimum of the reward"
                scores[name if proof.optimal else "auto"] = proof.score
    last = s
    if plan.trainer is not None:
        last = plan.trainer.settings
        notes += last.notes_on_changes(plan.trainer.problem.settings)
    if plan.time_limit_hit:
        notes.append("The time limit cut the search short, so a rerun may give another plan.")
    notes += [f"The plan is infeasible. {fault}" for fault in plan.score.faults]

    tables = {
        "methods": _comparison(scores),
        "sites": access.describe_sites(problem, sites),
        "access": access.access_by_income(problem, sites),
        "served": access.who_is_served(problem, sites),
        "stores": _existing_stores(problem),
    }
    if idle := int((tables["sites"]["added_coverage"] == 0).sum()):
        notes.append(f"{idle} of the new stores add no coverage to the others.")
    rasters = _rasters(problem, plan.score)
    if (trainer := plan.trainer) is not None and trainer.update:
        tables["learning"] = trainer.history
        rasters["probability"] = Raster(trainer.snapshot().probabilities, trainer.board.grid)
    return SitingResult.build(
        problem.layers.city,
        last,
        seed=seed,
        seconds=time.perf_counter() - began,
        measures=_measures(problem, plan, proof, scores),
        tables=tables,
        used=USED,
        rasters=rasters,
        notes=notes,
    )


def _simple_baselines(problem: Problem, plan: Plan, seed: int) -> Iterator[tuple[str, Score]]:
    """What the plan should beat. No time limit weakens these."""
    objective, rng = problem.objective, np.random.default_rng(seed)
    if plan.method in LEARNERS and plan.likeliest is not None:
        from townlab.siting.trainer import GeoPPO
        from townlab.siting.transfer import TransferPolicy

        if plan.trainer is None:
            untrained = TransferPolicy(seed).plan(problem, seed)
        else:
            untrained = GeoPPO(plan.trainer.problem, seed).plan()
        yield "untrained policy", score(problem, untrained.best)
        picks = baselines.randomised_greedy(objective, problem.settings.samples, rng)
        yield "randomised greedy", score(problem, problem.with_required(picks))
    if plan.method != "greedy":
        yield "greedy", score(problem, problem.with_required(baselines.greedy(objective)))
    if plan.method != "random":
        yield (
            "random",
            score(problem, problem.with_required(baselines.random_sites(objective, rng))),
        )


def _reference(problem: Problem, seed: int) -> Plan | None:
    try:
        return solve(problem, "auto", seed=seed)
    except InputError:  # no room for a plan that keeps the spacing, which a given plan may break
        return None


def _comparison(scores: dict[str, Score]) -> pd.DataFrame:
    return pd.DataFrame([{"method": name, **s.measures()} for name, s in scores.items()]).drop(
        columns="covered_demand"
    )


def _measures(
    problem: Problem, plan: Plan, proof: Plan, scores: dict[str, Score]
) -> dict[str, Any]:
    judged = plan.score
    measures = {"method": plan.method, "stores": len(judged.stores), **judged.measures()}
    measures["total_demand"] = float(problem.demand.sum())
    if proof.objective_bound is not None and judged.feasible:
        against_proof = Plan(
            "", plan.sites, judged, objective_bound=proof.objective_bound, bound=proof.bound
        )
        if proof.bound is not None:
            measures["bound"] = max(proof.bound, judged.coverage)
        measures["objective_bound"] = proof.objective_bound
        measures["gap"] = max(round(against_proof.gap or 0.0, 12), 0.0)
    if "greedy" in scores:
        measures["greedy_coverage"] = scores["greedy"].coverage
    if "untrained policy" in scores:
        measures["untrained_coverage"] = scores["untrained policy"].coverage
    return measures | {
        "optimal": plan.optimal or measures.get("gap") == 0,
        "time_limit_hit": plan.time_limit_hit,
        "search_seconds": plan.seconds,
        "network_distances": problem.candidates.metres is not None,
        "demand_points": len(problem.demand),
        "candidates": len(problem.candidates),
    }


def _existing_stores(problem: Problem) -> gpd.GeoDataFrame:
    ids = np.concatenate([problem.own.ids, problem.rivals.ids])
    table = {"id": ids.astype(str), "own": np.arange(len(ids)) < len(problem.own)}
    return gpd.GeoDataFrame(
        table, geometry=gpd.points_from_xy(*problem.store_xy.T), crs=problem.crs
    )


def _rasters(problem: Problem, judged: Score) -> dict[str, Raster]:
    """The maps behind a run on a grid, empty outside the study area."""
    layers, stores = problem.layers, problem.store_xy
    if layers is None or problem.cells is None:
        return {}
    grid = layers.grid
    maps = {"people": layers.people, "demand": np.zeros(grid.size), "covered": np.zeros(grid.size)}
    maps["demand"][problem.cells], maps["covered"][problem.cells] = problem.demand, judged.covered
    if layers.city.pois is not None:
        maps["amenities"] = layers.amenity
    if layers.city.roads is not None:
        maps["roads"] = layers.road
    if 0 < len(stores) * grid.size <= MAX_MAP_WORK:
        maps["service_pressure"] = equations.service_pressure(grid.centres(), stores)
        bandwidth_m = max(problem.settings.radius_m / 2, problem.settings.cell_m)
        maps["store_density"] = equations.store_density(grid.centres(), stores, bandwidth_m)
    return {
        name: Raster(np.where(layers.study_area, values.reshape(grid.shape), np.nan), grid)
        for name, values in maps.items()
    }
