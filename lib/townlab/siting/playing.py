"""Let a policy play episodes, to learn from them or to read its plan."""

from dataclasses import dataclass

import numpy as np
import torch

from townlab.arrays import Ints
from townlab.rl import ppo
from townlab.siting.baselines import batches, best_of
from townlab.siting.clock import Clock
from townlab.siting.episodes import UNPLACED, WASTED_STEP, Episodes
from townlab.siting.networks import Policy
from townlab.siting.problem import Problem


@dataclass(frozen=True)
class Reading:
    """The plan read from a policy, required sites included."""

    likeliest: Ints  # the most probable pick at every step
    best: Ints  # the best of that episode and the sampled ones


@torch.no_grad()
def play(
    policy: Policy,
    episodes: Episodes,
    rng: np.random.Generator | None,
    *,
    mask: bool = True,
    remember: bool = True,
) -> ppo.Rollout | None:
    """Finish the episodes: by sampling, or with no generator by the likeliest pick at each step."""
    player, steps = policy.player(), []
    while not episodes.done:
        seen = policy.observe(episodes)
        logits, values = player(seen)
        legal = torch.tensor(episodes.legal, device=policy.device)
        if not mask:
            legal = torch.ones_like(logits, dtype=torch.bool)
        chances = ppo.masked_log_probabilities(logits, legal)
        actions = chances.argmax(dim=1) if rng is None else ppo.sample_actions(chances, rng)
        rewards = episodes.step(actions.cpu().numpy())
        rewards[episodes.sites[:, episodes.steps - 1] == UNPLACED] = WASTED_STEP
        if remember:
            taken = chances.gather(1, actions[:, None]).squeeze(1)
            steps.append((seen, legal, actions, taken, values, values.new_tensor(rewards)))
    if not steps:
        return None
    states, *columns = zip(*steps, strict=True)
    observations = {name: torch.stack([state[name] for state in states]) for name in states[0]}
    return ppo.Rollout(observations, *(torch.stack(column) for column in columns))


def read_plan(
    policy: Policy,
    problem: Problem,
    samples: int,
    rng: np.random.Generator,
    *,
    mask: bool = True,
    clock: Clock | None = None,
) -> Reading:
    """Play one episode of likeliest picks and `samples` drawn ones. No search follows."""
    objective = problem.objective

    def best_episode(count: int, rng: np.random.Generator | None) -> Ints:
        episodes = Episodes(objective, count)
        play(policy, episodes, rng, mask=mask, remember=False)
        return episodes.best()

    plans = [best_episode(1, None)]
    plans += [best_episode(count, rng) for count in batches(objective, samples, clock)]
    return Reading(
        problem.with_required(plans[0]), problem.with_required(best_of(objective, plans))
    )
