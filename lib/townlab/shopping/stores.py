"""How stores price: each chooses a strategy, keeps it for a time, and learns from its sales.

The paper's fourth action, to do nothing, is what a store does until it is free to choose again.
"""

import numpy as np
import torch

from townlab.arrays import Floats, Ints
from townlab.rl.awac import AWAC, Batch
from townlab.rl.networks import Perceptron
from townlab.rl.replay import ReplayBuffer
from townlab.shopping.customers import epsilon
from townlab.shopping.data.calendar import FOUR_WEEKS, WEEK
from townlab.shopping.data.random_numbers import Keys, Use, generator, uniforms_for
from townlab.shopping.equations import epsilon_greedy
from townlab.shopping.learning import initialised
from townlab.shopping.market import HIGH_LOW, NORMAL, STRATEGIES, Market
from townlab.shopping.settings import ShoppingSettings

INPUTS = 3 + len(STRATEGIES)  # see `_observe`
DISCOUNT_FACTOR = 0.5 ** (1 / FOUR_WEEKS)  # γ for one step: sales four weeks ahead count half
TEMPERATURE = 0.02  # AWAC's λ, in units of an average store's weekly sales
LEARNING_RATE = 0.001
BATCH_SIZE = 256
CAPACITY = 20_000  # decisions in the replay buffer
LEARN_EVERY = WEEK // 2


def promotion_shown(strategy: Ints, slots_since_chosen: Ints) -> Ints:
    """What customers see. High-low is one week's sale, and then three weeks at normal prices."""
    return np.where((strategy == HIGH_LOW) & (slots_since_chosen >= WEEK), NORMAL, strategy)


def first_decisions(keys: Keys, step: int, settings: ShoppingSettings) -> Ints:
    """The step of each new store's first choice.

    If every strategy lasts four weeks, stores start in different weeks. Otherwise all high-low
    sales would fall in the same week.
    """
    if not settings.lock_normal_price:
        return np.zeros(len(keys), dtype=np.int64)
    return step + (keys % 4).astype(np.int64) * WEEK


def usual_sales(market: Market) -> float:
    """Roughly an average store's weekly sales. Sales are divided by it for learning."""
    geography = market.geography
    trips = len(geography.customers) * market.reward.expected_trips_per_week()
    basket = max(float(geography.typology.baskets.mean()), 1e-6)
    return float(trips * basket / geography.stores.open.sum())


class StoreLearner:
    """All stores share one actor and critic, which learn online by AWAC.

    One decision makes one transition, however many steps it lasts. Its reward is the discounted
    sum of equation 1 over those steps, times 1 − γ.
    """

    def __init__(self, market: Market, settings: ShoppingSettings) -> None:
        size = INPUTS, settings.hidden_units, len(STRATEGIES)
        networks = Perceptron(*size), Perceptron(*size)
        self.awac = AWAC(*initialised(networks, market.seed, Use.STORE_WEIGHTS))
        self.replay = ReplayBuffer(CAPACITY)
        self.sales_unit = usual_sales(market)
        # Each store's present decision:
        stores = market.geography.stores
        self.strategy = np.full(len(stores), NORMAL)
        self.chosen_at = np.zeros(len(stores), dtype=np.int64)  # the step when it was made
        self.free_at = first_decisions(stores.keys, market.step, settings)  # and when it ends
        self.seen = np.zeros((len(stores), INPUTS), dtype=np.float32)  # the state s at that time
        self.earned = np.zeros(len(stores))  # its reward so far
        self.weight = np.zeros(len(stores))  # γ^(its age), or 0 if the actor did not make it

    def set_prices(self, market: Market, settings: ShoppingSettings) -> None:
        """Let each store whose strategy has ended choose again, and set this step's discounts."""
        free = np.flatnonzero((self.free_at <= market.step) & market.geography.stores.open)
        if len(free):
            choice = self._choose(market, settings, free)
            locked = (choice != NORMAL) | settings.lock_normal_price
            self.strategy[free], self.chosen_at[free] = choice, market.step
            self.free_at[free] = market.step + np.where(locked, FOUR_WEEKS, 1)
        market.promotion = promotion_shown(self.strategy, market.step - self.chosen_at)
        rates = np.array([0, settings.everyday_discount, settings.high_low_discount], np.float32)
        market.discount = rates[market.promotion]

    def learn(self, market: Market, settings: ShoppingSettings) -> None:
        """Add this step's reward (equation 1) to each decision. Twice a week, make an update."""
        if settings.pricing != "learned":
            self.weight[:] = 0
            return
        self.earned += self.weight * (1 - DISCOUNT_FACTOR) * market.weekly_sales / self.sales_unit
        self.weight *= DISCOUNT_FACTOR
        if market.step % LEARN_EVERY == 0 and len(self.replay):
            rng = generator(market.seed, Use.STORE_REPLAY, market.step)
            rows = {k: torch.from_numpy(v) for k, v in self.replay.sample(BATCH_SIZE, rng).items()}
            batch = Batch(
                (rows["seen"],), rows["action"], rows["reward"], (rows["next"],), rows["discount"]
            )
            self.awac.update(batch, temperature=TEMPERATURE, learning_rate=LEARNING_RATE)

    def _choose(self, market: Market, settings: ShoppingSettings, store: Ints) -> Ints:
        """A strategy for each store. Normal and random pricing are controls for the learned one."""
        keys = market.geography.stores.keys[store]
        uniform = uniforms_for(keys, market.seed, Use.PRICE, market.step)
        if settings.pricing == "normal":
            return np.full(len(store), NORMAL)
        if settings.pricing == "random":
            return (uniform * len(STRATEGIES)).astype(np.int64)
        state = self._observe(market, store)
        self._remember(store, state)
        with torch.inference_mode():
            logits = self.awac.actor.forward(torch.from_numpy(state))
        if settings.exploration == "epsilon":
            allowed = np.arange(len(STRATEGIES))
            return epsilon_greedy(logits.numpy(), allowed, epsilon(settings, market.step), uniform)
        cumulative = logits.softmax(1).cumsum(1).numpy()  # the default samples from the policy
        return np.asarray((cumulative[:, :-1] < uniform[:, None]).sum(axis=1))

    def _observe(self, market: Market, store: Ints) -> Floats:
        """The paper's state of a store, in four parts. The last is one-hot."""
        last_slot_sales = np.log1p(WEEK * market.sales[market.slot - 1, store] / self.sales_unit)
        weekly_sales = market.weekly_sales[store] / self.sales_unit
        strategy = self.strategy[store, None] == np.arange(len(STRATEGIES))
        amounts = np.array([last_slot_sales, weekly_sales, market.discount[store]]).T
        return np.concatenate([amounts, strategy], axis=1, dtype=np.float32)

    def _remember(self, store: Ints, state: Floats) -> None:
        """Put the stores' ended decisions into the replay buffer, and begin new ones in `state`."""
        learned = self.weight[store] > 0
        if len(ended := store[learned]):
            self.replay.add(
                seen=self.seen[ended],
                action=self.strategy[ended],
                reward=self.earned[ended].astype(np.float32),
                next=state[learned],
                discount=self.weight[ended].astype(np.float32),
            )
        self.seen[store], self.earned[store], self.weight[store] = state, 0, 1
