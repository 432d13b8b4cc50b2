"""A method's answer, scored, with its bound if one was proved."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from townlab.arrays import Ints
from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.siting.evaluate.scoring import Score, score
from townlab.siting.evaluate.training import TrainingSnapshot
from townlab.siting.objectives.capacitated import Capacitated
from townlab.siting.problem import Problem
from townlab.siting.settings import MOST_STORES, SitingSettings
from townlab.siting.solvers.exact import Answer
from townlab.siting.solvers.greedy import in_order_of_gain
from townlab.siting.solvers.timer import Milestone

GIVEN = "given"  # the method of a plan that the user listed


class Trainer(Protocol):
    """What a result reads of the `GeoPPO` that made a plan."""

    problem: Problem
    settings: SitingSettings
    update: int

    @property
    def history(self) -> pd.DataFrame: ...

    def snapshot(self) -> TrainingSnapshot: ...


@dataclass(frozen=True)
class PolicyPlans:
    """Two plans from one policy, required sites included."""

    likeliest: Ints  # the most probable pick at every step
    best: Ints  # the best of that episode and the sampled ones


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
    bound: float | None = None  # the same on `score.value`, if the reward has no other term
    proof_scope: str = ""  # the problem that `optimal`, the bounds and `gap` refer to
    milestones: tuple[Milestone, ...] = ()
    likeliest: Ints | None = None  # a learner's plan without sampling
    trainer: Trainer | None = None
    untrained: Callable[[], PolicyPlans] | None = None  # plays a learner's untrained network

    @property
    def gap(self) -> float | None:
        """The plan falls short of the best possible by at most this share."""
        if self.bound is not None:
            value = self.score.value
            return abs(self.bound - value) / max(abs(self.bound), abs(value), 1e-12)
        if self.objective_bound is None:
            return None
        return (self.objective_bound - self.score.objective) / max(abs(self.objective_bound), 1e-12)


def scored_plan(problem: Problem, picks: Ints) -> Plan:
    """The required sites and these picks."""
    sites = problem.with_required(picks)
    return Plan(method_name(problem), sites, score(problem, sites))


def method_name(problem: Problem) -> str:
    """A user's solver must not take the name of another row in the table of methods."""
    name = str(problem.settings.method)
    return f"{name} (yours)" if name in (GIVEN, "optimum") else name


def given_plan(problem: Problem, sites: ArrayLike) -> Plan:
    """A user's own sites, which need not be candidates."""
    judged = score(problem, sites)
    if not len(judged.stores):  # a report on the city as it stands, which breaks no rule
        judged = replace(judged, faults=())
    return Plan(GIVEN, np.empty(0, dtype=np.int64), judged)


def learned_plan(
    problem: Problem,
    plans: PolicyPlans,
    untrained: Callable[[], PolicyPlans],
    trainer: Trainer | None = None,
) -> Plan:
    """The best of a policy's plans."""
    plan = Plan(method_name(problem), plans.best, score(problem, plans.best))
    return replace(plan, likeliest=plans.likeliest, trainer=trainer, untrained=untrained)


def bounded_plan(problem: Problem, answer: Answer) -> Plan:
    """The answer of `auto` or `exact`, with its bound in the scorer's terms."""
    plan = scored_plan(problem, in_order_of_gain(problem, answer.sites))
    if not math.isfinite(answer.bound):
        return plan
    if (earned := answer.value) is None:
        earned = plan.score.objective - score(problem, problem.required).objective
    room = 0.0 if answer.proved else max(answer.bound - earned, 0)
    proof: dict[str, Any] = {
        "optimal": answer.proved,
        "proof_scope": proof_scope(problem),
        "objective_bound": plan.score.objective + room,
    }
    s = problem.settings
    if problem.measured is not None:
        if not s.has_other_terms and plan.score.feasible:
            measure = problem.measured.measure
            bound = plan.score.value + room * measure.per_reward
            bound = min(bound, 1.0) if s.objective == "coverage" else bound
            proof["bound"] = max(bound, 0.0) if measure.per_reward < 0 else bound
    elif s.coverage_only and problem.paper_grid is None:
        proof["bound"] = min(plan.score.coverage + room / s.coverage_weight, 1.0)
    return replace(plan, **proof)


def check_complete(problem: Problem, plan: Plan) -> None:
    """Refuse a plan for which the spacing left no room.

    A learner without the mask may waste picks. That is a finding, so its plan is kept.
    """
    s = problem.settings
    if s.budget is None and len(plan.sites) < s.stores and (s.mask or plan.trainer is None):
        raise InputError(
            f"{s.method} found room for only {len(plan.sites)} of the {s.stores} stores at least "
            f"{s.min_spacing_m:g} m apart. Lower min_spacing_m or stores"
            + ("." if s.method in ("auto", "exact") else ", or use the method auto.")
        )


def proof_scope(problem: Problem) -> str:
    """What a bound or a proof of optimality is about. It says nothing of sites elsewhere."""
    s, layers = problem.settings, problem.layers
    if isinstance(s.objective, Hook):
        return f"nothing is proved for your objective {s.objective}"
    measure = "coverage" if problem.measured is None else problem.measured.measure.key
    if s.has_other_terms:
        measure = f"the reward (equation 11), not {measure},"
    if layers is not None and problem.paper_grid is not None and problem.measured is None:
        measure = (
            f"the reward with people at the centres of {layers.cell_m:,g} m cells, not coverage,"
        )
    stores = f"{s.stores:,} new store{'s' * (s.stores > 1)}"
    if s.budget is not None:
        stores = "new stores" if s.stores == MOST_STORES else f"at most {stores}"
        stores += f" that cost at most {s.budget:,.10g}"
    if isinstance(objective := problem.measured, Capacitated) and not objective.is_whole:
        measure += f", with people assigned in {len(objective.units.starts):,} groups,"
    if s.close:
        ours = f"{s.close} of our {len(problem.own) + len(problem.shut):,} stores"
        if not s.stores:
            return f"{measure} for plans that close {ours}"
        sites = candidates_in_words(problem)
        return f"{measure} for plans that close {ours} and open {stores} among {sites}"
    return f"{measure} for plans of {stores} among {candidates_in_words(problem)}"


def candidates_in_words(problem: Problem) -> str:
    count, layers = len(problem.candidates), problem.layers
    if layers is None or not problem.on_grid:
        return f"the {count:,} candidates"
    return f"{count:,} sites {layers.cell_m / problem.cell_parts:,.0f} m apart"
