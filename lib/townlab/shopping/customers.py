"""What a customer observes, and how the actor network's output becomes a choice.

All customers share one actor. Its output has a column for each action: action 0 is to stay at
home, and each other action is a trip to one store.
"""

from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from townlab.arrays import Floats, Ints
from townlab.rl.awac import Observation
from townlab.rl.networks import Perceptron
from townlab.rl.replay import linear_decay
from townlab.shopping.data.calendar import DAY_OF_WEEK, SLOT_OF_DAY
from townlab.shopping.data.random_numbers import Use
from townlab.shopping.equations import epsilon_greedy
from townlab.shopping.market import STAY, Market
from townlab.shopping.reward import Reward
from townlab.shopping.settings import ShoppingSettings

MASKED = -1e9  # added to the logit of a closed store, which makes its probability 0
BLOCK = 2048  # customers who decide at once, which keeps the work in the processor's cache
# The day and the time of day, centred on 0, for each slot of the week.
DAY_AND_TIME = np.column_stack([DAY_OF_WEEK / 2 - 1.5, SLOT_OF_DAY - 1]).astype(np.float32)


class MaskedPerceptron(Perceptron):
    """The actor and the critic. Each has two hidden layers, and one output for each action."""

    def forward(self, state: Tensor, mask: Tensor | float = 0.0) -> Tensor:
        return super().forward(state).add_(mask)


class Inputs:
    """The paper's eight inputs: five attributes, the cluster, the day and the time of day.

    They include no store, no discount and no Δτ. Subclasses in extensions/ can observe those.
    """

    scores_stores = False  # each store has an output of its own, so a new store cannot be chosen
    block = BLOCK

    def __init__(self, reward: Reward, stores: int | None = None) -> None:
        """`stores` is the number of stores in the market, if the geography has fewer."""
        self.reward, self.geography, self.settings = reward, reward.geography, reward.settings
        self.width = stores or len(self.geography.stores)

    def networks(self) -> tuple[nn.Module, nn.Module]:
        """An untrained actor and critic for these inputs."""
        size = 8, self.settings.hidden_units, len(self.mask)
        return MaskedPerceptron(*size), MaskedPerceptron(*size)

    def observe(self, customer: Ints, slot: Any, since: Ints, discounts: Floats) -> Observation:
        """The arguments of the actor and the critic: each customer's state s, and the mask."""
        state = np.empty((len(customer), 8), dtype=np.float32)
        state[:, :6] = self._profile.take(customer, axis=0)
        state[:, 6:] = DAY_AND_TIME[slot]
        return torch.from_numpy(state), self.masks(customer)

    @cached_property
    def _profile(self) -> Floats:
        """Income, trips a week, distance to the nearest store, and the weekend and evening shares
        of trips, all as standard scores, and the cluster's number, centred on 0."""
        customers, typology = self.geography.customers, self.geography.typology
        attributes = typology.scores(customers.attributes).clip(-4, 4)
        cluster = (customers.cluster - (len(typology) - 1) / 2) / 2
        return np.column_stack([attributes, cluster]).astype(np.float32)

    def logits(self, customer: Ints, market: Market, actor: nn.Module) -> Floats:
        """The actor's output, by customer and action. Its softmax is the policy π(a | s)."""
        discounts = self.discounts(customer, market.discount)
        state = self.observe(customer, market.slot, market.since(customer), discounts)
        return np.asarray(actor(*state).numpy())

    def discounts(self, customer: Ints, by_store: Floats) -> Floats:
        """The discounts that each customer observes: in the paper, none."""
        return np.empty((len(customer), 0), dtype=np.float32)

    @cached_property
    def candidates(self) -> Ints:
        """By customer, the stores that actions 1, 2, … lead to: in the paper, all in order."""
        stores = np.arange(self.width, dtype=np.int32)
        return np.broadcast_to(stores, (len(self.geography.customers), self.width))

    def actions(self, customer: Ints, store: Ints) -> Ints:
        """The action that stands for each choice of a store, or of `STAY`."""
        return store + 1

    @cached_property
    def mask(self) -> Floats:
        """By action: 0 if it is allowed, and otherwise `MASKED`."""
        return np.where(np.append(True, self.geography.stores.open), 0, MASKED).astype(np.float32)

    def masks(self, customer: Ints) -> Tensor:
        """`mask`, in a row for each customer."""
        return torch.from_numpy(self.mask).expand(len(customer), -1)


class Decision(NamedTuple):
    """Some customers who are about to choose."""

    customer: Ints
    market: Market
    inputs: Inputs
    actor: nn.Module

    def logits(self) -> Floats:
        """The actor's output, by customer and action."""
        return self.inputs.logits(self.customer, self.market, self.actor)


class ChoiceRule(Protocol):
    """How the policy becomes a choice. The other rules are in extensions/."""

    def choose(self, decision: Decision, settings: ShoppingSettings) -> Ints:
        """Each customer's store, or `STAY`."""

    def probabilities(self, decision: Decision, settings: ShoppingSettings) -> Floats:
        """By customer: the probability that `choose` gives `STAY`, and then each store."""


def epsilon(settings: ShoppingSettings, step: int) -> float:
    """ε, the probability of a random action. It falls linearly and then stays."""
    return linear_decay(settings.epsilon_start, settings.epsilon_end, step, settings.decay_steps)


class EpsilonGreedy:
    """The paper's rule: the likeliest action or, with probability ε, any allowed action."""

    def choose(self, decision: Decision, settings: ShoppingSettings) -> Ints:
        customer, market, inputs, _ = decision
        action = epsilon_greedy(
            decision.logits(),
            np.flatnonzero(inputs.mask == 0),
            epsilon(settings, market.step),
            market.uniforms(Use.EXPLORE, customer),
        )
        return np.where(action > 0, inputs.candidates[customer, action - 1], STAY)

    def probabilities(self, decision: Decision, settings: ShoppingSettings) -> Floats:
        allowed, explore = decision.inputs.mask == 0, epsilon(settings, decision.market.step)
        likeliest = np.arange(len(allowed)) == decision.logits().argmax(axis=1, keepdims=True)
        return by_store(decision, (1 - explore) * likeliest + explore * allowed / allowed.sum())


def by_store(decision: Decision, by_action: Floats) -> Floats:
    """Probabilities of actions, rearranged: staying at home, and then the stores in their order."""
    inputs, customer = decision.inputs, decision.customer
    table = np.zeros((len(customer), 1 + len(inputs.geography.stores)))
    allowed = np.flatnonzero(inputs.mask[1:] == 0)
    stores = inputs.candidates[customer[:, None], allowed]
    table[:, 0] = by_action[:, 0]
    np.put_along_axis(table[:, 1:], stores, by_action[:, 1 + allowed], axis=1)
    return table


@torch.inference_mode()
def choose_stores(
    rule: ChoiceRule, inputs: Inputs, actor: nn.Module, market: Market, settings: ShoppingSettings
) -> Ints:
    """Every customer's store, or `STAY`, in the market's present slot."""
    everyone = np.arange(len(inputs.geography.customers))
    blocks = np.split(everyone, range(inputs.block, len(everyone), inputs.block))
    choices = [rule.choose(Decision(block, market, inputs, actor), settings) for block in blocks]
    return np.concatenate(choices, dtype=np.int64)
