"""One door to every method: `solve` takes a problem and returns a scored plan."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from townlab.arrays import Ints
from townlab.errors import InputError
from townlab.progress import progress_bar
from townlab.settings import check_seed
from townlab.siting import baselines, combined
from townlab.siting.clock import Clock, Milestone
from townlab.siting.problem import Problem
from townlab.siting.programme import Answer
from townlab.siting.scoring import Score, score

if TYPE_CHECKING:
    from townlab.siting.playing import Reading
    from townlab.siting.trainer import GeoPPO

LEARNERS = ("geoppo", "ppo", "pretrained")
EXACT_LIMIT_S = 600.0


@dataclass(frozen=True, eq=False)
class Plan:
    """A method's answer. `sites` are candidates' row numbers, the required ones first."""

    method: str
    sites: Ints
    score: Score
    seconds: float = 0.0
    time_limit_hit: bool = False
    optimal: bool = False
    objective_bound: float | None = None  # proved: no plan in scope has a larger objective
    bound: float | None = None  # the same as a coverage, if coverage is the whole objective
    proof_scope: str = ""  # the problem that `optimal`, the bounds and `gap` refer to
    milestones: tuple[Milestone, ...] = ()
    likeliest: Ints | None = None  # a learner's plan without sampling
    trainer: "GeoPPO | None" = None

    @property
    def gap(self) -> float | None:
        """The plan falls short of the best possible by at most this share."""
        if self.bound:
            return 1 - self.score.coverage / self.bound
        if self.objective_bound is None:
            return None
        return (self.objective_bound - self.score.objective) / max(abs(self.objective_bound), 1e-12)


def solve(
    problem: Problem,
    method: str | None = None,
    *,
    seed: int = 0,
    progress: bool = False,
    watch: Callable[[Milestone], object] | None = None,
    policy: str | Path | None = None,
) -> Plan:
    """Solve by `method`, or by the problem's own setting.

    `watch` is called with the plan so far as the search goes on; it may raise to stop it.
    `policy` is a file from `pretrain`, for the method "pretrained".
    """
    if method is not None and method != problem.settings.method:
        problem = problem.replace(method=method)
    if problem.settings.method == "ppo":
        problem = problem.replace(mask=False, curriculum=False)
    if problem.settings.method in (*LEARNERS, "ga", "pso"):
        problem = problem.coarse()
    s = problem.settings
    _check(problem, seed, policy)
    load_method(s.method)
    milestones: list[Milestone] = []
    with progress_bar(f"Siting by {s.method}", 100, show=progress) as bar:

        def announce(milestone: Milestone) -> None:
            milestones.append(replace(milestone, sites=problem.with_required(milestone.sites)))
            bar.update(int(100 * milestone.share_done) - bar.n)
            if watch is not None:
                watch(milestones[-1])

        clock = Clock(s.time_limit_s or (EXACT_LIMIT_S if s.method == "exact" else None), announce)
        plan = _search(problem, seed, clock, policy)
        clock.record(plan.sites[len(problem.required) :], 1.0)
    # Without the mask, an incomplete plan is the finding. Otherwise the spacing left no room.
    if len(plan.sites) < s.stores and (s.mask or plan.trainer is None):
        raise InputError(
            f"{s.method} found room for only {len(plan.sites)} of the {s.stores} stores at least "
            f"{s.min_spacing_m:g} m apart. Lower min_spacing_m or stores"
            + ("." if s.method in ("auto", "exact") else ", or use the method auto.")
        )
    seconds = milestones[-1].seconds
    return replace(plan, seconds=seconds, time_limit_hit=clock.was_hit, milestones=(*milestones,))


def refusal(problem: Problem, method: str) -> str | None:
    """Why the method cannot honour the problem's settings, if it cannot."""
    s = problem.settings
    if method == "exact" and (s.crowding_penalty or s.dispersion_bonus):
        return (
            "exact cannot honour crowding_penalty or dispersion_bonus. Set them to 0 "
            "(min_spacing_m also keeps stores apart), or use the method auto."
        )
    if method == "pretrained" and not problem.coverage_only:
        return (
            "pretrained learned to raise coverage alone. Set demand_weight, competition_weight, "
            "crowding_penalty and dispersion_bonus to 0, or use the method geoppo or auto."
        )
    if method == "pretrained" and not (s.mask and s.coverage_channels):
        return (
            "pretrained needs mask and coverage_channels. Turn them on, or use the method geoppo."
        )
    return None


def proof_scope(problem: Problem) -> str:
    """What a bound or a proof of optimality is about. It says nothing of sites elsewhere."""
    s, layers = problem.settings, problem.layers
    measure = "coverage" if problem.coverage_only else "the reward (equation 11), not coverage,"
    if layers is not None and problem.paper_grid is not None:
        measure = (
            f"the reward with people at the centres of {layers.cell_m:,g} m cells, not coverage,"
        )
    stores = f"{s.stores:,} new store{'s' * (s.stores > 1)}"
    return f"{measure} for plans of {stores} among {candidates_in_words(problem)}"


def candidates_in_words(problem: Problem) -> str:
    count, layers = len(problem.candidates), problem.layers
    if layers is None or not problem.on_grid:
        return f"the {count:,} candidates"
    return f"{count:,} sites {layers.cell_m / problem.cell_parts:,.0f} m apart"


def load_method(method: str) -> None:
    """Import and compile what a method needs, which no time limit should have to pay for."""
    combined.warm_up()
    if method in LEARNERS:
        import_module("townlab.siting.pretraining")
    if method in ("ga", "pso"):
        import_module("townlab.siting.evolution").warm_up()


def _check(problem: Problem, seed: int, policy: str | Path | None) -> None:
    method = problem.settings.method
    check_seed(seed)
    if reason := refusal(problem, method):
        raise InputError(reason)
    if policy is not None and method != "pretrained":
        raise InputError(f"A stored policy is for the method pretrained, not {method}.")


def _search(problem: Problem, seed: int, clock: Clock, policy: str | Path | None) -> Plan:
    objective, method, rng = problem.objective, problem.settings.method, np.random.default_rng(seed)
    if not objective.picks:
        return _with_bound(problem, Answer(np.empty(0, dtype=np.int64), 0.0, True))
    match method:
        case "auto" | "exact":
            return _with_bound(problem, combined.auto(problem, rng, clock))
        case "greedy":
            return _plan(problem, baselines.greedy(objective))
        case "random":
            return _plan(problem, baselines.random_sites(objective, rng))
        case "ga" | "pso":
            from townlab.siting.evolution import genetic_algorithm, particle_swarm

            evolve = genetic_algorithm if method == "ga" else particle_swarm
            return _plan(problem, evolve(problem, rng, clock))
        case "pretrained":
            from townlab.siting.pretraining import load_policy

            found = load_policy(policy, problem.settings.device).plan(problem, seed, clock)
            return learned_plan(problem, method, found)
        case _:
            return _train(problem, seed, clock)


def _train(problem: Problem, seed: int, clock: Clock) -> Plan:
    from townlab.siting.trainer import GeoPPO

    trainer, step_s = GeoPPO(problem, seed), 0.0
    while trainer.running and not clock.is_up(spare_s=3 * step_s):  # the rest is for reading
        before = clock.seconds
        trainer.step()
        step_s = clock.seconds - before
        clock.record(trainer.best_episode, trainer.update / trainer.updates)
    return learned_plan(problem, problem.settings.method, trainer.plan(clock=clock), trainer)


def learned_plan(
    problem: Problem, method: str, found: "Reading", trainer: "GeoPPO | None" = None
) -> Plan:
    """What was read from a policy, scored."""
    judged = score(problem, found.best)
    return Plan(method, found.best, judged, likeliest=found.likeliest, trainer=trainer)


def _plan(problem: Problem, picks: Ints) -> Plan:
    sites = problem.with_required(picks)
    return Plan(problem.settings.method, sites, score(problem, sites))


def _with_bound(problem: Problem, answer: Answer) -> Plan:
    plan = _plan(problem, baselines.in_order_of_gain(problem.objective, answer.sites))
    if not math.isfinite(answer.bound):
        return plan
    earned = plan.score.objective - score(problem, problem.required).objective
    room = 0.0 if answer.proved else max(answer.bound - earned, 0)
    proof: dict[str, Any] = {
        "optimal": answer.proved,
        "proof_scope": proof_scope(problem),
        "objective_bound": plan.score.objective + room,
    }
    if problem.coverage_only and problem.paper_grid is None:
        proof["bound"] = min(plan.score.coverage + room / problem.settings.coverage_weight, 1.0)
    return replace(plan, **proof)
