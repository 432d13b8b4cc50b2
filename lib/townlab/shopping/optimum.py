"""The most that a customer can earn at normal prices, and the routine that earns it.

A customer's problem is a small deterministic MDP over the slot of the week and the time since the
last trip. Its best long-run policy is a cycle of trips, so the optimum is the cycle with the
highest reward per step in a graph whose nodes are slots of the week and whose edges are waits.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.shopping.clock import IS_OPEN, WEEK
from townlab.shopping.landscape import Landscape
from townlab.shopping.market import STAY, Market

GAPS_TO_FULL_NEED = 8  # by then need is within 0.04% of its limit


class Routines(NamedTuple):
    """Each customer's best timing for one store."""

    store: Ints
    reward_per_step: Floats
    # By slot of the week: the wait after a trip in it. Negative for a slot outside the routine.
    waits: NDArray[np.int32]

    def choose(self, market: Market) -> Ints:
        """Follow the routines, joining them at the first chance."""
        wait = self.waits[np.arange(len(self.store)), market.last_trip % WEEK]
        due = (self.waits[:, market.slot] > 0) & (market.since() >= np.abs(wait))
        return np.where(due, self.store, STAY)


def best_routines(landscape: Landscape, store: Ints | None = None) -> Routines:
    """The best timing for the given store of each customer. With none, the exact optimum.

    The store with the most pull is the best one in every slot, so timing is all that is left.
    """
    store = landscape.best_store if store is None else store
    customers, settings = landscape.customers, landscape.settings
    pull = landscape.pull[np.arange(len(customers)), store].astype(float)
    gain, waits = np.empty(len(pull)), np.empty((len(pull), WEEK), dtype=np.int32)
    # Customers with the same gap have the same need after any wait.
    gaps = customers.usual_gap if settings.reward == "need" else np.zeros(len(pull))
    order = np.argsort(gaps, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(gaps[order])) + 1):
        longest = GAPS_TO_FULL_NEED * gaps[alike[0]] or settings.cooldown_slots
        since = np.arange(int(longest) + WEEK + 1)
        for rows in np.array_split(alike, 1 + len(alike) * len(since) // 1_000_000):
            timing = landscape.timing(rows[:, None], 0, since)
            need, cost = (np.zeros((len(rows), len(since))) + term for term in timing[1:])
            worth = pull[rows, None] * landscape.multipliers[customers.cluster[rows]]
            gain[rows], waits[rows] = best_cycles(worth, need, cost, np.flatnonzero(IS_OPEN))
    return Routines(store, gain, waits)


@njit(cache=True, nogil=True)
def best_cycles(
    worth: Floats, need: Floats, cost: Floats, slots: Ints
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """For each row, where a trip in slot j after a wait w earns worth[j] · need[w] − cost[w].

    Dinkelbach's method: charge every step the best rate known, look for a cycle that still makes
    a profit, take its rate, and repeat until there is none. Never shopping earns 0.
    """
    period, count = worth.shape[1], len(slots)
    gain, waits = np.zeros(len(worth)), np.zeros(worth.shape, np.int32)
    profit, wait = np.empty((count, count)), np.empty((count, count), np.int32)
    for row in range(len(worth)):
        while True:
            for end in range(count):
                for start in range(count):
                    profit[end, start] = -np.inf
                    shortest = (slots[end] - slots[start] - 1 + period) % period + 1
                    for w in range(shortest, need.shape[1], period):
                        net = worth[row, slots[end]] * need[row, w] - cost[row, w] - gain[row] * w
                        if net > profit[end, start]:
                            profit[end, start], wait[end, start] = net, w
            first, before = _profitable_cycle(profit, 1e-9 * worth[row].max())
            if first < 0:
                break
            total, steps, end = 0.0, 0, first
            waits[row] = 0
            while steps == 0 or end != first:
                start = before[end]
                total, steps = total + profit[end, start], steps + wait[end, start]
                waits[row, slots[start]], end = wait[end, start], start
            gain[row] += total / steps
        longest = waits[row].max()
        for slot in range(period):
            if waits[row, slot] == 0:
                waits[row, slot] = -longest
    return gain, waits


@njit(cache=True, nogil=True)
def _profitable_cycle(profit: Floats, tolerance: float) -> tuple[int, NDArray[np.int64]]:
    """Bellman-Ford: a node on a cycle of positive profit (or −1), and each node's predecessor."""
    count = len(profit)
    value, before = np.zeros(count), np.zeros(count, np.int64)
    for _ in range(count + 1):
        improved = -1
        for end in range(count):
            for start in range(count):
                if value[start] + profit[end, start] > value[end] + tolerance:
                    value[end], before[end] = value[start] + profit[end, start], start
                    improved = end
        if improved < 0:
            return -1, before
    for _ in range(count):  # far enough back to be on the cycle itself
        improved = before[improved]
    return improved, before
