"""How customers learn: one shared AWAC, fed from the log, the simulation or both."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from townlab.arrays import Ints
from townlab.rl.awac import AWAC, Batch, Losses
from townlab.rl.replay import Columns, ReplayBuffer, linear_decay
from townlab.rl.runtime import initialise
from townlab.shopping.chance import Use, generator, moment
from townlab.shopping.clock import TO_NEXT_DECISION, WEEK
from townlab.shopping.landscape import Landscape, PastLandscape
from townlab.shopping.market import STAY, Market, Trips
from townlab.shopping.reward import trip_reward
from townlab.shopping.setting_up import Evidence
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.views import View, view_of

REMEMBERED = 256  # customers' transitions a step; an update reads no more than that anyway
REPLAY_STEPS = 100
LAST_RATE = 0.1  # of the first learning rate: smaller steps let the policy settle


def seeded(networks: tuple[nn.Module, nn.Module], seed: int, use: Use) -> tuple[nn.Module, ...]:
    """An actor and a critic with their first weights drawn."""
    draws = torch.Generator().manual_seed(int(generator(seed, use).integers(2**31)))
    for network in networks:
        initialise(network, draws)
    return networks


def epsilon(settings: ShoppingSettings, step: int) -> float | None:
    """The chance of a random action, or None when agents draw from their policy."""
    if settings.exploration == "sample":
        return None
    return linear_decay(settings.epsilon_start, settings.epsilon_end, step, settings.decay_steps)


def curiosity(settings: ShoppingSettings, step: int) -> float:
    """The falling chance that a learner with no log tries a trip, to a store drawn by its pull.

    Under the need-based reward most random trips lose, so the first lesson is to stay at home.
    A policy that learned it fully would never make the trips that could correct it.
    """
    if settings.mode != "online" or settings.reward != "need":
        return 0.0
    return linear_decay(settings.curiosity, 0.0, step, settings.decay_steps)


def offline_share(settings: ShoppingSettings, step: int) -> float:
    """The share of a batch that comes from the log."""
    if settings.mode == "hybrid":
        return linear_decay(1.0, settings.offline_floor, step, settings.decay_steps)
    return float(settings.mode == "offline")


def transitions(view: View, rows: Columns) -> Batch:
    """Turn remembered decisions into what the networks saw before and after each.

    Shopping never ends, so every transition has a next state, the log's last ones too.
    Customers expect today's discounts to last until their next decision.
    """
    customer, slot, since, action = (rows[key] for key in ("customer", "slot", "since", "action"))
    wait = TO_NEXT_DECISION[slot]
    next_since = np.where(action > 0, 0, since) + wait
    return Batch(
        view.observe(customer, slot, since, rows["discounts"]),
        torch.from_numpy(action.astype(np.int64)),
        torch.from_numpy((rows["reward"] / view.landscape.scale[customer]).astype(np.float32)),
        view.observe(customer, (slot + wait) % WEEK, next_since, rows["discounts"]),
        view.landscape.settings.discount_factor,
    )


def joined(first: Batch, second: Batch) -> Batch:
    """Two batches as one."""
    return Batch(
        tuple(torch.cat(pair) for pair in zip(first.state, second.state, strict=True)),
        torch.cat([first.action, second.action]),
        torch.cat([first.reward, second.reward]),
        tuple(torch.cat(pair) for pair in zip(first.next_state, second.next_state, strict=True)),
        first.discount,
    )


class Shoppers:
    """The customers' shared policy, with the experience that it learns from."""

    def __init__(
        self, landscape: Landscape, evidence: Evidence | None, seed: int, view: View | None = None
    ) -> None:
        self.seed, self.evidence = seed, evidence
        self._landscape, self._view = landscape, view
        self.replay = ReplayBuffer(REPLAY_STEPS * min(REMEMBERED, len(landscape.customers)))
        networks = seeded(self.view.networks(), seed, Use.WEIGHTS)
        self.awac = AWAC(*networks, max_exponent=landscape.settings.max_exponent)
        self._log_view: View | None = None

    def move_to(self, landscape: Landscape) -> None:
        """See changed stores. Remembered actions meant the old ones, so they are forgotten."""
        if landscape is not self._landscape:
            self._landscape, self._view, self._log_view = landscape, None, None
        self.replay.clear()

    @property
    def view(self) -> View:
        """Made when it is needed, so that opening many stores at once costs one new view."""
        if self._view is None:
            self._view = view_of(self._landscape)
        return self._view

    @property
    def log_view(self) -> View:
        """The customers and stores as they were in the log, whatever has changed since."""
        if self._log_view is None:
            assert self.evidence is not None
            now, customers, stores = (
                self.view.landscape,
                self.evidence.customers,
                self.evidence.stores,
            )
            same = ("xy", "floor_area_m2", "open")
            if customers is now.customers and all(
                np.array_equal(getattr(stores, name), getattr(now.stores, name)) for name in same
            ):
                self._log_view = self.view
            else:
                then = replace(now, customers=customers, stores=stores)
                self._log_view = view_of(then, len(now.stores))
        return self._log_view

    def logged(self, count: int, rng: np.random.Generator) -> tuple[View, Columns]:
        """Decisions drawn from the training weeks, and the view in which they were made.

        They are rewarded as at normal prices.
        """
        assert self.evidence is not None
        view, log = self.log_view, self.evidence.training
        customer, step = log.random_decisions(count, rng)
        store, since = log.decisions(customer, step, view.landscape.customers.usual_gap)
        if self.evidence.stores_changed:
            then = PastLandscape.of(view.landscape, customer, self.evidence.choices_at(step))
            view, customer = view_of(then, len(view.barred)), np.arange(count)
        landscape = view.landscape
        timing = landscape.timing(customer, step % WEEK, since)
        reward = trip_reward(landscape.pull[customer, store], 0.0, *timing)
        return view, {
            "customer": customer,
            "slot": step % WEEK,
            "since": since,
            "action": view.actions(customer, store),
            "reward": np.where(store == STAY, 0.0, reward),
            "discounts": view.discounts(customer, np.zeros(len(landscape.stores), np.float32)),
        }

    def pretrain(
        self, *, imitate: bool = False, tick: Callable[[], object] = lambda: None
    ) -> list[Losses]:
        """Train on the log alone: by AWAC, or by behaviour cloning if asked to `imitate`."""
        settings, rng = self.view.landscape.settings, generator(self.seed, Use.PRETRAIN)
        losses = []
        for update in range(settings.pretrain_updates):
            view, rows = self.logged(settings.batch_size, rng)
            fall = linear_decay(1.0, 0.0, update, settings.pretrain_updates)
            rate = settings.learning_rate * fall
            if imitate:
                seen = (rows[key] for key in ("customer", "slot", "since", "discounts"))
                action = torch.from_numpy(rows["action"].astype(np.int64))
                self.awac.imitate(view.observe(*seen), action, learning_rate=rate)
            else:
                batch, heat = transitions(view, rows), settings.awac_temperature
                losses.append(self.awac.update(batch, temperature=heat, learning_rate=rate))
            tick()
        return losses

    def act(self, market: Market, settings: ShoppingSettings) -> Trips:
        """Let everyone decide, move the market on, and remember how some of it went."""
        choice = self.view.choose(self.awac.actor, market, epsilon(settings, market.step))
        if settings.mode == "offline":
            return market.advance(choice)
        if chance := curiosity(settings, market.step):
            curious = np.flatnonzero(market.luck(Use.CURIOSITY) < chance)
            running = self.view.pull_shares(curious).cumsum(axis=1)
            luck = market.luck(Use.CURIOSITY, curious)[:, None] / chance * running[:, -1:]
            choice[curious] = self.view.candidates[curious, (running < luck).sum(axis=1)]
        customer = self._witnesses(market.step, len(choice))
        slot, since = np.full(len(customer), market.slot), market.since(customer)
        trips = market.advance(choice)
        reward = np.zeros(len(choice), dtype=np.float32)
        reward[trips.customer] = trips.reward
        self.replay.add(
            customer=customer,
            slot=slot,
            since=since,
            action=self.view.actions(customer, choice[customer]),
            reward=reward[customer],
            discounts=self.view.discounts(customer, market.discount),
        )
        return trips

    def learn(self, settings: ShoppingSettings, step: int) -> Losses | None:
        """One update on a batch of fixed size, if the mode learns and there is anything new."""
        if settings.mode == "offline" or not len(self.replay):
            return None
        rng = generator(self.seed, Use.REPLAY, step)
        old = round(settings.batch_size * offline_share(settings, step))
        rows = self.replay.sample(settings.batch_size - old, rng)
        if not old:
            batch = transitions(self.view, rows)
        else:
            then, logged = self.logged(old, rng)
            if then is self.view:
                batch = transitions(then, {k: np.concatenate([logged[k], rows[k]]) for k in rows})
            else:
                batch = joined(transitions(then, logged), transitions(self.view, rows))
        rate = settings.learning_rate * linear_decay(1.0, LAST_RATE, step, settings.decay_steps)
        return self.awac.update(batch, temperature=settings.awac_temperature, learning_rate=rate)

    def _witnesses(self, step: int, customers: int) -> Ints:
        """Evenly spaced customers from a start that moves, so that all are heard alike."""
        count = min(REMEMBERED, customers)
        start = hash((moment(self.seed, Use.REPLAY, step), customers)) % customers
        return (start + np.arange(count) * customers // count) % customers
