"""GeoPPO's actor-critic network: the paper's layers with sizes that we chose, and our default."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from townlab.rl.ppo import Observation
from townlab.siting.environment import CHANNELS, Environment, StateMaps

type ActorCritic = Callable[[Observation], tuple[Tensor, Tensor]]

GATES = (
    4  # the encoder's outputs, which are weights for each site; `GatedPolicy` says what they mean
)
GAIN_WEIGHT = 25.0  # with it, an untrained policy is the greedy rule with noise
# Adam's steps are about the same size for every weight, so these set how fast each part learns.
MAP_SCALE, OFFSET_SCALE = 0.1, 5.0


class Policy(nn.Module):
    """Maps a batch of states to a logit for each action (the actor) and V(s) (the critic)."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def observe(self, environment: Environment) -> Observation:
        """The part of each episode's state that changes, as tensors."""
        raise NotImplementedError

    def actor_critic(self) -> ActorCritic:
        """The network as a function. Work that all states share is done once, in this call."""
        raise NotImplementedError

    def forward(self, state: Observation) -> tuple[Tensor, Tensor]:
        return self.actor_critic()(state)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32, copy=False)).to(self.device)


class PaperPolicy(Policy):
    """Five channels, three 3 × 3 convolutions, and dense actor and critic. Equations 12 and 14."""

    fixed: Tensor

    def __init__(self, maps: StateMaps) -> None:
        super().__init__()
        self.maps = maps
        self.register_buffer("fixed", torch.from_numpy(maps.fixed))
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(len(CHANNELS), 8, 3, stride=2, padding=1), nn.ReLU()),
            *(nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.ReLU()),
            *(nn.Conv2d(16, 16, 3, stride=2, padding=1), nn.ReLU()),
            nn.Flatten(),
        )
        rows, columns = np.ceil(np.divide(maps.grid.shape, 8)).astype(int)  # after three strides
        self.hidden = nn.Sequential(nn.Linear(16 * rows * columns, 64), nn.LayerNorm(64), nn.ReLU())
        self.actor = nn.Linear(64, len(maps.action_cells))
        self.critic = nn.Linear(64, 1)

    def observe(self, environment: Environment) -> Observation:
        return {"selected": self._tensor(self.maps.selected(environment))}

    def actor_critic(self) -> ActorCritic:
        return self._logits_and_values

    def _logits_and_values(self, state: Observation) -> tuple[Tensor, Tensor]:
        selected = state["selected"][..., None]
        fixed = self.fixed.permute(1, 2, 0).expand(len(selected), -1, -1, -1)
        # A CPU convolves fastest when the channels come last in memory.
        channels = torch.cat([fixed, selected], dim=-1).permute(0, 3, 1, 2)
        hidden = self.hidden(self.convolutions(channels))
        return self.actor(hidden), self.critic(hidden).squeeze(-1)


# The rest is our default. The paper's five channels do not show which demand is still uncovered.


class CoveragePolicy(Policy):
    """A policy that observes the two coverage channels, and the progress of the episode.

    gain        each site's marginal gain, over the largest among legal sites
    uncovered   the share of the demand in each site's reach that is still uncovered
    progress    1 / stores left, the return so far, and the largest gain × stores left
    """

    def observe(self, environment: Environment) -> Observation:
        gain = environment.observed_gains().astype(np.float32)
        largest = np.abs(gain * environment.legal).max(axis=1, keepdims=True) + 1e-9
        left = np.full(len(gain), environment.steps_left)
        progress = np.column_stack([1 / left, environment.returns, largest[:, 0] * left])
        return {
            "gain": self._tensor(np.clip(gain / largest, -1, 1)),
            "uncovered": self._tensor(environment.tracker.uncovered_shares()),
            "progress": self._tensor(progress),
        }


class MapEncoder(nn.Module):
    """Three 3 × 3 convolutions over the fixed maps, and a learned offset for each site."""

    fixed: Tensor
    cells: Tensor

    def __init__(self, maps: StateMaps, width: int = 16) -> None:
        super().__init__()
        self.register_buffer("fixed", torch.from_numpy(maps.fixed)[None])
        self.register_buffer("cells", torch.from_numpy(maps.action_cells))
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(len(maps.fixed), width, 3, padding=1), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, padding=1), nn.ReLU()),
            nn.Conv2d(width, GATES, 3, padding=1),
        )
        self.offset = nn.Parameter(torch.zeros(GATES, len(maps.action_cells)))

    def forward(self) -> Tensor:
        """Gates × actions."""
        by_cell: Tensor = self.convolutions(self.fixed)[0].flatten(1)
        return MAP_SCALE * by_cell.index_select(1, self.cells) + OFFSET_SCALE * self.offset


class GatedPolicy(CoveragePolicy):
    """An encoder reads the city once, and its output weights the coverage channels at every step.

    logit = bias + (25 + on_gain + 10 · late_gain / stores left) · gain + on_uncovered · uncovered

    bias, on_gain, late_gain and on_uncovered are the encoder's gates. They differ by site.
    """

    def __init__(self, maps: StateMaps) -> None:
        super().__init__()
        self.encoder = MapEncoder(maps)
        self.critic = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))

    def actor_critic(self) -> ActorCritic:
        return partial(self._logits_and_values, self.encoder())

    def _logits_and_values(self, gates: Tensor, state: Observation) -> tuple[Tensor, Tensor]:
        sites = state["gain"].shape[1]
        bias, on_gain, late_gain, on_uncovered = gates[:, :sites]
        per_store_left, returns, _ = state["progress"].T
        # addr and addcmul compute a + b · c in one pass.
        gain_weight = torch.addr(GAIN_WEIGHT + on_gain, per_store_left, 10 * late_gain)
        logits = bias.addcmul(gain_weight, state["gain"]).addcmul(on_uncovered, state["uncovered"])
        if gates.shape[1] > sites:  # cells where no store may open have only their bias
            logits = torch.cat([logits, gates[0, sites:].expand(len(logits), -1)], dim=1)
        # The critic predicts the final return, since the return so far is known exactly.
        return logits, self.critic(state["progress"] / 10).squeeze(-1) - returns
