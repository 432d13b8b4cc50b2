"""The settings select the reward, the inputs and the choice rule."""

from dataclasses import replace

import numpy as np

from townlab.hooks import Hook
from townlab.shopping.customers import ChoiceRule, EpsilonGreedy, Inputs
from townlab.shopping.data.geography import Geography
from townlab.shopping.data.preparation import Evidence, Setup
from townlab.shopping.estimation.fitting import ChoiceModel
from townlab.shopping.extensions.choice_rules import Sampling, StoreAwareSampling, TrialTrips
from townlab.shopping.extensions.habit_learning import (
    HabitBuffer,
    HabitInputs,
    HabitLearner,
    HabitSampling,
)
from townlab.shopping.extensions.habit_market import EstimatedReward
from townlab.shopping.extensions.habit_start import habit_market
from townlab.shopping.extensions.need import NeedReward
from townlab.shopping.extensions.past_stores import PastStoresBuffer
from townlab.shopping.extensions.store_aware import StoreAwareInputs
from townlab.shopping.extensions.user_rules import UserChoice, UserInputs, UserReward
from townlab.shopping.learning import CustomerLearner, OfflineBuffer
from townlab.shopping.market import Market
from townlab.shopping.reward import Reward
from townlab.shopping.settings import ShoppingSettings

REWARDS = {"paper": Reward, "need": NeedReward}
INPUTS = {"paper": Inputs, "store_aware": StoreAwareInputs}


def market(
    setup: Setup, settings: ShoppingSettings, seed: int, model: ChoiceModel | None = None
) -> Market:
    """The market at step 0, with its reward. The estimated one is fitted unless `model` has it."""
    if settings.is_estimated:
        return habit_market(setup, settings, seed, model)
    return Market(reward(setup.geography(), settings), seed)


def reward(geography: Geography, settings: ShoppingSettings) -> Reward:
    """The stated reward that `settings.reward` names."""
    chosen = REWARDS.get(settings.reward, UserReward)(geography, settings)
    if isinstance(chosen, UserReward):
        chosen.check()
    return chosen


def inputs(reward: Reward, stores: int | None = None) -> Inputs:
    """The inputs that `settings.inputs` names."""
    if isinstance(reward, EstimatedReward):
        return HabitInputs(reward)
    return INPUTS.get(reward.settings.inputs, UserInputs)(reward, stores)


def inputs_at(geography: Geography, reward: Reward, stores: int | None = None) -> Inputs:
    """The inputs, with the same reward, for other customers or stores."""
    return inputs(reward.at(geography), stores)


def learner(
    inputs: Inputs, rule: ChoiceRule, offline: OfflineBuffer | None, seed: int
) -> CustomerLearner:
    """An untrained learner for these inputs."""
    kind = HabitLearner if isinstance(inputs, HabitInputs) else CustomerLearner
    return kind(inputs, rule, offline, seed)


def sampling_rule(inputs: Inputs) -> ChoiceRule:
    """The fastest way to sample from the policy with these inputs."""
    if isinstance(inputs, HabitInputs):
        return HabitSampling()
    return StoreAwareSampling() if isinstance(inputs, StoreAwareInputs) else Sampling()


def choice_rule(inputs: Inputs, market: Market) -> ChoiceRule:
    """The rule that `settings.exploration` names, with trial trips where they are needed."""
    settings = inputs.settings
    if isinstance(settings.exploration, Hook):
        return UserChoice(settings.exploration, market)
    rule = EpsilonGreedy() if settings.exploration == "epsilon" else sampling_rule(inputs)
    # A user's reward may also make most random trips lose, and sampling then stops exploring.
    at_risk = settings.reward == "need" or (
        "reward" in settings.hooks and settings.exploration == "sample"
    )
    return TrialTrips(rule) if settings.mode == "online" and at_risk else rule


def offline_buffer(evidence: Evidence | None, today: Inputs) -> OfflineBuffer | None:
    """The log, if there is one, with inputs for its own customers and stores."""
    if evidence is None:
        return None
    if isinstance(today, HabitInputs):
        return HabitBuffer(evidence.training, today) if today.reward.has_decisions else None
    now, logged = today.geography, today
    same_stores = all(
        np.array_equal(getattr(evidence.stores, name), getattr(now.stores, name))
        for name in ("xy", "floor_area_m2", "open")
    )
    if evidence.customers is not now.customers or not same_stores:
        then = replace(now, customers=evidence.customers, stores=evidence.stores)
        logged = inputs_at(then, today.reward, len(now.stores))
    if evidence.stores_changed:
        return PastStoresBuffer(evidence, logged)
    return OfflineBuffer(evidence.training, logged)
