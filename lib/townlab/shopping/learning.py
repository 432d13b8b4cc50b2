"""How customers learn: by AWAC, from the log, the simulation or a mixture of both.

In the `paper` preset, the three modes differ only in where a batch of transitions comes from:

    offline  the log, before step 0. The policy is then frozen
    online   the replay buffer of simulated decisions
    hybrid   first as offline, and then from both, with a share for the log that falls

With the need-based reward, online also has a lower temperature (0.1, not 12) and adds trial trips.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from townlab.arrays import Ints
from townlab.progress import progress_bar
from townlab.rl.awac import AWAC, Batch, Observation
from townlab.rl.replay import Columns, ReplayBuffer, linear_decay
from townlab.rl.runtime import initialise
from townlab.shopping.customers import ChoiceRule, Inputs, choose_stores
from townlab.shopping.data.calendar import TO_NEXT_DECISION, WEEK
from townlab.shopping.data.log import TripLog
from townlab.shopping.data.random_numbers import Use, generator, spaced_sample
from townlab.shopping.market import STAY, Market, Trips
from townlab.shopping.settings import ShoppingSettings

# These three, and the setting `learn_every`, are ours. The paper's text gives no such numbers.
STORED_PER_STEP = 256  # customers whose decision enters the replay buffer
REPLAY_STEPS = 100  # the replay buffer holds the decisions of this many steps
LAST_RATE = 0.1  # of the first learning rate: smaller steps let the policy settle


def offline_share(settings: ShoppingSettings, step: int) -> float:
    """The share of a batch that comes from the log."""
    if settings.mode == "hybrid":
        return linear_decay(1.0, settings.offline_floor, step, settings.decay_steps)
    return float(settings.mode == "offline")


def initialised(networks: tuple[nn.Module, ...], seed: int, use: Use) -> tuple[nn.Module, ...]:
    """An actor and a critic with their first weights drawn."""
    draws = torch.Generator().manual_seed(int(generator(seed, use).integers(2**31)))
    for network in networks:
        initialise(network, draws)
    return networks


class Experience(NamedTuple):
    """Past decisions. They are stored compactly, and `inputs` computes their states again."""

    inputs: Inputs
    rows: Columns  # customer, slot, since, discounts, action and reward

    def states(self) -> Observation:
        return self.inputs.observe(
            *(self.rows[k] for k in ("customer", "slot", "since", "discounts"))
        )

    def actions(self) -> torch.Tensor:
        return torch.from_numpy(self.rows["action"].astype(np.int64))

    def transitions(self) -> Batch:
        """(s, a, r, s′) for each decision. s′ is the customer's next decision, after any night.

        No state is terminal. Customers expect today's discounts to last until they next decide.
        """
        inputs, rows = self
        customer, slot, discounts = rows["customer"], rows["slot"], rows["discounts"]
        wait = TO_NEXT_DECISION[slot]
        next_since = np.where(rows["action"] > 0, 0, rows["since"]) + wait
        scaled_reward = rows["reward"] / inputs.reward.scale[customer]
        return Batch(
            self.states(),
            self.actions(),
            torch.from_numpy(scaled_reward.astype(np.float32)),
            inputs.observe(customer, (slot + wait) % WEEK, next_since, discounts),
            inputs.settings.discount_factor,
        )


def mixed(logged: Experience, simulated: Experience) -> Batch:
    """The transitions of both, as one batch."""
    if logged.inputs is simulated.inputs:
        rows = {k: np.concatenate([logged.rows[k], simulated.rows[k]]) for k in logged.rows}
        return logged._replace(rows=rows).transitions()
    first, second = logged.transitions(), simulated.transitions()
    return Batch(
        tuple(map(torch.cat, zip(first.state, second.state, strict=True))),
        torch.cat([first.action, second.action]),
        torch.cat([first.reward, second.reward]),
        tuple(map(torch.cat, zip(first.next_state, second.next_state, strict=True))),
        first.discount,
    )


class OfflineBuffer:
    """The log as a replay buffer. Each slot without a purchase is a decision to stay at home."""

    def __init__(self, log: TripLog, inputs: Inputs) -> None:
        self.log, self.inputs = log, inputs

    def sample(self, count: int, rng: np.random.Generator) -> Experience:
        """Random decisions. A log shows no rewards, so they are computed, at normal prices."""
        customer, step = self.log.random_decisions(count, rng)
        store, since = self.log.decisions(customer, step, self.inputs.geography.customers.usual_gap)
        inputs, customer = self._inputs_at(customer, step)
        slot, went = step % WEEK, np.flatnonzero(store != STAY)
        reward = np.zeros(count)
        reward[went] = inputs.reward(customer[went], store[went], slot[went], since[went])
        no_discounts = np.zeros(len(inputs.geography.stores), np.float32)
        rows = {
            "customer": customer,
            "slot": slot,
            "since": since,
            "discounts": inputs.discounts(customer, no_discounts),
            "action": inputs.actions(customer, store),
            "reward": reward,
        }
        return Experience(inputs, rows)

    def _inputs_at(self, customer: Ints, step: Ints) -> tuple[Inputs, Ints]:
        """The inputs at those steps, and the customers' rows in them. Here they never change."""
        return self.inputs, customer


class CustomerLearner:
    """The actor and critic that all customers share, and the two buffers that they learn from."""

    EXPERIENCE = Experience

    def __init__(
        self, inputs: Inputs, rule: ChoiceRule, offline: OfflineBuffer | None, seed: int
    ) -> None:
        self.inputs, self.rule, self.seed = inputs, rule, seed
        networks = initialised(inputs.networks(), seed, Use.WEIGHTS)
        self.awac = AWAC(*networks, max_exponent=inputs.settings.max_exponent)
        self.offline = offline  # None if the city has no log
        stored = min(STORED_PER_STEP, len(inputs.geography.customers))
        self.replay = ReplayBuffer(REPLAY_STEPS * stored)
        self.updates: list[tuple[float, ...]] = []  # the step and the losses of each update

    def pretrain(self, settings: ShoppingSettings, progress: bool = False) -> None:
        """Offline learning: updates on the log alone, before step 0."""
        with progress_bar("Learning from the log", settings.pretrain_updates, show=progress) as bar:
            for logged, learning_rate in self.offline_batches(settings):
                self._update(logged.transitions(), settings, learning_rate, step=0)
                bar.update()

    def offline_batches(self, settings: ShoppingSettings) -> Iterator[tuple[Experience, float]]:
        """The batches of pre-training, each with a learning rate that falls to 0."""
        assert self.offline is not None
        rng = generator(self.seed, Use.PRETRAIN)
        for update in range(settings.pretrain_updates):
            decay = linear_decay(1.0, 0.0, update, settings.pretrain_updates)
            yield self.offline.sample(settings.batch_size, rng), settings.learning_rate * decay

    def choose(self, market: Market, settings: ShoppingSettings) -> Ints:
        """Every customer's store, or `STAY`."""
        return choose_stores(self.rule, self.inputs, self.awac.actor, market, settings)

    def remember(self, market: Market, choice: Ints, trips: Trips) -> None:
        """Add the decisions of a sample of the customers to the replay buffer."""
        if self.inputs.settings.mode == "offline":
            return
        customer = spaced_sample(len(choice), STORED_PER_STEP, self.seed, market.step)
        reward = np.zeros(len(choice), dtype=np.float32)  # staying at home earns 0
        reward[trips.customer] = trips.reward
        self.replay.add(
            customer=customer,
            slot=np.full(len(customer), market.slot),
            since=market.since(customer),
            discounts=self.inputs.discounts(customer, market.discount),
            action=self.inputs.actions(customer, choice[customer]),
            reward=reward[customer],
        )

    def learn(self, step: int, settings: ShoppingSettings) -> None:
        """Online and hybrid learning: every `learn_every` steps, one update on one batch."""
        if step % settings.learn_every or not len(self.replay):
            return
        rng = generator(self.seed, Use.REPLAY, step)
        from_log = round(settings.batch_size * offline_share(settings, step)) if self.offline else 0
        rows = self.replay.sample(settings.batch_size - from_log, rng)
        simulated = self.EXPERIENCE(self.inputs, rows)
        if from_log and self.offline is not None:
            batch = mixed(self.offline.sample(from_log, rng), simulated)
        else:
            batch = simulated.transitions()
        decay = linear_decay(1.0, LAST_RATE, step, settings.decay_steps)
        self._update(batch, settings, settings.learning_rate * decay, step)

    def _update(self, batch: Batch, settings: ShoppingSettings, rate: float, step: int) -> None:
        """Equation 4."""
        losses = self.awac.update(batch, temperature=settings.awac_temperature, learning_rate=rate)
        self.updates.append((step, *losses))
