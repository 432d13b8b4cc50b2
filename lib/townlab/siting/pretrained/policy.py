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
from townlab.rl.runtime import initialise
from townlab.siting._kernels import Links
from townlab.siting.environment import Environment
from townlab.siting.evaluate.plan import PolicyPlans
from townlab.siting.geoppo import plans_of
from townlab.siting.networks import GAIN_WEIGHT, ActorCritic, CoveragePolicy
from townlab.siting.objectives.coverage import CoverageTracker
from townlab.siting.problem import Problem
from townlab.siting.solvers.timer import Timer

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


class TransferPolicy(CoveragePolicy):
    """Before each pick, rounds of message passing share the remaining stores among the sites.

    Each site holds a bid, and a softmax of the bids gives its fraction of the stores. In a round,
    each demand point sums the fractions in its reach, and each site raises or lowers its bid by
    the demand in its reach that is not yet served enough. The parameters of each round are learned,
    and so is the head that turns the last bids and the coverage channels into logits. Every
    quantity is relative, so nothing depends on the size of the city or the number of stores.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        # For each round: the sigmoid's slope and midpoint, the step size and the momentum.
        # These names are the keys of stored policies.
        self.sharpness = nn.Parameter(torch.full((ROUNDS,), 3.0))
        self.enough = nn.Parameter(torch.ones(ROUNDS))
        self.pace = nn.Parameter(torch.ones(ROUNDS))
        self.momentum = nn.Parameter(torch.zeros(ROUNDS))
        self.direct = nn.Linear(FEATURES, 1)
        self.head = nn.Sequential(nn.Linear(FEATURES, 8), nn.ReLU(), nn.Linear(8, 1))
        initialise(self, torch.Generator().manual_seed(seed))
        nn.init.zeros_(self.direct.weight)

    def set_problem(self, problem: Problem) -> None:
        """Choose the problem whose states the network will be given."""

        def table(links: Links) -> Table:
            items, starts = (a.view(np.int32) for a in (links.items, links.starts))
            return torch.tensor(items, device=self.device), torch.tensor(starts, device=self.device)

        seen = problem.coverage.seen
        self.covers, self.covered_by = table(seen.covers), table(seen.covered_by)

    def plan(self, problem: Problem, seed: int = 0, timer: Timer | None = None) -> PolicyPlans:
        """The policy's own picks for a problem."""
        samples = problem.settings.samples
        work = (samples + 1) * problem.picks * len(problem.coverage.seen.covers.items)
        cure = "Lower samples, or use the method auto."
        check_limit(work, MAX_WORK, "samples × stores × pairs of a site and a point in reach", cure)
        self.set_problem(problem)
        return plans_of(self, problem, samples, np.random.default_rng(seed), timer)

    def observe(self, environment: Environment) -> Observation:
        assert isinstance(environment.tracker, CoverageTracker)
        weight = environment.problem.coverage.seen.weight
        open_demand = weight / (weight.max(initial=0) + 1e-12) * ~environment.tracker.covered
        return {
            **super().observe(environment),
            "open_demand": self._tensor(open_demand),
            "mask": self._tensor(np.where(environment.legal, 0, FORBIDDEN)),
        }

    def actor_critic(self) -> ActorCritic:
        return self._logits_and_values

    def _logits_and_values(self, state: Observation) -> tuple[Tensor, Tensor]:
        per_store_left, returns, _ = state["progress"].T
        held, advantage = self._bid(state, stores_left=1 / per_store_left)
        gain, log_held = state["gain"], torch.log(held.T + 0.01)
        late_gain = gain * per_store_left[:, None]
        features = torch.stack(
            [gain, late_gain, state["uncovered"], log_held / 4, advantage.T], dim=-1
        )
        logits = GAIN_WEIGHT * gain + (10 * self.direct(features) + self.head(features)).squeeze(-1)
        # There is no critic: in a new city, the batch's mean return is a better baseline.
        return logits, -returns

    def _bid(self, state: Observation, stores_left: Tensor) -> tuple[Tensor, Tensor]:
        """Sites × episodes: each site's final fraction of the stores, and its last advantage."""
        demand, bids = state["open_demand"].T.contiguous(), state["mask"].T.contiguous()
        change = advantage = torch.zeros_like(bids)
        for k in range(ROUNDS):
            share = _shares(bids)
            served = sum_over(share * stores_left, self.covered_by, self.covers)
            shortfall = self.sharpness[k] * (self.enough[k] - served)
            unserved = demand * torch.sigmoid(shortfall.clamp(min=-15))
            gain = sum_over(unserved, self.covers, self.covered_by)
            # Above 0 where a site's gain exceeds the mean gain of the sites that hold stores.
            advantage = torch.tanh(gain * (3 / ((gain * share).sum(dim=0) + 1e-9)) - 3)
            change = torch.addcmul(self.pace[k] * advantage, self.momentum[k], change)
            bids = bids + change
        return _shares(bids) * stores_left, advantage


def _shares(bids: Tensor) -> Tensor:
    """A softmax over sites that avoids denormal floats, which are very slow."""
    weights = (bids - bids.detach().amax(dim=0)).clamp(min=-20).exp()
    return weights / weights.sum(dim=0)
