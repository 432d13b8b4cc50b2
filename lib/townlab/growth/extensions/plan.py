"""A scenario's changes as they stand in one year."""

from dataclasses import dataclass, replace

import numpy as np

from townlab.arrays import Layer, Mask
from townlab.city.land import Change, Land, Scenario
from townlab.errors import InputError, some
from townlab.growth.settings import GrowthSettings

BASELINE = "baseline"  # the scenario with no change
# The settings of a demand. One that is given anew replaces all of them.
DEMAND = {"newcomers": None, "new_cells": None, "demand_range": (), "demand_level": "central"}


@dataclass(frozen=True, eq=False)
class Plan:
    """The changes that are in force."""

    changes: tuple[Change, ...]

    @classmethod
    def after(cls, scenario: Scenario, year: int) -> "Plan":
        """The changes that apply to growth after the year, the earliest first."""
        due = [change for change in scenario.changes if (change.year or 0) <= year]
        return cls(tuple(sorted(due, key=lambda change: change.year or 0)))

    def of_kind(self, kind: str) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.kind == kind)

    def protect(self, protected: Mask) -> Mask:
        """The protected land, with the plan's own and any that it zones with a factor of zero."""
        for change in self.of_kind("protect"):
            protected = protected | change.values
        return np.asarray(protected | (self.factor("zoning") == 0))

    def factor(self, kind: str) -> Layer:
        """The product of the zoning or density factors: a map, or a lone 1 if there is none."""
        product = np.ones((), np.float32)
        for change in self.of_kind(kind):
            product = product * change.values
        return product

    def log_zoning(self) -> Layer:
        """What zoning adds to the log-odds of converting. Forbidden land is left to `protect`."""
        factor = self.factor("zoning")
        return np.asarray(np.log(np.where(factor > 0, factor, np.float32(1))))

    def with_drivers(self, land: Land) -> Land:
        """The land with the plan's roads, stations or other drivers."""
        drivers = dict(land.drivers)
        for change in self.of_kind("driver"):
            if change.driver not in drivers:
                raise InputError(
                    f"The scenario changes the driver {change.driver!r}, which is dated after the "
                    "start year and so is left out. Start later, or change another driver."
                )
            old, new = drivers[change.driver], change.values
            if change.how == "replace":
                drivers[change.driver] = np.where(np.isnan(new), old, new)
            else:
                drivers[change.driver] = (
                    np.minimum(old, new) if change.how == "distance" else old + new
                )
        return replace(land, drivers=drivers)


def scenario_of(land: Land, settings: GrowthSettings) -> tuple[Scenario, GrowthSettings]:
    """The scenario that the settings name, and the settings with its own on top."""
    if settings.scenario in (None, BASELINE):
        return Scenario(), settings
    if settings.scenario not in land.scenarios:
        cure = "Give its file with --scenarios, or with tl.growth.with_scenarios."
        if land.scenarios:
            cure = f"Choose from {some([BASELINE, *land.scenarios], 20)}."
        raise InputError(f"There is no scenario {settings.scenario!r}. {cure}")
    scenario = land.scenarios[settings.scenario]
    own = dict(scenario.settings)
    if own.keys() & {"newcomers", "new_cells"}:
        own = DEMAND | own
    return scenario, settings.replace(**own)


def years_of_change(land: Land, start: int, end: int) -> set[int]:
    """When any scenario changes. All stop in those years, so that only their changes differ."""
    years = (change.year or 0 for each in land.scenarios.values() for change in each.changes)
    return {year for year in years if start < year < end}
