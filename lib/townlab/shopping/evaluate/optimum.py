"""The most that a customer can earn at normal prices, and the routine that earns it.

A customer's problem is a small deterministic MDP over the slot of the week and the time since the
last trip. Its best long-run policy is a cycle of trips, so the optimum is the cycle with the
highest reward per step in a graph whose nodes are slots of the week and whose edges are waits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.errors import InputError
from townlab.shopping._kernels import best_cycles
from townlab.shopping.data.calendar import IS_OPEN, WEEK
from townlab.shopping.market import STAY, Market
from townlab.shopping.reward import Reward

GAPS_TO_FULL_NEED = 8  # by then need is within 0.04% of its limit


class Routines(NamedTuple):
    """Each customer's best timing for one store."""

    store: Ints
    reward_per_step: Floats
    # By slot of the week: the wait after a trip in it. Negative for a slot outside the routine.
    waits: NDArray[np.int32]

    def choose(self, market: Market) -> Ints:
        """Follow the routines, starting each at its first suitable slot."""
        wait = self.waits[np.arange(len(self.store)), market.last_trip % WEEK]
        due = (self.waits[:, market.slot] > 0) & (market.since() >= np.abs(wait))
        return np.where(due, self.store, STAY)


def best_routines(reward: Reward, store: Ints | None = None) -> Routines:
    """The best timing for the given store of each customer. With none, the exact optimum.

    The store with the most pull is the best one in every slot, so timing is all that is left.
    """
    customers, settings = reward.geography.customers, reward.settings
    if not reward.BUILT_IN:
        raise InputError(
            f"The optimum is known for the built-in rewards, and not for {settings.reward}."
        )
    store = reward.best_store if store is None else store
    pull = reward.pull[np.arange(len(customers)), store].astype(float)
    gain, waits = np.empty(len(pull)), np.empty((len(pull), WEEK), dtype=np.int32)
    # Customers with the same gap have the same need after any wait.
    gaps = customers.usual_gap if settings.reward == "need" else np.zeros(len(pull))
    order = np.argsort(gaps, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(gaps[order])) + 1):
        longest = GAPS_TO_FULL_NEED * gaps[alike[0]] or settings.cooldown_slots
        since = np.arange(int(longest) + WEEK + 1)
        for rows in np.array_split(alike, 1 + len(alike) * len(since) // 1_000_000):
            timing = reward.timing(rows[:, None], 0, since)
            need, cost = (np.zeros((len(rows), len(since))) + term for term in timing[1:])
            worth = pull[rows, None] * reward.multipliers[customers.cluster[rows]]
            gain[rows], waits[rows] = best_cycles(worth, need, cost, np.flatnonzero(IS_OPEN))
    return Routines(store, gain, waits)
