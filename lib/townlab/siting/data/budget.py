"""What candidates cost, and what a plan may spend on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places

ROUNDING = 1e-12  # costs of 0.1 and 0.2 must fit a budget of 0.3


def cost_of(geography: Geography, stores: Places) -> float:
    """The summed cost of these new stores."""
    return float(geography.site_column("cost", stores, 0.0).sum())


class Budget(NamedTuple):
    costs: Floats  # of each candidate
    left: float  # for the picks, after the required sites are paid for

    @classmethod
    def of(cls, geography: Geography) -> "Budget":
        """A budget that buys no store, or not the required ones, is refused."""
        g, budget = geography, geography.settings.budget or 0.0
        if not g.lists("cost"):
            raise InputError('budget needs the cost of each site. Add cost = "…" to [candidates].')
        costs = g.site_column("cost", g.candidates, 0.0)
        least = costs[g.required].sum() if len(g.required) else costs.min(initial=np.inf)
        if least > (most := budget * (1 + ROUNDING / 2)) and (
            len(g.required) or not g.settings.close
        ):
            what = "the required sites cost" if len(g.required) else "the cheapest site costs"
            raise InputError(f"budget is {budget:,.10g}, but {what} {least:,.10g}. Raise budget.")
        return cls(costs, float(most - costs[g.required].sum()))

    def affords(self, picks: ArrayLike) -> Mask:
        """The candidates that can be paid for beside these picks."""
        return np.asarray(self.costs <= self.left - self.costs[np.asarray(picks, int)].sum())

    def most(self, among: Mask) -> int:
        """How many of these candidates can be paid for at most."""
        return int((np.sort(self.costs[among]).cumsum() <= self.left).sum())

    def bought(self, wanted: Ints) -> Ints:
        """Each of these sites in turn that can still be paid for."""
        left, bought = self.left, []
        for site in wanted:
            if self.costs[site] <= left:
                left -= self.costs[site]
                bought.append(site)
        return np.array(bought, dtype=np.int64)

    def per_cost(self, gains: Floats) -> Floats:
        """Gains for each unit of cost. A site that costs nothing comes first."""
        return gains / np.maximum(self.costs, 1e-9 * self.costs.max(initial=0) + 1e-200)
