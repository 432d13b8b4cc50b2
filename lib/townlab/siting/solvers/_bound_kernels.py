"""Compiled loops for the Lagrangian bound of `branching`, written as those of `_kernels` are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.compiling import kernel
from townlab.siting.objectives._kernels import Table, level_of, plan_value
from townlab.siting.solvers._kernels import (
    LIST_COST,
    Ranked,
    Rules,
    Tally,
    copy_into,
    count_site,
    is_complete,
    marked,
    may_open,
    new_tally,
)

FREE, OPEN, SHUT = 0, 1, 2  # what a branch of the search has decided for a site


class Relaxed(NamedTuple):
    """What a relaxation proves of the plans that agree with a branch's decisions."""

    bound: float  # −inf if there is no such plan
    if_open: Floats  # a bound for the plans that open each site
    if_shut: Floats  # and for those that do not
    use: Floats  # how often the relaxed plans chose each site, from 0 to 1
    chosen: Floats  # the relaxed plan that gave the bound
    work: float


@kernel(error_model="numpy")
def relax(
    table: Table,
    ranked: Ranked,
    rules: Rules,
    status: NDArray[np.int8],
    multiplier: Floats,
    target: float,
    step_sizes: Floats,
    prune: bool,
) -> Relaxed:
    """Lower the bound by subgradient steps, and stop at `target`.

    `multiplier` ends at the best one found. With `prune`, a site is marked as SHUT in `status` as
    soon as no plan that opens it can exceed the target.
    """
    sites, points = table.values.shape
    if_open, if_shut, use = np.zeros(sites), np.zeros(sites), np.zeros(sites)
    best: Floats = np.zeros(sites)
    tally, free = new_tally(rules), np.zeros(sites, np.bool_)
    for site in range(sites):
        if_open[site] = if_shut[site] = np.inf
        if status[site] == OPEN:
            if not may_open(rules, tally, site):
                return Relaxed(-np.inf, if_open, if_shut, use, best, 0.0)
            count_site(rules, tally, site, 1)
    for site in range(sites):
        free[site] = status[site] == FREE and may_open(rules, tally, site)
        if status[site] == FREE and not free[site]:
            status[site] = SHUT
    opened = marked(tally.is_open)
    earned, work = plan_value(table, opened), 2.0 * points * len(opened)
    if not len(marked(free)):
        bound = earned if is_complete(rules, opened) else -np.inf
        return Relaxed(bound, if_open, if_shut, use, best, work)

    # Sites that are open leave a smaller problem of the same form.
    floor, scale, weight = level_of(table, opened), np.zeros(points), np.zeros(points)
    trial, direction, lowest = np.zeros(points), np.zeros(points), np.inf
    for i in range(points):
        scale[i] = 1 / (1 + floor[i]) if table.is_odds else 1.0
        floor[i] = 0.0 if table.is_odds else floor[i]
        weight[i], trial[i] = table.weight[i] * scale[i], max(multiplier[i], floor[i])
    for step in range(len(step_sizes)):
        if table.is_odds:
            value = odds_relaxed(table.values, weight, scale, trial, free)
            work += len(marked(free)) * points
        else:
            value, entries = _ranked_relaxed(ranked, weight, trial, sites)
            work += LIST_COST * entries
        for site in range(sites):
            value[site] += table.bonus[site]
        bound, chosen, to_open, to_shut = choose(rules, tally, value, free)
        bound, work = bound + earned, work + 40 * sites + 20 * points
        for i in range(points):
            bound += weight[i] * (trial[i] - floor[i])
        for site in range(sites):
            use[site] += (chosen[site] - use[site]) * max(1 / (step + 1), 0.05)
            if free[site]:
                if_open[site] = min(if_open[site], bound - to_open[site])
                if_shut[site] = min(if_shut[site], bound - to_shut[site])
                if prune and if_open[site] <= target:
                    status[site], free[site] = SHUT, False
        if bound < lowest:
            lowest, best = bound, chosen
            copy_into(multiplier, trial)
        if lowest <= target:
            break
        served = _served(table, scale, trial, chosen)
        move = step_sizes[step] * (bound - target)
        if not _step(trial, direction, served, weight, floor, move, table.is_odds):
            break
    return Relaxed(lowest, if_open, if_shut, use, best, work)


@kernel(error_model="numpy")
def _step(
    multiplier: Floats,
    direction: Floats,
    served: Floats,
    weight: Floats,
    floor: Floats,
    move: float,
    is_odds: bool,
) -> bool:
    """Polyak's step, which would lower a linear bound by `move`. Says whether there is a step."""
    pace, length, ceiling = np.zeros(len(weight)), 0.0, 1.0 if is_odds else np.inf
    for i in range(len(weight)):
        # Shares of spend differ by orders of magnitude, so each moves in proportion to its size.
        pace[i] = multiplier[i] + 1e-3 * np.sqrt(multiplier[i]) + 1e-9 if is_odds else 1.0
        way = 0.7 * direction[i] + 0.3 * (served[i] - 1)  # momentum damps oscillation
        is_stuck = multiplier[i] <= floor[i] if way < 0 else multiplier[i] >= ceiling
        direction[i] = 0.0 if is_stuck else way
        length += weight[i] * pace[i] * direction[i] * direction[i]
    for i in range(len(weight) if length else 0):
        moved = multiplier[i] + move / length * pace[i] * direction[i]
        multiplier[i] = min(max(moved, floor[i]), ceiling)
    return length > 0


@kernel(fastmath=True, error_model="numpy")
def odds_relaxed(
    odds: Floats, weight: Floats, scale: Floats, multiplier: Floats, among: Mask
) -> Floats:
    """Each site's relaxed value in a table of odds: Σ weight · h(scale · odds)."""
    share, value = np.zeros(len(weight)), np.zeros(len(odds))
    for i in range(len(share)):
        share[i] = np.sqrt(multiplier[i])
    for site in marked(among):
        row, total = odds[site], 0.0
        for i in range(len(row)):
            own = row[i] * scale[i]
            alone, tangent = own / (1 + own), (1 - share[i]) * (1 - share[i]) * own
            total += weight[i] * (alone - multiplier[i] if alone > share[i] else tangent)
        value[site] = total
    return value


@kernel()
def _ranked_relaxed(
    ranked: Ranked, weight: Floats, multiplier: Floats, sites: int
) -> tuple[Floats, int]:
    """Each site's Σ weight · max(value − multiplier, 0), and the number of entries read."""
    total, entries = np.zeros(sites), 0
    starts, items, values = ranked
    for i in range(len(weight)):
        least, amount = multiplier[i], weight[i]
        for k in range(starts[i], starts[i + 1]):
            if values[k] <= least:
                break
            total[items[k]] += amount * (values[k] - least)
            entries += 1
    return total, entries


@kernel(fastmath=True, error_model="numpy")
def _served(table: Table, scale: Floats, multiplier: Floats, chosen: Floats) -> Floats:
    """How many times the chosen sites serve each point. The bound is lowest where that is once."""
    served, per_odds = np.zeros(len(scale)), np.zeros(len(scale))
    for i in range(len(scale) if table.is_odds else 0):
        per_odds[i] = scale[i] * (1 / np.sqrt(multiplier[i] + 1e-100) - 1)
    for site in range(len(chosen)):
        row, part = table.values[site], chosen[site]
        if part and table.is_odds:
            for i in range(len(row)):
                served[i] += part * min(row[i] * per_odds[i], 1.0)
        elif part:
            for i in range(len(row)):
                served[i] += part * (row[i] > multiplier[i])
    return served


@kernel(error_model="numpy")
def choose(
    rules: Rules, tally: Tally, value: Floats, free: Mask
) -> tuple[float, Floats, Floats, Floats]:
    """The most that free sites can add up to, if the spacing is ignored and sites may be divided.

    Also returns the part of each site in that choice, and how much lower the total is at least if
    the site must open, or must not. The budget is met by a price on cost, found by bisection.
    """
    money, low, high = tally.money[0], 0.0, 0.0
    answer = over = _largest(rules, tally.left, value, low, free)
    if answer[4] <= money or answer[0] == -np.inf:
        return answer[0], answer[1], answer[2], answer[3]
    for site in range(len(value)):
        if free[site] and rules.cost[site] > 0:
            high = max(high, 1.001 * abs(value[site]) / rules.cost[site] + 1e-300)
    answer = _largest(rules, tally.left, value, high, free)
    for _ in range(24):
        price = (low + high) / 2
        tried = _largest(rules, tally.left, value, price, free)
        if tried[4] > money:
            low, over = price, tried
        else:
            high, answer = price, tried
    total, chosen, to_open, to_shut, spent = answer
    for site in range(len(value)):
        chosen[site] += (money - spent) / (over[4] - spent) * (over[1][site] - chosen[site])
    return total + high * money, chosen, to_open, to_shut


@kernel()
def _largest(
    rules: Rules, left: Ints, value: Floats, price: float, free: Mask
) -> tuple[float, Floats, Floats, Floats, float]:
    """`choose` at one price: the largest of value − price × cost of each kind. Then their cost."""
    chosen, to_open, to_shut = np.zeros(len(value)), np.zeros(len(value)), np.zeros(len(value))
    sites, net, total, spent = np.empty(len(value), np.int64), np.zeros(len(value)), 0.0, 0.0
    for kind in range(len(left)):
        count, size = left[kind], 0
        for site in range(len(value) if count else 0):
            if free[site] and rules.kind[site] == kind:
                sites[size], net[size] = site, value[site] - price * rules.cost[site]
                size += 1
        if size < count and rules.must_fill[kind]:
            return -np.inf, chosen, to_open, to_shut, spent
        empty = -np.inf if rules.must_fill[kind] else 0.0  # the worth of a place that no site takes
        last_in, first_out = np.inf if size >= count else empty, empty
        if size > count:
            _select(net, sites, size, count)
            first_out = max(net[count], empty)
        for k in range(min(count, size)):
            last_in = min(last_in, max(net[k], empty))
        for k in range(size):
            if k < count and net[k] > empty:
                chosen[sites[k]], to_shut[sites[k]] = 1.0, net[k] - first_out
                total, spent = total + net[k], spent + rules.cost[sites[k]]
            else:
                to_open[sites[k]] = last_in - net[k]
    return total, chosen, to_open, to_shut, spent


@kernel()
def _select(values: Floats, items: Ints, size: int, rank: int) -> None:
    """Hoare's selection: put the value of this rank in its place, after the larger ones."""
    low, high = 0, size - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j], items[i], items[j] = values[j], values[i], items[j], items[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
