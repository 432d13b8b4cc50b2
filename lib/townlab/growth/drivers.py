"""What a city looked like in one year: its drivers, its people and its income groups."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Layer, Mask
from townlab.city.land import NO_CLASS, Land
from townlab.growth.neighbourhood import distance_m, distance_to_centre_m

FEW_DRIVERS = 3
SHARE_TARGET = "local residential share"  # what the drivers predict in a city with no population
INCOME_ORDER = {"low": 0, "middle": 1, "medium": 1, "mid": 1, "high": 2}


def until(land: Land, year: int) -> Land:
    """The land without anything dated after the year. Fitting is handed nothing else."""
    return replace(
        land,
        maps={when: classes for when, classes in land.maps.items() if when <= year},
        population={when: people for when, people in land.population.items() if when <= year},
    )


def converted_between(land: Land, first: int, last: int) -> Mask:
    """The unprotected cells that were open in one year and residential in a later one."""
    return land.is_convertible(first) & ~land.protected & land.is_residential(last)


def same_land(one: Land, other: Land) -> bool:
    """Whether two lands have the same grid, classes and layers."""

    def layers(land: Land) -> dict[object, NDArray[Any]]:
        people = {(y, group): n for y, by in land.population.items() for group, n in by.items()}
        return dict(
            [*land.maps.items(), *land.drivers.items(), *people.items(), ((), land.protected)]
        )

    ours, theirs = layers(one), layers(other)
    frames = [(land.grid, land.residential, land.convertible) for land in (one, other)]
    return (frames[0] == frames[1] and ours.keys() == theirs.keys()) and all(
        values is theirs[name] or np.array_equal(values, theirs[name], equal_nan=True)
        for name, values in ours.items()
    )


def drivers_of(land: Land) -> dict[str, Layer]:
    """The city's own drivers. With fewer than three, two more are measured on its latest map."""
    drivers = dict(land.drivers)
    year = land.years[-1]
    if len(drivers) < FEW_DRIVERS:
        homes = land.is_residential(year)
        drivers.setdefault("distance_to_centre", distance_to_centre_m(homes, land.grid))
        # Negative inside built land, where it says how far away the edge is.
        to_edge = distance_m(homes, land.grid) - distance_m(~homes, land.grid)
        drivers.setdefault("distance_to_built", to_edge)
    has_data = land.maps[year] != NO_CLASS
    return {
        name: np.where(has_data & np.isfinite(values), values, np.float32("nan"))
        for name, values in drivers.items()
    }


def is_circular(target: str, drivers: Collection[str]) -> bool:
    """Whether the trees' target and one of their drivers are read off the same map of homes."""
    return target == SHARE_TARGET and "distance_to_built" in drivers


def groups_of(land: Land) -> tuple[str, ...]:
    """The income groups, poorest first: by name where the names tell, else as they are listed."""
    if not land.population:
        return ("all",)
    names = tuple(land.population[max(land.population)])
    if all(name.lower() in INCOME_ORDER for name in names):
        return tuple(sorted(names, key=lambda name: INCOME_ORDER[name.lower()]))
    return names


def people_of(land: Land) -> NDArray[np.float32] | None:
    """The latest population, as a map for each group."""
    if not land.population:
        return None
    latest = land.population[max(land.population)]
    return np.stack([latest[group] for group in groups_of(land)])
