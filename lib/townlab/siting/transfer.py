"""A policy for any city: its convolution kernel is the service area itself.

A 3 × 3 kernel ties a network to one cell size and radius. Summing over the points in a site's
reach is, on a grid, a convolution with a disc of the service radius; it needs no grid at all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from townlab.errors import check_limit
from townlab.rl.ppo import FORBIDDEN, Observation
from townlab.rl.runtime import initialise, torch_threads
from townlab.siting.clock import Clock
from townlab.siting.episodes import Episodes
from townlab.siting.networks import FIRST_GREED, Player, Policy
from townlab.siting.objective import Links, Objective
from townlab.siting.playing import Reading, read_plan
from townlab.siting.problem import Problem

ROUNDS, FEATURES = 12, 5
MAX_WORK = 20_000_000_000

type Table = tuple[Tensor, Tensor]  # the items and starts of `Links`


class _SumOver(torch.autograd.Function):
    """Each row sums the rows linked to it. The gradient flows back along the same links."""

    @staticmethod
    def forward(context: Any, values: Tensor, links: Table, reverse: Table) -> Tensor:
        context.reverse = reverse
        return _sum(values, links)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _sum(gradients[0], context.reverse), None, None


sum_over: Callable[[Tensor, Table, Table], Tensor] = _SumOver.apply


def _sum(values: Tensor, links: Table) -> Tensor:
    items, starts = links
    rows = values.detach().contiguous()
    return embedding_bag(items, rows, starts, mode="sum", include_last_offset=True)


class TransferPolicy(Policy):
    """Before each pick, the sites bid in rounds for shares of the stores that are left.

    In a round, demand points see how well the bids would serve them, and each site sees the
    demand that is left wanting and revises its bid. How sharply they react in each round is
    learned, and so is the head that turns the last bids and the coverage channels into logits.
    Every quantity is relative, so the size of the city and the number of stores drop out.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.full((ROUNDS,), 3.0))
        self.enough = nn.Parameter(torch.ones(ROUNDS))
        self.pace = nn.Parameter(torch.ones(ROUNDS))
        self.momentum = nn.Parameter(torch.zeros(ROUNDS))
        self.direct = nn.Linear(FEATURES, 1)
        self.head = nn.Sequential(nn.Linear(FEATURES, 8), nn.ReLU(), nn.Linear(8, 1))
        initialise(self, torch.Generator().manual_seed(seed))
        nn.init.zeros_(self.direct.weight)

    def look_at(self, objective: Objective) -> None:
        """Choose the city to play in."""

        def table(links: Links) -> Table:
            items, starts = (a.view(np.int32) for a in (links.items, links.starts))
            return torch.tensor(items, device=self.device), torch.tensor(starts, device=self.device)

        self.covers, self.covered_by = table(objective.covers), table(objective.covered_by)

    def plan(self, problem: Problem, seed: int = 0, clock: Clock | None = None) -> Reading:
        """The policy's own picks for a problem."""
        objective, samples = problem.objective, problem.settings.samples
        work = (samples + 1) * objective.picks * len(objective.covers.items)
        cure = "Lower samples, or use the method auto."
        check_limit(work, MAX_WORK, "samples × stores × pairs of a site and a point in reach", cure)
        self.look_at(objective)
        with torch_threads(1):
            return read_plan(self, problem, samples, np.random.default_rng(seed), clock=clock)

    def observe(self, episodes: Episodes) -> Observation:
        weight = episodes.objective.weight
        return {
            **self._coverage_channels(episodes),
            "open_demand": self._tensor(
                weight / (weight.max(initial=0) + 1e-12) * ~episodes.covered
            ),
            "barred": self._tensor(np.where(episodes.legal, 0, FORBIDDEN)),
        }

    def player(self) -> Player:
        return self._play

    def _play(self, seen: Observation) -> tuple[Tensor, Tensor]:
        per_store_left, earned, _ = seen["outlook"].T
        held, edge = self._bid(seen, stores_left=1 / per_store_left)
        gain, standing = seen["gain"], torch.log(held.T + 0.01)
        urgent = gain * per_store_left[:, None]
        features = torch.stack([gain, urgent, seen["uncovered"], standing / 4, edge.T], dim=-1)
        logits = FIRST_GREED * gain + (10 * self.direct(features) + self.head(features)).squeeze(-1)
        # No critic could guess an unseen city's final score as well as the other episodes do.
        return logits, -earned

    def _bid(self, seen: Observation, stores_left: Tensor) -> tuple[Tensor, Tensor]:
        """Sites × episodes: the stores that each site ends up holding, and its last edge."""
        demand, bids = seen["open_demand"].T.contiguous(), seen["barred"].T.contiguous()
        change = edge = torch.zeros_like(bids)
        for k in range(ROUNDS):
            share = _shares(bids)
            served = sum_over(share * stores_left, self.covered_by, self.covers)
            shortfall = self.sharpness[k] * (self.enough[k] - served)
            wanting = demand * torch.sigmoid(shortfall.clamp(min=-15))
            gain = sum_over(wanting, self.covers, self.covered_by)
            # Against the sites that hold the stores now: above 0, a site has reason to bid more.
            edge = torch.tanh(gain * (3 / ((gain * share).sum(dim=0) + 1e-9)) - 3)
            change = torch.addcmul(self.pace[k] * edge, self.momentum[k], change)
            bids = bids + change
        return _shares(bids) * stores_left, edge


def _shares(bids: Tensor) -> Tensor:
    """A softmax over sites that stops short of denormal floats, which are very slow."""
    weights = (bids - bids.detach().amax(dim=0)).clamp(min=-20).exp()
    return weights / weights.sum(dim=0)
