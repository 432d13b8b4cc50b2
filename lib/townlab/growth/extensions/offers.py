"""Developers offer fewer cells, so that enough residents choose each one.

In the paper every cell is on offer. A small number of newcomers then spreads over so many cells
that none reaches a fifth of its capacity, and nothing is built.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from townlab.arrays import Cells, Mask
from townlab.growth.data.cells import lowest, neighbours_of
from townlab.growth.equations import Verdict
from townlab.growth.settings import GrowthSettings
from townlab.growth.settling import Choices, Housing, Judge, Newcomers, Offers, Sites, Verdicts

STALL_SHARE = 0.1  # a pass that houses a smaller share of its choosers has stalled


class NarrowedOffers(Offers):
    """Two repairs, each with its setting.

    screen_offers   offer only sites with enough neighbours, and drop those refused at any demand
    withdraw_share  after a stall, withdraw this share of the sites, the least chosen first
    """

    def __init__(self, housing: Housing, settings: GrowthSettings, rng: np.random.Generator):
        super().__init__(housing)
        self.settings, self.rng = settings, rng
        self.offered = self._may_offer(slice(None))
        self.unmet_demand = np.zeros(len(self.offered), np.float32)  # as shares of capacity
        self.declined = np.zeros(len(self.offered), bool)  # by a user's rule, at any demand

    def cells(self) -> Cells:
        return np.flatnonzero(self.offered)

    def any_left(self) -> bool:
        return bool(self.offered.any())

    def revise(self, sites: Sites, verdicts: Verdicts, choices: Choices) -> int:
        housing, housed = self.housing, self.housing.settled[-1].cell
        too_few = verdicts == Verdict.FEW_CHOOSERS
        self.unmet_demand[sites.cell] += sites.choosers / sites.capacity * too_few
        self.declined[sites.cell] = verdicts == Verdict.OWN_RULE
        self.offered[housed] = housing.room[housed] > 0
        # A new neighbour makes a site worth offering again.
        around = neighbours_of(housing.converted[-1], housing.town.homes.shape)
        self.offered[around], self.declined[around] = self._may_offer(around), False
        if self.settings.screen_offers:
            self.offered[sites.cell[sites.protected | self.declined[sites.cell]]] = False

        withdrawn = self._withdraw() if len(housed) < STALL_SHARE * len(choices.cell) else 0
        if not self.any_left():  # withdrawn sites come back once all others are full
            barred = ~housing.built & (housing.protected | self.declined)
            self.offered = self._may_offer(slice(None)) & ~barred
        return withdrawn

    def approve_last_site(self, judge: Judge, newcomers: Newcomers, sites: Sites) -> Verdicts:
        """The last few newcomers can never fill a fifth of a site.

        So when one site is left on offer, it is judged as if its capacity were their number.
        """
        last_few = newcomers.placed.any() and not newcomers.to_come.any()
        if last_few and np.count_nonzero(self.offered) == 1:
            sites = replace(sites, capacity=sites.choosers)
        return judge(sites)

    def _may_offer(self, cells: Cells | slice) -> Mask:
        housing = self.housing
        fewest = self.settings.min_neighbours if self.settings.screen_offers else 0
        connected = housing.built[cells] | (housing.neighbours[cells] >= fewest)
        return (housing.room[cells] > 0) & connected

    def _withdraw(self) -> int:
        if self.settings.withdraw_share == 0:
            return 0
        sites = np.flatnonzero(self.offered & ~self.housing.built)
        most = max(int(np.count_nonzero(self.offered)) - 1, 0)  # one cell stays on offer
        count = min(ceil(self.settings.withdraw_share * len(sites)), most)
        self.offered[sites[lowest(self.unmet_demand[sites], count, self.rng)]] = False
        return count
