"""Rounds of settling with learning between them, on arrays alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Cells, Mask
from townlab.growth.choice import NOWHERE, logit_weights
from townlab.growth.demand import Demand
from townlab.growth.market import Choices, Market, Town
from townlab.growth.neighbourhood import neighbour_sum
from townlab.growth.rules import Verdict
from townlab.growth.settings import GrowthSettings
from townlab.rl import roth_erev


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A moment in a run. It shares read-only arrays with its neighbours, so it costs little.

    Counts and stacks of maps have one entry for each income group, poorest first.
    """

    year: int  # at the end of the period being simulated
    round: int  # from 1
    passes: int  # so far in this round
    round_done: bool
    placed: tuple[int, ...]
    waiting: tuple[int, ...]  # once the round is done, the unplaced
    new_cells: int
    choices: Choices  # of the latest pass
    settled: tuple[Choices, ...]  # pass by pass, like the next
    converted: tuple[Cells, ...]
    attraction: NDArray[np.float32]  # learned in earlier rounds (equation 12)
    utility: NDArray[np.float32]  # what this round's residents go by (equation 14)
    town: Town  # as the period began

    def new_residential(self) -> Mask:
        """The cells converted so far in this round."""
        new = np.zeros(self.town.homes.shape, bool)
        for cells in self.converted:
            new.flat[cells] = True
        return new

    def residents(self) -> NDArray[np.int32]:
        """The newcomers housed in each cell so far in this round."""
        return self._count(*self.settled)

    def choosers(self) -> NDArray[np.int32]:
        """How many chose each cell in the latest pass."""
        return self._count(self.choices.where(self.choices.cell != NOWHERE))

    def refused(self) -> NDArray[np.int32]:
        """How many of those were turned away."""
        return self.choosers() - self._count(*self.settled[-1:])

    def verdicts(self) -> NDArray[np.int8]:
        """The `Verdict` on each cell chosen in the latest pass, and −1 elsewhere."""
        chosen = self.choices.where(self.choices.verdict != Verdict.NO_ROOM)
        verdicts = np.full(self.town.homes.shape, -1, np.int8)
        verdicts.flat[chosen.cell] = chosen.verdict
        return verdicts

    def _count(self, *passes: Choices) -> NDArray[np.int32]:
        counts = np.zeros(self.utility.size, np.int32)
        for choices in passes:
            offset = choices.group.astype(np.intp) * self.town.homes.size
            np.add.at(counts, offset + choices.cell, np.int32(1))
        return counts.reshape(self.utility.shape)


class Simulation:
    """One period. Each round starts from the same land, and keeps what earlier rounds taught."""

    def __init__(
        self,
        town: Town,
        demand: Demand,
        settings: GrowthSettings,
        rng: np.random.Generator,
        year: int = 0,
    ) -> None:
        self.town, self.demand, self.settings, self.rng = town, demand, settings, rng
        self.year = year
        self.round = 0
        self.attraction = np.zeros_like(town.utility)
        self._begin_round(town.utility)  # nothing has been learned yet: equation 4

    @property
    def done(self) -> bool:
        return self.round == self.settings.rounds and self.market.done

    def step(self) -> None:
        """Run one pass. If the last one ended a round, learn from that round first."""
        if self.done:
            return
        if self.market.done:
            self._learn()
        self.market.step()

    def finish(self) -> Snapshot:
        """Step to the end."""
        while not self.done:
            self.step()
        return self.snapshot()

    def snapshot(self) -> Snapshot:
        market = self.market
        return Snapshot(
            year=self.year,
            round=self.round,
            passes=market.passes,
            round_done=market.done,
            placed=tuple(market.placed.tolist()),
            waiting=tuple(market.waiting.tolist()),
            new_cells=market.new_cells,
            choices=market.last,
            settled=tuple(market.settled),
            converted=tuple(market.converted),
            attraction=self.attraction,
            utility=self.utility,
            town=self.town,
        )

    def _learn(self) -> None:
        """Each group raises the attraction of the cells that it settled, and of those around."""
        settings, capacity = self.settings, self.town.capacity
        capacity_around = neighbour_sum(capacity)
        attraction, utility = np.empty_like(self.attraction), np.empty_like(self.attraction)
        for group, residents in enumerate(self.snapshot().residents()):
            attraction[group] = (capacity > 0) * roth_erev.extended_update(
                self.attraction[group],
                roth_erev.uptake(residents, capacity),
                roth_erev.uptake(neighbour_sum(residents), capacity_around),
                retention=settings.retention,
                own_weight=settings.own_weight,
                neighbour_weight=settings.neighbour_weight,
            )
            utility[group] = roth_erev.hybrid_utility(
                self.town.utility[group], attraction[group], settings.learning_weight
            )
        self.attraction = attraction
        self._begin_round(utility)

    def _begin_round(self, utility: NDArray[np.float32]) -> None:
        self.round += 1
        self.utility = utility
        self.utility.setflags(write=False)
        self.attraction.setflags(write=False)
        weights = logit_weights(utility.reshape(len(utility), -1), self.town.temperature)
        self.market = Market(self.town, self.demand, weights, self.settings, self.rng)
