"""A growth run as a Mesa model. `run` does not use this file."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from townlab.city.city import City
from townlab.errors import InputError
from townlab.growth.model import CitySimulation
from townlab.growth.report.record import Snapshot
from townlab.growth.report.result import GrowthResult
from townlab.growth.settling import NO_CHOICES
from townlab.mesa_adapter import AgentView, MesaAdapter, seed_of

MOST_RESIDENTS = 2000


class Resident(AgentView):
    """A housed newcomer, with `group`, `home_cell` and `settled_in_pass`, at the cell's centre."""

    ADVICE = "Give the model a `utility` or `developer` function to change where people settle."


class GrowthModel(MesaAdapter):
    """A `CitySimulation` as a Mesa model, with all its methods. Each `step` is one pass.

    It takes the arguments of `run`, and Mesa's `rng` in place of `seed`. Its agents are the
    residents housed so far in the current round, and are read-only.
    """

    REPORTERS: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        "year": lambda model: model.snapshot().year,
        "round": lambda model: model.snapshot().round,
        "placed": lambda model: sum(model.snapshot().placed),
        "waiting": lambda model: sum(model.snapshot().waiting),
        "new_cells": lambda model: model.snapshot().new_cells,
    }
    simulation: CitySimulation

    def __init__(
        self,
        city: City,
        *,
        seed: int | None = None,
        rng: Any = None,
        scenario: Any = None,
        **options: Any,
    ) -> None:
        self._most = MOST_RESIDENTS
        self._shown: tuple[Snapshot, int] | None = None
        self._residents: dict[tuple[int, int, int], Resident] = {}  # by year, round and number
        simulation = CitySimulation(city, seed=seed_of(seed, rng, scenario), **options)
        super().__init__(simulation, city.crs)

    def reset(self) -> None:
        """Start again with the same seed, and without the changes made by `change`."""
        self._shown, self._residents = None, {}
        super().reset()

    def result(self, share_of_runs: Any = None) -> GrowthResult:
        """Step to the end, and score the run beside the baselines."""
        while self.simulation.running:
            self.step()
        return self.simulation.result(share_of_runs)

    def residents(self, most: int = MOST_RESIDENTS) -> Any:
        """The agents: all the housed residents, or from now on an even sample of `most`."""
        if not isinstance(most, int | np.integer) or most < 0:
            raise InputError(f"most = {most!r}: give a whole number of residents, 0 or more.")
        self._most = int(most)
        return self.agents

    def update_agents(self) -> None:
        now = self.simulation.snapshot()
        if self._shown == (now, self._most):
            return
        self._shown, passes = (now, self._most), (NO_CHOICES, *now.settled)
        groups = np.concatenate([housed.group for housed in passes])
        cells = np.concatenate([housed.cell for housed in passes])
        rows = np.linspace(0, len(cells) - 1, min(self._most, len(cells))).astype(int)
        numbers = np.searchsorted(np.cumsum([len(housed.cell) for housed in passes]), rows, "right")
        centres = self.simulation.inputs.fit.land.grid.centres(cells[rows])

        earlier, self._residents = self._residents, {}
        for row, number, (x, y) in zip(rows.tolist(), numbers.tolist(), centres, strict=True):
            key, group = (now.year, now.round, row), self.simulation.groups[groups[row]]
            if key not in earlier:
                facts = {"group": group, "home_cell": int(cells[row]), "settled_in_pass": number}
                earlier[key] = Resident(self, x, y, **facts)
            self._residents[key] = earlier.pop(key)
        for resident in earlier.values():
            self.forget(resident)
