"""From a city and its settings to the `Town` and the `Demand` that a `Simulation` steps."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from townlab.arrays import Mask, frozen
from townlab.city.city import City
from townlab.growth import equations, fitting
from townlab.growth.data.demand import Demand, find_demand, period_years
from townlab.growth.data.land import known_at
from townlab.growth.extensions import levers
from townlab.growth.extensions.absorption import vacancy_and_density
from townlab.growth.extensions.utility import UtilityRule
from townlab.growth.preferences import Surfaces
from townlab.growth.settings import GrowthSettings
from townlab.growth.settling import Town
from townlab.settings import check_seed


@dataclass(frozen=True, eq=False)
class Inputs:
    """What is fixed before a run's first step."""

    city: City
    settings: GrowthSettings
    seed: int
    years: list[int]  # the start, and the end of each period
    demand: Demand  # of all periods together
    protected: Mask
    fit: fitting.Fit
    at_start: Surfaces  # with any new stations
    utility_rule: UtilityRule
    seconds: float  # that it took to prepare these

    def town(self, surfaces: Surfaces, demand: Demand) -> tuple[Town, dict[str, float]]:
        """A period's capacity and utility, and the calibrated values behind them."""
        homes, sites, density = surfaces.homes, surfaces.sites, surfaces.density  # equation 7
        settings = self.settings
        if density is None:
            density = np.full(homes.shape, settings.people_per_cell, np.float32)
            if demand.people is not None and settings.vacancy is None:
                # No data shows spare room in homes, and an assumed amount could house everyone.
                settings = settings.replace(vacancy=0)
        residents = float(density[homes].sum(dtype=float))
        vacancy, factor = vacancy_and_density(
            settings, self.fit.absorption, demand.people, residents
        )
        capacity = np.where(
            homes,
            equations.spare_room(density * homes, vacancy),  # equation 6
            equations.new_room(density * factor, vacancy) * sites,  # equation 8
        )
        # Under the paper's settings, this is equation 4 and a temperature of 1.
        utility, temperature = self.utility_rule(surfaces).for_choice(settings, homes | sites)
        town = Town(homes, self.protected, frozen(capacity), utility, temperature, surfaces.drivers)
        return town, {"temperature": temperature, "vacancy": vacancy, "density_factor": factor}


def prepare(
    city: City, settings: GrowthSettings, seed: int, fit: fitting.Fit | None, protect: Any
) -> Inputs:
    """Check the settings against the city, and then fit, which takes longest."""
    began = perf_counter()
    check_seed(seed)
    whole = city.need("land", "residential growth")
    if fit is not None and settings.start is None:
        settings = settings.replace(start=fit.start)
    years = period_years(whole, settings)
    start, end = years[0], years[-1]
    settings = settings.replace(start=start, end=end)

    protected = frozen(levers.protected_cells(whole, settings.protect_box, protect))
    known = known_at(whole, start)
    planned = levers.with_stations(known, settings.new_stations, settings.station_driver)
    demand = find_demand(whole, start, end, settings, levers.income_mix(known, settings))

    fit = fit or fitting.fit(city, **dict(settings))
    fit.check_serves(known, settings)
    at_start = fit.at_start if planned is known else fit.surfaces(planned)
    rule, seconds = fit.utility_rule(settings.utility), perf_counter() - began
    return Inputs(city, settings, seed, years, demand, protected, fit, at_start, rule, seconds)
