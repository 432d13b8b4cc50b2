"""`auto` and `exact` for stores with capacities: annealing, a Lagrangian bound, and HiGHS."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints
from townlab.errors import InputError
from townlab.siting.objectives import assignment
from townlab.siting.objectives._kernels import NO_ROUTE, Loads
from townlab.siting.objectives.capacitated import Capacitated
from townlab.siting.objectives.programme import NO_HEURISTICS, Rows, maximise
from townlab.siting.settings import SitingSettings
from townlab.siting.solvers import _kernels
from townlab.siting.solvers._bound_kernels import choose
from townlab.siting.solvers._capacity_kernels import anneal_assignment
from townlab.siting.solvers._kernels import Rules
from townlab.siting.solvers.exact import Answer
from townlab.siting.solvers.rules import rule_rows
from townlab.siting.solvers.timer import Timer

MOVES, SWEEPS, RUNS_PER_CHOICE = 4e7, 150, 3  # moves in all; sweeps over the units in one run
HOT, COLD = 0.3, 0.03  # temperatures, as shares of a unit's typical cost
ACCEPTED = 0.03  # the temperature between runs, as a share of a store's typical cost
BOUND_STEPS, BOUND_WORK = 300, 1e8
PROOF_PAIRS, PROOF_NODES, EXACT_PAIRS = 1500, 200, 1_000_000


class Assigned(NamedTuple):
    """A plan, required sites first, and the part of each unit that goes to each store."""

    is_short: bool
    cost: float
    sites: Ints
    parts: Floats


def search(
    objective: Capacitated,
    rules: Rules,
    starts: list[Ints],
    s: SitingSettings,
    rng: np.random.Generator,
    timer: Timer,
) -> tuple[Answer, Floats]:
    """The best picks found from any of `starts` with a bound, and the plan's assignment."""
    loads, required = objective.loads, objective.geography.required

    def assigned(sites: Ints, parts: Floats | None = None) -> Assigned:
        own = loads.take(sites)
        parts = assignment.best_assignment(own, objective.is_whole) if parts is None else parts
        return Assigned(*assignment.cost_of(own, parts), sites, parts)

    _check_room(loads, rules, required)
    plans = [assigned(np.r_[required, start]) for start in starts]
    start = min(plans, key=lambda plan: plan[:2]).sites[len(required) :]
    if s.swaps != 0:
        sites, place = _anneal(loads, rules, required, start, rng, timer.for_stage(0.5))
        parts, own = assignment.as_parts(place, len(sites)), loads.take(sites)
        plans.append(assigned(sites))
        if ((parts * own.load).sum(axis=0) <= own.capacity * (1 + 1e-9)).all():
            plans.append(assigned(sites, parts))
    best = min(plans, key=lambda plan: plan[:2])
    timer.record(best.sites[len(required) :], 0.6)

    by_site = _least_cost_by_site(loads, rules, required, best.cost, timer.for_stage(0.3))
    least, is_exact = float(by_site.min()), s.method == "exact"
    possible = np.flatnonzero(by_site <= (np.inf if best.is_short else best.cost) * (1 + 1e-9))
    picks = np.union1d(possible[rules.allowed[possible]], best.sites[len(required) :])
    sites = np.r_[required, picks]
    pairs = int((loads.cost[:, sites] < loads.fallback[:, None]).sum())
    is_timed = timer.limit_s is not None
    if is_exact and pairs > EXACT_PAIRS:
        raise InputError(
            f"{pairs:,} pairs of a site and a unit of demand are over the limit of {EXACT_PAIRS:,} "
            "for exact. Use the method auto, or list fewer candidates."
        )
    proved = not best.is_short and least >= best.cost * (1 - 1e-9)
    most = PROOF_PAIRS * (20 if is_timed or best.is_short else 1)
    if not proved and (is_exact or (s.prove and pairs <= most)):
        stage = timer.for_stage(1.0 if is_exact else 0.7)
        arrays = loads.take(sites), rules.take(picks), objective.is_whole
        places = np.flatnonzero(np.isin(sites, best.sites))
        order = np.argsort(best.sites[len(required) :]) + len(required)
        known = np.zeros((len(loads.fallback), len(sites)))
        known[:, places] = best.parts[:, np.r_[np.arange(len(required)), order]]
        found = _solve(*arrays, places, known, stage, None if is_timed else PROOF_NODES)
        chosen, shares, bound, proved = found
        if chosen is not None:
            best = min(best, assigned(sites[chosen], shares), key=lambda plan: plan[:2])
        least = max(least, min(bound, best.cost))
    if best.is_short:
        raise InputError(
            f"{'There is no' if proved else 'The search found no'} plan whose stores have room for "
            "everyone. Raise stores, budget or the capacities, or set capacities to false."
        )
    return Answer(best.sites[len(required) :], -least, proved, -best.cost), best.parts


def _check_room(loads: Loads, rules: Rules, required: Ints) -> None:
    """Refuse at once if even the largest stores are too small for those who have no other."""
    people = loads.load[loads.fallback >= NO_ROUTE].min(axis=1, initial=np.inf).sum()
    largest = np.sort(loads.capacity[rules.allowed])[::-1][: rules.most.sum()]
    if people > (room := largest.sum() + loads.capacity[required].sum()) * (1 + 1e-9):
        raise InputError(
            f"The {len(largest) + len(required):,} largest stores have room for {room:,.0f} of the "
            f"{people:,.0f} people. Raise stores, budget or the capacities, or set capacities to "
            "false. The objective coverage serves as many as there is room for."
        )


def _anneal(
    loads: Loads, rules: Rules, required: Ints, start: Ints, rng: np.random.Generator, timer: Timer
) -> tuple[Ints, Ints]:
    """Move a store or two at random, anneal from there, and keep that by Metropolis's rule."""
    units, fixed = len(loads.fallback), len(required)
    typical = _typical_loss(loads, np.r_[required, start])
    price = typical / float(loads.load.max(axis=1).mean() + 1e-300)
    runs = min(MOVES / SWEEPS / units, RUNS_PER_CHOICE * len(start) * int(rules.allowed.sum())) + 1
    picks, now = start, math.inf
    best = math.inf, np.r_[required, start], np.full(units, -1)
    for run in range(int(runs)):
        order = np.r_[rng.permutation(picks), rng.permutation(len(rules.kind))]
        order = np.roll(order, -rng.integers(1, 3) * bool(run))
        tried = _kernels.fill(rules, order) if run else start
        if not _kernels.is_complete(rules, tried):
            continue
        sites, seed = np.r_[required, tried], int(rng.integers(1, 2**63))
        place, heat = assignment.quick_assignment(loads, sites)[0], (HOT * typical, COLD * typical)
        cost = anneal_assignment(loads, rules, sites, place, fixed, SWEEPS, *heat, price, seed)
        if cost - now <= rng.exponential(ACCEPTED * typical * units / max(len(sites), 1)):
            picks, now = sites[fixed:], cost
        if cost < best[0]:
            best = cost, sites, place
        if timer.is_up():
            break
    return best[1:]


def _typical_loss(loads: Loads, sites: Ints) -> float:
    """What a unit usually loses at its second choice."""
    options = np.column_stack([loads.cost[:, sites], loads.unserved, loads.unserved])
    first, second = np.partition(np.minimum(options, options[:, -1:]), 1, axis=1)[:, :2].T
    losses = (second - first)[second > first]
    return float(np.median(losses if len(losses) else loads.unserved)) + 1e-300


def _least_cost_by_site(
    loads: Loads, rules: Rules, required: Ints, target: float, timer: Timer
) -> Floats:
    """For each site, a cost under which no plan with a store there can get.

    A multiplier on each unit replaces the rule that it goes to one store. Each site then fills its
    capacity with the units whose multiplier most exceeds their cost, in a fractional knapsack.
    """
    tally, by_site = _kernels.new_tally(rules), np.where(rules.allowed, 0.0, np.inf)
    # Each multiplier starts at about the cost of the unit's store in a good plan.
    rank = len(by_site) // max(2 * (int(rules.most.sum()) + len(required)), 1)
    multiplier = np.minimum(np.partition(loads.cost, rank, axis=1)[:, rank], loads.unserved)
    direction = np.zeros(len(multiplier))
    steps = int(np.clip(BOUND_WORK / (loads.cost.size + 1), 60, BOUND_STEPS))
    for step_size in np.geomspace(1.5, 0.01, steps):
        units, sites, parts = _knapsacks(loads, multiplier)
        gains = parts * (multiplier[units] - loads.cost[units, sites])
        value = np.bincount(sites, gains, len(by_site)).astype(float)
        total, chosen, to_open, _ = choose(rules, tally, value, rules.allowed)
        chosen[required] = 1
        bound = multiplier.sum() - total - value[required].sum()
        by_site = np.maximum(by_site, bound + to_open)
        direction = 0.7 * direction + 0.3 * (
            1 - np.bincount(units, parts * chosen[sites], len(multiplier))
        )
        direction[(multiplier >= loads.fallback) & (direction > 0)] = 0
        if bound >= target or not direction.any() or timer.is_up():
            break
        short = max(target - by_site.min(), 0)
        multiplier += step_size * short / (direction @ direction) * direction
        multiplier = np.minimum(multiplier, loads.fallback)
    return by_site


def _knapsacks(loads: Loads, multiplier: Floats) -> tuple[Ints, Ints, Floats]:
    """Pairs of a unit and a site, and the part of the unit that the site takes."""
    units, sites = np.nonzero(loads.cost < multiplier[:, None])
    load = loads.load[units, sites] + 1e-12
    order = np.lexsort(((loads.cost[units, sites] - multiplier[units]) / load, sites))
    units, sites, load = units[order], sites[order], load[order]
    before = load.cumsum() - load
    before -= before[np.searchsorted(sites, sites)]
    return units, sites, ((loads.capacity[sites] * (1 + 1e-9) + 1e-9 - before) / load).clip(0, 1)


def _solve(
    loads: Loads,
    rules: Rules,
    is_whole: bool,
    known_places: Ints,
    known_parts: Floats,
    timer: Timer,
    nodes: int | None,
) -> tuple[Ints | None, Floats | None, float, bool]:
    """HiGHS on the sites of `loads`: the required ones, and then those of `rules`.

    Returns the places of its plan among them, the assignment, the least cost, and whether proved.
    """
    pairs, count = assignment.Pairs.of(loads), len(loads.capacity)
    each, fixed = sparse.eye_array(count, format="csr"), count - len(rules.kind)
    once = sparse.hstack([sparse.csr_array((len(loads.fallback), count)), pairs.once.matrix])
    rows = [
        *(
            row._replace(matrix=sparse.csr_array(row.matrix) @ each[fixed:])
            for row in rule_rows(rules)
        ),
        Rows(each[:fixed], low=1),
        pairs.once._replace(matrix=once),
        Rows(sparse.hstack([-each, pairs.filled.matrix]), high=0),
        Rows(sparse.hstack([-each[pairs.sites], sparse.eye_array(len(pairs.sites))]), high=0),
    ]
    rewards = np.r_[np.zeros(count), pairs.rewards]
    start = np.r_[np.isin(np.arange(count), known_places), known_parts[pairs.units, pairs.sites]]
    found = maximise(
        rewards,
        rows,
        len(rewards) if is_whole else count,
        start=start,
        limit_s=timer.left_s,
        max_nodes=nodes,
        options=NO_HEURISTICS,
    )
    if found.timed_out:
        timer.note_hit()
    if found.x is None:
        return None, None, pairs.offset - found.bound, found.proved
    parts, y = np.zeros_like(known_parts), found.x[count:]
    parts[pairs.units, pairs.sites] = y.round() if is_whole else y * (y > 1e-9)
    places = np.flatnonzero(found.x[:count] > 0.5)
    return places, parts[:, places], pairs.offset - found.bound, found.proved
