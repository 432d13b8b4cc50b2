"""GeoPPO (section 3.6.2): PPO with an action mask, and a curriculum that shrinks the radius.

`play` is the paper's steps 1 to 3, and `GeoPPO.step` adds its steps 4 and 5.
"""

import math
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch

from townlab.arrays import Ints
from townlab.errors import check_limit
from townlab.rl import ppo
from townlab.rl.runtime import find_device, initialise, torch_threads
from townlab.siting import equations
from townlab.siting.environment import Environment, StateMaps
from townlab.siting.evaluate.plan import Plan, PolicyPlans, learned_plan
from townlab.siting.evaluate.training import TrainingLog, TrainingSnapshot
from townlab.siting.networks import GatedPolicy, PaperPolicy, Policy
from townlab.siting.problem import Problem
from townlab.siting.report.outcome import make_result
from townlab.siting.report.result import SitingResult
from townlab.siting.solvers.greedy import batch_sizes
from townlab.siting.solvers.timer import Timer

MAX_ROLLOUT = 50_000_000  # episodes in a batch × stores × actions, which all stay in memory
FEW_PICKS = 16  # a shorter episode can afford more exploration, up to twice as much


@torch.no_grad()
def play(
    policy: Policy,
    environment: Environment,
    rng: np.random.Generator | None,
    *,
    mask: bool = True,
    remember: bool = True,
) -> ppo.Rollout | None:
    """Play the episodes to their end. With no generator, take the likeliest action at each step.

    Returns the rollout that PPO learns from, or None without `remember`.
    """
    actor_critic, steps = policy.actor_critic(), []
    while not environment.done:
        # Paper step 1: observe the state, and run the network on it (equations 12 and 14).
        state = policy.observe(environment)
        logits, values = actor_critic(state)

        # Paper step 2: give illegal actions a probability of 0. These are the sites already
        # picked: the rest of equation 15 decided which cells are candidates.
        legal = torch.tensor(environment.legal, device=policy.device)
        if not mask:
            legal = torch.ones_like(logits, dtype=torch.bool)
        log_policy = ppo.masked_log_probabilities(logits, legal)

        # Paper step 3: sample an action in each episode, and get its reward (equation 16).
        actions = log_policy.argmax(dim=1) if rng is None else ppo.sample_actions(log_policy, rng)
        rewards = environment.step(actions.cpu().numpy())

        if remember:
            taken = log_policy.gather(1, actions[:, None]).squeeze(1)
            steps.append((state, legal, actions, taken, values, values.new_tensor(rewards)))
    if not steps:
        return None
    states, *columns = zip(*steps, strict=True)
    observations = {name: torch.stack([state[name] for state in states]) for name in states[0]}
    return ppo.Rollout(observations, *(torch.stack(column) for column in columns))


class GeoPPO:
    """Trains a policy on one problem. Call `step()` while it is `running`, then `result()`."""

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        # The method is called "ppo" only when it has neither the mask nor the curriculum.
        if problem.settings.method != "ppo" or problem.settings.mask or problem.settings.curriculum:
            problem = problem.replace(method="geoppo")
        self.problem = problem = problem.coarse()  # one candidate to a cell
        self.settings, self.seed = problem.settings, seed
        self.maps = maps = StateMaps(problem)
        s = self.settings
        width = len(maps.site_cells) if s.coverage_channels else maps.grid.size
        size = s.batch_episodes * s.stores * max(width, len(maps.action_cells))
        advice = "Lower batch_episodes, raise cell_m, or use the method auto."
        check_limit(size, MAX_ROLLOUT, "episodes in a batch × stores × actions", advice)

        self.policy: Policy = GatedPolicy(maps) if s.coverage_channels else PaperPolicy(maps)
        initialise(self.policy, torch.Generator().manual_seed(seed))
        self.policy.to(find_device(s.device))
        self.rng = np.random.default_rng(seed)
        self.learner = ppo.PPO(self.policy, self.rng)
        self.update = 0
        self.updates = math.ceil(s.episodes / s.batch_episodes) if problem.picks else 0
        self.log = TrainingLog(problem)

    @property
    def running(self) -> bool:
        return self.update < self.updates

    @property
    def radius_m(self) -> float:
        """The radius that the next update trains at. NaN where the radius is in minutes."""
        return math.nan if self.settings.minutes else self._radius

    @property
    def _radius(self) -> float:
        s, radius = self.settings, self.problem.radius
        progress = self.update / max(s.curriculum_share * self.updates, 1)
        return equations.curriculum_radius(radius, progress) if s.curriculum else radius

    def step(self) -> None:
        """Play a batch of episodes and learn from it. Does nothing once training is done."""
        if not self.running:
            return
        s, learner, began = self.settings, self.learner, perf_counter()
        learner.learning_rate, learner.epochs = s.learning_rate, s.epochs
        learner.clip, learner.gae_lambda = s.clip, s.gae_lambda
        learner.entropy_weight = s.entropy_weight * (1 - self.update / self.updates)
        learner.best_share = s.best_share
        if s.best_share < 1:  # ours: explore first, and settle on the best plan in the last third
            learner.best_bonus = max(self.update / self.updates - 2 / 3, 0)
            learner.entropy_weight *= np.clip(FEW_PICKS / self.problem.picks, 1, 2)

        # Paper step 5: the curriculum sets this batch's radius (equation 20).
        problem = self.problem.replace(**{s.radius_name: self._radius})
        if problem is not self.problem:  # one batch is not worth `Coverage`'s exact groups
            problem = problem.replace(method="ppo")
        environment = Environment(problem, s.batch_episodes)
        with torch_threads(1):
            # Paper steps 1 to 3, once for each store.
            rollout = play(self.policy, environment, self.rng, mask=s.mask)
            assert rollout is not None
            # Paper step 4: the clipped update (equations 13 and 17 to 19).
            losses = learner.update(rollout)
        self.update += 1
        self.log.add(environment, losses, began)

    # The methods below inspect or steer the training. None of them is in the paper.

    @property
    def history(self) -> pd.DataFrame:
        """A row for each update: losses, and means over its episodes."""
        return pd.DataFrame(self.log.rows)

    def change(self, **changes: Any) -> None:
        """Change live settings, such as `mask` or `curriculum`, in the middle of training."""
        self.settings = self.settings.replace_live(**changes)

    def plan(self, samples: int | None = None, timer: Timer | None = None) -> PolicyPlans:
        """The policy's plans at the true radius. This does not affect the training."""
        samples = self.settings.samples if samples is None else samples
        rng = np.random.default_rng([self.seed, 1])
        return plans_of(self.policy, self.problem, samples, rng, timer, mask=self.settings.mask)

    def snapshot(self) -> TrainingSnapshot:
        """What to draw: the policy's likeliest plan, and its probabilities along that episode."""
        episode = Environment(self.problem)
        probabilities = np.zeros(len(self.problem.candidates))
        with torch_threads(1), torch.no_grad():
            if (seen := play(self.policy, episode, None, mask=self.settings.mask)) is not None:
                logits, _ = self.policy({name: t[:, 0] for name, t in seen.observations.items()})
                by_step = ppo.probabilities(ppo.masked_log_probabilities(logits, seen.legal[:, 0]))
                probabilities = by_step.mean(dim=0).cpu().numpy()
        picks = episode.best_picks()
        return self.log.snapshot(self.updates, self.radius_m, self.maps, probabilities, picks)

    def result(self) -> SitingResult:
        """The policy's plan so far, beside the baselines. Training can go on afterwards."""
        began = perf_counter() - self.log.seconds
        plan = replace(self._scored_plan(), seconds=self.log.seconds)
        return make_result(self.problem, plan, self.seed, began)

    def _scored_plan(self, timer: Timer | None = None) -> Plan:
        untrained = partial(_untrained_plans, self.problem, self.seed)
        return learned_plan(self.problem, self.plan(timer=timer), untrained, self)


def train(problem: Problem, seed: int, timer: Timer) -> Plan:
    """The methods `geoppo` and `ppo`: train until the episodes or the time run out."""
    trainer, step_s = GeoPPO(problem, seed), 0.0
    while trainer.running and not timer.is_up(spare_s=3 * step_s):  # leaves time for `plan`
        before = timer.seconds
        trainer.step()
        step_s = timer.seconds - before
        timer.record(trainer.log.best_picks, trainer.update / trainer.updates)
    return trainer._scored_plan(timer)


def plans_of(
    policy: Policy,
    problem: Problem,
    samples: int,
    rng: np.random.Generator,
    timer: Timer | None = None,
    *,
    mask: bool = True,
) -> PolicyPlans:
    """Play one episode of likeliest picks and `samples` sampled ones. No search follows."""

    def best_picks(episodes: int, rng: np.random.Generator | None) -> Ints:
        environment = Environment(problem, episodes)
        play(policy, environment, rng, mask=mask, remember=False)
        return environment.best_picks()

    with torch_threads(1):
        likeliest = best_picks(1, None)
        sampled = [best_picks(episodes, rng) for episodes in batch_sizes(problem, samples, timer)]
    best = problem.best_of([likeliest, *sampled])
    return PolicyPlans(problem.with_required(likeliest), problem.with_required(best))


def _untrained_plans(problem: Problem, seed: int) -> PolicyPlans:
    return GeoPPO(problem, seed).plan()
