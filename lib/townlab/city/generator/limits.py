"""The sizes that the generator accepts. Anything else is refused before work starts."""

from collections.abc import Sequence
from numbers import Integral

from townlab.errors import InputError, check_limit

MAX_CUSTOMERS, MAX_WEEKS, MAX_TRIPS = 5_000_000, 5_200, 200_000_000


def check_range(name: str, value: float, least: float, most: float) -> None:
    """Refuse a size outside its range, or one that is not a number."""
    if not least <= value <= most:
        raise InputError(f"{name} must be from {least:,.0f} to {most:,.0f}, not {value:,}.")


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse a count outside its range, or one with a fraction."""
    if not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    check_range(name, int(value), least, most)


def check_cells(name: str, cell_m: float, area_km2: float, limit: int) -> None:
    """Refuse cells too small to fit in memory, or so large that the city has hardly any."""
    check_range(name, cell_m, 1, 500 * area_km2**0.5)
    cure = f"Use a larger {name} or a smaller area."
    check_limit(area_km2 * 1e6 / cell_m**2, limit, f"cells of {cell_m:g} m", cure)


def check_history(years: Sequence[int], newcomers: int, people: float) -> None:
    """Refuse years out of order, and growth that leaves nobody for the first map."""
    if not 2 <= len(years) <= 20 or list(years) != sorted(set(years)):
        raise InputError(f"years must be 2 to 20 different years in order, not {list(years)}.")
    for year in years:
        check_count("each of years", year, 0, 9999)
    check_range("newcomers", newcomers, 0, people)
    if newcomers * (len(years) - 1) >= people:
        raise InputError(
            f"{newcomers:,} newcomers in each of {len(years) - 1} periods do not fit a city that "
            f"ends with {people:,.0f} people. Ask for more people or fewer newcomers."
        )
