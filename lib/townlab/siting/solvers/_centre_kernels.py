"""A compiled local search for set covering."""

import numpy as np

from townlab import splitmix
from townlab.arrays import Floats, Ints
from townlab.compiling import kernel
from townlab.siting._kernels import Links, linked
from townlab.siting.solvers._kernels import Rules, Tally, count_site, may_open, new_tally


@kernel()
def cover_all(
    covers: Links,
    covered_by: Links,
    rules: Rules,
    start: Ints,
    weight: Floats,
    most_work: float,
    most_moves: int,
    seed: int,
) -> tuple[Ints, bool, float]:
    """Swap sites until every point is covered. Returns the last plan, whether it is, and the work.

    Each move covers a random uncovered point, by the swap that leaves the least weight uncovered.
    The points that are still uncovered then get more weight, so the search does not stay stuck.
    """
    tally, sites = new_tally(rules), len(rules.kind)
    stores_over, owner = np.zeros(len(weight), np.int64), np.zeros(len(weight), np.int64)
    loss, kept, free_at = np.zeros(sites), np.zeros(sites), np.zeros(sites, np.int64)
    plan, size, missed = np.empty(sites, np.int64), len(start), np.empty(len(weight), np.int64)
    for slot in range(size):
        plan[slot] = start[slot]
        _toggle(covers, rules, tally, weight, stores_over, owner, loss, start[slot], 1)
    state, work = np.uint64(seed), 0.0
    for move in range(most_moves):
        count = 0
        for point in range(len(weight)):
            if stores_over[point] == 0:
                weight[point] += move > 0
                missed[count] = point
                count += 1
        work += len(weight) / 2 + 50
        if count == 0 or work > most_work:
            return plan[:size].copy(), count == 0, work
        state, bits = splitmix.draw(state)
        best, best_site, best_slot = -np.inf, -1, -1
        for site in linked(covered_by, missed[int(splitmix.uniform(bits) * count)]):
            if free_at[site] > move or tally.blocked[site] > 1:
                continue
            state, bits = splitmix.draw(state)
            gain = 0.5 * splitmix.uniform(bits)  # weights are whole numbers, so this breaks ties
            for point in linked(covers, site):
                gain += weight[point] * (stores_over[point] == 0)
                if stores_over[point] == 1:
                    kept[owner[point]] += weight[point]
            work += 2 * len(linked(covers, site)) + 2 * size
            if may_open(rules, tally, site) and gain > best:
                best, best_site, best_slot = gain, site, size
            for slot in range(size):
                other = plan[slot]
                change = gain - loss[other] + kept[other]
                kept[other] = 0
                if (
                    change > best
                    and free_at[other] <= move
                    and _may_swap(rules, tally, other, site)
                ):
                    best, best_site, best_slot = change, site, slot
        if best_site < 0:
            continue
        if best_slot < size:
            _toggle(covers, rules, tally, weight, stores_over, owner, loss, plan[best_slot], -1)
            free_at[plan[best_slot]] = move + 2
        _toggle(covers, rules, tally, weight, stores_over, owner, loss, best_site, 1)
        plan[best_slot], size, free_at[best_site] = best_site, max(size, best_slot + 1), move + 2
    return plan[:size].copy(), False, work


@kernel()
def _may_swap(rules: Rules, tally: Tally, closed: int, opened: int) -> bool:
    blocked = tally.blocked[opened]
    if blocked:
        for other in linked(rules.conflicts, opened):
            blocked -= other == closed
    is_paid = rules.cost[opened] <= tally.money[0] + rules.cost[closed]
    return bool(blocked == 0 and is_paid and rules.kind[opened] == rules.kind[closed])


@kernel()
def _toggle(
    covers: Links,
    rules: Rules,
    tally: Tally,
    weight: Floats,
    stores_over: Ints,
    owner: Ints,
    loss: Floats,
    site: int,
    by: int,
) -> None:
    """`owner` sums the sites over each point, and `loss` the weight that a site alone covers."""
    count_site(rules, tally, site, by)
    for point in linked(covers, site):
        if stores_over[point] == 1:
            loss[owner[point]] -= weight[point]
        stores_over[point] += by
        owner[point] += by * site
        if stores_over[point] == 1:
            loss[owner[point]] += weight[point]
