"""An objective as a table of sites × demand points, and compiled sums over it."""

from typing import NamedTuple

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.compiling import kernel

NO_ROUTE = 1e30  # finite, so that sums and differences are never NaN


class Table(NamedTuple):
    """What each site offers to each demand point. A plan earns Σ weight · worth(level) + Σ bonus.

    With `is_odds` (sales), a point's level is the sum of the open sites' values, and its worth is
    level / (1 + level). Otherwise (distance, coverage) the level is the largest of those values,
    and is its own worth. No value is negative, and the level is 0 with no site open.
    """

    values: Floats
    weight: Floats
    bonus: Floats  # the other terms of the reward, for each site
    is_odds: bool
    step: float = 0.0  # the values of any two plans differ by a multiple of this

    def take(self, sites: Ints) -> "Table":
        """The rows of some sites."""
        return self._replace(values=self.values[sites], bonus=self.bonus[sites])


@kernel()
def level_of(table: Table, sites: Ints) -> Floats:
    """Each point's level when these sites are open."""
    level = np.zeros(len(table.weight))
    for site in sites:
        row = table.values[site]
        for i in range(len(level)):
            level[i] = level[i] + row[i] if table.is_odds else max(level[i], row[i])
    return level


@kernel(fastmath=True, error_model="numpy")
def earned_at(table: Table, level: Floats) -> float:
    """Σ weight · worth(level)."""
    total = 0.0
    for i in range(len(level)):
        total += table.weight[i] * (level[i] / (1 + level[i]) if table.is_odds else level[i])
    return total


@kernel()
def plan_value(table: Table, sites: Ints) -> float:
    """What a plan of distinct sites earns."""
    total = earned_at(table, level_of(table, sites))
    for site in sites:
        total += table.bonus[site]
    return total


@kernel(fastmath=True, error_model="numpy")
def gains_at(table: Table, levels: Floats) -> Floats:
    """For each row of `levels`, what each site would add, without its bonus.

    The sums keep the table's precision, since single precision is several times as quick.
    """
    values = table.values
    gains = np.empty((len(levels), len(values)))
    level, weight = np.zeros(values.shape[1], values.dtype), np.zeros(values.shape[1], values.dtype)
    zero = np.zeros(1, values.dtype)[0]
    for plan in range(len(levels)):
        for i in range(len(level)):
            level[i] = levels[plan, i] + table.is_odds
            weight[i] = table.weight[i] / level[i] if table.is_odds else table.weight[i]
        for site in range(len(values)):
            row, total = values[site], zero
            if table.is_odds:
                for i in range(len(row)):
                    total += weight[i] * row[i] / (level[i] + row[i])
            else:
                for i in range(len(row)):
                    total += weight[i] * max(row[i] - level[i], zero)
            gains[plan, site] = total
    return gains


@kernel()
def largest_left(values: Floats, amounts: Floats, level: Floats) -> Floats:
    """For each site, the largest of amounts − level that would be left if it opened."""
    left, largest = amounts - level, np.zeros(len(values))
    # Only the points with the most left can decide it, so a first look at some rules out the rest.
    for stride in (64, 1):
        for site in range(len(values)):
            for i in range(0, len(left), stride):
                if left[i] > largest[site]:
                    largest[site] = max(largest[site], min(left[i], amounts[i] - values[site, i]))
    return largest


class Loads(NamedTuple):
    """Units of demand that must each be sent to a store with room, or else to their fallback."""

    cost: Floats  # units × sites; NO_ROUTE where a unit cannot use the site
    load: Floats  # units × sites, in people
    capacity: Floats
    fallback: Floats  # the cost of an existing store, or of going uncovered; NO_ROUTE if neither
    unserved: Floats  # the same, but with a penalty in place of NO_ROUTE

    def take(self, sites: Ints) -> "Loads":
        """The columns of some sites."""
        cost, load = (np.ascontiguousarray(table[:, sites]) for table in (self.cost, self.load))
        return self._replace(cost=cost, load=load, capacity=self.capacity[sites])


@kernel()
def assign_in_order(loads: Loads, sites: Ints, order: Ints, divide: bool) -> tuple[Ints, float]:
    """Send each unit in turn to its best store with room. Returns places in `sites`, and the cost.

    A place is −1 for the fallback. With `divide`, what does not fit goes on to the next best store.
    """
    room, place, total = loads.capacity[sites], np.empty(len(order), np.int64), 0.0
    for unit in order:
        left = 1.0
        while left > 0:
            best, least, part = -1, loads.unserved[unit], left
            for k in range(len(sites)):
                cost, load = loads.cost[unit, sites[k]], loads.load[unit, sites[k]]
                if cost < least and (load * left <= room[k] or (divide and room[k] > 1e-6)):
                    best, least, part = k, cost, left if load * left <= room[k] else room[k] / load
            if best >= 0:
                room[best] -= part * loads.load[unit, sites[best]]
            place[unit], total, left = best, total + part * least, left - part
    return place, total
