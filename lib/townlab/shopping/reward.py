"""The customers' reward: equation 3, applied to the customers and stores of one city.

Here and in the rest of the package, `customer` and `store` are arrays of row numbers, `slot` is
the slot of the week (0 to 27), and `since` is Δτ, the slots since each customer's last trip.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.shopping.data.geography import Geography
from townlab.shopping.equations import cooldown_penalty, slot_multipliers, store_pull, trip_reward
from townlab.shopping.settings import ShoppingSettings


class Timing(NamedTuple):
    """The terms of a reward that depend on when a trip is made, and not on the store."""

    multiplier: Any  # m
    need: Any  # 1 in the paper; see extensions/need.py
    cost: Any  # in the paper, the cool-down penalty


class Reward:
    """The paper's reward. The need-based reward and a user's own are subclasses."""

    BUILT_IN = True  # it is made of `pull` and `timing`, so its optimum can be computed

    def __init__(self, geography: Geography, settings: ShoppingSettings) -> None:
        self.geography, self.settings = geography, settings

    def __call__(
        self, customer: Any, store: Any, slot: Any, since: Any, discount: Any = 0, saving: Any = 0
    ) -> Floats:
        """The reward of each trip. The store's `discount` rate acts here through the `saving`."""
        timing = self.timing(customer, slot, since)
        pull = self.pull[customer, store]
        return np.asarray(trip_reward(pull, saving, timing.multiplier, timing.cost))

    def at(self, geography: Geography) -> Self:
        """The same reward for other customers or stores."""
        return type(self)(geography, self.settings)

    def timing(self, customer: Any, slot: Any, since: Any) -> Timing:
        """The multiplier and the penalty of each trip."""
        multiplier = self.multipliers[self.geography.customers.cluster[customer], slot]
        penalty = cooldown_penalty(since, self.settings.cooldown_slots, self.settings.penalty)
        return Timing(multiplier, need=1.0, cost=penalty)

    @cached_property
    def pull(self) -> Floats:
        """α ln(1 + S) / d^β, by customer and store. It is 0 for a closed store."""
        geography, settings = self.geography, self.settings
        pull = store_pull(
            (geography.stores.floor_area_m2 * geography.open).astype(np.float32),
            geography.km,
            settings.attraction,
            settings.distance_decay,
            settings.distance_floor_km,
        )
        return np.asarray(pull)

    @cached_property
    def multipliers(self) -> Floats:
        """m, by cluster and slot of the week."""
        return slot_multipliers(self.geography.typology.rates)

    @cached_property
    def best_store(self) -> Ints:
        """The store with the most pull on each customer."""
        return np.asarray(self.pull.argmax(axis=1))

    @cached_property
    def best_pull(self) -> Floats:
        return np.asarray(self.pull.max(axis=1), dtype=float)

    @cached_property
    def scale(self) -> Floats:
        """What each customer's rewards are divided by for learning, so that they are near 1.

        Rewards range from units to thousands, and exp(A / λ) would overflow on them. A scale for
        each customer changes nobody's best policy, and stops the few who live next to a store
        from dominating the updates of the shared network.
        """
        best = self._best_trips()
        if self.settings.reward_scale == "constant":
            return np.full(len(best), best.mean())
        return np.maximum(best, self._least_scale(best))

    def expected_trips_per_week(self) -> float:
        """Roughly how often customers will shop. Equation 3 pays for a trip in most slots."""
        return 14.0

    def _best_trips(self) -> Floats:
        """The reward at each customer's best store and time, with no saving and no penalty."""
        cluster = self.geography.customers.cluster
        return np.asarray(self.best_pull * self.multipliers.max(axis=1)[cluster])

    def _least_scale(self, best: Floats) -> float:
        return self.settings.penalty / 4  # so that a scaled penalty is at most 4
