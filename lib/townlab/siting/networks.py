"""GeoPPO's two actor-critic networks: as published, and with the coverage channels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from townlab.rl.ppo import Observation
from townlab.siting.board import MAP_CHANNELS, Board
from townlab.siting.episodes import Episodes

type Player = Callable[[Observation], tuple[Tensor, Tensor]]

GATES = 4  # numbers that the encoder gives each site; `GatedPolicy` says what they mean
FIRST_GREED = 25.0  # an untrained policy is a noisy greedy rule, and learns where to depart from it
# Adam moves every weight at one pace, so these set how fast each part of the encoder learns.
MAP_SCALE, OFFSET_SCALE = 0.1, 5.0


class Policy(nn.Module):
    """Maps a batch of states to a logit for each action and the reward still to come."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def observe(self, episodes: Episodes) -> Observation:
        """The state of each episode, as this policy wants it."""
        raise NotImplementedError

    def player(self) -> Player:
        """The network as a function, with any work that all states share done once."""
        raise NotImplementedError

    def forward(self, seen: Observation) -> tuple[Tensor, Tensor]:
        return self.player()(seen)

    def _coverage_channels(self, episodes: Episodes) -> Observation:
        """For each site, `gain` is its marginal reward over the best on offer, and `uncovered` is
        the share of the demand in its reach that is still uncovered."""
        gain = episodes.gain.astype(np.float32)
        best = np.abs(gain * episodes.legal).max(axis=1, keepdims=True) + 1e-9
        left = np.full(len(gain), episodes.objective.picks - episodes.steps)
        return {
            "gain": self._tensor(np.clip(gain / best, -1, 1)),
            "uncovered": self._tensor(episodes.uncovered / (episodes.whole + 1e-9)),
            "outlook": self._tensor(np.column_stack([1 / left, episodes.value, best[:, 0] * left])),
        }

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32, copy=False)).to(self.device)


class PaperPolicy(Policy):
    """Five channels, three 3 × 3 convolutions, and dense actor and critic. Equations 12 and 14."""

    maps: Tensor

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.board = board
        self.register_buffer("maps", torch.from_numpy(board.maps))
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(len(MAP_CHANNELS) + 1, 8, 3, stride=2, padding=1), nn.ReLU()),
            *(nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.ReLU()),
            *(nn.Conv2d(16, 16, 3, stride=2, padding=1), nn.ReLU()),
            nn.Flatten(),
        )
        rows, columns = (-(-side // 8) for side in board.grid.shape)
        self.hidden = nn.Sequential(nn.Linear(16 * rows * columns, 64), nn.LayerNorm(64), nn.ReLU())
        self.actor = nn.Linear(64, len(board.action_cells))
        self.critic = nn.Linear(64, 1)

    def observe(self, episodes: Episodes) -> Observation:
        return {"selected": self._tensor(self.board.selected(episodes))}

    def player(self) -> Player:
        return self._play

    def _play(self, seen: Observation) -> tuple[Tensor, Tensor]:
        selected = seen["selected"][..., None]
        maps = self.maps.permute(1, 2, 0).expand(len(selected), -1, -1, -1)
        # Channels last in memory is the layout in which a CPU convolves fastest.
        state = torch.cat([maps, selected], dim=-1).permute(0, 3, 1, 2)
        hidden = self.hidden(self.convolutions(state))
        return self.actor(hidden), self.critic(hidden).squeeze(-1)


class MapEncoder(nn.Module):
    """Three 3 × 3 convolutions over one city's maps, and a learned offset for each site."""

    maps: Tensor
    cells: Tensor

    def __init__(self, board: Board, width: int = 16) -> None:
        super().__init__()
        self.register_buffer("maps", torch.from_numpy(board.maps)[None])
        self.register_buffer("cells", torch.from_numpy(board.action_cells))
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(len(MAP_CHANNELS), width, 3, padding=1), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, padding=1), nn.ReLU()),
            nn.Conv2d(width, GATES, 3, padding=1),
        )
        self.offset = nn.Parameter(torch.zeros(GATES, len(board.action_cells)))

    def forward(self) -> Tensor:
        """Gates × actions."""
        by_cell: Tensor = self.convolutions(self.maps)[0].flatten(1)
        return MAP_SCALE * by_cell.index_select(1, self.cells) + OFFSET_SCALE * self.offset


class GatedPolicy(Policy):
    """An encoder reads the city once, and its output gates the coverage channels at every step.

        logit = liking + (25 + greed + 10 · urgency / stores left) · gain + tidiness · uncovered

    Liking, greed, urgency and tidiness are the encoder's gates, and differ from site to site.
    """

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.encoder = MapEncoder(board)
        self.critic = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))

    def observe(self, episodes: Episodes) -> Observation:
        return self._coverage_channels(episodes)

    def player(self) -> Player:
        return partial(self._play, self.encoder())

    def _play(self, gates: Tensor, seen: Observation) -> tuple[Tensor, Tensor]:
        sites = seen["gain"].shape[1]
        liking, greed, urgency, tidiness = gates[:, :sites]
        per_store_left, earned, _ = seen["outlook"].T
        gate = torch.addr(FIRST_GREED + greed, per_store_left, 10 * urgency)
        logits = torch.addcmul(
            torch.addcmul(liking, gate, seen["gain"]), tidiness, seen["uncovered"]
        )
        if gates.shape[1] > sites:  # forbidden cells, which gain nothing
            logits = torch.cat([logits, gates[0, sites:].expand(len(logits), -1)], dim=1)
        # The critic guesses the final score, since what has been earned so far is known exactly.
        return logits, self.critic(seen["outlook"] / 10).squeeze(-1) - earned
