"""The methods `auto` and `exact`: greedy, annealed swaps, and HiGHS, within one time limit."""

import math
from functools import cache

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError
from townlab.siting.annealing import NEIGHBOURS, anneal, nearest_candidates
from townlab.siting.baselines import best_of, greedy, tightest_packing
from townlab.siting.clock import Clock
from townlab.siting.grouping import shares_covered
from townlab.siting.objective import Objective, ungrouped, value_of
from townlab.siting.problem import Problem
from townlab.siting.programme import Answer, lagrangian_bound, solve_programme
from townlab.siting.scoring import score
from townlab.threads import in_threads

RESTARTS = 32
SWAPS_PER_CHOICE = 600  # for each store and candidate
MAX_WORK = 2e10  # swaps × demand points in a site's reach: about 15 s of one core
GRID_WORK = 8e7  # for each store, on a grid: neighbouring sites are so alike that less will do
POLISH_ROUNDS, POLISH_SWAPS, POLISH_HEAT = 4, 600, (0.01, 0.001)  # the swaps are for each store
POLISH_PAIRS, UNGROUPED_BOUND_PAIRS = 8_000_000, 4_000_000
POOL_SITES = 320
PACKING_LIMIT_S = 30.0
# HiGHS can run for hours on a large programme, and checks its clock too seldom on a huge one.
PROOF_NODES, PROOF_PAIRS, TIMED_PROOF_PAIRS, EXACT_PAIRS = 2000, 30_000, 300_000, 5_000_000


def auto(problem: Problem, rng: np.random.Generator, clock: Clock) -> Answer:
    """Anneal many times, refine the best plans, and then try for a proof.

    The method `exact` differs in its last step, which runs on far larger problems and to the end.
    """
    objective, is_exact = problem.objective, problem.settings.method == "exact"
    is_linear = not len(objective.pair_reward)  # HiGHS and the bound know nothing of pairs
    start = first_plan(objective)
    clock.record(start, 0.0)
    if len(start) < objective.picks:  # the spacing is so tight that only HiGHS can settle it
        pairs = len(objective.covers.items) + len(objective.conflicts.items)
        if pairs > (EXACT_PAIRS if is_exact else TIMED_PROOF_PAIRS):
            return Answer(start, math.inf, False)
        limited = Clock(clock.limit_s or PACKING_LIMIT_S, lender=clock)
        packed = solve_programme(objective, objective.allowed, start, limited)
        if problem.groups is None or not is_linear or len(packed.sites) < objective.picks:
            return packed if is_linear else Answer(packed.sites, math.inf, False)
        start = packed.sites
    if not is_linear:
        plans = _restarts(problem, objective, start, rng, clock)
        return Answer(_polish(problem, plans, rng, clock), math.inf, False)

    # The bound comes first, so that a time limit cuts the search short and not the guarantee.
    value = _true_value(problem, start)
    by_site = _bound_by_site(problem, value, clock.lend(0.2))
    bound = float(by_site.max())
    if bound <= value + 1e-9:
        return Answer(start, value, True)

    # A site whose bound is under the plan in hand can be in no better plan.
    hopeful = (by_site >= value - 1e-7) | _mask(objective, start)
    narrowed = objective._replace(allowed=objective.allowed & hopeful)
    plans = _restarts(problem, narrowed if problem.on_grid else objective, start, rng, clock)
    if problem.groups is None:
        best = _recombine(objective, plans, clock)
    else:
        best = _polish(problem, plans, rng, clock)
    clock.record(best, 0.9)
    value = _true_value(problem, best)
    if bound <= value + 1e-9:
        return Answer(best, value, True)

    hopeful = (by_site >= value - 1e-7) | _mask(objective, best)
    return _prove(problem, Answer(best, bound, False), hopeful, clock)


def _bound_by_site(problem: Problem, target: float, clock: Clock) -> Floats:
    """It holds for the demand points themselves, even where the search sees groups of them."""
    objective, shares = problem.objective, None
    if problem.groups is not None:
        if whole := ungrouped(problem, objective.allowed, UNGROUPED_BOUND_PAIRS):
            objective = whole  # which gives a closer bound
        else:
            shares = shares_covered(problem, problem.groups)
    work = 3e9 if problem.settings.method == "exact" else 3e8
    steps = int(np.clip(5 * work / (len(objective.covers.items) + 1), 50, work / 1e6))
    return lagrangian_bound(objective, target, steps, clock, shares)


def _prove(problem: Problem, found: Answer, hopeful: Mask, clock: Clock) -> Answer:
    """HiGHS on the sites that the bound has not ruled out, if they are few enough."""
    s, is_timed = problem.settings, clock.limit_s is not None
    most = TIMED_PROOF_PAIRS if is_timed else PROOF_PAIRS
    if s.method == "exact":
        most = EXACT_PAIRS
    elif not s.prove:
        return found
    objective = problem.objective if _pairs(problem.objective, hopeful) <= most else None
    if objective and problem.groups is not None:
        objective = ungrouped(problem, hopeful)
    if objective is None or _pairs(objective, hopeful) > most:
        if s.method != "exact":
            return found
        raise InputError(
            f"{hopeful.sum():,} sites could be in the best plan, and their pairs with the points "
            f"in reach are over the limit of {most:,} for exact. Use the method auto or a larger "
            "cell_m, or give method='exact' to make_problem, which then chooses a coarser grid."
        )
    # HiGHS overruns its limit by a little, and the plan has still to be scored.
    proving = clock.lend(1.0 if s.method == "exact" else 0.65)
    nodes = None if is_timed else PROOF_NODES
    answer = solve_programme(objective, hopeful, found.sites, proving, nodes, guess=False)
    sites = best_of(objective, [found.sites, answer.sites])
    return Answer(sites, min(answer.bound, found.bound), answer.proved)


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


def _restarts(
    problem: Problem, objective: Objective, start: Ints, rng: np.random.Generator, clock: Clock
) -> list[Ints]:
    """Independent runs, each with its own generator, so the number of threads changes nothing."""
    swaps = problem.settings.swaps
    sites = len(objective.bonus)
    wanted = SWAPS_PER_CHOICE * objective.picks * sites
    if swaps is None:
        work = min(GRID_WORK * max(objective.picks, 10), MAX_WORK) if problem.on_grid else MAX_WORK
        swaps = int(min(wanted, work / (30 + len(objective.covers.items) / sites)))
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


def _polish(problem: Problem, plans: list[Ints], rng: np.random.Generator, clock: Clock) -> Ints:
    """Judge the plans on the demand points themselves, and move the best one's stores a little."""
    if problem.groups is None:
        return best_of(problem.objective, plans)
    best = max(plans, key=lambda sites: _true_value(problem, sites))
    xy = problem.candidates.xy
    for _ in range(POLISH_ROUNDS):
        around = problem.candidate_tree.query(xy[best], min(9, len(xy)))[1]
        near = _mask(problem.objective, np.r_[best, around.ravel()])
        if clock.is_up() or not (objective := ungrouped(problem, near, POLISH_PAIRS)):
            break
        sites = np.flatnonzero(near)
        neighbours = np.zeros((len(xy), max(min(NEIGHBOURS, len(sites) - 1), 1)), dtype=np.uint32)
        neighbours[sites] = sites[nearest_candidates(xy[sites])]
        moved = anneal(
            objective, best, neighbours, POLISH_SWAPS * len(best), rng, clock, POLISH_HEAT
        )
        if set(moved) == set(best):
            break
        best = moved
    return best


def _true_value(problem: Problem, picks: Ints) -> float:
    """What the picks earn on the demand points themselves, beyond what required sites do."""
    if problem.groups is None:
        return value_of(problem.objective, picks)
    whole, required = score(problem, problem.with_required(picks)), score(problem, problem.required)
    return whole.objective - required.objective


def _pairs(objective: Objective, sites: Mask) -> int:
    """The size of the integer programme on these sites."""
    return int(np.diff(objective.covers.starts)[sites].sum()) + len(objective.conflicts.items)


def _mask(objective: Objective, sites: Ints) -> Mask:
    return np.bincount(sites, minlength=len(objective.bonus)) > 0
