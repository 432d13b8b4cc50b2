"""Straight lines."""

from scipy.spatial.distance import cdist

from townlab.arrays import Floats, blocks


def fill_straight(out: Floats, from_xy: Floats, to_xy: Floats, factor: float) -> None:
    """Write `factor` times the metres between each two places into `out`."""
    for rows in blocks(*out.shape):
        out[rows] = cdist(from_xy[rows], to_xy)
    out *= factor
