"""AWAC under the estimated reward. The actor's output is a correction to the estimated model.

The correction starts at 0. For learning, the actions are to stay at home, to go to each remembered
store, and to go to any other, which is then drawn from the estimated model. An action's reward is
its utility plus the expected noise of one who chose it, ln P(a) − ln π(a), up to a constant for the
state (Hotz and Miller 1993). So the reward draws the policy π towards the estimated model P, and
the log draws it towards whatever the estimated model has missed. An estimated utility already holds
what people expect of the future, so no later reward is added.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from townlab.arrays import Floats, Ints
from townlab.rl.awac import Batch, Observation, taken
from townlab.rl.networks import OptionActor, OptionCritic, Perceptron
from townlab.rl.replay import Columns
from townlab.shopping.customers import BLOCK, MASKED, ChoiceRule, Decision, Inputs
from townlab.shopping.data.random_numbers import Use, draw_columns, spaced_sample
from townlab.shopping.estimation import when
from townlab.shopping.estimation.fitting import place_of
from townlab.shopping.estimation.habits import ALL, LAST, NO_STORE, RECENT, REMEMBERED
from townlab.shopping.extensions.choice_rules import Sampling, draw_shoppers
from townlab.shopping.extensions.habit_market import (
    LEAST_PROBABILITY,
    EstimatedReward,
    HabitMarket,
    Outlook,
)
from townlab.shopping.learning import STORED_PER_STEP, CustomerLearner, Experience, OfflineBuffer
from townlab.shopping.market import STAY, Market, Trips
from townlab.shopping.settings import ShoppingSettings

FEATURES = [ALL, RECENT, LAST]  # a store's share in each of these memories
PLACES = REMEMBERED + 1
# Of the networks' outputs. The estimate is close already, and larger steps add only noise to it.
CORRECTION = 0.02


class SmallPerceptron(Perceptron):
    def forward(self, state: Tensor) -> Tensor:
        return CORRECTION * super().forward(state)


class CorrectingActor(OptionActor):
    """The state's first column is the estimated log-odds. The mask holds each place's ln P."""

    def log_odds_and_weights(self, state: Tensor) -> tuple[Tensor, Tensor]:
        correction, weights = super().log_odds_and_weights(state)
        return state[:, :1] + correction, weights


def state_of(outlook: Outlook) -> Floats:
    return np.column_stack(outlook).astype(np.float32, copy=False)


class HabitInputs(Inputs):
    """The estimated model's utilities, the terms of timing, and each store's place in memory."""

    scores_stores = True
    block = 4 * BLOCK  # only those who shop need a row for each store
    reward: EstimatedReward

    def networks(self) -> tuple[nn.Module, nn.Module]:
        size, features = (1 + len(when.MAIN), self.settings.hidden_units), len(FEATURES)
        actor, critic = CorrectingActor(*size, features), OptionCritic(*size, features)
        actor.body = SmallPerceptron(*size, 1 + features)
        critic.body = SmallPerceptron(*size, 2 + features)
        return actor, critic

    def logits(self, customer: Ints, market: Market, actor: nn.Module) -> Floats:
        log_odds, weights = self.corrected(customer, market, actor)
        probabilities = self.where(customer, market, weights)
        logits = np.where(self.geography.open, np.log(probabilities + LEAST_PROBABILITY), MASKED)
        return np.column_stack([-log_odds, logits]).astype(np.float32)

    def corrected(self, customer: Ints, market: Market, actor: nn.Module) -> tuple[Floats, Floats]:
        """The policy's log-odds of shopping, and its weights for `FEATURES`."""
        assert isinstance(market, HabitMarket) and isinstance(actor, CorrectingActor)
        state = torch.from_numpy(state_of(market.outlook(customer)))
        log_odds, weights = actor.log_odds_and_weights(state)
        return log_odds.numpy()[:, 0], weights.numpy()

    def where(self, customer: Ints, market: Market, weights: Floats) -> Floats:
        """The policy's probability of each store, given a trip."""
        assert isinstance(market, HabitMarket)
        sources, estimated = market.options(customer)
        correction = (weights[:, None] @ sources.own[:, FEATURES])[:, 0]
        odds = estimated * np.exp(market.habits.by_store(customer, correction, estimated.shape[1]))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    @cached_property
    def logged(self) -> tuple[Columns, Columns]:
        """The log's decisions to stay at home, and its trips."""
        model, seen = self.reward.model, self.reward.estimate.observed
        assert seen is not None
        trips = {name: values[seen.trips["timed"]] for name, values in seen.trips.items()}
        terms, went = seen.slots["terms"], seen.slots["went"]
        assert model.when is not None
        # Without the shift, since the log would teach the actor to undo it.
        log_odds = model.when.log_odds(terms.T) - float(model.when.shift)
        state = state_of(Outlook(log_odds, terms[:, : len(when.MAIN)]))
        shares = model.where.by_place(trips["places"], trips["today"], trips["state"])
        made = Options(trips["places"][:, FEATURES], shares, trips["place"])
        return {"state": state[~went]}, {"state": state[went], **made._asdict()}


class Options(NamedTuple):
    """Where some trips could have gone, by place in the memory, and where they went."""

    features: Floats  # by trip, feature and place
    shares: Floats  # the estimated model's probabilities
    place: Ints


def decisions(state: Floats, went: Ints, options: Options) -> Columns:
    """Rows for a replay buffer. Those who stayed at home compared no stores, so none is given."""
    rows = {
        "state": state,
        "features": np.zeros((len(state), len(FEATURES), PLACES), np.float32),
        "log_shares": np.full((len(state), PLACES), np.log(1 / PLACES), np.float32),
        "action": np.zeros(len(state), np.int64),
    }
    rows["features"][went], rows["action"][went] = options.features, options.place + 1
    rows["log_shares"][went] = np.log(options.shares + LEAST_PROBABILITY)
    return rows


class HabitExperience(Experience):
    def states(self) -> Observation:
        return tuple(
            torch.from_numpy(self.rows[key]) for key in ("state", "features", "log_shares")
        )

    def transitions(self) -> Batch:
        """The reward is ln P(a). AWAC adds −ln π(a), for the policy as it is at the update."""
        state, _, log_shares = observed = self.states()
        estimated = torch.cat([-state[:, :1], log_shares], 1).log_softmax(1)
        return Batch(observed, self.actions(), taken(estimated, self.actions()), observed, 0.0)


class HabitBuffer(OfflineBuffer):
    """The decisions that the fit collected, with trips as common as they were in the log."""

    inputs: HabitInputs

    def sample(self, count: int, rng: np.random.Generator) -> Experience:
        seen, (stays, trips) = self.inputs.reward.estimate.observed, self.inputs.logged
        assert seen is not None
        stayed, made = len(stays["state"]), len(trips["state"])
        going = int(count * made / (made + stayed / seen.kept_share) + rng.random())
        trip, stay = rng.integers(made, size=going), rng.integers(stayed, size=count - going)
        state = np.concatenate([trips["state"][trip], stays["state"][stay]])
        options = Options._make(trips[name][trip] for name in Options._fields)
        return HabitExperience(self.inputs, decisions(state, np.arange(going), options))


class HabitLearner(CustomerLearner):
    EXPERIENCE = HabitExperience

    def __init__(
        self, inputs: Inputs, rule: ChoiceRule, offline: OfflineBuffer | None, seed: int
    ) -> None:
        super().__init__(inputs, rule, offline, seed)
        self.awac.entropy_weight = 1.0
        for network in (self.awac.actor, self.awac.critic, self.awac.target):
            for values in list(network.parameters())[-2:]:  # the last layer
                nn.init.zeros_(values)

    def pretrain(self, settings: ShoppingSettings, progress: bool = False) -> None:
        if self.offline is not None:
            super().pretrain(settings, progress)

    def remember(self, market: Market, choice: Ints, trips: Trips) -> None:
        if self.inputs.settings.mode == "offline":
            return
        assert isinstance(market, HabitMarket)
        customer = np.sort(spaced_sample(len(choice), STORED_PER_STEP, self.seed, market.step))
        went = np.flatnonzero(choice[customer] != STAY)
        sources, estimated = market.options(customer[went])
        shares = np.take_along_axis(estimated, sources.stores, axis=1)
        shares *= sources.stores != NO_STORE
        options = Options(
            np.pad(sources.own[:, FEATURES], ((0, 0), (0, 0), (0, 1))),
            np.column_stack([shares, np.maximum(1 - shares.sum(axis=1), 0)]),
            place_of(sources.stores, choice[customer[went]]),
        )
        self.replay.add(**decisions(state_of(market.outlook(customer)), went, options))


class HabitSampling(Sampling):
    """The same as `Sampling` but faster: those who stay at home need no stores scored."""

    def choose(self, decision: Decision, settings: ShoppingSettings) -> Ints:
        customer, market, inputs, actor = decision
        assert isinstance(inputs, HabitInputs)
        log_odds, weights = inputs.corrected(customer, market, actor)
        going = draw_shoppers(market, customer, expit(log_odds))
        choice, who, geography = np.full(len(customer), STAY), customer[going], market.geography
        if len(who):
            keys = geography.customers.keys[who], geography.stores.keys
            odds = inputs.where(who, market, weights[going])
            choice[going] = draw_columns(odds, *keys, market.seed, Use.WHERE, market.step)
        return choice
