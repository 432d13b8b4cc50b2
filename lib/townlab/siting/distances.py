"""Which points are near which, found without ever building the full table of distances."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from townlab.arrays import Floats
from townlab.errors import check_limit

TOLERANCE_M = 1e-6  # rounding must not push a point on the radius outside it
MAX_PAIRS = 100_000_000
PAIRS_AT_ONCE = 2_000_000

type Sparse = Any  # a scipy.sparse.csr_array


def within(
    from_xy: Floats, to_xy: Floats, metres: float, cure: str, most: int = MAX_PAIRS
) -> Sparse:
    """True where a row of `from_xy` is at most `metres` from a row of `to_xy`."""
    if not len(from_xy) or not len(to_xy):
        return sparse.csr_array((len(from_xy), len(to_xy)), dtype=bool)
    tree, limit = KDTree(to_xy), metres + TOLERANCE_M
    pairs = len(from_xy) * len(to_xy)
    if pairs > PAIRS_AT_ONCE:
        # Every so-manyth row tells the size well enough to refuse a huge job at once.
        sample = from_xy[:: max(1, len(from_xy) // 2000)]
        pairs = int(KDTree(sample).count_neighbors(tree, limit) * len(from_xy) / len(sample))
        check_limit(pairs, most, f"pairs within {metres:,.0f} m", cure)
    blocks = []
    for xy in np.array_split(from_xy, min(len(from_xy), 1 + pairs // PAIRS_AT_ONCE)):
        found = KDTree(xy).sparse_distance_matrix(tree, limit, output_type="ndarray")
        where = found["i"].astype(np.int32), found["j"].astype(np.int32)
        entries = np.ones(len(found), dtype=bool), where
        blocks.append(sparse.csr_array(entries, shape=(len(xy), len(to_xy))))
    return sparse.vstack(blocks, format="csr")


def listed_within(metres_by_road: Sparse, metres: float) -> Sparse:
    """True where a table of network distances lists a pair at most `metres` apart."""
    near = metres_by_road.astype(bool, copy=True)
    near.data = metres_by_road.data <= metres + TOLERANCE_M  # a listed 0 is near
    near.eliminate_zeros()
    return near
