"""Candidates or stores, and the points near them, found without a full table of distances."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import check_limit
from townlab.siting._kernels import scan
from townlab.spatial.places import Unit
from townlab.spatial.travel import Travel

TOLERANCE_M = 1e-6  # rounding must not push a point on the radius outside it
MAX_PAIRS = 100_000_000
ROWS_TO_ESTIMATE = 1000
ROUTED_AT_ONCE = 128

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

    @property
    def xy(self) -> Floats:
        """The points in the order in which they were given."""
        xy = np.empty((len(self.x), 2))
        xy[self.rows, 0], xy[self.rows, 1] = self.x, self.y
        return xy

    def around(self, xy: Floats, metres: float) -> Ints:
        """The rows of the points at most `metres` from one place."""
        found = np.empty(len(self.x), dtype=np.int32)
        return found[: scan(self, np.array([xy], float), metres + TOLERANCE_M, found)[0]]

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
        scan(self, np.array(from_xy, float, order="C"), metres + TOLERANCE_M, found)
        entries = np.ones(len(found), dtype=bool), found, starts.astype(np.int32)
        return sparse.csr_array(entries, shape=(len(from_xy), len(self.x)))

    def _counts(self, from_xy: Floats, metres: float) -> Ints:
        nowhere = np.empty(0, dtype=np.int32)
        return scan(self, np.array(from_xy, float, order="C"), metres + TOLERANCE_M, nowhere)


def within(
    from_xy: Floats, to_xy: Floats, metres: float, cure: str, most: int = MAX_PAIRS
) -> Sparse:
    """True where a row of `from_xy` is at most `metres` from a row of `to_xy`."""
    return PointIndex.of(to_xy).within(from_xy, metres, cure, most)


def listed_within(table: Sparse, radius: float) -> Sparse:
    """True where a table of distances or times lists a pair at most `radius` apart."""
    near = table.astype(bool, copy=True)
    near.data = table.data <= radius + TOLERANCE_M  # a listed 0 is near
    near.eliminate_zeros()
    return near


def entries(matrix: Sparse, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The entries of some rows: their place in `rows`, column and value. SciPy's way is slower."""
    starts = matrix.indptr[rows]
    counts = matrix.indptr[rows + 1] - starts
    which = np.arange(len(rows)).repeat(counts)
    at = np.arange(len(which)) + (starts + counts - counts.cumsum())[which]
    return which, matrix.indices[at], matrix.data[at]


def without_diagonal(matrix: Sparse) -> Sparse:
    """A table of places against themselves, without each place's entry for itself."""
    return (sparse.triu(matrix, 1) + sparse.tril(matrix, -1)).tocsr()


@dataclass(frozen=True, eq=False)
class Places:
    """Candidates or stores, and the trips from demand points to them.

    `metres` or `minutes` holds the city's table: a row for each place, a column for each demand
    point. Without one, `travel` measures any trip. Every radius and distance here is in `unit`.
    """

    ids: NDArray[Any] = field(default_factory=lambda: np.empty(0, dtype=object))
    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))
    metres: Sparse | None = None
    minutes: Sparse | None = None
    travel: Travel = field(default_factory=Travel)
    unit: Unit = "metres"

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def listed(self) -> Sparse | None:
        """The city's table, in either unit. None for straight lines and streets."""
        return self.metres if self.minutes is None else self.minutes

    @property
    def is_straight(self) -> bool:
        return self.listed is None and self.travel.is_straight

    def take(self, rows: Ints) -> Self:
        """Some of the places."""
        metres, minutes = (None if t is None else t[rows] for t in (self.metres, self.minutes))
        return replace(self, ids=self.ids[rows], xy=self.xy[rows], metres=metres, minutes=minutes)

    def at(self, ids: NDArray[Any], xy: Floats) -> Self:
        """Other places, to which people travel in the same way. They are in no table."""
        return replace(self, ids=ids, xy=xy, metres=None, minutes=None)

    def reach(self, demand: PointIndex, radius: float) -> Sparse:
        """Places × demand points, true within the radius. N_i of equation 8."""
        if self.listed is not None:
            return listed_within(self.listed, radius)
        if not self.is_straight:
            return self._routed_reach(demand.xy, radius)
        cure = "Use a smaller radius_m, a larger cell_m, or fewer candidates."
        return demand.within(self.xy, radius, cure)

    def _routed_reach(self, demand_xy: Floats, radius: float) -> Sparse:
        """`Travel.within` without the values, which would take most of the memory."""
        found, count = [np.empty((2, 0), np.int32)], 0
        for points, places, values in self.travel.blocks(demand_xy, self.xy, radius, self.unit):
            place, point = np.nonzero((values <= radius + TOLERANCE_M).T)
            found.append(np.array([places[place], points[point]], np.int32))
            count += len(place)
            cure = "Use a smaller radius, a larger cell_m, or fewer candidates."
            check_limit(count, MAX_PAIRS // 2, "pairs of a site and a point in reach", cure)
        pairs, found = np.hstack(found), []
        return sparse.csr_array((np.ones(count, bool), pairs), shape=(len(self), len(demand_xy)))

    def each_reach(self, demand: PointIndex, radius: float) -> Iterator[Ints]:
        """The demand points of one place after another, without holding all the pairs."""
        if self.is_straight:
            yield from (demand.around(xy, radius) for xy in self.xy)
            return
        for first in range(0, len(self), ROUTED_AT_ONCE):
            reach = self.take(np.arange(len(self))[first:][:ROUTED_AT_ONCE]).reach(demand, radius)
            yield from np.split(reach.indices, reach.indptr[1:])[:-1]

    def covered(self, demand: PointIndex, radius: float) -> Mask:
        """The demand points within the radius of any of the places."""
        if self.travel.streets is not None:  # one search serves all the places
            return self.nearest(demand.xy)[0] <= radius + TOLERANCE_M
        covered = np.zeros(len(demand.x), dtype=bool)
        for points in self.each_reach(demand, radius):
            covered[points] = True
        return covered

    def nearest(self, demand_xy: Floats) -> tuple[Floats, Ints]:
        """For each demand point, the distance to the nearest place (inf if none) and its row."""
        if self.listed is None:
            return self.travel.nearest(demand_xy, self.xy, self.unit)
        away, rows = np.full(len(demand_xy), np.inf), np.full(len(demand_xy), -1)
        listed = self.listed.tocoo()
        order = np.argsort(listed.data, kind="stable")
        points, first = np.unique(listed.col[order], return_index=True)
        away[points], rows[points] = listed.data[order][first], listed.row[order][first]
        return away, rows

    def distances(self, demand_xy: Floats) -> Floats:
        """Places × demand points. It is inf where there is no route, or the table lists none."""
        if self.is_straight:
            return np.asarray(cdist(self.xy, demand_xy))
        if self.listed is None:
            return np.ascontiguousarray(self.travel.matrix(demand_xy, self.xy, self.unit).T)
        listed, table = self.listed.tocoo(), np.full(self.listed.shape, np.inf)
        table[listed.row, listed.col] = listed.data
        return table
