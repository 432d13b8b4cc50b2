"""Demand as a search sees it: fewer points than the scorer has, so that each try is quick."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from townlab.arrays import Floats, Ints
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Sparse
from townlab.spatial.places import z_order

GROUPS_PER_RADIUS = 6
PAIRS_AT_ONCE = 4_000_000


class Groups(NamedTuple):
    """Demand points taken together. Covering a group's x and y counts as covering all of it."""

    xy: Floats
    weight: Floats
    members: Sparse  # demand points × groups: each point's share of its group's weight


def by_square(xy: Floats, weight: Floats, radius_m: float) -> Groups:
    """The weight in each square of a sixth of the radius, at its centre of gravity."""
    points = np.flatnonzero(weight)
    column, row = np.floor(xy[points] * (GROUPS_PER_RADIUS / radius_m)).astype(np.int64).T
    group = pd.factorize(row * 2**32 + column, sort=True)[0]
    total = np.bincount(group, weight[points]).astype(float)
    entries = weight[points] / total[group], (points.astype(np.int32), group.astype(np.int32))
    members = sparse.csr_array(entries, shape=(len(xy), len(total)))
    return Groups(members.T @ xy, total, members)


def shares_covered(geography: Geography, groups: Groups) -> Sparse:
    """Candidates × groups: the share of each group that a store there would really cover."""
    sites, index, radius = geography.candidates, geography.demand_index, geography.radius
    count = min(len(sites), 1 + int(geography.pairs(sites) // PAIRS_AT_ONCE))
    order = z_order(sites.xy)  # routes to sites that are near each other are found together
    shares = [
        sites.take(piece).reach(index, radius) @ groups.members
        for piece in np.array_split(order, count)
    ]
    return sparse.vstack(shares, format="csr")[np.argsort(order)]


def merge_alike(reach: Sparse, weight: Floats) -> tuple[Ints, Floats]:
    """Merge the points that the same sites cover. Returns the first of each, and the sums.

    Each site gets a random 64-bit number, and a point's key is the sum of its sites' numbers.
    """
    numbers = np.random.default_rng(0).integers(2**64, size=reach.shape[0], dtype=np.uint64)
    signature = reach.T @ numbers
    points = np.flatnonzero((signature != 0) & (weight > 0))
    group = pd.factorize(signature[points])[0]
    first = np.unique(group, return_index=True)[1]
    return points[first], np.bincount(group, weight[points]).astype(float)
