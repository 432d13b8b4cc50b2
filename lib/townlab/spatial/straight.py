"""Straight lines."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, Ints, blocks
from townlab.spatial.places import in_box, z_order

ORIGINS_AT_ONCE = 1024


def fill_straight(out: Floats, from_xy: Floats, to_xy: Floats, factor: float) -> None:
    """Write `factor` times the metres between each two places into `out`."""
    for rows in blocks(*out.shape):
        out[rows] = cdist(from_xy[rows], to_xy)
    out *= factor


def straight_blocks(
    from_xy: Floats, to_xy: Floats, limit_m: float
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Groups of neighbouring origins, the destinations around each group, and their metres."""
    order = z_order(from_xy)
    for group in np.split(order, np.arange(ORIGINS_AT_ONCE, len(order), ORIGINS_AT_ONCE)):
        near = in_box(to_xy, from_xy[group], limit_m)
        for rows in blocks(len(group), len(near)):
            yield group[rows], near, cdist(from_xy[group[rows]], to_xy[near])
