"""GeoPPO on one city, an update at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
import torch

from townlab.arrays import Floats, Ints
from townlab.errors import check_limit
from townlab.rl import ppo
from townlab.rl.runtime import find_device, initialise, torch_threads
from townlab.siting.board import Board
from townlab.siting.clock import Clock
from townlab.siting.episodes import UNPLACED, Episodes
from townlab.siting.equations import curriculum_radius
from townlab.siting.methods import learned_plan
from townlab.siting.networks import GatedPolicy, PaperPolicy, Policy
from townlab.siting.objective import Objective, ungrouped, value_of
from townlab.siting.outcome import conclude
from townlab.siting.playing import Reading, play, read_plan
from townlab.siting.problem import Problem
from townlab.siting.result import SitingResult
from townlab.siting.scoring import Score, score

MAX_ROLLOUT = 50_000_000  # episodes in a batch × stores × actions, which all stay in memory


@dataclass(frozen=True, eq=False)
class TrainingSnapshot:
    """The policy at one moment of training. Its arrays are read-only."""

    update: int
    updates: int
    radius_m: float  # the curriculum's radius for the next update; `score` uses the true one
    probabilities: Floats  # rows × columns of `board.grid`: each cell's chance at a typical step
    sites: Ints  # the plan of likeliest picks
    score: Score
    measures: Mapping[str, float]  # the latest row of `history`


class GeoPPO:
    """Masked PPO with a shrinking radius. Call `step()` while it is `running`, then `result()`."""

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        if problem.settings.method != "ppo" or problem.settings.mask or problem.settings.curriculum:
            problem = problem.replace(method="geoppo")
        self.problem = problem = problem.coarse()
        self.settings, self.seed = problem.settings, seed
        self.board = board = Board(problem)
        s = self.settings
        width = len(board.site_cells) if s.coverage_channels else board.grid.size
        size = s.batch_episodes * s.stores * max(width, len(board.action_cells))
        cure = "Lower batch_episodes, raise cell_m, or use the method auto."
        check_limit(size, MAX_ROLLOUT, "episodes in a batch × stores × actions", cure)

        self.policy: Policy = GatedPolicy(board) if s.coverage_channels else PaperPolicy(board)
        initialise(self.policy, torch.Generator().manual_seed(seed))
        self.policy.to(find_device(s.device))
        self.rng = np.random.default_rng(seed)
        self.learner = ppo.PPO(self.policy, self.rng)
        self.update, self.seconds = 0, 0.0
        self.updates = -(-s.episodes // s.batch_episodes) if problem.objective.picks else 0
        self.best_episode: Ints = np.empty(0, dtype=np.int64)  # the picks, in the latest batch
        self._rows: list[dict[str, float]] = []
        self._site_rewards = problem.site_rewards(problem.candidates.xy)

    @property
    def running(self) -> bool:
        return self.update < self.updates

    @property
    def radius_m(self) -> float:
        """The radius that the next update trains at."""
        s = self.settings
        progress = self.update / max(s.curriculum_share * self.updates, 1)
        return curriculum_radius(s.radius_m, progress) if s.curriculum else s.radius_m

    @property
    def history(self) -> pd.DataFrame:
        """A row for each update: losses, and means over its episodes."""
        return pd.DataFrame(self._rows)

    def change(self, **changes: Any) -> None:
        """Change live settings, such as `mask` or `curriculum`, in the middle of training."""
        self.settings = self.settings.replace_live(**changes)

    def step(self) -> None:
        """Play a batch of episodes and learn from it. Does nothing once training is done."""
        if not self.running:
            return
        began = perf_counter()
        s, learner, radius_m = self.settings, self.learner, self.radius_m
        learner.learning_rate, learner.clip, learner.epochs = s.learning_rate, s.clip, s.epochs
        learner.gae_lambda = s.gae_lambda
        learner.entropy_weight = s.entropy_weight * (1 - self.update / self.updates)
        lesson = self.problem if radius_m == s.radius_m else self.problem.replace(radius_m=radius_m)
        episodes = Episodes(lesson.objective, s.batch_episodes)
        with torch_threads(1):
            rollout = play(self.policy, episodes, self.rng, mask=s.mask)
            assert rollout is not None
            losses = learner.update(rollout)
        self.update += 1
        self.best_episode = episodes.best()
        counts = {"update": self.update, "episodes": self.update * s.batch_episodes}
        self._rows.append({**counts, "radius_m": radius_m, **self._means(episodes), **losses})
        self.seconds += perf_counter() - began

    def plan(self, samples: int | None = None, clock: Clock | None = None) -> Reading:
        """Read the policy at the true radius. Training is not disturbed."""
        samples = self.settings.samples if samples is None else samples
        rng = np.random.default_rng([self.seed, 1])
        with torch_threads(1):
            return read_plan(
                self.policy, self.problem, samples, rng, mask=self.settings.mask, clock=clock
            )

    def result(self) -> SitingResult:
        """The policy's plan so far, beside the baselines. Training can go on afterwards."""
        began = perf_counter() - self.seconds
        plan = learned_plan(self.problem, self.settings.method, self.plan(), self)
        return conclude(self.problem, replace(plan, seconds=self.seconds), self.seed, began)

    def snapshot(self) -> TrainingSnapshot:
        """What to draw: the policy's likeliest plan, and its probabilities along that episode."""
        episode = Episodes(self.problem.objective, 1)
        chances = np.zeros(len(self.board.site_cells))
        with torch_threads(1), torch.no_grad():
            if (seen := play(self.policy, episode, None, mask=self.settings.mask)) is not None:
                logits, _ = self.policy({name: t[:, 0] for name, t in seen.observations.items()})
                by_step = ppo.probabilities(ppo.masked_log_probabilities(logits, seen.legal[:, 0]))
                chances = by_step.mean(dim=0).cpu().numpy()
        sites, image = self.problem.with_required(episode.best()), self.board.draw(chances)
        sites.flags.writeable = image.flags.writeable = False
        measures = MappingProxyType(self._rows[-1] if self._rows else {})
        judged = score(self.problem, sites)
        return TrainingSnapshot(
            self.update, self.updates, self.radius_m, image, sites, judged, measures
        )

    def _means(self, episodes: Episodes) -> dict[str, float]:
        """Rewards are as earned in training; `coverage` is the scorer's, at the true radius."""
        placed = episodes.sites != UNPLACED
        terms = {
            name: float((self._site_rewards[name][episodes.sites] * placed).sum(axis=1).mean())
            for name in ("demand", "competition")
        }
        terms = {"coverage": float(episodes.coverage_reward.mean()), **terms}
        terms["spacing"] = round(float(episodes.value.mean()) - sum(terms.values()), 9)
        plans = [picks[picks != UNPLACED] for picks in episodes.sites]
        return {
            "coverage": float(np.mean([self._coverage(picks) for picks in plans])),
            "reward": float(episodes.value.mean()),
            **{f"{name}_reward": value for name, value in terms.items()},
            "illegal_share": float(1 - placed.mean()),
        }

    def _coverage(self, picks: Ints) -> float:
        if (judge := self._judge) is None:
            return score(self.problem, self.problem.with_required(picks)).coverage
        objective, before = judge
        return before + value_of(objective, picks) / self.settings.coverage_weight

    @cached_property
    def _judge(self) -> tuple[Objective, float] | None:
        """A quicker way to the scorer's coverage, and the coverage before any pick."""
        problem = self.problem
        if (whole := ungrouped(problem, problem.objective.allowed)) is None:
            return None
        alone = whole._replace(bonus=0 * whole.bonus, pair_reward=0 * whole.pair_reward)
        return alone, score(problem, problem.required).coverage
