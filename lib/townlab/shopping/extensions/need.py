"""The need-based reward, which needs no log and has a known optimum.

Equation 3 pays for shopping in nearly every slot. Here a trip's value grows with the time since
the last one, and every trip costs some effort.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from townlab.arrays import Floats
from townlab.shopping.reward import Reward, Timing


def need(slots_since_trip: Any, usual_gap_slots: Any) -> Any:
    """(1 − exp(−Δτ / gap)) / (1 − 1/e): 0 after a trip, 1 at the usual gap, and 1.58 at most.

    Need has a limit, so a very long wait earns less per slot. With a cost of 0.42 of the pull and
    no preference among slots, the best routine is to shop at exactly the usual gap.
    """
    return (1 - np.exp(-slots_since_trip / usual_gap_slots)) / (1 - 1 / math.e)


def need_reward(pull: Any, saving: Any, multiplier: Any, need: Any, cost: Any) -> Any:
    """(pull + σ) · m · need − cost. With a need of 1, this has the form of equation 3."""
    return (pull + saving) * multiplier * need - cost


def slot_and_day_multipliers(rates: Floats) -> Floats:
    """m: a cluster's preference for the time of day, times its preference for the day.

    Each preference has a mean of one within the cluster, since frequency enters through need.
    """
    table = rates.reshape(-1, 7, 4)
    shares = table / table.sum(axis=(1, 2), keepdims=True)
    by_slot = 3 * shares.sum(axis=1, keepdims=True) * 7 * shares.sum(axis=2, keepdims=True)
    return np.asarray(by_slot.reshape(rates.shape))


class NeedReward(Reward):
    """A trip costs a share of the pull of the customer's best store."""

    def __call__(
        self, customer: Any, store: Any, slot: Any, since: Any, discount: Any = 0, saving: Any = 0
    ) -> Floats:
        timing = self.timing(customer, slot, since)
        return np.asarray(need_reward(self.pull[customer, store], saving, *timing))

    def timing(self, customer: Any, slot: Any, since: Any) -> Timing:
        customers = self.geography.customers
        return Timing(
            self.multipliers[customers.cluster[customer], slot],
            need(since, customers.usual_gap[customer]),
            self.settings.trip_cost * self.best_pull[customer],
        )

    @cached_property
    def multipliers(self) -> Floats:
        return slot_and_day_multipliers(self.geography.typology.rates)

    def expected_trips_per_week(self) -> float:
        return float(self.geography.customers.trips_per_week.mean())

    def _least_scale(self, best: Floats) -> float:
        return 0.0
