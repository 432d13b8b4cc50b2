"""The rules of a plan, and a compiled search of a `Table` under them.

These loops avoid NumPy's array expressions, which take numba many times as long to compile.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab import splitmix
from townlab.arrays import Floats, Ints, Mask
from townlab.compiling import kernel
from townlab.siting._kernels import Links
from townlab.siting.objectives._kernels import Table, earned_at, gains_at, level_of, plan_value

LIST_COST = 4  # an entry of a ranked list takes about as long as this many of a table's row


class Rules(NamedTuple):
    """Which sets of sites are plans. Sites are of two kinds: new ones, and stores to keep."""

    allowed: Mask
    kind: Ints
    most: Ints  # sites of each kind
    must_fill: Mask  # whether a plan has exactly that many
    cost: Floats
    budget: float
    conflicts: Links  # site → sites within the minimum spacing

    def take(self, sites: Ints) -> "Rules":
        """The rules among some of the sites, which are numbered again from 0."""
        conflicts = Links.of(self.conflicts.matrix(len(self.kind))[sites][:, sites])
        return self._replace(
            allowed=self.allowed[sites],
            kind=self.kind[sites],
            cost=self.cost[sites],
            conflicts=conflicts,
        )


class Ranked(NamedTuple):
    """For each point, the sites of positive value, best first. Sums need only the first few."""

    starts: NDArray[np.uint32]
    sites: NDArray[np.uint32]
    values: Floats

    @classmethod
    def of(cls, table: Table) -> "Ranked":
        """Empty for a table of odds, in which every site counts."""
        values = np.ascontiguousarray(table.values[: 0 if table.is_odds else None].T)
        order = np.argsort(-values, axis=1)
        values = np.take_along_axis(values, order, axis=1)
        kept = values > 0
        starts = np.r_[0, kept.sum(axis=1).cumsum()]
        return cls(starts.astype(np.uint32), order[kept].astype(np.uint32), values[kept])


class Tally(NamedTuple):
    """What a plan that is being changed has used up."""

    is_open: Mask
    blocked: Ints  # the number of reasons for which each site may not open
    left: Ints  # of each kind
    money: Floats  # one number


@kernel()
def new_tally(rules: Rules) -> Tally:
    """With no site open."""
    blocked, money = np.empty(len(rules.kind), np.int64), np.zeros(1)
    for site in range(len(blocked)):
        blocked[site] = not rules.allowed[site]
    money[0] = rules.budget
    return Tally(np.zeros(len(blocked), np.bool_), blocked, rules.most.copy(), money)


@kernel()
def count_site(rules: Rules, tally: Tally, site: int, by: int) -> None:
    """Open a site (`by` = 1) or close it (−1)."""
    tally.is_open[site] = by > 0
    tally.blocked[site] += by
    tally.left[rules.kind[site]] -= by
    tally.money[0] -= by * rules.cost[site]
    for k in range(rules.conflicts.starts[site], rules.conflicts.starts[site + 1]):
        tally.blocked[rules.conflicts.items[k]] += by


@kernel(inline="always")
def may_open(rules: Rules, tally: Tally, site: int) -> bool:
    """Whether the rules let one more store open there."""
    has_room = (tally.blocked[site] == 0) & (tally.left[rules.kind[site]] > 0)
    return bool(has_room & (rules.cost[site] <= tally.money[0]))


@kernel()
def fill(rules: Rules, order: Ints) -> Ints:
    """Go through the sites in this order, and open each one that the rules allow."""
    tally = new_tally(rules)
    for site in order:
        if may_open(rules, tally, site):
            count_site(rules, tally, site, 1)
    return marked(tally.is_open)


@kernel()
def is_complete(rules: Rules, sites: Ints) -> bool:
    """Whether there are as many sites of each kind as a plan must have."""
    left = rules.most.copy()
    for site in sites:
        left[rules.kind[site]] -= 1
    return not (left[0] * rules.must_fill[0] or left[1] * rules.must_fill[1])


@kernel()
def marked(mask: Mask) -> Ints:
    """`np.flatnonzero`."""
    found, count = np.empty(len(mask), np.int64), 0
    for k in range(len(mask)):
        found[count] = k
        count += mask[k]
    return found[:count]


@kernel()
def copy_into(target: Floats, source: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel()
def interchange(
    table: Table,
    ranked: Ranked,
    rules: Rules,
    start: Ints,
    most_work: float,
    most_moves: int,
    hot: float,
    cold: float,
    seed: int,
) -> tuple[Ints, int]:
    """The best plan seen as the temperature falls from `hot` to `cold`, and the moves made.

    A move closes one store or a few, and opens the best other sites until no more may open.
    Metropolis's rule then keeps it or undoes it. Work is counted in entries of the table.
    """
    tally, levels = new_tally(rules), np.zeros((1, len(table.weight)))
    for site in start:
        count_site(rules, tally, site, 1)
    level = levels[0]
    copy_into(level, level_of(table, start))
    gain = gains_at(table, levels)[0]
    best, value = start.copy(), plan_value(table, start)
    best_value, state, work, moves = value, np.uint64(seed), 0.0, 0
    has_budget = rules.budget < np.inf
    up, down = np.int64(1), np.int64(-1)  # numba would compile `_change` again for each literal
    added, was_open = np.empty(len(gain), np.int64), np.zeros(len(gain), np.bool_)
    while work < most_work and moves < most_moves and len(start):
        temperature = hot * (cold / hot) ** max(work / most_work, moves / most_moves)
        moves += 1
        sites = marked(tally.is_open)
        state, bits = splitmix.draw(state)
        draw = splitmix.uniform(bits)
        closed = 1 + (draw < (0.6 if has_budget else 0.2)) + (draw < 0.25 * has_budget)
        closed = min(closed, len(sites))
        for k in range(closed):
            state, bits = splitmix.draw(state)
            other = k + int(splitmix.uniform(bits) * (len(sites) - k))
            sites[k], sites[other] = sites[other], sites[k]
            work += _change(table, ranked, rules, tally, level, gain, sites[k], down)
        # Under a budget, half of the moves go by gain for each unit of cost.
        by_cost, opened = has_budget and bool(bits & np.uint64(1)), 0
        while tally.left[0] or tally.left[1]:
            if table.is_odds:
                gain = gains_at(table, levels)[0]
                work += table.values.size
            barred = sites[0] if closed and not opened else -1
            state, site = _best_site(table, rules, tally, gain, barred, by_cost, temperature, state)
            if site < 0:
                break
            work += _change(table, ranked, rules, tally, level, gain, site, up) + 8 * len(gain)
            added[opened] = site
            opened += 1
        plan, loss = marked(tally.is_open), value - earned_at(table, level)
        for site in plan:
            loss -= table.bonus[site]
        state, bits = splitmix.draw(state)
        is_kept = loss <= -temperature * np.log(splitmix.uniform(bits))
        if is_kept and is_complete(rules, plan):
            value -= loss
            if value > best_value:
                best, best_value = plan, value
        else:
            for k in range(closed):
                was_open[sites[k]] = True
                if not tally.is_open[sites[k]]:
                    work += _change(table, ranked, rules, tally, level, gain, sites[k], up)
            for k in range(opened):
                if not was_open[added[k]]:
                    work += _change(table, ranked, rules, tally, level, gain, added[k], down)
            for k in range(closed):
                was_open[sites[k]] = False
    return best, moves


@kernel(error_model="numpy")
def _best_site(
    table: Table,
    rules: Rules,
    tally: Tally,
    gain: Floats,
    barred: int,
    by_cost: bool,
    temperature: float,
    state: np.uint64,
) -> tuple[np.uint64, int]:
    """The legal site with the largest gain, after a little noise; −1 if there is none."""
    best, highest = -1, -np.inf
    for site in range(len(gain)):
        amount, per = gain[site] + table.bonus[site], rules.cost[site] + 1e-12 if by_cost else 1.0
        if amount + temperature <= highest * per or site == barred:
            continue
        if may_open(rules, tally, site) and (amount > 0 or rules.must_fill[rules.kind[site]]):
            state, bits = splitmix.draw(state)
            amount += temperature * splitmix.uniform(bits)
            if amount > highest * per:
                best, highest = site, amount / per
    return state, best


@kernel()
def _change(
    table: Table,
    ranked: Ranked,
    rules: Rules,
    tally: Tally,
    level: Floats,
    gain: Floats,
    site: int,
    by: Any,
) -> float:
    """Open or close a site, and return the work done.

    Only the points whose best store changes alter any gain, and only for the sites that they rank
    above the worse of the two stores. That is Whitaker's fast interchange.
    """
    count_site(rules, tally, site, by)
    row, work = table.values[site], 2.0 * len(level)
    if table.is_odds:  # subtracting very large odds would lose the small ones
        copy_into(level, level_of(table, marked(tally.is_open)))
        return float(work * (rules.most[0] + rules.most[1]) / 2)
    starts, sites, values = ranked
    for i in range(len(level)):
        old, new = level[i], row[i]
        if (new <= old) if by > 0 else (new < old or new == 0):
            continue
        if by < 0:
            new = 0.0
            for k in range(starts[i], starts[i + 1]):
                if tally.is_open[sites[k]]:
                    new = values[k]
                    break
        low, high, weight = min(old, new), max(old, new), -by * table.weight[i]
        for k in range(starts[i], starts[i + 1]):
            if values[k] <= low:
                break
            gain[sites[k]] += weight * (min(values[k], high) - low)
            work += LIST_COST
        level[i] = new
    return work
