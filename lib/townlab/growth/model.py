"""A growth run that can be stepped pass by pass. It is a Mesa model whose state is arrays."""

from functools import cached_property
from time import perf_counter
from typing import Any

import mesa
import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Layer, Mask
from townlab.city.city import City
from townlab.city.grid import Raster
from townlab.city.land import Land
from townlab.growth import baselines, fitting, layers, levers, outcome, periods
from townlab.growth.comparison import AGENTS
from townlab.growth.demand import end_year, find_demand, start_year
from townlab.growth.fitting import Fit, Surfaces
from townlab.growth.result import GrowthResult
from townlab.growth.rules import Verdict
from townlab.growth.scoring import Scorer, compactness
from townlab.growth.settings import GrowthSettings
from townlab.growth.simulation import Simulation, Snapshot
from townlab.settings import check_seed
from townlab.stepping import MesaModel, space_of


class GrowthModel(MesaModel):
    """Takes the arguments of `run`. Each `step` is one pass; `running` turns False at the end."""

    settings: GrowthSettings  # as they stand; `first_settings` as the model was made
    simulation: Simulation  # of the current period
    running: bool
    space: Any  # made by `residents`
    seconds: float
    _land: Land

    def __init__(
        self,
        city: City,
        *,
        preset: str = "default",
        seed: int = 0,
        fit: Fit | None = None,
        protect: Any = None,
        scenario: object = None,  # unused, but Mesa's SolaraViz passes one when it resets
        **settings: Any,
    ) -> None:
        began = perf_counter()
        check_seed(seed)
        super().__init__(seed)
        self.city, self.seed = city, seed
        whole = city.need("land", "residential growth")
        asked = GrowthSettings.preset(preset, **settings)
        if fit is not None and asked.start is None:
            asked = asked.replace(start=fit.start)
        start = start_year(whole, asked)
        end = end_year(whole, start, asked)
        self.first_settings = asked = asked.replace(start=start, end=end)

        # Whatever a user can get wrong comes before the fit, which takes time.
        self.years = periods.period_years(start, end, asked.periods)
        self.protected = levers.protected_cells(whole, asked.protect_box, protect)
        known = fitting.known_at(whole, start)
        planned = levers.with_stations(known, asked.new_stations, asked.station_driver)
        self.demand = find_demand(whole, start, end, asked, levers.income_mix(known, asked))
        self.fit = fitting.fit(city, **dict(asked)) if fit is None else fit
        self.fit.check_serves(known, asked)

        self.scorer = Scorer.between(whole, start, end) if end in whole.maps else None
        self.at_start = self.fit.at_start if planned is known else self.fit.surfaces(planned)
        self._setup_seconds = perf_counter() - began
        self._begin()

    @property
    def groups(self) -> tuple[str, ...]:
        """The income groups, in the order of a snapshot's counts and maps."""
        return self.fit.groups

    @property
    def nominal_people(self) -> bool:
        """Whether counts of people are made up: no population map, and no number of newcomers."""
        return not self.fit.land.population and self.demand.cells is not None

    @property
    def count_unit(self) -> str:
        """What an agent stands for: "people", "nominal people", or the city's own unit."""
        return "nominal people" if self.nominal_people else self.city.count_unit

    @property
    def used(self) -> tuple[str, ...]:
        """The parts of the city that this run reads."""
        if self.fit.land.population:
            return ("land",)
        return ("land.maps", "land.protected", "land.drivers")

    def step(self) -> None:
        """One pass. Learning, or the move to a new period, comes first where it is due."""
        if not self.running:
            return
        began = perf_counter()
        if self.simulation.done:
            self.earlier.append(self.snapshot())
            self._begin_period(self.fit.surfaces(periods.grown(self._land, self.earlier[-1])))
        self.simulation.step()
        self._log(self.snapshot())
        self.running = not (self.simulation.done and self.simulation.year == self.years[-1])
        self.seconds += perf_counter() - began

    def snapshot(self) -> Snapshot:
        """The present moment, which later steps leave as it is."""
        return self.simulation.snapshot()

    def change(self, **changes: Any) -> None:
        """Change live settings. They take effect at the next learning."""
        self.settings = self.simulation.settings = self.settings.replace_live(**changes)

    def reset(self) -> None:
        """Start again as this model was made: with its seed, and without later changes."""
        self.__dict__.pop("step", None)  # Mesa wraps the method on the instance
        MesaModel.__init__(self, self.seed)
        self._begin()

    def new_residential(self) -> Mask:
        """The cells converted so far, in earlier periods too."""
        so_far = (*self.earlier, self.snapshot())
        return np.asarray(np.any([period.new_residential() for period in so_far], axis=0))

    @cached_property
    def rankings(self) -> dict[str, Layer]:
        """Each baseline's score for every cell. They see the levers, as the agents do."""
        start, fit = self.at_start, self.fit
        # Each group's own taste is a departure from this utility, and sums to zero over them.
        weights = self.demand.mix if len(start.utility) > 1 else None
        utility = np.average(start.utility, axis=0, weights=weights).astype(np.float32)
        if start.land is fit.land:
            return {"utility ranking": utility, **fit.baselines}
        return {"utility ranking": utility, **baselines.rankings(start.land, fit.classifier)}

    def predictions(self) -> dict[str, Mask]:
        """The agents' new cells so far, and as many from each baseline, on the same land."""
        new, rng = self.new_residential(), np.random.default_rng([self.seed, 1])
        allowed = self.fit.land.is_convertible(self.fit.start) & ~self.protected
        return {AGENTS: new} | {
            name: baselines.top_cells(score, allowed, int(new.sum()), rng)
            for name, score in self.rankings.items()
        }

    def rasters(self) -> dict[str, Raster]:
        """Drivers, attractiveness, capacity, residents and errors as they stand, by name."""
        return layers.rasters(self)

    def result(self, probability: NDArray[np.float32] | None = None) -> GrowthResult:
        """Step to the end if need be, and score the run beside the baselines."""
        while self.running:
            self.step()
        return outcome.conclude(self, probability)

    def residents(self, most: int = 2000) -> "mesa.agent.AgentSet":
        """Mesa-Geo views of this round's housed residents: all, or an even sample of `most`.

        They become `model.agents` and `model.space`, in place of any earlier views.
        """
        from townlab.growth.agents import views

        for agent in list(self.agents):  # `remove_all_agents` would close the user's data too
            agent.remove()
        self.space = space_of(views(self, most), self.city.crs)
        return self.agents

    def _begin(self) -> None:
        began = perf_counter()
        self.settings = self.first_settings
        self.running = True
        self.space = None
        self.earlier: list[Snapshot] = []  # how each finished period ended, but for the current
        self.round_log: list[dict[str, Any]] = []
        self.pass_log: list[dict[str, Any]] = []
        self._begin_period(self.at_start)
        self.seconds = self._setup_seconds + perf_counter() - began

    def _begin_period(self, surfaces: Surfaces) -> None:
        period = len(self.earlier)
        demand = self.demand.split(np.diff(self.years).tolist())[period]
        town, self.calibrated = periods.make_town(
            surfaces, self.protected, self.settings, self.fit.absorption, demand.people
        )
        self._land = surfaces.land
        self.simulation = Simulation(town, demand, self.settings, self.rng, self.years[period + 1])

    def _log(self, now: Snapshot) -> None:
        when = {"year": now.year, "round": now.round}
        counts = np.bincount(
            now.choices.group.astype(np.intp) * len(Verdict) + now.choices.verdict,
            minlength=len(self.groups) * len(Verdict),
        )
        for group, by_verdict in zip(self.groups, counts.reshape(-1, len(Verdict)), strict=True):
            row = {verdict.name.lower(): int(by_verdict[verdict]) for verdict in Verdict}
            choosers = {"pass": now.passes, "group": group, "choosers": int(by_verdict.sum())}
            self.pass_log.append(when | choosers | row | {"new_cells": now.new_cells})
        if now.round_done:
            new = self.new_residential()
            totals = {"passes": now.passes, "new_cells": now.new_cells}
            scores = compactness(new, now.town.homes) | {"unplaced": sum(now.waiting)}
            if self.scorer is not None and now.year == self.years[-1]:
                scores["figure_of_merit"] = self.scorer.agreement(new)["figure_of_merit"]
                scores |= self.scorer.matches(new, self.settings.close_m)
            self.round_log.append(when | totals | scores)
