"""How stores price: they choose a strategy, are bound by it, and learn from their sales."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.rl.awac import AWAC, Batch
from townlab.rl.networks import Perceptron
from townlab.rl.replay import Columns, ReplayBuffer
from townlab.shopping.chance import Use, generator, moment, uniforms
from townlab.shopping.clock import FOUR_WEEKS, WEEK
from townlab.shopping.landscape import Landscape
from townlab.shopping.learning import epsilon, seeded
from townlab.shopping.market import HIGH_LOW, NORMAL, STRATEGIES, Market
from townlab.shopping.settings import ShoppingSettings

INPUTS = 3 + len(STRATEGIES)
STEP_DISCOUNT = 0.5 ** (1 / FOUR_WEEKS)  # sales four weeks ahead count half
TEMPERATURE = 0.02  # in units of an average store's weekly sales
LEARNING_RATE = 0.001
BATCH_SIZE = 256
CAPACITY = 20_000  # decisions
LEARN_EVERY = WEEK // 2


def showing(strategy: Ints, slots_since_chosen: Ints) -> Ints:
    """The promotion that customers see: high-low is one week's sale, and then three quiet ones."""
    return np.where((strategy == HIGH_LOW) & (slots_since_chosen >= WEEK), NORMAL, strategy)


def usual_sales(landscape: Landscape) -> float:
    """Roughly an average store's weekly sales: the constant that stores' rewards are scaled by."""
    customers = landscape.customers
    # The paper's reward has people shop in most slots, whatever their habits were.
    trips = 14.0 if landscape.settings.reward == "paper" else customers.attributes[:, 1].mean()
    basket = max(float(landscape.typology.baskets.mean()), 1e-6)
    return float(len(customers) * trips * basket / landscape.stores.open.sum())


class Managers:
    """All stores share one AWAC. Each decision makes one transition, however long it binds."""

    _SAVED = ("strategy", "chosen_at", "free_at", "seen", "earned", "weight")

    def __init__(self, market: Market) -> None:
        size = INPUTS, market.landscape.settings.hidden_units, len(STRATEGIES)
        networks = seeded((Perceptron(*size), Perceptron(*size)), market.seed, Use.STORE_WEIGHTS)
        self.awac = AWAC(*networks)
        self.replay = ReplayBuffer(CAPACITY)
        self.unit = usual_sales(market.landscape)
        self.strategy, self.chosen_at, self.free_at = np.zeros((3, 0), dtype=np.int64)
        # For the decision in force: what the store saw, its reward so far, and the discount
        # factor reached. A weight of 0 means that there is nothing to learn from.
        self.seen = np.zeros((0, INPUTS), dtype=np.float32)
        self.earned, self.weight = np.zeros((2, 0))
        self.move_to(market)

    def move_to(self, market: Market) -> None:
        """Take on new stores, and drop the decisions of closed ones."""
        stores, known = market.landscape.stores, len(self.strategy)
        for name in self._SAVED:
            old = getattr(self, name)
            new = np.zeros((len(stores) - known, *old.shape[1:]), old.dtype)
            setattr(self, name, np.concatenate([old, new]))
        if market.landscape.settings.lock_normal_price:
            # Stores start in different weeks, or every high-low sale would fall in the same one.
            self.free_at[known:] = market.step + (stores.keys[known:] % 4).astype(np.int64) * WEEK
        self.strategy[~stores.open], self.weight[~stores.open] = NORMAL, 0

    def set_prices(self, market: Market, settings: ShoppingSettings) -> None:
        """Let every store that is not bound choose, and show this step's discounts."""
        free = np.flatnonzero((self.free_at <= market.step) & market.landscape.stores.open)
        if len(free):
            self._decide(market, settings, free)
        market.promotion = showing(self.strategy, market.step - self.chosen_at)
        rates = np.array([0, settings.everyday_discount, settings.high_low_discount], np.float32)
        market.discount = rates[market.promotion]

    def learn(self, market: Market, settings: ShoppingSettings) -> None:
        """Credit the step's reward (equation 1) to each decision in force, and update at times."""
        if settings.pricing != "learned":
            self.weight[:] = 0
            return
        self.earned += self.weight * (1 - STEP_DISCOUNT) * market.weekly_sales / self.unit
        self.weight *= STEP_DISCOUNT
        if market.step % LEARN_EVERY == 0 and len(self.replay):
            rng = generator(market.seed, Use.STORE_REPLAY, market.step)
            rows = {k: torch.from_numpy(v) for k, v in self.replay.sample(BATCH_SIZE, rng).items()}
            batch = Batch(
                (rows["seen"],), rows["action"], rows["reward"], (rows["next"],), rows["discount"]
            )
            self.awac.update(batch, temperature=TEMPERATURE, learning_rate=LEARNING_RATE)

    def _decide(self, market: Market, settings: ShoppingSettings, free: Ints) -> None:
        keys = market.landscape.stores.keys[free]
        luck = uniforms(moment(market.seed, Use.PRICE, market.step), keys)
        if settings.pricing == "learned":
            seen = self._observe(market, free)
            self._remember(free, seen)
            choice = self._choose(seen, luck, epsilon(settings, market.step))
            self.seen[free], self.earned[free], self.weight[free] = seen, 0, 1
        elif settings.pricing == "random":
            choice = (luck * len(STRATEGIES)).astype(np.int64)
        else:
            choice = np.full(len(free), NORMAL)
        bound = (choice != NORMAL) | settings.lock_normal_price
        self.strategy[free], self.chosen_at[free] = choice, market.step
        self.free_at[free] = market.step + np.where(bound, FOUR_WEEKS, 1)

    def _observe(self, market: Market, stores: Ints) -> NDArray[np.float32]:
        """The paper's state: sales in the last slot and the last week, discount and promotion."""
        seen = np.zeros((len(stores), INPUTS), dtype=np.float32)
        seen[:, 0] = np.log1p(WEEK * market.sales[market.slot - 1, stores] / self.unit)
        seen[:, 1] = market.weekly_sales[stores] / self.unit
        seen[:, 2] = market.discount[stores]
        seen[np.arange(len(stores)), 3 + self.strategy[stores]] = 1
        return seen

    def _remember(self, stores: Ints, seen_now: NDArray[np.float32]) -> None:
        done = self.weight[stores] > 0
        if done.any():
            stores = stores[done]
            self.replay.add(
                seen=self.seen[stores],
                action=self.strategy[stores],
                reward=self.earned[stores].astype(np.float32),
                next=seen_now[done],
                discount=self.weight[stores].astype(np.float32),
            )

    @torch.inference_mode()
    def _choose(self, seen: NDArray[np.float32], luck: Floats, epsilon: float | None) -> Ints:
        logits = self.awac.actor.forward(torch.from_numpy(seen))
        if epsilon is None:
            return np.asarray((logits.softmax(1).cumsum(1).numpy()[:, :-1] < luck[:, None]).sum(1))
        choice: Ints = logits.numpy().argmax(axis=1)
        explorers = luck < epsilon
        choice[explorers] = luck[explorers] / epsilon * len(STRATEGIES)
        return choice

    def state(self) -> Columns:
        """A copy of the decisions in force, for a checkpoint."""
        return {name: getattr(self, name).copy() for name in self._SAVED}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `state` gave."""
        for name in self._SAVED:
            setattr(self, name, state[name].reshape(getattr(self, name).shape).copy())
