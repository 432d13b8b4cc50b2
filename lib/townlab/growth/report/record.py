"""What is kept of a run as it goes: snapshots, and a log of passes and rounds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Cells, Mask
from townlab.growth.equations import Verdict
from townlab.growth.evaluate.baselines import Comparison
from townlab.growth.evaluate.scoring import compactness
from townlab.growth.inputs import Inputs, Period
from townlab.growth.settling import NOWHERE, Choices, Town
from townlab.hooks import Hook


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The state after one pass. Snapshots share read-only arrays, so each takes little memory.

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
    utility: NDArray[np.float32]  # by which this round's residents choose (equation 14)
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
        """How many of those were refused."""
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


class Record:
    """All that a result is made from."""

    def __init__(self, inputs: Inputs, *, logged: bool = True) -> None:
        self.logged = logged
        self.inputs, self.comparison = inputs, Comparison(inputs)
        self.settings = inputs.settings  # with any changes made during the run
        self.seconds = inputs.seconds
        self.periods: list[Snapshot] = []  # how each ended; the last is the present state
        self.calibrated: dict[str, float] = {}  # the values that the last period used
        self.cells_demanded = 0
        self.pass_log: list[dict[str, Any]] = []
        self.round_log: list[dict[str, Any]] = []

    @property
    def nominal_people(self) -> bool:
        """Whether counts of people are assumed: no population map, and no number of newcomers."""
        return not self.inputs.fit.land.population and self.inputs.demand.cells is not None

    @property
    def count_unit(self) -> str:
        """What an agent stands for: "people", "nominal people", or the city's own unit."""
        return "nominal people" if self.nominal_people else self.inputs.city.count_unit

    @property
    def used(self) -> tuple[str, ...]:
        """The parts of the city that this run reads."""
        if self.inputs.fit.land.population:
            return ("land",)
        return ("land.maps", "land.protected", "land.drivers")

    def new_residential(self) -> Mask:
        """The cells converted so far, in all periods."""
        return np.asarray(np.any([period.new_residential() for period in self.periods], axis=0))

    def residents(self) -> NDArray[np.int32]:
        """The newcomers housed so far in all periods, as a map for each group."""
        return np.asarray(np.sum([end.residents() for end in self.periods], axis=0, dtype=np.int32))

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = perf_counter()
        yield
        self.seconds += perf_counter() - began

    def add_period(self, start: Snapshot, period: Period) -> None:
        self.periods.append(start)
        self.calibrated = period.calibrated
        self.cells_demanded += period.demand.cells or 0

    def add_pass(self, now: Snapshot) -> None:
        self.periods[-1] = now
        if not self.logged:
            return
        when, groups = {"year": now.year, "round": now.round}, self.inputs.fit.groups
        counts = np.bincount(
            now.choices.group.astype(np.intp) * len(Verdict) + now.choices.verdict,
            minlength=len(groups) * len(Verdict),
        )
        own_developer = isinstance(self.settings.developer, Hook)
        verdicts = [each for each in Verdict if own_developer or each != Verdict.OWN_RULE]
        for group, by_verdict in zip(groups, counts.reshape(-1, len(Verdict)), strict=True):
            row = {verdict.name.lower(): int(by_verdict[verdict]) for verdict in verdicts}
            choosers = {"pass": now.passes, "group": group, "choosers": int(by_verdict.sum())}
            self.pass_log.append(when | choosers | row | {"new_cells": now.new_cells})
        if now.round_done:
            self.round_log.append(when | self._round_scores(now))

    def _round_scores(self, now: Snapshot) -> dict[str, Any]:
        new, scorer = self.new_residential(), self.comparison.scorer
        scores = {"passes": now.passes, "new_cells": now.new_cells}
        scores |= compactness(new, now.town.homes) | {"unplaced": sum(now.waiting)}
        if scorer is None or now.year != self.inputs.years[-1]:
            return scores
        scores["figure_of_merit"] = scorer.agreement(new)["figure_of_merit"]
        return scores | scorer.matches(new, self.settings.close_m)
