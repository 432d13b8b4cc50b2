"""An encoder for any city: its convolution kernel is the service area itself.

A 3 × 3 kernel ties a network to one cell size and radius. Summing over the points in a site's
reach is, on a grid, a convolution with a disc of the service radius; it needs no grid at all.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from townlab.siting.networks import GATES
from townlab.siting.objective import Links, Objective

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


def _sum(values: Tensor, links: Table) -> Tensor:
    items, starts = links
    rows = values.detach().contiguous()
    return embedding_bag(items, rows, starts, mode="sum", include_last_offset=True)


class ReachEncoder(nn.Module):
    """Rounds of bidding. Sites bid for shares of the stores; demand points see how well those
    bids would serve them; sites see the demand that is left wanting, and bid again.

    Every quantity is relative, so the size of the city and the number of stores drop out.
    """

    def __init__(self, width: int = 16, heads: int = 4, rounds: int = 12) -> None:
        super().__init__()
        self.shape = {"width": width, "heads": heads, "rounds": rounds}
        self.start = nn.Linear(2, width)
        self.bid = nn.ModuleList(nn.Linear(width, heads) for _ in range(rounds))
        self.want = nn.ModuleList(nn.Linear(heads, heads) for _ in range(rounds))
        self.revise = nn.ModuleList(nn.Linear(width + 2 * heads, 2 * width) for _ in range(rounds))
        self.gates = nn.Linear(width, GATES)

    def look_at(self, objective: Objective) -> None:
        """Choose the city that `forward` describes."""
        device = self.start.weight.device

        def table(links: Links) -> Table:
            items, starts = (a.view(np.int32) for a in (links.items, links.starts))
            return torch.tensor(items, device=device), torch.tensor(starts, device=device)

        self.covers, self.covered_by = table(objective.covers), table(objective.covered_by)
        self.weight = torch.tensor(objective.weight, dtype=torch.float32, device=device)[:, None]
        self.allowed = torch.tensor(objective.allowed, device=device)[:, None]
        self.stores = objective.picks

    def forward(self) -> Tensor:
        """Gates × sites."""
        weight = self.weight / (self.weight.sum() + 1e-12)
        in_reach = _sum(weight, self.covers)
        relative = in_reach / (in_reach.max() + 1e-12)
        hidden = self.start(torch.cat([relative, torch.tanh(in_reach * self.stores)], dim=1))
        for bid, want, revise in zip(self.bid, self.want, self.revise, strict=True):
            bids = torch.where(self.allowed, 2 * bid(hidden), -torch.inf)
            share = torch.softmax(bids.T, dim=1).T.clamp(min=1e-12)
            served = _SumOver.apply(share * self.stores, self.covered_by, self.covers)
            wanting = weight * torch.sigmoid(want(served) + 3 * (1 - served)).clamp(min=1e-6)
            gain = _SumOver.apply(wanting, self.covers, self.covered_by)
            # Against the gain of the sites that hold the stores now: above 0, a site should bid more.
            edge = torch.tanh(3 * (gain / ((gain * share).sum(dim=0) + 1e-9) - 1))
            held = torch.tanh(share * self.stores)
            hidden = hidden + nn.functional.glu(revise(torch.cat([hidden, edge, held], dim=1)))
        return torch.as_tensor(self.gates(hidden)).T
