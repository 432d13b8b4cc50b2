"""Customers among stores: every distance and pull, and the terms of the reward."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.shopping import reward
from townlab.shopping.pooling import coarse_places
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.tables import Customers, Stores
from townlab.shopping.travel import Travel
from townlab.shopping.typology import Typology


class Timing(NamedTuple):
    """The terms of the reward that depend on when a trip is made, and not on where to."""

    multiplier: Any
    need: Any
    cost: Any


@dataclass(frozen=True, eq=False)
class Landscape:
    """It never changes: opening, closing or resizing a store makes a new one."""

    customers: Customers
    stores: Stores
    typology: Typology
    travel: Travel
    settings: ShoppingSettings

    @property
    def open(self) -> Mask:
        """The stores that can be chosen."""
        return self.stores.open

    @cached_property
    def coarse(self) -> "Landscape":
        """The same, with each home at the centre of its hexagon: for anything that is written."""
        xy = coarse_places(self.customers.xy, self.settings.hexagon_m)
        return replace(self, customers=replace(self.customers, xy=xy))

    @cached_property
    def km(self) -> NDArray[np.float32]:
        """Distances, by customer and store."""
        return self.travel.km(self.customers, self.stores)

    @cached_property
    def pull(self) -> NDArray[np.float32]:
        """The gravity term by customer and store. A closed store's is 0."""
        rule = self.settings
        area = (self.stores.floor_area_m2 * self.open).astype(np.float32)
        pull = reward.store_pull(
            area, self.km, rule.attraction, rule.distance_decay, rule.distance_floor_km
        )
        return np.asarray(pull)

    @cached_property
    def best_pull(self) -> Floats:
        return np.asarray(self.pull.max(axis=1), dtype=float)

    @cached_property
    def best_store(self) -> Ints:
        return np.asarray(self.pull.argmax(axis=1))

    @cached_property
    def nearest_store(self) -> Ints:
        return np.asarray(np.where(self.open, self.km, np.inf).argmin(axis=1))

    @cached_property
    def multipliers(self) -> Floats:
        """m, by cluster and slot of the week."""
        if self.settings.reward == "paper":
            return np.asarray(reward.slot_multipliers(self.typology.rates))
        return np.asarray(reward.slot_and_day_multipliers(self.typology.rates))

    @cached_property
    def scale(self) -> Floats:
        """What each customer's rewards are divided by for learning.

        Rewards run from units to thousands with the distance to a store. A constant for each
        customer changes nobody's best policy, and stops the few who live beside a store from
        being all that the shared network hears.
        """
        usual = self.best_pull * self.multipliers.max(axis=1)[self.customers.cluster]
        if self.settings.reward_scale == "constant":
            return np.full(len(usual), usual.mean())
        if self.settings.reward == "paper":
            return np.maximum(usual, self.settings.penalty / 4)
        return usual

    def timing(self, customer: Any, slot: Any, since: Any) -> Timing:
        """The terms for customers' rows, at a slot of the week, `since` slots after a trip."""
        rule = self.settings
        multiplier = self.multipliers[self.customers.cluster[customer], slot]
        if rule.reward == "paper":
            cost = reward.cooldown_penalty(since, rule.cooldown_slots, rule.penalty)
            return Timing(multiplier, 1.0, cost)
        need = reward.need(since, self.customers.usual_gap[customer])
        return Timing(multiplier, need, rule.trip_cost * self.best_pull[customer])


@dataclass(frozen=True, eq=False)
class PastLandscape(Landscape):
    """A row for each of some logged decisions, among the stores that were open on its day."""

    whole: Landscape
    rows: Ints  # each decision's customer in `whole`
    choices: Mask  # by decision and store

    @classmethod
    def of(cls, whole: Landscape, rows: Ints, choices: Mask) -> "PastLandscape":
        shared = whole.stores, whole.typology, whole.travel, whole.settings
        return cls(whole.customers.take(rows), *shared, whole, rows, choices)

    @property
    def open(self) -> Mask:
        return self.choices

    @cached_property
    def km(self) -> NDArray[np.float32]:
        return self.whole.km[self.rows]

    @cached_property
    def multipliers(self) -> Floats:
        return self.whole.multipliers

    @cached_property
    def scale(self) -> Floats:
        constant = self.settings.reward_scale == "constant"
        return self.whole.scale[self.rows] if constant else super().scale
