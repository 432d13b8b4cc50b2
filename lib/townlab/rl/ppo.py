"""Proximal policy optimisation (PPO) with action masks.

The network is any module that maps a dictionary of tensors to (logits, values). Episodes are
played side by side and all last the same number of steps, so a rollout is steps × episodes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

type Observation = Mapping[str, Tensor]

# Finite, so that 0 × log 0 is 0 in the entropy, and a row with no legal action gives no NaN.
FORBIDDEN = -1e9
NEGLIGIBLE = -50.0  # smaller log probabilities give denormal floats, which are very slow
TIE = 1e-6  # returns that differ by a smaller share are equal but for rounding


def masked_log_probabilities(logits: Tensor, legal: Tensor) -> Tensor:
    """log softmax over the legal actions only. The others get probability 0 and no gradient.

    Actions past the end of the mask are dropped, which saves time if they are never legal.
    """
    logits = logits[..., : legal.shape[-1]]
    return torch.log_softmax(torch.where(legal, logits, FORBIDDEN), dim=-1)


def sample_actions(log_probabilities: Tensor, rng: np.random.Generator) -> Tensor:
    """One action a row, drawn with the caller's generator."""
    cumulative = probabilities(log_probabilities).cumsum(dim=-1, dtype=torch.float64)
    # In (0, 1], so that the draw can never land on an action of probability 0.
    draws = torch.as_tensor(1 - rng.random((len(cumulative), 1)), device=cumulative.device)
    return torch.searchsorted(cumulative, draws * cumulative[:, -1:]).squeeze(-1)


def probabilities(log_probabilities: Tensor) -> Tensor:
    """exp, with negligible probabilities rounded to exactly 0."""
    return log_probabilities.clamp(min=NEGLIGIBLE).exp() * (log_probabilities > NEGLIGIBLE)


def entropy(log_probabilities: Tensor) -> Tensor:
    """S = −Σ p log p of each row, in nats."""
    bounded = log_probabilities.clamp(min=NEGLIGIBLE)
    return -(bounded.exp() * bounded).sum(dim=-1)


def advantages(rewards: Tensor, values: Tensor, discount: float, gae_lambda: float) -> Tensor:
    """A_t = Σ (γλ)^k δ_(t+k), with δ_t = r_t + γ V_(t+1) − V_t and V = 0 after the last step."""
    following = torch.cat([values[1:], torch.zeros_like(values[:1])])
    estimates = rewards + discount * following - values
    for step in reversed(range(len(rewards) - 1)):
        estimates[step] += discount * gae_lambda * estimates[step + 1]
    return estimates


def risk_seeking(advantage: Tensor, returns: Tensor, best_share: float, bonus: float) -> Tensor:
    """Advantages that count only the best share of the episodes (after Petersen and others 2021).

    The policy then improves its best episodes and not its mean one, so trying a poor action costs
    nothing. That suits a task in which only the best episode is used. The `bonus` favours those
    episodes even when they are all equal, so that the policy learns to repeat them.
    """
    margin = (returns - returns.quantile(1 - best_share)) / (returns.abs().max() + 1e-12)
    above = (advantage - advantage.quantile(1 - best_share, dim=1, keepdim=True)).clamp(min=0)
    above = above * (margin > TIE)  # between equal episodes, advantages are only the critic's error
    return above / (above.amax(dim=1, keepdim=True) + 1e-9) + bonus * (margin > -TIE)


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """min(r A, clip(r, 1 − ε, 1 + ε) A): moving far from the old policy gains nothing.

    r is the new probability of the action over the old one. The siting paper's equations 17, 18.
    """
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


@dataclass(frozen=True)
class Rollout:
    """What the policy saw and did. Every tensor starts with steps × episodes."""

    observations: Observation
    legal: Tensor
    actions: Tensor
    log_probabilities: Tensor  # of the actions taken
    values: Tensor
    rewards: Tensor


@dataclass(eq=False)
class PPO:
    """The learner. Its numbers may be changed between updates."""

    network: torch.nn.Module
    rng: np.random.Generator
    learning_rate: float = 3e-4
    clip: float = 0.2
    discount: float = 1.0
    gae_lambda: float = 0.95
    value_weight: float = 0.5
    entropy_weight: float = 0.01
    best_share: float = 1.0  # see `risk_seeking`
    best_bonus: float = 0.0
    epochs: int = 2
    batch_size: int = 2048
    max_gradient: float = 1.0  # gradient clipping: the largest norm

    def __post_init__(self) -> None:
        self.optimiser = torch.optim.Adam(self.network.parameters(), fused=True)

    def update(self, rollout: Rollout) -> dict[str, float]:
        """Learn from one rollout, and return the mean of each loss and diagnostic."""
        advantage = advantages(rollout.rewards, rollout.values, self.discount, self.gae_lambda)
        returns = advantage + rollout.values
        if self.best_share < 1:
            totals = rollout.rewards.sum(dim=0)
            advantage = risk_seeking(advantage, totals, self.best_share, self.best_bonus)
        if advantage.shape[1] > 1:
            # Episodes start alike, so their mean at a step is a baseline that needs no learning.
            advantage = advantage - advantage.mean(dim=1, keepdim=True)
        advantage = advantage / (advantage.square().mean().sqrt() + 1e-5)
        columns = rollout.legal, rollout.actions, rollout.log_probabilities, advantage, returns

        count = rollout.actions.numel()
        parts = -(-count // self.batch_size)  # of equal size, so that none is left with one row
        records = []
        for _ in range(self.epochs):
            for rows in np.array_split(self.rng.permutation(count), parts):
                part = slice(None) if parts == 1 else torch.as_tensor(rows)
                seen = {name: t.flatten(0, 1)[part] for name, t in rollout.observations.items()}
                records.append(self.gradient_step(seen, *(t.flatten(0, 1)[part] for t in columns)))
        return {name: float(np.mean([record[name] for record in records])) for name in records[0]}

    def gradient_step(
        self,
        observation: Observation,
        legal: Tensor,
        actions: Tensor,
        old_log_probabilities: Tensor,
        advantage: Tensor,
        returns: Tensor,
    ) -> dict[str, float]:
        """Minimise −clipped objective + c₁ · value loss − c₂ · entropy on one minibatch."""
        logits, values = self.network(observation)
        log_probabilities = masked_log_probabilities(logits, legal)
        log_ratio = log_probabilities.gather(1, actions[:, None]).squeeze(1) - old_log_probabilities
        ratio = log_ratio.clamp(max=10).exp()
        policy_loss = -clipped_objective(ratio, advantage, self.clip).mean()
        value_loss = torch.nn.functional.smooth_l1_loss(values, returns)
        mean_entropy = entropy(log_probabilities).mean()

        # The siting paper's equation 13, which omits the minus in `policy_loss`. Ours uses Huber's
        # loss for the value, and its own weights.
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * mean_entropy
        self.optimiser.param_groups[0]["lr"] = self.learning_rate
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.max_gradient)
        self.optimiser.step()
        return {
            "policy_loss": policy_loss.item(),
            "value_loss": value_loss.item(),
            "entropy": mean_entropy.item(),
            "clipped_share": ((ratio - 1).abs() > self.clip).float().mean().item(),
        }
