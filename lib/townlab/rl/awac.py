"""Advantage-weighted actor-critic (Nair and others 2021) for discrete actions.

The critic learns what each action is worth. The actor imitates the actions in a replay buffer,
each weighted by its advantage over the policy's usual action. Nothing in that needs the buffer to
come from the actor, so one learner serves offline data, online data and any mixture.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from townlab.rl.runtime import load_optimiser

load_optimiser()

type Observation = tuple[Tensor, ...]  # the arguments of the actor and of the critic

# Adam's state: each part's name in a checkpoint, and in torch.
ADAM_STATE = {"mean": "exp_avg", "square": "exp_avg_sq", "count": "step"}


class Batch(NamedTuple):
    """Transitions, one to a row."""

    state: Observation
    action: Tensor
    reward: Tensor
    next_state: Observation
    discount: Tensor | float  # the discount factor γ, or γ to the power of each action's duration


class Losses(NamedTuple):
    """The losses of one update, and how evenly it weighed its batch."""

    critic: float
    actor: float
    effective_share: float  # effective sample size over batch size: near 0, a few rows dominate


def state_value(logits: Tensor, action_values: Tensor) -> Tensor:
    """V(s) = Σ_a π(a|s) Q(s, a). With discrete actions the sum is exact, not sampled."""
    return (logits.softmax(1) * action_values).sum(1)


def td_target(reward: Tensor, discount: Tensor | float, next_value: Tensor) -> Tensor:
    """y = r + γ V(s′), the first line of equation 4."""
    return reward + discount * next_value


def advantage_weights(advantage: Tensor, temperature: float, max_exponent: float) -> Tensor:
    """w = exp(min(A / λ, max_exponent)), scaled to a mean of one (equation 4).

    The cap and the scaling are not in equation 4, and keep the updates stable.
    A softmax gives the same ratios as exp, and cannot overflow or vanish.
    """
    return (advantage / temperature).clamp(max=max_exponent).softmax(0) * len(advantage)


def effective_share(weights: Tensor) -> float:
    """Kish's effective sample size, (Σw)² / Σw², as a share of the sample."""
    return float(weights.sum()) ** 2 / float(weights @ weights) / len(weights)


def taken(values: Tensor, action: Tensor) -> Tensor:
    """Each row's value for the action that was taken."""
    return values.gather(1, action.unsqueeze(1)).squeeze(1)


class AWAC:
    """Trains an actor and a critic, which both return one column for each action."""

    def __init__(
        self,
        actor: nn.Module,
        critic: nn.Module,
        *,
        max_exponent: float = 3.0,
        target_rate: float = 0.05,
        entropy_weight: float = 0.0,
    ) -> None:
        """`entropy_weight` adds that many times −ln π(a|s) to each reward."""
        self.entropy_weight = entropy_weight
        self.actor, self.critic = actor, critic
        self.target = deepcopy(critic).requires_grad_(False)
        self.max_exponent, self.target_rate = max_exponent, target_rate
        self._actor_weights: list[Tensor] = list(actor.parameters())
        self._critic_weights: list[Tensor] = list(critic.parameters())
        self._target_weights: list[Tensor] = list(self.target.parameters())
        self._weights = self._actor_weights + self._critic_weights
        self.optimiser = torch.optim.Adam(self._weights, fused=True)
        for weight in self._weights:  # made now, so that a checkpoint can be read into it
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self.optimiser.state[weight] = {"step": weight.new_zeros(()), **moments}

    @torch.enable_grad()
    def update(self, batch: Batch, *, temperature: float, learning_rate: float) -> Losses:
        """One gradient step on both networks (equation 4).

        The paper updates the critic first. Here the advantage is from the critic before this step.
        """
        logits, values = self.actor(*batch.state), self.critic(*batch.state)
        value_taken = taken(values, batch.action)
        negative_log_likelihood = cross_entropy(logits, batch.action, reduction="none")
        with torch.no_grad():
            target = batch.reward + self.entropy_weight * negative_log_likelihood
            if isinstance(batch.discount, Tensor) or batch.discount:
                later = state_value(self.actor(*batch.next_state), self.target(*batch.next_state))
                target = td_target(target, batch.discount, later)
            advantage = value_taken - state_value(logits, values)
            weights = advantage_weights(advantage, temperature, self.max_exponent)
        critic_loss = mse_loss(value_taken, target)
        actor_loss = weights @ negative_log_likelihood / len(weights)
        # The two losses share no weights, so one backward pass serves both.
        self._descend(critic_loss + actor_loss, learning_rate)
        with torch.no_grad():  # the target network follows the critic slowly (Polyak averaging)
            torch._foreach_lerp_(self._target_weights, self._critic_weights, self.target_rate)
        return Losses(critic_loss.item(), actor_loss.item(), effective_share(weights))

    @torch.enable_grad()
    def imitate(self, state: Observation, action: Tensor, *, learning_rate: float) -> float:
        """One step of behaviour cloning, which is the actor's update with equal weights."""
        loss = cross_entropy(self.actor(*state), action)
        self._descend(loss, learning_rate)
        return loss.item()

    def _descend(self, loss: Tensor, learning_rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    def tensors(self) -> dict[str, Tensor]:
        """Everything that the next update depends on. These are the live tensors, not copies."""
        groups = {
            "actor": self._actor_weights,
            "critic": self._critic_weights,
            "target": self._target_weights,
        }
        for name, key in ADAM_STATE.items():
            groups[name] = [self.optimiser.state[weight][key] for weight in self._weights]
        return {
            f"{name}.{number}": tensor.detach()
            for name, group in groups.items()
            for number, tensor in enumerate(group)
        }

    def weights(self) -> dict[str, Tensor]:
        """A copy of the actor's and the critic's weights: what is worth keeping after training."""
        kept = ("actor", "critic")
        return {
            name: value.clone() for name, value in self.tensors().items() if name.startswith(kept)
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Take up what `tensors` gave, or start afresh from what `weights` gave."""
        for name, own in self.tensors().items():
            source = name if name in tensors else name.replace("target", "critic")
            if source in tensors or name.startswith(("actor", "critic")):
                own.copy_(tensors[source].reshape(own.shape))
            else:
                own.zero_()
