"""The nearest segment to a point. It takes a tenth of the time of shapely's tree."""

from typing import NamedTuple

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.spatial.places import z_order
from townlab.spatial.streets import _kernels


class Nearest(NamedTuple):
    segment: Ints  # −1 if none is near enough
    share: Floats  # of the way from the segment's first end to its second
    metres: Floats


class SegmentIndex:
    """A tree of bounding boxes over segments, given as an array of segments × 2 ends × (x, y)."""

    def __init__(self, ends_xy: Floats) -> None:
        self.order = z_order(ends_xy[:, 0] + ends_xy[:, 1])
        self.lines = ends_xy[self.order].reshape(-1, 4)
        size = 1 << max(len(ends_xy) - 1, 0).bit_length()
        self.boxes = np.tile([np.inf, np.inf, -np.inf, -np.inf], (2 * size, 1))
        first, second = self.lines[:, :2], self.lines[:, 2:]
        self.boxes[size : size + len(first)] = np.hstack(
            [np.minimum(first, second), np.maximum(first, second)]
        )
        while size > 1:
            left, right = self.boxes[size : 2 * size : 2], self.boxes[size + 1 : 2 * size : 2]
            self.boxes[size // 2 : size, :2] = np.minimum(left[:, :2], right[:, :2])
            self.boxes[size // 2 : size, 2:] = np.maximum(left[:, 2:], right[:, 2:])
            size //= 2

    def nearest(self, xy: Floats, within_m: float = np.inf, not_its_own: bool = False) -> Nearest:
        """With `not_its_own`, a point passes over the segments that end exactly at it."""
        points = np.array(xy, float, order="C")
        row, share, metres = _kernels.nearest_segments(
            self.boxes, self.lines, points, float(within_m), not_its_own
        )
        return Nearest(np.append(self.order, -1)[row], share, metres)
