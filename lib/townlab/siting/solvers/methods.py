"""Which problems each method accepts, and the form in which it takes them."""

from collections.abc import Callable
from typing import Any

from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.siting.objectives.choice import uses_capacities
from townlab.siting.problem import Problem
from townlab.siting.settings import MEASURED, SitingSettings

type Method = str | Callable[..., Any]  # a built-in method's name, or a user's solver

LEARNERS = ("geoppo", "ppo", "pretrained")
EXACT_LIMIT_S = 600.0


def prepare(problem: Problem, method: Method | None) -> Problem:
    """The problem as this method solves it. One that the method cannot solve is refused."""
    if method is not None:
        problem = problem.replace(method=method)
    method = problem.settings.method
    if method == "ppo":
        problem = problem.replace(mask=False, curriculum=False)
    if reason := refusal(problem, method):
        raise InputError(reason)
    is_slow = (
        method in (*LEARNERS, "ga", "pso")
        or problem.settings.objective in MEASURED
        or problem.settings.close
    )
    return problem.coarse() if is_slow else problem


def refusal(problem: Problem, method: Method) -> str | None:
    """Why the method cannot use the problem's settings, if it cannot."""
    s = problem.settings
    if method == "exact" and isinstance(s.objective, Hook):
        return (
            f"exact cannot maximise your objective {s.objective}, because it has no integer "
            "programme for it. Use the method auto, which searches without a proof."
        )
    if s.close and (reason := _refusal_to_close(problem, method)):
        return reason
    if method == "exact" and not s.rewards_spacing and not has_bound(problem):
        return (
            "exact cannot add demand_weight or competition_weight to the objective worst, or to "
            "capacities. Set them to 0, or use the method auto."
        )
    if method == "exact" and s.rewards_spacing:
        return (
            "exact cannot use crowding_penalty or dispersion_bonus. Set them to 0 "
            "(min_spacing_m also keeps stores apart), or use the method auto."
        )
    if method == "pretrained" and s.objective != "coverage":
        return (
            f"pretrained learned to raise coverage alone, not your objective {s.objective}. "
            "Use the method geoppo or auto."
        )
    if method == "pretrained" and (s.budget is not None or problem.measured):
        return "pretrained knows nothing of budgets or capacities. Use the method geoppo or auto."
    if method == "pretrained" and not s.coverage_only:
        return (
            "pretrained learned to raise coverage alone. Set demand_weight, competition_weight, "
            "crowding_penalty and dispersion_bonus to 0, or use the method geoppo or auto."
        )
    if method == "pretrained" and not (s.mask and s.coverage_channels):
        return (
            "pretrained needs mask and coverage_channels. Turn them on, or use the method geoppo."
        )
    return None


def has_bound(problem: Problem) -> bool:
    """Whether `auto` can bound the whole reward."""
    s = problem.settings
    if isinstance(s.objective, Hook) or s.rewards_spacing:
        return False
    return not (s.has_other_terms and (s.objective == "worst" or uses_capacities(problem)))


def _refusal_to_close(problem: Problem, method: Method) -> str | None:
    s, ours = problem.settings, len(problem.own)
    if s.close > ours or (s.close == ours and not s.stores):
        return (
            f"close is {s.close}, but we have {ours} open store{'s' * (ours != 1)}"
            f"{' with greenfield' * s.greenfield}. Close fewer, so that at least one is left."
        )
    if method not in ("auto", "exact", "greedy", "random"):
        return f"{method} only opens stores. For close, use auto, exact, greedy or random."
    if (
        isinstance(s.objective, Hook)
        or s.has_other_terms
        or s.cell_centres
        or not s.own_stores_cover
    ):
        return (
            "close needs a built-in objective with no other reward term, own_stores_cover, and no "
            "cell_centres. To judge a closing of your own choice, name the stores in closed."
        )
    return None


def time_limit_s(s: SitingSettings) -> float | None:
    """Only `exact` has a time limit by default."""
    return s.time_limit_s or (EXACT_LIMIT_S if s.method == "exact" else None)
