"""Whether a city's streets can be routed on, and the notes that say how well they reach people."""

import numpy as np

from townlab.arrays import Floats
from townlab.city.city import City, coordinates
from townlab.errors import InputError
from townlab.spatial.residents import spread_over_zones
from townlab.spatial.streets.network import Streets
from townlab.spatial.streets.segments import GAP_M
from townlab.spatial.streets.speeds import OFF_STREET_KMH

SAMPLE_POINTS = 10_000
LEAST_MAIN_SHARE = 0.5  # of the length
MOST_LEG_M = 500.0  # for the median resident
# A town with little street for each resident is dense, so its people live close to a street.
# If they do not, the file lacks the minor streets.
DENSE_M_PER_PERSON, DENSE_LEG_M, TOWN_M = 2.0, 60.0, 50_000.0
CURE = (
    "Give [roads] a file with every street (townlab new --osm PLACE --streets gets one), or use "
    "--travel straight."
)


def checked_notes(streets: Streets, city: City) -> list[str]:
    """What routing assumes and mends here. Streets that would give wrong routes are refused."""
    main_m = streets.length_m[streets.is_main].sum()
    if (share := main_m / streets.length_m.sum()) < LEAST_MAIN_SHARE:
        raise InputError(
            f"[roads] is too broken up to {streets.way} on: only {share:.0%} of its length is "
            f"connected. Lines must share a vertex, or end within {GAP_M:g} m of each other"
            + (", and one-way streets must lead back" if (streets.kmh == 0).any() else "")
            + f". {CURE}"
        )
    notes = list(streets.notes)
    if streets.networks > 1:
        notes.append(
            f"[roads] has {streets.networks} large parts that do not all reach each other."
        )
    beside = []
    if (homes := _homes(city)) is not None:
        xy, people = homes
        joined = streets.join(xy)
        leg_m = float(np.quantile(joined.leg_m, 0.5, weights=people, method="inverted_cdf"))
        notes += _notes_on_legs(streets, leg_m, main_m, float(people.sum()))
        if stray := np.average(streets.is_beside_a_fragment(joined), weights=people):
            beside.append(f"{stray:.1%} of people" if stray >= 0.001 else "under 0.1% of people")
    for name in ("stores", "candidates"):
        layer = getattr(city, name)
        xy = np.empty((0, 2)) if layer is None else coordinates(layer)
        joined = streets.join(xy)
        if count := streets.is_beside_a_fragment(joined).sum():
            beside.append(f"{count:,} of the {name}")
        if count := (joined.leg_m > MOST_LEG_M).sum():
            notes.append(f"Over {MOST_LEG_M:g} m from any street: {count:,} of the {name}.")
    if not streets.is_main.all():
        notes.append(
            f"{(~streets.is_main).sum():,} segments of [roads] ({1 - share:.1%} of its length) are "
            "stray fragments or one-way traps. A place beside one joins the main network instead"
            + (f": {', '.join(beside)}." if beside else ".")
        )
    return notes


def _homes(city: City) -> tuple[Floats, Floats] | None:
    """A sample of the places where people live, and the people at each."""
    if city.population is not None and city.population["count"].sum() > 0:
        xy, people, _ = spread_over_zones(city.population, SAMPLE_POINTS)
        return xy, people
    if city.customers is not None and len(xy := coordinates(city.customers)):
        return xy, np.ones(len(xy))
    return None


def _notes_on_legs(streets: Streets, leg_m: float, main_m: float, people: float) -> list[str]:
    fact = f"half of the people live over {leg_m:,.0f} m from a connected street"
    if leg_m > MOST_LEG_M:
        raise InputError(f"[roads] is too sparse to route on: {fact}. {CURE}")
    speed = f" at {OFF_STREET_KMH:g} km/h" if streets.way == "drive" else ""
    notes = [
        f"A trip starts and ends with a straight leg{speed} to the nearest street, which is "
        f"{leg_m:,.0f} m for the median resident."
    ]
    if TOWN_M < main_m < DENSE_M_PER_PERSON * people and leg_m > DENSE_LEG_M:
        fact = f"it has {main_m / people:.1f} m of street for each resident, and {fact}"
        if streets.way == "walk":
            raise InputError(
                f"[roads] is too sparse to walk on. It seems to hold only main roads: {fact}. "
                f"{CURE}"
            )
        notes.append(f"[roads] seems to hold only main roads, so short trips are too long: {fact}.")
    return notes
