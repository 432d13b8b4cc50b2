"""Compiled loops for stores with capacities."""

import numpy as np

from townlab import splitmix
from townlab.arrays import Floats, Ints
from townlab.compiling import kernel
from townlab.siting.objectives._kernels import NO_ROUTE, Loads
from townlab.siting.solvers._kernels import Rules, Tally, count_site, may_open, new_tally

CHOICES = 3  # a unit is tried at this many of its best stores
OVERLOAD = 1000.0  # times the first price: what an overload adds to the cost that is returned


@kernel(error_model="numpy")
def anneal_assignment(
    loads: Loads,
    rules: Rules,
    sites: Ints,
    place: Ints,
    fixed: int,
    sweeps: int,
    hot: float,
    cold: float,
    price: float,
    seed: int,
) -> float:
    """Improve the `sites` and each unit's `place` among them, and return the cost.

    A unit moves to another store or trades with a unit there, and a store moves to the best site
    for its units. The first `fixed` stores stay. Overloads are allowed at a price for each person,
    which rises while there are any and falls while there are none.
    """
    units, stores = len(place), len(sites)
    tally, now, at = new_tally(rules), sites.copy(), place.copy()
    for site in sites[fixed:]:
        count_site(rules, tally, site, 1)
    # The last column stands for the fallback, which has no limit.
    cost, load = np.empty((units, stores + 1)), np.zeros((units, stores + 1))
    excess, choices = np.empty(stores + 1), np.empty((units, CHOICES), np.int64)
    members, size = np.empty((stores + 1, units), np.int64), np.zeros(stores + 1, np.int64)
    index = np.empty(units, np.int64)
    for unit in range(units):
        at[unit] = store = stores if at[unit] < 0 else at[unit]
        members[store, size[store]], index[unit] = unit, size[store]
        size[store] += 1
    state, least, penalty = np.uint64(seed), np.inf, OVERLOAD * price
    total, overloaded = 0.0, 0
    for sweep in range(sweeps):
        temperature = hot * (cold / hot) ** (sweep / sweeps)
        if sweep % (3 + len(rules.kind) // 30) == 0:
            for store in range(fixed, stores if sweep else 0):
                _move_store(loads, rules, tally, now, store, members[store, : size[store]], price)
            _list_choices(loads, now, cost, load, choices)
            total, overloaded, excess[stores] = 0.0, 0, -np.inf
            for store in range(stores):
                excess[store] = -loads.capacity[now[store]] * (1 + 1e-12)
            for unit in range(units):
                total += cost[unit, at[unit]]
                excess[at[unit]] += load[unit, at[unit]]
            for store in range(stores):
                overloaded += excess[store] > 0
        price = min(max(price * (1.05 if overloaded else 0.95), penalty * 1e-5), penalty)
        for unit in range(units):
            if total < least and (not overloaded or unit == 0):
                charged = total
                for store in range(stores if overloaded else 0):
                    charged += penalty * max(excess[store], 0)
                if charged < least:
                    least = charged
                    for store in range(stores):
                        sites[store] = now[store]
                    for other in range(units):
                        place[other] = -1 if at[other] == stores else at[other]
            state, bits = splitmix.draw(state)
            old, new = at[unit], choices[unit, int(bits & np.uint64(1023)) * CHOICES >> 10]
            if new == old:
                continue
            change, leaves, enters = (
                cost[unit, new] - cost[unit, old],
                load[unit, old],
                load[unit, new],
            )
            other = -1
            if bits & np.uint64(1024) and size[new]:
                other = members[new, int(splitmix.uniform(bits) * size[new])]
                change += cost[other, old] - cost[other, new]
                leaves, enters = leaves - load[other, old], enters - load[other, new]
            over = max(excess[old] - leaves, 0) + max(excess[new] + enters, 0)
            loss = change + price * (over - max(excess[old], 0) - max(excess[new], 0))
            if loss > 8 * temperature:
                continue
            state, bits = splitmix.draw(state)
            if loss > 0 and splitmix.uniform(bits) > np.exp(-loss / temperature):
                continue
            overloaded -= int(excess[old] > 0) + int(excess[new] > 0)
            excess[old], excess[new], total = (
                excess[old] - leaves,
                excess[new] + enters,
                total + change,
            )
            overloaded += int(excess[old] > 0) + int(excess[new] > 0)
            if other >= 0:
                members[old, index[unit]], members[new, index[other]] = other, unit
                index[unit], index[other], at[other] = index[other], index[unit], old
            else:
                size[old] -= 1
                last = members[old, size[old]]
                members[old, index[unit]], index[last] = last, index[unit]
                members[new, size[new]], index[unit] = unit, size[new]
                size[new] += 1
            at[unit] = new
    return least


@kernel()
def _move_store(
    loads: Loads, rules: Rules, tally: Tally, sites: Ints, store: int, units: Ints, price: float
) -> None:
    cost, load = np.zeros(len(rules.kind)), np.zeros(len(rules.kind))
    for unit in units:
        costs, people = loads.cost[unit], loads.load[unit]
        for site in range(len(cost)):
            cost[site] += costs[site]
            load[site] += people[site]
    best = sites[store]
    least = cost[best] + price * max(load[best] - loads.capacity[best], 0)
    count_site(rules, tally, best, -1)
    for site in range(len(cost)):
        charged = cost[site] + price * max(load[site] - loads.capacity[site], 0)
        if (
            charged < least
            and rules.kind[site] == rules.kind[best]
            and may_open(rules, tally, site)
        ):
            best, least = site, charged
    count_site(rules, tally, best, 1)
    sites[store] = best


@kernel()
def _list_choices(loads: Loads, sites: Ints, cost: Floats, load: Floats, choices: Ints) -> None:
    """Copy the columns of the open sites, and find each unit's best few of them."""
    stores = len(sites)
    for unit in range(len(cost)):
        # A unit with no fallback starts there if no store had room, and must be made to leave.
        has_fallback = loads.fallback[unit] < NO_ROUTE
        cost[unit, stores] = loads.unserved[unit] * (1 if has_fallback else 100 * OVERLOAD)
        for k in range(CHOICES):
            choices[unit, k] = stores
        for store in range(stores):
            cost[unit, store] = loads.cost[unit, sites[store]]
            load[unit, store] = loads.load[unit, sites[store]]
            carried = store
            for k in range(CHOICES):
                if cost[unit, carried] < cost[unit, choices[unit, k]]:
                    choices[unit, k], carried = carried, choices[unit, k]
