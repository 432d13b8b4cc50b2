"""A demand in cells, as land-change models take it. The paper's demand is a number of people."""

from math import ceil

import numpy as np

from townlab.arrays import Ints
from townlab.errors import check_limit
from townlab.growth.data.cells import lowest
from townlab.growth.data.demand import Demand
from townlab.growth.equations import Verdict
from townlab.growth.settings import MAX_NEWCOMERS
from townlab.growth.settling import Housing, Judge, Newcomers, Sites, Verdicts


class NewcomersForCells(Newcomers):
    """People keep arriving until the given number of cells has converted."""

    def __init__(self, demand: Demand, housing: Housing, waves: int, rng: np.random.Generator):
        super().__init__(demand, len(housing.town.utility), waves, rng)
        self.housing, self.cells, self.mix = housing, demand.cells or 0, demand.mix
        self.wave_size = ceil(self._expected_people() / waves) if self.cells else 0

    @property
    def demand_met(self) -> bool:
        return self.housing.new_cells >= self.cells

    def arrive(self, room: Ints) -> int:
        """A wave, but no more people than there is room on offer for."""
        free = min(int(room.sum()), MAX_NEWCOMERS) - int(self.waiting.sum())
        count = min(self.wave_size, max(free, 0))
        self.waiting += self.rng.multinomial(count, self.mix)
        return count

    def end_round(self) -> None:
        if self.demand_met:  # those who still wait were not part of the demand
            self.waiting[:] = 0
        super().end_round()

    def approve_up_to_demand(self, judge: Judge, sites: Sites) -> Verdicts:
        """If more sites pass than are needed, refuse those with the lowest demand share."""
        verdicts = judge(sites)
        passed = np.flatnonzero(verdicts == Verdict.ACCEPTED)
        surplus = max(self.housing.new_cells + len(passed) - self.cells, 0)
        share = sites.choosers[passed] / sites.capacity[passed]
        verdicts[passed[lowest(share, surplus, self.rng)]] = Verdict.NOT_NEEDED
        return verdicts

    def _expected_people(self) -> float:
        """About as many as fill the spare room in homes and the cells demanded."""
        room, built = self.housing.room, self.housing.built
        sites = room[~built & (room > 0)]
        people = room[built].sum() + sites.sum() * min(self.cells / max(len(sites), 1), 1)
        check_limit(people, MAX_NEWCOMERS, "residents", "Ask for fewer cells or a lower density.")
        return float(people)
