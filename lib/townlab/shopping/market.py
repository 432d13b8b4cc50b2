"""The market: it carries out customers' and stores' decisions, and knows nothing of learning."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, frozen
from townlab.rl.replay import Columns
from townlab.shopping.chance import Use, moment, uniforms
from townlab.shopping.clock import DAY, WEEK
from townlab.shopping.landscape import Landscape
from townlab.shopping.reward import trip_reward

STAY = -1  # in place of a store
STRATEGIES = ("none", "everyday_low", "high_low")
NORMAL, EVERYDAY_LOW, HIGH_LOW = range(3)


class Trips(NamedTuple):
    """The trips of one step, in read-only arrays. Customers and stores are row numbers."""

    customer: NDArray[np.int32]
    store: NDArray[np.int32]
    spend: NDArray[np.float32]  # paid, after any discount
    reward: NDArray[np.float32]
    plain_reward: NDArray[np.float32]  # without the discount term

    @classmethod
    def of(cls, *columns: Any) -> "Trips":
        """Trips from their five columns, in compact types."""
        kinds = (np.int32, np.int32, np.float32, np.float32, np.float32)
        return cls._make(frozen(np.array(*pair)) for pair in zip(columns, kinds, strict=True))


NO_TRIPS = Trips.of([], [], [], [], [])


class Market:
    """Who last shopped when, which promotions are on, and what each store sold in the last week."""

    def __init__(self, landscape: Landscape, seed: int) -> None:
        self.landscape, self.seed = landscape, seed
        self.step = 0
        customers, stores = landscape.customers, len(landscape.stores)
        # People start at different points in their routines.
        waited = uniforms(moment(seed, Use.LAST_TRIP), customers.keys) * customers.usual_gap
        self.last_trip = -1 - waited.astype(np.int64)
        self.promotion = np.full(stores, NORMAL)  # as it shows: high-low's quiet weeks are normal
        self.discount = np.zeros(stores, dtype=np.float32)
        self.sales = np.zeros((WEEK, stores))  # by slot of the week
        self.waits: Ints = np.empty(0, dtype=np.int64)  # before each of the last step's trips

    @property
    def slot(self) -> int:
        """The slot of the week that comes next."""
        return self.step % WEEK

    @property
    def weekly_sales(self) -> Floats:
        """R(t) = Σ s(k) over the last 28 slots: a store's reward, equation 1."""
        return np.asarray(self.sales.sum(axis=0))

    def since(self, customer: Any = slice(None)) -> Ints:
        """Slots since customers' last trips."""
        return np.asarray(self.step - self.last_trip[customer])

    def luck(self, use: Use, customer: Any = slice(None)) -> Floats:
        """Customers' own uniform numbers for this step."""
        keys = self.landscape.customers.keys[customer]
        return np.asarray(uniforms(moment(self.seed, use, self.step), keys))

    def advance(self, choice: Ints | None) -> Trips:
        """Send each customer to their chosen store, or nobody at night, and move the clock on."""
        trips = NO_TRIPS if choice is None else self._serve(choice)
        self.waits = self.since(trips.customer)
        self.last_trip[trips.customer] = self.step
        self.sales[self.slot] = np.bincount(trips.store, trips.spend, len(self.discount))
        self.step += 1
        return trips

    def _serve(self, choice: Ints) -> Trips:
        landscape = self.landscape
        customer = np.flatnonzero(choice != STAY)
        store = choice[customer]
        baskets = landscape.typology.baskets[:, self.slot % DAY]
        rank = (self.luck(Use.SPEND, customer) * baskets.shape[1]).astype(np.int64)
        basket = baskets[landscape.customers.cluster[customer], rank]
        saving = self.discount[store] * basket
        pull = landscape.pull[customer, store]
        timing = landscape.timing(customer, self.slot, self.since(customer))
        rewards = trip_reward(pull, saving, *timing), trip_reward(pull, 0.0, *timing)
        return Trips.of(customer, store, basket - saving, *rewards)

    def coarse_rewards(self, trips: Trips) -> Floats:
        """What the last step's trips would have earned from the centres of the homes' hexagons."""
        coarse, discount = self.landscape.coarse, self.discount[trips.store]
        saving = trips.spend * discount / (1 - discount)
        timing = coarse.timing(trips.customer, (self.step - 1) % WEEK, self.waits)
        return np.asarray(trip_reward(coarse.pull[trips.customer, trips.store], saving, *timing))

    def move_to(self, landscape: Landscape) -> None:
        """Carry on among changed stores. New ones start with normal prices and no sales."""
        added = (0, len(landscape.stores) - len(self.discount))
        self.promotion = np.pad(self.promotion, added) * landscape.stores.open
        self.discount = np.pad(self.discount, added) * landscape.stores.open
        self.sales = np.pad(self.sales, ((0, 0), added))
        self.landscape = landscape

    _SAVED = ("last_trip", "promotion", "discount", "sales")

    def state(self) -> Columns:
        """A copy of all that changes, for a checkpoint."""
        return {name: np.array(getattr(self, name)) for name in ("step", *self._SAVED)}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `state` gave."""
        self.step = int(state["step"])
        for name in self._SAVED:
            setattr(self, name, state[name].reshape(getattr(self, name).shape).copy())
