"""The plans that a result is compared with: simple rules, and `auto` with its bound."""

import numpy as np

from townlab.siting.evaluate.plan import Plan, bounded_plan
from townlab.siting.evaluate.scoring import Score, score
from townlab.siting.problem import Problem
from townlab.siting.solvers import auto, closing, greedy
from townlab.siting.solvers.timer import Timer


def simple_baselines(problem: Problem, plan: Plan, seed: int) -> dict[str, Score]:
    """What the plan should beat, by name. No time limit applies to these."""
    rng, scores, picks = np.random.default_rng(seed), {}, {}
    if problem.settings.close:
        for name in [name for name in ("greedy", "random") if name != plan.method]:
            after, answer = closing.close_stores(problem, name, rng, Timer())
            scores[name] = score(after, after.with_required(answer.sites))
        return scores
    if plan.untrained is not None:
        scores["untrained policy"] = score(problem, plan.untrained().best)
    if plan.untrained is not None and problem.objective.has_quick_gains:
        picks["randomised greedy"] = greedy.randomised_greedy(
            problem, problem.settings.samples, rng
        )
    if plan.method != "greedy":
        picks["greedy"] = greedy.greedy(problem)
    if plan.method != "random":
        picks["random"] = greedy.random_sites(problem, rng)
    return scores | {name: score(problem, problem.with_required(p)) for name, p in picks.items()}


def reference_plan(problem: Problem, plan: Plan, seed: int, timer: Timer) -> Plan | None:
    """The plan of `auto`, beside a learner, an evolutionary method, or a user's solver or sites.

    None if the time is used up, or if no plan keeps the minimum spacing.
    """
    if plan.method in ("auto", "exact", "greedy", "random") or timer.left_s <= 0.1:
        return None
    auto.warm_up()
    problem = problem.replace(method="auto")
    limited = Timer(None if timer.limit_s is None else timer.left_s)
    answer = auto.auto(problem, np.random.default_rng(seed), limited)
    return bounded_plan(problem, answer) if not problem.missing(answer.sites) else None
