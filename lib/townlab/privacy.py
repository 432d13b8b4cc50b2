"""The pooling rule, which every output that may be shared follows.

No figure describes fewer than `LEAST_PEOPLE` individuals, and no output places an individual more
exactly than a hexagon.
"""

import numpy as np

from townlab.arrays import Floats, Ints

LEAST_PEOPLE = 5
HEXAGON_M = 500.0  # from side to side

# From a hexagon's two whole-number coordinates to its centre, in widths. Corners point north.
HEXAGON_AXES = np.array([[1, 0], [0.5, np.sqrt(3) / 2]])


def hexagon_of(xy: Floats, width_m: float = HEXAGON_M) -> Ints:
    """The coordinates of the hexagon under each point, which is the one with the nearest centre."""
    place = xy / width_m
    corners = np.floor(place @ np.linalg.inv(HEXAGON_AXES))[:, None]
    corners = corners + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    nearest = ((corners @ HEXAGON_AXES - place[:, None]) ** 2).sum(axis=2).argmin(axis=1)
    return np.asarray(corners[np.arange(len(xy)), nearest], dtype=np.int64)


def hexagon_centres(xy: Floats, width_m: float = HEXAGON_M) -> Floats:
    """Each point moved to the centre of its hexagon."""
    return np.asarray(hexagon_of(xy, width_m) @ HEXAGON_AXES * width_m)
