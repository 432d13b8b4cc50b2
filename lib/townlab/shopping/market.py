"""The market carries out the customers' choices: trips, spending, rewards and sales."""

from typing import Any, NamedTuple, Self

import numpy as np

from townlab.arrays import Floats, Ints, frozen
from townlab.rl.replay import Columns
from townlab.shopping.data.calendar import DAY, IS_OPEN, WEEK
from townlab.shopping.data.geography import Geography
from townlab.shopping.data.random_numbers import Use, uniforms_for
from townlab.shopping.equations import store_reward
from townlab.shopping.reward import Reward

STAY = -1  # the choice to stay at home, in place of a store's row number
STRATEGIES = ("none", "everyday_low", "high_low")
NORMAL, EVERYDAY_LOW, HIGH_LOW = range(3)


class Trips(NamedTuple):
    """The trips of one step, in read-only arrays with one entry for each trip."""

    customer: Ints  # row numbers
    store: Ints
    spend: Floats  # paid, after any discount
    reward: Floats
    plain_reward: Floats  # what the reward would have been at normal prices

    @classmethod
    def of(cls, *columns: Any) -> "Trips":
        """Trips from their five columns, in types that take little memory."""
        kinds = (np.int32, np.int32, np.float32, np.float32, np.float32)
        return cls._make(frozen(np.array(*pair)) for pair in zip(columns, kinds, strict=True))


NO_TRIPS = Trips.of([], [], [], [], [])


class Market:
    """The state of the world: the time, each customer's last trip, and prices and sales."""

    CHANGING = ("last_trip", "promotion", "discount", "sales")  # checkpoints use these names
    best_trips: Trips | None = None  # the step's optimal trips, where only the market knows them

    def __init__(self, reward: Reward, seed: int) -> None:
        self.reward, self.seed = reward, seed
        self.step = 0
        # Customers start at different points between two trips.
        waited = self.uniforms(Use.LAST_TRIP) * self.geography.customers.usual_gap
        self.last_trip = -1 - waited.astype(np.int64)
        stores = len(self.geography.stores)
        self.promotion = np.full(stores, NORMAL)  # what customers see, as a place in STRATEGIES
        self.discount = np.zeros(stores, dtype=np.float32)  # as a share of the normal price
        self.sales = np.zeros((WEEK, stores))  # in each of the last 28 slots

    @property
    def geography(self) -> Geography:
        """The customers and stores, and the distances between them."""
        return self.reward.geography

    @property
    def slot(self) -> int:
        """The present slot of the week, from 0 (Monday morning) to 27 (Sunday night)."""
        return self.step % WEEK

    @property
    def is_open(self) -> bool:
        """False at night."""
        return bool(IS_OPEN[self.slot])

    @property
    def weekly_sales(self) -> Floats:
        """Each store's reward (equation 1)."""
        return store_reward(self.sales)

    def since(self, customer: Any = slice(None)) -> Ints:
        """Δτ: the slots since each customer's last trip."""
        return np.asarray(self.step - self.last_trip[customer])

    def uniforms(self, use: Use, customer: Any = slice(None)) -> Floats:
        """A random number between 0 and 1 for each customer, for one use in this step."""
        return uniforms_for(self.geography.customers.keys[customer], self.seed, use, self.step)

    def serve(self, choice: Ints) -> Trips:
        """The trips that follow from every customer's choice of a store, or of `STAY`."""
        customer = np.flatnonzero(choice != STAY)
        store = choice[customer]
        basket = self._draw_baskets(customer)
        discount = self.discount[store]
        saving = discount * basket  # σ in equation 3
        trip = customer, store, self.slot, self.since(customer)
        reward = self.reward(*trip, discount, saving)
        plain_reward = self.reward(*trip) if discount.any() else reward
        return Trips.of(customer, store, basket - saving, reward, plain_reward)

    def advance(self, trips: Trips) -> None:
        """Register the trips and the stores' sales, and go to the next slot."""
        self.last_trip[trips.customer] = self.step
        self.sales[self.slot] = np.bincount(trips.store, trips.spend, len(self.discount))
        self.step += 1

    def use(self, reward: Reward) -> None:
        """Go on with the reward for other stores."""
        self.reward = reward

    def restarted(self, reward: Reward) -> Self:
        """A market at step 0, with the reward for these or for some of these customers."""
        return type(self)(reward, self.seed)

    def state(self) -> Columns:
        """A copy of what steps change."""
        return {name: np.array(getattr(self, name)) for name in ("step", *self.CHANGING)}

    def restore(self, state: Columns) -> None:
        """Go back to what `state` gave, when the stores were as they are now."""
        self.step, stores = int(state["step"]), len(self.geography.stores)
        for name in self.CHANGING:
            setattr(self, name, state[name].copy())
        self.sales = self.sales.reshape(WEEK, stores)

    def _draw_baskets(self, customer: Ints) -> Floats:
        """Spending is bootstrapped from the log's, for the same cluster and time of day."""
        baskets = self.geography.typology.baskets[:, self.slot % DAY]
        drawn = (self.uniforms(Use.SPEND, customer) * baskets.shape[1]).astype(np.int64)
        return np.asarray(baskets[self.geography.customers.cluster[customer], drawn])
