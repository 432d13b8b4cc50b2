"""The method `auto`: greedy, annealed swaps, and HiGHS, within one time limit."""

import math
from functools import cache

import numpy as np

from townlab.arrays import Ints
from townlab.siting.annealing import anneal, nearest_candidates
from townlab.siting.baselines import best_of, greedy, tightest_packing
from townlab.siting.clock import Clock
from townlab.siting.objective import Objective, value_of
from townlab.siting.problem import Problem
from townlab.siting.programme import Answer, lagrangian_bound, solve_programme
from townlab.threads import in_threads

RESTARTS = 32
SWAPS_PER_CHOICE = 600  # for each store and candidate
MAX_WORK = 2e10  # swaps × demand points in a site's reach: about 15 s of one core
POOL_SITES = 320
PACKING_LIMIT_S = 30.0
# HiGHS can run for hours on a large programme, and checks its clock too seldom on a huge one.
PROOF_NODES, PROOF_PAIRS, TIMED_PROOF_PAIRS = 2000, 30_000, 300_000


def auto(problem: Problem, rng: np.random.Generator, clock: Clock) -> Answer:
    """Anneal many times, let HiGHS combine the best plans, and then try for a proof."""
    objective = problem.objective
    is_linear = not len(objective.pair_reward)  # HiGHS and the bound know nothing of pairs
    start = first_plan(objective)
    clock.record(start, 0.0)
    if len(start) < objective.picks:  # the spacing is so tight that only HiGHS can settle it
        if len(objective.covers.items) + len(objective.conflicts.items) > TIMED_PROOF_PAIRS:
            return Answer(start, math.inf, False)
        limited = Clock(clock.limit_s or PACKING_LIMIT_S, lender=clock)
        answer = solve_programme(objective, objective.allowed, start, limited)
        return answer if is_linear else Answer(answer.sites, math.inf, False)
    # The bound comes first, so that a time limit cuts the search short and not the guarantee.
    steps = int(np.clip(3e8 / (len(objective.covers.items) + 1), 20, 300))
    patience = clock.lend(0.2)
    by_site = lagrangian_bound(objective, value_of(objective, start), steps, patience)
    bound = float(by_site.max())
    if is_linear and bound <= value_of(objective, start) + 1e-9:
        return Answer(start, value_of(objective, start), True)

    plans = _restarts(problem, start, rng, clock)
    if not is_linear:
        return Answer(best_of(objective, plans), math.inf, False)
    best = _recombine(objective, plans, clock)
    clock.record(best, 0.9)

    # A site whose bound is under the plan in hand can be in no better plan.
    hopeful = by_site >= value_of(objective, best) - 1e-7
    hopeful[best] = True
    pairs = np.diff(objective.covers.starts)[hopeful].sum() + len(objective.conflicts.items)
    is_timed = clock.limit_s is not None
    if not problem.settings.prove or pairs > (TIMED_PROOF_PAIRS if is_timed else PROOF_PAIRS):
        return Answer(best, bound, False)
    nodes = None if is_timed else PROOF_NODES
    # HiGHS overruns its limit by a little, and the plan has still to be scored.
    proving = clock.lend(0.65)
    answer = solve_programme(objective, hopeful, best, proving, nodes, guess=False)
    sites = best_of(objective, [best, answer.sites])
    return Answer(sites, min(answer.bound, bound), answer.proved)


def first_plan(objective: Objective) -> Ints:
    """Greedy's plan, unless the least spacing leaves it short of stores."""
    sites = greedy(objective)
    return sites if len(sites) == objective.picks else tightest_packing(objective)


@cache
def warm_up() -> None:
    """Compile or load numba's kernels, so that no time limit is spent on that."""
    xy = np.array([[0.0, 0.0], [1.0, 1.0]])
    objective = Problem.from_arrays(xy, [1, 1], xy, stores=1).objective
    sites = anneal(
        objective, greedy(objective), nearest_candidates(xy), 1, np.random.default_rng(0)
    )
    value_of(objective, sites)


def _restarts(problem: Problem, start: Ints, rng: np.random.Generator, clock: Clock) -> list[Ints]:
    """Independent runs, each with its own generator, so the number of threads changes nothing."""
    objective, swaps = problem.objective, problem.settings.swaps
    sites = len(objective.bonus)
    wanted = SWAPS_PER_CHOICE * objective.picks * sites
    if swaps is None:
        swaps = int(min(wanted, MAX_WORK / (30 + len(objective.covers.items) / sites)))
    # A small budget is better spent on a few runs that cool slowly.
    runs = int(np.clip(RESTARTS * swaps / wanted, 2, RESTARTS))
    neighbours = nearest_candidates(problem.candidates.xy)
    annealing = clock.lend(0.75)

    def restart(own_rng: np.random.Generator) -> Ints:
        return anneal(objective, start, neighbours, swaps // runs, own_rng, annealing)

    plans = [start]
    try:
        for plan in in_threads(restart, rng.spawn(runs)):
            plans.append(plan)
            clock.record(best_of(objective, plans), 0.8 * (len(plans) - 1) / runs)
    finally:
        annealing.limit_s = 0  # on an interruption, the other threads stop at once
    return plans


def _recombine(objective: Objective, plans: list[Ints], clock: Clock) -> Ints:
    """The best plan among the sites of the best plans. Each run gets different districts right."""
    plans = sorted(plans, key=lambda sites: -value_of(objective, sites))
    pool = np.zeros(len(objective.bonus), dtype=bool)
    for rank, sites in enumerate(plans):
        if rank >= 2 and pool.sum() + (~pool[sites]).sum() > POOL_SITES:
            break
        pool[sites] = True
    combining = clock.lend(0.7)
    answer = solve_programme(objective, pool, plans[0], combining, max_nodes=20)
    return best_of(objective, [plans[0], answer.sites])
