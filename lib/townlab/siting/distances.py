"""Which points are near which, found without ever building the full table of distances."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from townlab.arrays import Floats, Ints
from townlab.errors import check_limit

TOLERANCE_M = 1e-6  # rounding must not push a point on the radius outside it
MAX_PAIRS = 100_000_000
ROWS_TO_ESTIMATE = 1000

type Sparse = Any  # a scipy.sparse.csr_array


class PointIndex(NamedTuple):
    """Points in bands from south to north, each sorted from west to east.

    Listing the points in a circle takes a tenth of the time that it takes with a k-d tree.
    """

    x: Floats
    y: Floats
    rows: Ints  # where each point stood before sorting
    south: Floats  # of each band
    north: Floats
    band_size: int

    @classmethod
    def of(cls, xy: Floats) -> "PointIndex":
        size = 2 * math.isqrt(len(xy)) + 1
        rows = np.argsort(xy[:, 1])
        bands = [rows[start : start + size] for start in range(0, len(xy), size)]
        south, north = (np.array([xy[band[end], 1] for band in bands], float) for end in (0, -1))
        for band in bands:
            band[:] = band[np.argsort(xy[band, 0])]
        x, y = (xy[rows, axis].astype(float) for axis in (0, 1))
        return cls(x, y, rows.astype(np.int32), south, north, size)

    def around(self, xy: Floats, metres: float) -> Ints:
        """The rows of the points at most `metres` from one place."""
        found = np.empty(len(self.x), dtype=np.int32)
        return found[: _scan(self, np.array([xy], float), metres + TOLERANCE_M, found)[0]]

    def pairs(self, from_xy: Floats, metres: float) -> float:
        """About how many entries `within` would have, found quickly."""
        some = from_xy[:: max(1, len(from_xy) // ROWS_TO_ESTIMATE)]
        return float(self._counts(some, metres).sum() * len(from_xy) / max(len(some), 1))

    def within(self, from_xy: Floats, metres: float, cure: str, most: int = MAX_PAIRS) -> Sparse:
        """True where a row of `from_xy` is at most `metres` from one of the points."""
        if len(from_xy) > ROWS_TO_ESTIMATE:
            check_limit(self.pairs(from_xy, metres), most, f"pairs within {metres:,.0f} m", cure)
        starts = np.r_[0, self._counts(from_xy, metres).cumsum()]
        check_limit(starts[-1], most, f"pairs within {metres:,.0f} m", cure)
        found = np.empty(starts[-1], dtype=np.int32)
        _scan(self, np.array(from_xy, float, order="C"), metres + TOLERANCE_M, found)
        entries = np.ones(len(found), dtype=bool), found, starts.astype(np.int32)
        return sparse.csr_array(entries, shape=(len(from_xy), len(self.x)))

    def _counts(self, from_xy: Floats, metres: float) -> Ints:
        nowhere = np.empty(0, dtype=np.int32)
        return _scan(self, np.array(from_xy, float, order="C"), metres + TOLERANCE_M, nowhere)


def within(
    from_xy: Floats, to_xy: Floats, metres: float, cure: str, most: int = MAX_PAIRS
) -> Sparse:
    """True where a row of `from_xy` is at most `metres` from a row of `to_xy`."""
    return PointIndex.of(to_xy).within(from_xy, metres, cure, most)


def listed_within(metres_by_road: Sparse, metres: float) -> Sparse:
    """True where a table of network distances lists a pair at most `metres` apart."""
    near = metres_by_road.astype(bool, copy=True)
    near.data = metres_by_road.data <= metres + TOLERANCE_M  # a listed 0 is near
    near.eliminate_zeros()
    return near


@njit(cache=True, nogil=True)
def _scan(index: PointIndex, from_xy: Floats, metres: float, found: Ints) -> Ints:
    """Count the points near each place, and list them in `found` if it has room."""
    counts, total = np.zeros(len(from_xy), dtype=np.int64), 0
    for place in range(len(from_xy)):
        x, y, before = from_xy[place, 0], from_xy[place, 1], total
        first = np.searchsorted(index.north, y - metres)
        for band in range(first, np.searchsorted(index.south, y + metres, side="right")):
            away = max(index.south[band] - y, y - index.north[band], 0.0)
            half_chord = math.sqrt(max(metres**2 - away**2, 0.0))
            start = band * index.band_size
            end = min(start + index.band_size, len(index.x))
            for k in range(start + np.searchsorted(index.x[start:end], x - half_chord), end):
                if index.x[k] > x + half_chord:
                    break
                if (index.x[k] - x) ** 2 + (index.y[k] - y) ** 2 <= metres**2:
                    if total < len(found):
                        found[total] = index.rows[k]
                    total += 1
        counts[place] = total - before
    return counts
