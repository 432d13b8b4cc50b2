"""Candidates or stores, and the points near them, found without a full table of distances."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import check_limit
from townlab.siting._kernels import scan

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


def listed_within(metres_by_road: Sparse, metres: float) -> Sparse:
    """True where a table of network distances lists a pair at most `metres` apart."""
    near = metres_by_road.astype(bool, copy=True)
    near.data = metres_by_road.data <= metres + TOLERANCE_M  # a listed 0 is near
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
    """Candidates or stores. `metres` holds network distances, a row for each, to demand points."""

    ids: NDArray[Any] = field(default_factory=lambda: np.empty(0, dtype=object))
    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))
    metres: Sparse | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints) -> Self:
        """Some of the places."""
        metres = None if self.metres is None else self.metres[rows]
        return type(self)(self.ids[rows], self.xy[rows], metres)

    def reach(self, demand: PointIndex, radius_m: float) -> Sparse:
        """Places × demand points, true within the radius. N_i of equation 8."""
        if self.metres is not None:
            return listed_within(self.metres, radius_m)
        cure = "Use a smaller radius_m, a larger cell_m, or fewer candidates."
        return demand.within(self.xy, radius_m, cure)

    def each_reach(self, demand: PointIndex, radius_m: float) -> Iterator[Ints]:
        """The demand points of one place after another, without holding all the pairs."""
        if self.metres is None:
            return (demand.around(xy, radius_m) for xy in self.xy)
        reach = listed_within(self.metres, radius_m)
        return iter(np.split(reach.indices, reach.indptr[1:])[:-1])

    def covered(self, demand: PointIndex, radius_m: float) -> Mask:
        """The demand points within the radius of any of the places."""
        covered = np.zeros(len(demand.x), dtype=bool)
        for points in self.each_reach(demand, radius_m):
            covered[points] = True
        return covered

    def nearest(self, demand_xy: Floats) -> tuple[Floats, Ints]:
        """For each demand point, the metres to the nearest place (inf if none) and its row."""
        metres, rows = np.full(len(demand_xy), np.inf), np.full(len(demand_xy), -1)
        if self.metres is not None:
            listed = self.metres.tocoo()
            order = np.argsort(listed.data, kind="stable")
            points, first = np.unique(listed.col[order], return_index=True)
            metres[points], rows[points] = listed.data[order][first], listed.row[order][first]
        elif len(self):
            metres, rows = KDTree(self.xy).query(demand_xy)
        return metres, rows

    def distances(self, demand_xy: Floats) -> Floats:
        """Places × demand points, in metres. A pair that the network does not list is inf."""
        if self.metres is None:
            return np.asarray(cdist(self.xy, demand_xy))
        listed, table = self.metres.tocoo(), np.full(self.metres.shape, np.inf)
        table[listed.row, listed.col] = listed.data
        return table
