"""From a fit's surfaces to the arrays that agents use, and from one period to the next."""

from dataclasses import replace

import numpy as np

from townlab.arrays import Mask
from townlab.city.land import Land
from townlab.errors import InputError
from townlab.growth.absorption import Absorption, vacancy_and_density
from townlab.growth.capacity import new_room, spare_room
from townlab.growth.choice import MAX_EXPONENT
from townlab.growth.drivers import groups_of, people_of
from townlab.growth.fitting import Surfaces
from townlab.growth.market import Town
from townlab.growth.settings import GrowthSettings
from townlab.growth.simulation import Snapshot


def period_years(start: int, end: int, periods: int) -> list[int]:
    """The start, and the year in which each period ends."""
    if periods > end - start:
        raise InputError(f"{start}–{end} is too short for {periods} periods of a year or more.")
    return [start + (end - start) * period // periods for period in range(periods + 1)]


def make_town(
    surfaces: Surfaces,
    protected: Mask,
    settings: GrowthSettings,
    past: Absorption | None,
    newcomers: int | None,
) -> tuple[Town, dict[str, float]]:
    """Each cell's capacity (equations 6 to 8) and the logit's temperature, and the values used."""
    land, density = surfaces.land, surfaces.density
    homes, sites = land.is_residential(land.years[-1]), land.is_convertible(land.years[-1])
    if density is None:
        density = np.full(land.grid.shape, settings.people_per_cell, np.float32)
        if newcomers is not None and settings.vacancy is None:
            # Nothing shows spare room in homes, and an invented amount could house everyone.
            settings = settings.replace(vacancy=0)
    residents = float(density[homes].sum(dtype=float))
    vacancy, factor = vacancy_and_density(settings, past, newcomers, residents)
    capacity = np.where(
        homes,
        spare_room(density * homes, vacancy),
        new_room(density * factor, vacancy) * sites,
    )
    # Past the upper limit, the weights of the poorer cells would all round to the same.
    slope = min(max(settings.sharpness * surfaces.log_odds_per_unit, 1), 2 * MAX_EXPONENT)
    # Taste enters at its calibrated strength. Sharpened, it would part the groups far more than
    # they are parted today.
    utility = surfaces.utility + (0 if surfaces.taste is None else surfaces.taste / slope)
    # Learning is scaled to the utility's range, so cells where nobody can live stay within it.
    utility[:, ~(homes | sites)] = utility[:, homes | sites].min(axis=1, keepdims=True)
    for shared in (homes, capacity, utility, protected):
        shared.setflags(write=False)
    temperature = settings.temperature or 1 / slope
    used = {"temperature": temperature, "vacancy": vacancy, "density_factor": factor}
    return Town(homes, protected, capacity, utility, temperature), used


def grown(land: Land, outcome: Snapshot) -> Land:
    """The land with one more map and population: those that a period ended with."""
    latest, people = land.maps[land.years[-1]], people_of(land)
    classes = np.where(outcome.new_residential(), np.int32(land.residential[0]), latest)
    population = dict(land.population)
    if people is not None:
        arrived = outcome.residents()
        people = np.where(arrived > 0, np.nan_to_num(people) + arrived, people).astype(np.float32)
        population[outcome.year] = dict(zip(groups_of(land), people, strict=True))
    return replace(land, maps={**land.maps, outcome.year: classes}, population=population)
