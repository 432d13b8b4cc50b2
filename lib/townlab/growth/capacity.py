"""How many newcomers each cell can take (equations 6 to 8)."""

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Layer, Mask
from townlab.city.grid import Grid
from townlab.city.land import Land
from townlab.growth.drivers import people_of

NEAREST = 4


def spare_room(people: Layer, vacancy: float) -> NDArray[np.int32]:
    """R = residents · vacancy, on residential land (equation 6), in whole people.

    Rounding the running total keeps the city's sum, where rounding each cell would lose all the
    room in thinly peopled ones.
    """
    total = np.floor(np.cumsum(people, dtype=float) * vacancy + 0.5)
    return np.asarray(np.diff(total, prepend=0), np.int32).reshape(people.shape)


def nearby_density(people: Layer, homes: Mask, sites: Mask, grid: Grid) -> Layer:
    """At each site, the mean population of the four nearest inhabited homes (equation 7)."""
    from scipy.spatial import KDTree

    inhabited = np.flatnonzero(homes & (people > 0))
    counts = people.ravel()[inhabited]
    density = np.zeros(grid.shape, np.float32)
    tree = KDTree(grid.centres(inhabited), balanced_tree=False, compact_nodes=False)
    ranks = list(range(1, min(NEAREST, len(inhabited)) + 1))
    nearest = tree.query(grid.centres(np.flatnonzero(sites)), k=ranks)[1]
    density[sites] = counts[nearest].mean(axis=1)
    return density


def people_per_cell(land: Land) -> Layer | None:
    """The people in each home cell, and the density near each site; None with no population."""
    if (people := people_of(land)) is None:
        return None
    homes, sites = land.is_residential(land.years[-1]), land.is_convertible(land.years[-1])
    present = np.where(homes, np.nansum(people, axis=0), np.float32(0))
    return present + nearby_density(present, homes, sites, land.grid)


def new_room(density: Layer, vacancy: float) -> NDArray[np.int32]:
    """R = nearby density · (1 − vacancy), on land yet to be built (equation 8); at least one."""
    return np.maximum(np.rint(density * (1 - vacancy)), 1).astype(np.int32)
