"""What a customer sees of a landscape, and how the actor's output becomes a choice."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor, nn

from townlab.arrays import Floats, Ints
from townlab.rl.awac import Observation
from townlab.rl.networks import OptionActor, OptionCritic, Perceptron, option_scores
from townlab.shopping.chance import Use, draw_options, moment
from townlab.shopping.clock import DAY_OF_WEEK, IS_WEEKEND, SLOT_OF_DAY
from townlab.shopping.landscape import Landscape
from townlab.shopping.log import TripLog
from townlab.shopping.market import STAY, Market
from townlab.shopping.reward import trip_reward

BLOCK = 2048  # customers who decide at once, which keeps the work in the processor's cache
BARRED = -1e9  # added to the score of a store that cannot be chosen
STORE_FEATURES = ("log_distance", "distance", "log_floor_area", "pull")
PULL_WEIGHT = 3  # stretches that feature, which tells close rivals apart


class BarredPerceptron(Perceptron):
    """One output for staying at home, and one for each store, to which `barred` is added."""

    def forward(self, state: Tensor, barred: Tensor | None = None) -> Tensor:
        outputs = super().forward(state)
        return outputs if barred is None else outputs + nn.functional.pad(barred, (1, 0))


class View(ABC):
    """Action 0 is to stay at home, and action k is the store `candidates[customer, k − 1]`."""

    landscape: Landscape
    candidates: NDArray[np.int32]
    barred: NDArray[np.float32]  # by action k − 1
    _profile: NDArray[np.float32]  # the inputs, with those that never change filled in

    @abstractmethod
    def networks(self) -> tuple[nn.Module, nn.Module]:
        """An actor and a critic that fit these observations, with their weights unset."""

    @abstractmethod
    def observe(self, customer: Ints, slot: Any, since: Ints, discounts: Floats) -> Observation:
        """The networks' input. `discounts` is what the method of that name gave at the time."""

    @abstractmethod
    def discounts(self, customer: Ints, by_store: Floats) -> Floats:
        """The discounts that each customer notices."""

    @abstractmethod
    def actions(self, customer: Ints, store: Ints) -> Ints:
        """The action that stands for each choice of a store, or of `STAY`."""

    @cached_property
    def coarse(self) -> "View":
        """The view from the centres of the homes' hexagons."""
        return view_of(self.landscape.coarse)

    def unlisted(self, log: TripLog) -> int:
        """How many of a log's trips go to a store that is not among the customer's candidates."""
        listed = np.zeros(self.landscape.km.shape, dtype=bool)
        np.put_along_axis(listed, self.candidates, True, axis=1)
        return len(log) - int(np.count_nonzero(listed[log.customer, log.store]))

    def pull_shares(self, customer: Ints) -> Floats:
        """Each candidate's share of the pull on a customer, as in Huff's model."""
        pull = self.landscape.pull[customer[:, None], self.candidates[customer]].astype(float)
        pull *= self.barred == 0
        return np.asarray(pull / pull.sum(axis=1, keepdims=True))

    def logits(self, actor: nn.Module, market: Market, customer: Ints) -> NDArray[np.float32]:
        """The actor's output now, with closed stores barred."""
        discounts = self.discounts(customer, market.discount)
        seen = self.observe(customer, market.slot, market.since(customer), discounts)
        return np.asarray(actor(*seen).numpy())

    def _barred(self, customer: Ints) -> Tensor:
        """`barred` for each customer. In the log's past, each has open stores of their own."""
        if (is_open := self.landscape.open).ndim == 1:
            return torch.from_numpy(self.barred).expand(len(customer), -1)
        offered = np.take_along_axis(is_open[customer], self.candidates[customer], axis=1)
        return torch.from_numpy(np.where(offered, self.barred, np.float32(BARRED)))

    @torch.inference_mode()
    def choose(self, actor: nn.Module, market: Market, epsilon: float | None = None) -> Ints:
        """Everyone's store or `STAY`: drawn from the policy, or ε-greedy if ε is given."""
        choice = np.empty(len(self.candidates), dtype=np.int64)
        for start in range(0, len(choice), BLOCK):
            customer = np.arange(start, min(start + BLOCK, len(choice)))
            if epsilon is None:
                choice[start : start + BLOCK] = self._draw(actor, market, customer)
            else:
                choice[start : start + BLOCK] = self._greedy(actor, market, customer, epsilon)
        return choice

    @torch.inference_mode()
    def chances(
        self, actor: nn.Module, market: Market, customer: Ints, epsilon: float | None = None
    ) -> Floats:
        """The chance of each action with which `choose` acts."""
        logits = self.logits(actor, market, customer)
        if epsilon is None:
            return torch.from_numpy(logits).double().softmax(1).numpy()
        allowed = np.append(True, self.barred == 0)
        best = np.arange(len(allowed)) == logits.argmax(axis=1, keepdims=True)
        return np.asarray((1 - epsilon) * best + epsilon * allowed / allowed.sum())

    def _greedy(self, actor: nn.Module, market: Market, customer: Ints, epsilon: float) -> Ints:
        action = self.logits(actor, market, customer).argmax(axis=1)
        luck = market.luck(Use.EXPLORE, customer)
        explorers = np.flatnonzero(luck < epsilon)
        allowed = np.flatnonzero(np.append(True, self.barred == 0))
        action[explorers] = allowed[(luck[explorers] / epsilon * len(allowed)).astype(np.int64)]
        return np.where(action > 0, self.candidates[customer, action - 1], STAY)

    def _draw(self, actor: nn.Module, market: Market, customer: Ints) -> Ints:
        odds, scores_of = self._leanings(actor, market, customer)
        going = np.flatnonzero(market.luck(Use.WHETHER, customer) < expit(odds))
        choice, who = np.full(len(customer), STAY), customer[going]
        choice[going] = draw_options(
            moment(market.seed, Use.WHERE, market.step),
            self.landscape.customers.keys[who],
            scores_of(going),
            np.ascontiguousarray(self.candidates[who]),
            self.landscape.stores.keys,
        )
        return choice

    def _leanings(
        self, actor: nn.Module, market: Market, customer: Ints
    ) -> tuple[Floats, Callable[[Ints], NDArray[np.float32]]]:
        """The log-odds of shopping, and a way to get the stores' scores for those who do."""
        logits = self.logits(actor, market, customer)
        odds = torch.from_numpy(logits[:, 1:]).logsumexp(1).numpy() - logits[:, 0]
        return odds, lambda going: np.ascontiguousarray(logits[going, 1:])


class PaperView(View):
    """The paper's eight inputs: five attributes, cluster, day and slot. One output a store."""

    _TIME = np.column_stack([DAY_OF_WEEK / 2 - 1.5, SLOT_OF_DAY - 1]).astype(np.float32)

    def __init__(self, landscape: Landscape) -> None:
        self.landscape = landscape
        customers, stores = landscape.customers, landscape.stores
        rows = np.arange(len(stores), dtype=np.int32)
        self.candidates = np.broadcast_to(rows, (len(customers), len(stores)))
        self.barred = np.where(stores.open, 0, BARRED).astype(np.float32)
        self._profile = np.zeros((len(customers), 8), dtype=np.float32)
        self._profile[:, :5] = landscape.typology.scores(customers.attributes).clip(-4, 4)
        self._profile[:, 5] = (customers.cluster - (len(landscape.typology) - 1) / 2) / 2

    def networks(self) -> tuple[nn.Module, nn.Module]:
        size = 8, self.landscape.settings.hidden_units, 1 + len(self.barred)
        return BarredPerceptron(*size), BarredPerceptron(*size)

    def observe(self, customer: Ints, slot: Any, since: Ints, discounts: Floats) -> Observation:
        return self._state(customer, slot), self._barred(customer)

    def logits(self, actor: nn.Module, market: Market, customer: Ints) -> NDArray[np.float32]:
        barred = self._barred(customer) if self.barred.any() else None
        return np.asarray(actor(self._state(customer, market.slot), barred).numpy())

    def _state(self, customer: Ints, slot: Any) -> Tensor:
        state = self._profile.take(customer, axis=0)
        state[:, 6], state[:, 7] = self._TIME[slot].T
        return torch.from_numpy(state)

    def discounts(self, customer: Ints, by_store: Floats) -> Floats:
        return np.empty((len(customer), 0), dtype=np.float32)

    def actions(self, customer: Ints, store: Ints) -> Ints:
        return store + 1


class StoreAwareView(View):
    """The customer's state, and the `STORE_FEATURES` of the stores with the most pull.

    The state adds to the paper's a weekend flag, the time since the last trip, and the timing
    terms of the reward. `width` pads the shortlist, so that two landscapes can share a batch.
    """

    _TIME = np.column_stack([np.eye(4)[SLOT_OF_DAY, :3], IS_WEEKEND, DAY_OF_WEEK / 3 - 1])
    _CHANGING = 11  # inputs: five for the time, and six that `_state` works out

    def __init__(self, landscape: Landscape, width: int) -> None:
        self.landscape = landscape
        customers, typology = landscape.customers, landscape.typology
        self._listed = min(width, int(landscape.stores.open.sum()))
        self.barred = np.where(np.arange(width) < self._listed, 0, BARRED).astype(np.float32)
        self.candidates = np.empty((len(customers), width), dtype=np.int32)
        self._offers = np.zeros((len(customers), len(STORE_FEATURES), width), dtype=np.float32)
        for start in range(0, len(customers), BLOCK):
            self._shortlist(slice(start, start + BLOCK))
        basket = typology.baskets.mean(axis=(1, 2))[customers.cluster]
        self._basket = np.minimum(basket / landscape.best_pull, 10).astype(np.float32)[:, None]
        columns = [
            np.zeros((len(customers), self._CHANGING)),
            typology.scores(customers.attributes).clip(-4, 4),
            np.eye(len(typology))[customers.cluster],
        ]
        self._profile = np.concatenate(columns, axis=1, dtype=np.float32)

    def _shortlist(self, rows: slice) -> None:
        landscape, listed = self.landscape, self._listed
        order = strongest(landscape.pull[rows], listed)
        self.candidates[rows, :listed], self.candidates[rows, listed:] = order, order[:, -1:]
        km = np.take_along_axis(landscape.km[rows], order, axis=1)
        km = np.maximum(km, landscape.settings.distance_floor_km)
        best = landscape.best_pull[rows, None]
        # Relative to the customer's best store, and scaled to vary by about one.
        features = (
            np.log(km / km[:, :1]),
            np.minimum(km - km[:, :1], 50) / 5,
            np.log(
                landscape.stores.floor_area_m2[order] / landscape.stores.floor_area_m2[order[:, :1]]
            ),
            PULL_WEIGHT * (np.take_along_axis(landscape.pull[rows], order, axis=1) / best - 1),
        )
        for number, feature in enumerate(features):
            self._offers[rows, number, :listed] = feature

    def networks(self) -> tuple[nn.Module, nn.Module]:
        size = self._profile.shape[1], self.landscape.settings.hidden_units, len(STORE_FEATURES)
        return OptionActor(*size), OptionCritic(*size)

    def observe(self, customer: Ints, slot: Any, since: Ints, discounts: Floats) -> Observation:
        state = self._state(customer, slot, since)
        return state, self._options(customer, discounts), self._barred(customer)

    def discounts(self, customer: Ints, by_store: Floats) -> Floats:
        return by_store.take(self.candidates.take(customer, axis=0))

    def actions(self, customer: Ints, store: Ints) -> Ints:
        """A trip beyond the shortlist counts as one to its last store."""
        match = self.candidates[customer, : self._listed] == store[:, None]
        match[:, -1] = True
        return np.where(store == STAY, 0, match.argmax(axis=1) + 1)

    def _state(self, customer: Ints, slot: Any, since: Ints) -> Tensor:
        landscape = self.landscape
        timing, best = landscape.timing(customer, slot, since), landscape.best_pull[customer]
        gap, cooldown = landscape.customers.usual_gap[customer], landscape.settings.cooldown_slots
        best_trip = trip_reward(best, 0.0, *timing) / landscape.scale[customer]
        state = self._profile.take(customer, axis=0)
        state[:, :5] = self._TIME[slot]
        state[:, 5] = np.log(timing.multiplier + 0.05)
        state[:, 6] = np.log(np.minimum(since / gap, 4))
        state[:, 7] = np.minimum(since / gap, 4) - 1
        state[:, 8] = np.minimum(since / max(cooldown, 1), 1)
        state[:, 9] = np.minimum(timing.cost / landscape.scale[customer], 4)
        state[:, 10] = 2 * np.clip(best_trip, -2, 2)
        return torch.from_numpy(state)

    def _options(self, customer: Ints, discounts: Floats) -> Tensor:
        """A saving adds to a store's pull, and makes it seem nearer by as much as would give
        the best store the same gain.

        A log shows no discounts. A taste of their own would have nothing to hold it, and drifts
        even below zero; this way they act through tastes that the log does settle.
        """
        offers = self._offers.take(customer, axis=0)
        if discounts.any():
            gain = discounts * self._basket[customer]  # over the best pull
            offers[:, 0] -= np.log(1 + gain) / max(self.landscape.settings.distance_decay, 1)
            offers[:, -1] += PULL_WEIGHT * gain
        return torch.from_numpy(offers)

    def _leanings(
        self, actor: nn.Module, market: Market, customer: Ints
    ) -> tuple[Floats, Callable[[Ints], NDArray[np.float32]]]:
        assert isinstance(actor, OptionActor)
        odds, tastes = actor.leanings(self._state(customer, market.slot, market.since(customer)))

        def scores_of(going: Ints) -> NDArray[np.float32]:  # most stay at home, and need none
            options = self._options(
                customer[going], self.discounts(customer[going], market.discount)
            )
            scores = option_scores(torch.from_numpy(tastes.numpy()[going]), options)
            return np.asarray(scores.numpy() + self.barred)

        return odds.numpy()[:, 0], scores_of


def strongest(pull: NDArray[np.float32], count: int) -> Ints:
    """Each row's columns with the most pull, the strongest first. The earlier wins a tie."""
    # A positive number's bits sort as it does. With the column packed in behind them, a plain
    # sort does the work of a stable argsort in a fraction of the time.
    keys = (-pull.view(np.int32).astype(np.int64) << 32) + np.arange(pull.shape[1])
    return np.sort(keys, axis=1)[:, :count] & 0xFFFFFFFF


def view_of(landscape: Landscape, stores: int | None = None) -> View:
    """The view that the settings ask for, wide enough for a market of `stores`."""
    if landscape.settings.inputs == "paper":
        return PaperView(landscape)
    return StoreAwareView(
        landscape, min(landscape.settings.shortlist, stores or len(landscape.stores))
    )
