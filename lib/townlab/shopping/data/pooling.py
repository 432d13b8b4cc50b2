"""How store choice keeps the pooling rule of `townlab.privacy`."""

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE, hexagon_centres


def map_width(hexagon_m: float) -> float:
    """The width of the hexagons that may be shown."""
    return max(hexagon_m, HEXAGON_M)


def coarse_places(xy: Floats, hexagon_m: float) -> Floats:
    """Homes moved to the centres of the maps' hexagons.

    Wider hexagons are made of whole standard ones. Otherwise two results with different widths
    would place a home in the overlap of two hexagons.
    """
    if np.isnan(xy[:1]).any():  # the homes are not known
        return xy
    return hexagon_centres(hexagon_centres(xy), map_width(hexagon_m))


def describes_individuals(people: int) -> bool:
    """Whether a figure about this many people would describe individuals."""
    return 0 < people < LEAST_PEOPLE


def shown_groups(sizes: Ints) -> Mask:
    """The groups whose figures may be shown together with the total.

    The total less the shown groups gives the hidden ones together, so they too must be enough.
    """
    shown = sizes >= LEAST_PEOPLE
    if describes_individuals(int(sizes[~shown].sum())) and shown.any():
        shown[np.flatnonzero(shown)[sizes[shown].argmin()]] = False
    return shown


def check_enough(customers: int) -> None:
    """Refuse to report or store a run that would describe individuals."""
    if customers < LEAST_PEOPLE:
        raise InputError(
            f"This run has {customers} customers, and a result or a policy must pool at least "
            f"{LEAST_PEOPLE} so that it describes no individual. Simulate more, or use a larger "
            "log. A `Simulation` can step a market of any size."
        )
