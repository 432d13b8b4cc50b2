"""Compiled loops that search a `Table`, and that bound what any plan can earn on it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab import splitmix
from townlab.arrays import Floats, Ints, Mask
from townlab.compiling import kernel
from townlab.siting._kernels import Links, linked
from townlab.siting.objectives._kernels import Table, earned_at, gains_at, level_of, plan_value

FREE, OPEN, SHUT = 0, 1, 2  # what a branch of the search has decided for a site
LIST_COST = 4  # an entry of a ranked list takes about as long as this many of a table's row


class Rules(NamedTuple):
    """Which sets of sites are plans. Sites are of two kinds: new ones, and stores to keep."""

    allowed: Mask
    kind: Ints
    count: Ints  # the most sites of each kind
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


@kernel()
def fill(rules: Rules, order: Ints) -> Ints:
    """Go through the sites in this order, and open each one that the rules allow."""
    blocked, left, money = ~rules.allowed, rules.count.copy(), rules.budget
    is_open = np.zeros(len(blocked), dtype=np.bool_)
    for site in order:
        if not blocked[site] and left[rules.kind[site]] and rules.cost[site] <= money:
            is_open[site] = blocked[site] = True
            left[rules.kind[site]] -= 1
            money -= rules.cost[site]
            for other in linked(rules.conflicts, site):
                blocked[other] = True
    return np.flatnonzero(is_open)


@kernel()
def is_complete(rules: Rules, sites: Ints) -> bool:
    """Whether there are as many sites of each kind as a plan must have."""
    left = rules.count.copy()
    for site in sites:
        left[rules.kind[site]] -= 1
    return not (left * rules.must_fill).any()


class Tally(NamedTuple):
    """What a plan that is being changed has used up."""

    is_open: Mask
    blocked: NDArray[np.int32]  # the number of reasons for which each site may not open
    left: Ints  # of each kind
    money: Floats  # one number


@kernel()
def new_tally(rules: Rules) -> Tally:
    """With no site open."""
    is_open, blocked = np.zeros(len(rules.kind), np.bool_), (~rules.allowed).astype(np.int32)
    return Tally(is_open, blocked, rules.count.copy(), np.full(1, rules.budget))


@kernel(inline="always")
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


# Annealing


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
    tally, level = new_tally(rules), level_of(table, start)
    for site in start:
        count_site(rules, tally, site, 1)
    gain = gains_at(table, level.reshape(1, -1))[0]
    best, value = start.copy(), plan_value(table, start)
    best_value, state, work, moves = value, np.uint64(seed), 0.0, 0
    has_budget = rules.budget < np.inf
    added = np.empty(len(gain), dtype=np.int64)
    while work < most_work and moves < most_moves and len(start):
        temperature = hot * (cold / hot) ** max(work / most_work, moves / most_moves)
        moves += 1
        sites = np.flatnonzero(tally.is_open)
        state, bits = splitmix.draw(state)
        draw = splitmix.uniform(bits)
        closed = 1 + (draw < (0.6 if has_budget else 0.2)) + (draw < 0.25 * has_budget)
        closed = min(closed, len(sites))
        for k in range(closed):
            state, bits = splitmix.draw(state)
            other = k + int(splitmix.uniform(bits) * (len(sites) - k))
            sites[k], sites[other] = sites[other], sites[k]
            work += _change(table, ranked, rules, tally, level, gain, sites[k], -1)
        # Under a budget, half of the moves go by gain for each unit of cost.
        by_cost, opened = has_budget and bool(bits & np.uint64(1)), 0
        while tally.left.any():
            if table.is_odds:
                gain = gains_at(table, level.reshape(1, -1))[0]
                work += table.values.size
            barred = sites[0] if closed and not opened else -1
            state, site = _best_site(table, rules, tally, gain, barred, by_cost, temperature, state)
            if site < 0:
                break
            work += _change(table, ranked, rules, tally, level, gain, site, 1) + 8 * len(gain)
            added[opened] = site
            opened += 1
        loss = value - earned_at(table, level) - table.bonus[tally.is_open].sum()
        state, bits = splitmix.draw(state)
        is_kept = loss <= -temperature * np.log(splitmix.uniform(bits))
        if is_kept and not (tally.left * rules.must_fill).any():
            value -= loss
            if value > best_value:
                best, best_value = np.flatnonzero(tally.is_open), value
        else:
            for site in sites[:closed]:
                if not tally.is_open[site]:
                    work += _change(table, ranked, rules, tally, level, gain, site, 1)
            for site in added[:opened]:
                if not (sites[:closed] == site).any():
                    work += _change(table, ranked, rules, tally, level, gain, site, -1)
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
    by: int,
) -> float:
    """Open or close a site, and return the work done.

    Only the points whose best store changes alter any gain, and only for the sites that they rank
    above the worse of the two stores. That is Whitaker's fast interchange.
    """
    count_site(rules, tally, site, by)
    row, work = table.values[site], 2.0 * len(level)
    if table.is_odds:  # subtracting very large odds would lose the small ones
        level[:] = level + row if by > 0 else level_of(table, np.flatnonzero(tally.is_open))
        return work if by > 0 else work * rules.count.sum() / 2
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


# The Lagrangian bound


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
    """Lower the bound of `solvers.relaxation` by subgradient steps, and stop at `target`.

    `multiplier` ends at the best one found. With `prune`, a site is marked as SHUT in `status` as
    soon as no plan that opens it can exceed the target.
    """
    sites, points = table.values.shape
    if_open, if_shut, use = np.full(sites, np.inf), np.full(sites, np.inf), np.zeros(sites)
    opened, tally, best_chosen = np.flatnonzero(status == OPEN), new_tally(rules), np.zeros(sites)
    for site in opened:
        if not may_open(rules, tally, site):
            return Relaxed(-np.inf, if_open, if_shut, use, best_chosen, 0.0)
        count_site(rules, tally, site, 1)
    for site in range(sites):
        if status[site] == FREE and not may_open(rules, tally, site):
            status[site] = SHUT

    # Sites that are open leave a smaller problem of the same form.
    level, earned = level_of(table, opened), plan_value(table, opened)
    scale = 1 / (1 + level) if table.is_odds else np.ones(points)
    weight, floor = table.weight * scale, np.zeros(points) if table.is_odds else level
    if not (status == FREE).any():
        bound = earned if is_complete(rules, opened) else -np.inf
        return Relaxed(bound, if_open, if_shut, use, best_chosen, float(points * len(opened)))
    trial, direction, lowest, work = np.maximum(multiplier, floor), np.zeros(points), np.inf, 0.0
    for step, step_size in enumerate(step_sizes):
        free = status == FREE
        if table.is_odds:
            value = odds_relaxed(table.values, weight, scale, trial, free)
            work += free.sum() * points
        else:
            value, entries = _ranked_relaxed(ranked, weight, trial, sites)
            work += LIST_COST * entries
        total, chosen, to_open, to_shut = choose(rules, tally, value + table.bonus, free)
        bound = earned + (weight * (trial - floor)).sum() + total
        work += 40 * sites + 20 * points
        for site in np.flatnonzero(free):
            if_open[site] = min(if_open[site], bound - to_open[site])
            if_shut[site] = min(if_shut[site], bound - to_shut[site])
            if prune and if_open[site] <= target:
                status[site] = SHUT
        use += (chosen - use) * max(1 / (step + 1), 0.05)
        if bound < lowest:
            lowest, best_chosen = bound, chosen
            multiplier[:] = trial
        if lowest <= target:
            break
        excess = _served(table, ranked, scale, trial, chosen) - 1
        # Shares of spend differ by orders of magnitude, so each moves in proportion to its size.
        pace = trial + 1e-3 * np.sqrt(trial) + 1e-9 if table.is_odds else scale
        length = 0.0
        for i in range(points):
            direction[i] = 0.7 * direction[i] + 0.3 * excess[i]  # momentum damps oscillation
            if (trial[i] <= floor[i] and direction[i] < 0) or (
                table.is_odds and trial[i] >= 1 and direction[i] > 0
            ):
                direction[i] = 0.0
            length += weight[i] * pace[i] * direction[i] ** 2
        if length == 0:
            break
        trial = np.maximum(trial + step_size * (bound - target) / length * pace * direction, floor)
        if table.is_odds:
            trial = np.minimum(trial, 1.0)
    return Relaxed(lowest, if_open, if_shut, use, best_chosen, work)


@kernel(fastmath=True, error_model="numpy")
def odds_relaxed(
    odds: Floats, weight: Floats, scale: Floats, multiplier: Floats, among: Mask
) -> Floats:
    """Each site's relaxed value in a table of odds: Σ weight · h(scale · odds)."""
    share = np.sqrt(multiplier)
    slope, value = (1 - share) ** 2, np.zeros(len(odds))
    for site in np.flatnonzero(among):
        row, total = odds[site], 0.0
        for i in range(len(row)):
            own = row[i] * scale[i]
            alone = own / (1 + own)
            total += weight[i] * (alone - multiplier[i] if alone > share[i] else slope[i] * own)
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
def _served(
    table: Table, ranked: Ranked, scale: Floats, multiplier: Floats, chosen: Floats
) -> Floats:
    """How many times the chosen sites serve each point. The bound is lowest where that is once."""
    served = np.zeros(len(multiplier))
    per_odds = scale * (1 / np.sqrt(multiplier + 1e-100) - 1) if table.is_odds else scale
    for site in np.flatnonzero(chosen):
        row, part = table.values[site], chosen[site]
        if table.is_odds:
            for i in range(len(row)):
                served[i] += part * min(row[i] * per_odds[i], 1.0)
        else:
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
    answer = _largest(rules, tally.left, value, free)
    money, spent = tally.money[0], (answer[1] * rules.cost).sum()
    if spent <= money or answer[0] == -np.inf:
        return answer
    paid = free & (rules.cost > 0)
    low, high = 0.0, (np.abs(value[paid]) / rules.cost[paid]).max() * 1.001
    over, answer = answer[1], _largest(rules, tally.left, value - high * rules.cost, free)
    for _ in range(24):
        price = (low + high) / 2
        tried = _largest(rules, tally.left, value - price * rules.cost, free)
        if (tried[1] * rules.cost).sum() > money:
            low, over = price, tried[1]
        else:
            high, answer = price, tried
    total, chosen, to_open, to_shut = answer
    spent = (chosen * rules.cost).sum()
    part = (money - spent) / ((over * rules.cost).sum() - spent)
    return total + high * money, chosen + part * (over - chosen), to_open, to_shut


@kernel()
def _largest(
    rules: Rules, left: Ints, value: Floats, free: Mask
) -> tuple[float, Floats, Floats, Floats]:
    """`choose` with no budget: the largest values of each kind."""
    chosen, to_open, to_shut = np.zeros(len(value)), np.zeros(len(value)), np.zeros(len(value))
    total = 0.0
    for kind, count in enumerate(left):
        if not count:
            continue
        sites = np.flatnonzero(free & (rules.kind == kind))
        # What a place in the plan is worth if no site takes it.
        empty = -np.inf if rules.must_fill[kind] else 0.0
        if len(sites) < count and rules.must_fill[kind]:
            return -np.inf, chosen, to_open, to_shut
        last_in = first_out = empty
        if len(sites) > count:
            parted = np.partition(-value[sites], count)
            last_in, first_out = max(-parted[:count].max(), empty), max(-parted[count], empty)
        elif len(sites) == count:
            last_in = max(value[sites].min(), empty)
        ties = count - (value[sites] > last_in).sum()
        for site in sites:
            is_tie = value[site] == last_in and ties > 0
            if value[site] > last_in or is_tie:
                ties -= is_tie
                chosen[site], to_shut[site] = 1.0, value[site] - first_out
                total += value[site]
            else:
                to_open[site] = last_in - value[site]
    return total, chosen, to_open, to_shut
