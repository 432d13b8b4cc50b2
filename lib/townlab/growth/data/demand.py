"""The years of a run, and the growth to place. A run takes only its size from later years."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from townlab.city.land import Land
from townlab.errors import InputError, check_limit, some
from townlab.growth.data.land import converted_between
from townlab.growth.settings import MAX_NEWCOMERS, GrowthSettings


@dataclass(frozen=True)
class Demand:
    """A number of people to house, or of cells to convert, and each income group's share."""

    people: int | None = None
    cells: int | None = None
    mix: tuple[float, ...] = (1.0,)
    source: str = "given"

    def split(self, spans: Sequence[int]) -> list["Demand"]:
        """One demand for each period, in proportion to its years."""
        if self.cells is None:
            return [replace(self, people=int(n)) for n in apportion(self.people or 0, spans)]
        return [replace(self, cells=int(n)) for n in apportion(self.cells, spans)]


def apportion(total: int, shares: ArrayLike) -> NDArray[np.int64]:
    """Whole numbers in the given proportions that add up to the total."""
    running = np.cumsum(np.asarray(shares, dtype=float))
    return np.asarray(np.diff(np.rint(total * running / running[-1]), prepend=0), np.int64)


def start_year(land: Land, settings: GrowthSettings) -> int:
    """The year asked for; else that of the last map before the end, or of the last but one."""
    years = land.years
    if settings.start is not None:
        if settings.start not in years:
            raise InputError(f"start = {settings.start} has no map. Choose from {some(years)}.")
        return settings.start
    if settings.end is None:
        return years[-2:][0]
    if settings.end <= years[0]:
        raise InputError(f"end = {settings.end} must come after the first map, of {years[0]}.")
    return max(year for year in years if year < settings.end)


def end_year(land: Land, start: int, settings: GrowthSettings) -> int:
    """The year asked for; else that of the next map, or one period past the last."""
    if settings.end is not None:
        return settings.end
    if later := [year for year in land.years if year > start]:
        return later[0]
    if len(land.years) == 1:
        raise InputError(f"There is only the map of {start}, so give the year to predict (end).")
    return 2 * start - land.years[-2]


def period_years(land: Land, settings: GrowthSettings) -> list[int]:
    """The start year, and the year in which each period ends."""
    start, periods = start_year(land, settings), settings.periods
    end = end_year(land, start, settings)
    if periods > end - start:
        raise InputError(f"{start}–{end} is too short for {periods} periods of a year or more.")
    return [start + (end - start) * period // periods for period in range(periods + 1)]


def find_demand(
    land: Land, start: int, end: int, settings: GrowthSettings, mix: tuple[float, ...]
) -> Demand:
    """The demand asked for; else the observed change in people; else that in cells."""
    if settings.newcomers is not None or settings.new_cells is not None:
        return Demand(settings.newcomers, settings.new_cells, mix)

    def more_people(first: int, last: int) -> float:
        before, after = (land.population[year].values() for year in (first, last))
        return float(
            sum(np.nansum(people, dtype=float) for people in after)
            - sum(np.nansum(people, dtype=float) for people in before)
        )

    def more_cells(first: int, last: int) -> float:
        return float(converted_between(land, first, last).sum())

    # People can be turned into cells only if a density is known by the start year.
    if any(year <= start for year in land.population):
        people, source = _change(sorted(land.population), start, end, more_people, "people")
        if people > 0:
            check_limit(people, MAX_NEWCOMERS, "newcomers", "Choose an earlier end.")
            return Demand(people=people, mix=mix, source=source)
    if len(land.years) == 1:
        raise InputError("With one map there is no observed change. Give newcomers or new_cells.")
    cells, source = _change(land.years, start, end, more_cells, "cells")
    return Demand(cells=cells, mix=mix, source=source)


def _change(
    years: list[int], start: int, end: int, between: Callable[[int, int], float], unit: str
) -> tuple[int, str]:
    """The change from start to end, at the rate of the nearest span of years that has data."""
    if len(years) < 2:
        return 0, ""
    last = min((year for year in years[1:] if year >= end), default=years[-1])
    before = [year for year in years if year < last]
    first = max((year for year in before if year <= start), default=before[0])
    amount = round(between(first, last) * (end - start) / (last - first))
    if (first, last) == (start, end):
        return amount, f"the observed change in {unit}"
    return amount, f"the {first}–{last} rate of change in {unit}"
