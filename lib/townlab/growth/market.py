"""One round of settling: newcomers choose, some are refused, and the refused choose again."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Cells, Mask
from townlab.errors import check_limit
from townlab.growth.choice import NOWHERE, choose
from townlab.growth.demand import Demand, apportion
from townlab.growth.neighbourhood import neighbour_sum, neighbours_of
from townlab.growth.rules import Verdict, judge, lowest
from townlab.growth.settings import MAX_NEWCOMERS, GrowthSettings

STALL_SHARE = 0.1  # a pass that houses a smaller share of its choosers has stalled
PATIENCE = 20  # passes in a row that change nothing, before a round gives up


@dataclass(frozen=True, eq=False)
class Town:
    """All that the agents need to know, as arrays with the map's shape.

    homes      residential cells
    protected  where the government refuses new building
    capacity   newcomers that each cell can take; 0 where nobody can live
    utility    a map for each income group (equation 4)
    """

    homes: Mask
    protected: Mask
    capacity: NDArray[np.int32]
    utility: NDArray[np.float32]
    temperature: float = 1.0


@dataclass(frozen=True, eq=False)
class Choices:
    """Residents' choices, one entry each: their group, their cell (or NOWHERE), its verdict."""

    group: NDArray[np.uint8]
    cell: Cells
    verdict: NDArray[np.uint8]

    def __post_init__(self) -> None:
        for values in (self.group, self.cell, self.verdict):
            values.setflags(write=False)

    def where(self, keep: Mask) -> "Choices":
        return Choices(self.group[keep], self.cell[keep], self.verdict[keep])


NO_CHOICES = Choices(np.zeros(0, np.uint8), np.zeros(0, np.intp), np.zeros(0, np.uint8))


class Market:
    """The state of one round. Each `step` is a pass, in which every waiting resident chooses."""

    def __init__(
        self,
        town: Town,
        demand: Demand,
        weights: NDArray[np.float32],
        settings: GrowthSettings,
        rng: np.random.Generator,
    ) -> None:
        self.town, self.demand, self.settings, self.rng = town, demand, settings, rng
        self.weights = weights
        self.vision = vision_by_group(settings.vision, len(weights))
        self.room = town.capacity.flatten()
        self.built = town.homes.flatten()
        self.protected = town.protected.ravel()
        self.neighbours = neighbour_sum(town.homes.astype(np.uint8)).ravel()
        self.offered = self._may_offer(slice(None))
        self.interest = np.zeros(
            len(self.room), np.float32
        )  # shares of capacity that chose in vain

        self.waiting = np.zeros(len(weights), np.int64)  # by group, like the next two
        self.placed = np.zeros_like(self.waiting)
        self.to_come = apportion(demand.people or 0, demand.mix)
        self.wave = ceil(self._expected_people() / settings.waves)

        self.last = NO_CHOICES
        self.settled: list[Choices] = []  # pass by pass, like the next
        self.converted: list[Cells] = []
        self.new_cells = 0
        self.idle_passes = 0
        self.exhausted = False

    @property
    def passes(self) -> int:
        return len(self.settled)

    @property
    def met(self) -> bool:
        """Whether the demand has been met."""
        if self.demand.cells is not None:
            return self.new_cells >= self.demand.cells
        return not (self.waiting.any() or self.to_come.any())

    @property
    def done(self) -> bool:
        gave_up = self.exhausted or self.idle_passes >= PATIENCE
        return self.passes > 0 and (self.met or gave_up or self.passes >= self.settings.max_passes)

    def step(self) -> None:
        """Let a wave arrive, everyone waiting choose, and the chosen cells be judged."""
        cells = np.flatnonzero(self.offered)
        room = self.room[cells]
        arrived = self._arrive(int(room.sum()))
        groups = np.repeat(np.arange(len(self.waiting), dtype=np.uint8), self.waiting)
        if np.count_nonzero(self.waiting) > 1:
            self.rng.shuffle(groups)
        picks = choose(groups, self.vision, self.weights.take(cells, axis=1), room, self.rng)
        choosers = np.bincount(picks + 1, minlength=len(cells) + 1)[1:]
        verdict = self._judge(cells, choosers / room)

        # NOWHERE is −1, so it picks out the entry that is appended here.
        verdicts = np.append(verdict, np.uint8(Verdict.NO_ROOM))[picks]
        self.last = Choices(groups, np.append(cells, NOWHERE)[picks], verdicts)
        accepted = (verdict == Verdict.ACCEPTED) & (choosers > 0)
        housed = self._settle(cells[accepted], choosers[accepted])

        if self.settings.screen_offers:  # the government need refuse a cell only once
            self.offered[cells[(verdict == Verdict.PROTECTED) & (choosers > 0)]] = False
        withdrawn = self._withdraw() if housed < STALL_SHARE * len(groups) else 0
        self.idle_passes = 0 if arrived or housed or withdrawn else self.idle_passes + 1
        if not self.offered.any():  # withdrawn cells come back once the rest are taken
            self.offered = self._may_offer(slice(None)) & (self.built | ~self.protected)
            self.exhausted = not self.offered.any()
        if self.done:
            self._close()

    def _expected_people(self) -> float:
        """The newcomers, or about as many as would fill the spare room and the cells demanded."""
        if not self.demand.cells:
            return self.demand.people or 0
        sites = self.room[~self.built & (self.room > 0)]
        people = self.room[self.built].sum() + sites.sum() * min(
            self.demand.cells / max(len(sites), 1), 1
        )
        check_limit(people, MAX_NEWCOMERS, "residents", "Ask for fewer cells or a lower density.")
        return float(people)

    def _may_offer(self, cells: Cells | slice) -> Mask:
        """Cells with room; and, where developers screen their offers, with neighbours."""
        fewest = self.settings.min_neighbours if self.settings.screen_offers else 0
        return (self.room[cells] > 0) & (self.built[cells] | (self.neighbours[cells] >= fewest))

    def _arrive(self, room: int) -> int:
        """Add a wave to the queue. A demand in cells draws people for as long as there is room."""
        if self.demand.cells is None:
            count = min(self.wave, int(self.to_come.sum()))
            wave = self.rng.multivariate_hypergeometric(self.to_come, count)
            self.to_come -= wave
        else:
            count = min(self.wave, max(min(room, MAX_NEWCOMERS) - int(self.waiting.sum()), 0))
            wave = self.rng.multinomial(count, self.demand.mix)
        self.waiting += wave
        return count

    def _judge(self, cells: Cells, demand_share: NDArray[np.float64]) -> NDArray[np.uint8]:
        """The verdict on each offered cell. Homes that already stand need nobody's consent."""
        verdict = np.zeros(len(cells), np.uint8)
        chosen = np.flatnonzero(~self.built[cells] & (demand_share > 0))
        sites, share = cells[chosen], demand_share[chosen]
        # The last few could never fill a fifth of a cell, so the last cell on offer takes them.
        last_few = self.demand.cells is None and self.placed.any() and not self.to_come.any()
        waived = last_few and len(cells) == 1 and self.settings.withdraw_share > 0
        verdict[chosen] = judge(
            self.protected[sites],
            self.neighbours[sites],
            share,
            min_neighbours=self.settings.min_neighbours,
            min_demand_share=0 if waived else self.settings.min_demand_share,
        )
        self.interest[sites] += share * (verdict[chosen] == Verdict.FEW_CHOOSERS)
        if self.demand.cells is not None:
            passed = chosen[verdict[chosen] == Verdict.ACCEPTED]
            surplus = max(self.new_cells + len(passed) - self.demand.cells, 0)
            verdict[passed[lowest(demand_share[passed], surplus, self.rng)]] = Verdict.NOT_NEEDED
        return verdict

    def _settle(self, cells: Cells, choosers: NDArray[np.intp]) -> int:
        """House those whose choice was accepted, and build where they are the first."""
        housed = self.last.where(self.last.verdict == Verdict.ACCEPTED)
        by_group = np.bincount(housed.group, minlength=len(self.waiting))
        self.waiting -= by_group
        self.placed += by_group
        self.settled.append(housed)
        self.room[cells] -= choosers
        self.offered[cells] = self.room[cells] > 0

        new = cells[~self.built[cells]]
        new.setflags(write=False)
        self.converted.append(new)
        self.new_cells += len(new)
        self.built[new] = True
        around = neighbours_of(new, self.town.homes.shape)
        np.add.at(self.neighbours, around, np.uint8(1))
        self.offered[around] = self._may_offer(around)  # building next door revives a cell
        return len(housed.cell)

    def _withdraw(self) -> int:
        """Take the least-chosen unbuilt cells off the market, so that demand gathers."""
        if self.settings.withdraw_share == 0:
            return 0
        sites = np.flatnonzero(self.offered & ~self.built)
        spare = max(int(np.count_nonzero(self.offered)) - 1, 0)  # something stays on offer
        count = min(ceil(self.settings.withdraw_share * len(sites)), spare)
        self.offered[sites[lowest(self.interest[sites], count, self.rng)]] = False
        return count

    def _close(self) -> None:
        """Leave in `waiting` exactly the newcomers who found no home."""
        if self.demand.cells is not None and self.met:
            self.waiting[:] = 0  # the demand was for cells, so the rest of the queue never comes
        self.waiting += self.to_come
        self.to_come[:] = 0


def vision_by_group(vision: tuple[int, ...], groups: int) -> NDArray[np.int64]:
    """Spread the fields of vision over the groups, poorest first. One group takes the middle."""
    places = np.linspace(0, 1, groups) if groups > 1 else np.array([0.5])
    return np.rint(np.interp(places, np.linspace(0, 1, len(vision)), vision)).astype(np.int64)
