"""The default choice rule, which samples from the policy, and trial trips for online learners."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit

from townlab.arrays import Floats, Ints
from townlab.rl.networks import OptionActor, option_scores
from townlab.rl.replay import linear_decay
from townlab.shopping._kernels import draw_options
from townlab.shopping.customers import ChoiceRule, Decision, Inputs, by_store
from townlab.shopping.data.random_numbers import Use, stream
from townlab.shopping.extensions.store_aware import StoreAwareInputs
from townlab.shopping.market import STAY, Market
from townlab.shopping.settings import ShoppingSettings


def draw_shoppers(market: Market, customer: Ints, probability: Floats) -> Ints:
    """The positions in `customer` of those who shop, given each one's probability of it."""
    return np.flatnonzero(market.uniforms(Use.WHETHER, customer) < probability)


def draw_stores(market: Market, customer: Ints, scores: Floats, stores: Ints) -> Ints:
    """For each customer one of their `stores`, with a probability in proportion to exp(score)."""
    return draw_options(
        stream(market.seed, Use.WHERE, market.step),
        market.geography.customers.keys[customer],
        np.ascontiguousarray(scores, dtype=np.float32),
        np.ascontiguousarray(stores, dtype=np.int32),
        market.geography.stores.keys,
    )


class Sampling:
    """Draws each action with the probability that the policy gives it: whether, and then where."""

    def choose(self, decision: Decision, settings: ShoppingSettings) -> Ints:
        customer, market, inputs, _ = decision
        logits = decision.logits()
        log_odds = torch.from_numpy(logits[:, 1:]).logsumexp(1).numpy() - logits[:, 0]
        going = draw_shoppers(market, customer, expit(log_odds))
        choice, who = np.full(len(customer), STAY), customer[going]
        choice[going] = draw_stores(market, who, logits[going, 1:], inputs.candidates[who])
        return choice

    def probabilities(self, decision: Decision, settings: ShoppingSettings) -> Floats:
        return by_store(decision, torch.from_numpy(decision.logits()).double().softmax(1).numpy())


class StoreAwareSampling(Sampling):
    """The same but faster: most customers stay at home, and their stores need no scores."""

    def choose(self, decision: Decision, settings: ShoppingSettings) -> Ints:
        customer, market, inputs, actor = decision
        assert isinstance(inputs, StoreAwareInputs) and isinstance(actor, OptionActor)
        state = inputs.state(customer, market.slot, market.since(customer))
        log_odds, weights = (each.numpy() for each in actor.log_odds_and_weights(state))
        going = draw_shoppers(market, customer, expit(log_odds[:, 0]))
        choice, who = np.full(len(customer), STAY), customer[going]
        features = inputs.features(who, inputs.discounts(who, market.discount))
        scores = option_scores(torch.from_numpy(weights[going]), features).numpy() + inputs.mask[1:]
        choice[going] = draw_stores(market, who, scores, inputs.candidates[who])
        return choice


def curiosity(settings: ShoppingSettings, step: int) -> float:
    """The probability of a trial trip in a slot. It falls linearly to 0."""
    return linear_decay(settings.curiosity, 0.0, step, settings.decay_steps)


@dataclass(frozen=True)
class TrialTrips:
    """Another rule, with rare trips to a store that is drawn in proportion to its pull.

    Under the need-based reward most random trips have a negative reward, so a learner with no log
    first learns to stay at home. Without these trips, it may never get the data to correct that.
    """

    rule: ChoiceRule

    def choose(self, decision: Decision, settings: ShoppingSettings) -> Ints:
        customer, market, inputs, _ = decision
        choice = self.rule.choose(decision, settings)
        if probability := curiosity(settings, market.step):
            uniform = market.uniforms(Use.CURIOSITY, customer)
            trying = np.flatnonzero(uniform < probability)
            cumulative = _pull_shares(inputs, customer[trying]).cumsum(axis=1)
            drawn = uniform[trying, None] / probability * cumulative[:, -1:]
            choice[trying] = inputs.candidates[customer[trying], (cumulative < drawn).sum(axis=1)]
        return choice

    def probabilities(self, decision: Decision, settings: ShoppingSettings) -> Floats:
        probability = curiosity(settings, decision.market.step)
        shares = np.pad(_pull_shares(decision.inputs, decision.customer), ((0, 0), (1, 0)))
        usual = self.rule.probabilities(decision, settings)
        return (1 - probability) * usual + probability * by_store(decision, shares)


def _pull_shares(inputs: Inputs, customer: Ints) -> Floats:
    """Each candidate's share of the pull on a customer, as in Huff's model."""
    pull = inputs.reward.pull[customer[:, None], inputs.candidates[customer]].astype(float)
    pull *= inputs.mask[1:] == 0
    return np.asarray(pull / pull.sum(axis=1, keepdims=True))
