"""Store-aware inputs, for the rewards that are stated and not estimated.

The paper's eight inputs cannot tell which store is near. Here the actor decides whether to shop,
and then scores each store from its features with the same weights, so it can choose a new store.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from townlab.arrays import Floats, Ints
from townlab.rl.awac import Observation
from townlab.rl.networks import OptionActor, OptionCritic
from townlab.shopping._kernels import largest_columns
from townlab.shopping.customers import BLOCK, MASKED, Inputs
from townlab.shopping.data.calendar import DAY_OF_WEEK, IS_WEEKEND, SLOT_OF_DAY
from townlab.shopping.extensions.need import need_reward
from townlab.shopping.market import STAY
from townlab.shopping.reward import Reward

STORE_FEATURES = LOG_DISTANCE, DISTANCE, LOG_FLOOR_AREA, PULL = range(4)
PULL_WEIGHT = 3  # widens the range of that feature, which separates stores of similar pull
# By slot of the week: the time of day (one-hot), a weekend flag, and the day.
TIME_INPUTS = np.column_stack([np.eye(4)[SLOT_OF_DAY, :3], IS_WEEKEND, DAY_OF_WEEK / 3 - 1])
TIME_INPUTS = TIME_INPUTS.astype(np.float32)
CHANGING_INPUTS = TIME_INPUTS.shape[1] + 6  # the six are listed in `state`


class StoreAwareInputs(Inputs):
    """The customer's state, and the features of a shortlist of the stores with the most pull."""

    scores_stores = True

    def __init__(self, reward: Reward, stores: int | None = None) -> None:
        super().__init__(reward, stores)
        self.width = min(self.width, self.settings.shortlist)
        self._listed = min(self.width, int(self.geography.stores.open.sum()))  # the rest is masked

    def networks(self) -> tuple[nn.Module, nn.Module]:
        size = self._profile.shape[1], self.settings.hidden_units, len(STORE_FEATURES)
        return OptionActor(*size), OptionCritic(*size)

    def observe(self, customer: Ints, slot: Any, since: Ints, discounts: Floats) -> Observation:
        state, features = self.state(customer, slot, since), self.features(customer, discounts)
        return state, features, self.masks(customer)[:, 1:]

    def state(self, customer: Ints, slot: Any, since: Ints) -> Tensor:
        """The time, the wait since the last trip, the reward's terms, and the profile."""
        reward = self.reward
        timing, scale = reward.timing(customer, slot, since), reward.scale[customer]
        if reward.BUILT_IN:  # the same as below, without computing the timing again
            best_trip = need_reward(reward.best_pull[customer], 0.0, *timing)
        else:
            best_trip = reward(customer, reward.best_store[customer], slot, since)
        usual_gaps_waited = np.minimum(since / self.geography.customers.usual_gap[customer], 4)
        columns = (
            np.log(timing.multiplier + 0.05),
            np.log(usual_gaps_waited),
            usual_gaps_waited - 1,
            np.minimum(since / max(self.settings.cooldown_slots, 1), 1),
            np.minimum(timing.cost / scale, 4),
            2 * (best_trip / scale).clip(-2, 2),
        )
        state = self._profile.take(customer, axis=0)
        state[:, : TIME_INPUTS.shape[1]] = TIME_INPUTS[slot]
        for number, column in enumerate(columns, start=TIME_INPUTS.shape[1]):
            state[:, number] = column
        return torch.from_numpy(state)

    def features(self, customer: Ints, discounts: Floats) -> Tensor:
        """By customer, feature and candidate.

        A saving adds to a store's pull, and shortens its distance by as much as would give the
        best store the same gain. It is not a feature of its own: a log shows no discounts, so the
        weight of such a feature would be undetermined, and can become negative.
        """
        features = self._features.take(customer, axis=0)
        if discounts.any():
            gain = discounts * self._relative_basket[customer]
            features[:, LOG_DISTANCE] -= np.log(1 + gain) / max(self.settings.distance_decay, 1)
            features[:, PULL] += PULL_WEIGHT * gain
        return torch.from_numpy(features)

    def discounts(self, customer: Ints, by_store: Floats) -> Floats:
        return by_store.take(self.candidates.take(customer, axis=0))

    def actions(self, customer: Ints, store: Ints) -> Ints:
        """A trip beyond the shortlist counts as one to its last store."""
        action, went = np.zeros(len(customer), dtype=np.int64), np.flatnonzero(store != STAY)
        match = self.candidates[customer[went], : self._listed] == store[went, None]
        match[:, -1] = True
        action[went] = match.argmax(axis=1) + 1
        return action

    @cached_property
    def mask(self) -> Floats:
        return np.where(np.arange(1 + self.width) <= self._listed, 0, MASKED).astype(np.float32)

    @cached_property
    def candidates(self) -> Ints:
        """Each customer's shortlist, from the most pull down. Masked places repeat the last."""
        candidates = np.empty((len(self.geography.customers), self.width), dtype=np.int32)
        for rows in self._blocks():
            order = largest_columns(self.reward.pull[rows], self._listed)
            candidates[rows, : self._listed], candidates[rows, self._listed :] = (
                order,
                order[:, -1:],
            )
        return candidates

    @cached_property
    def _features(self) -> Floats:
        """At normal prices. Each is relative to the best store, and varies by about one."""
        features = np.zeros((len(self.candidates), len(STORE_FEATURES), self.width), np.float32)
        for rows in self._blocks():
            order = self.candidates[rows, : self._listed]
            km = np.take_along_axis(self.geography.km[rows], order, axis=1)
            km = np.maximum(km, self.settings.distance_floor_km)
            area = self.geography.stores.floor_area_m2[order]
            pull = np.take_along_axis(self.reward.pull[rows], order, axis=1)
            listed = features[rows, :, : self._listed]
            listed[:, LOG_DISTANCE] = np.log(km / km[:, :1])
            listed[:, DISTANCE] = np.minimum(km - km[:, :1], 50) / 5
            listed[:, LOG_FLOOR_AREA] = np.log(area / area[:, :1])
            listed[:, PULL] = PULL_WEIGHT * (pull / self.reward.best_pull[rows, None] - 1)
        return features

    @cached_property
    def _relative_basket(self) -> Floats:
        """The cluster's mean basket over the customer's best pull, as one column."""
        cluster = self.geography.customers.cluster
        basket = self.geography.typology.baskets.mean(axis=(1, 2))[cluster]
        return np.minimum(basket / self.reward.best_pull, 10).astype(np.float32)[:, None]

    @cached_property
    def _profile(self) -> Floats:
        """Room for the inputs that change, the five attributes, and the cluster (one-hot)."""
        customers, typology = self.geography.customers, self.geography.typology
        columns = [
            np.zeros((len(customers), CHANGING_INPUTS)),
            typology.scores(customers.attributes).clip(-4, 4),
            np.eye(len(typology))[customers.cluster],
        ]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def _blocks(self) -> list[slice]:
        starts = range(0, len(self.geography.customers), BLOCK)
        return [slice(start, start + BLOCK) for start in starts]
