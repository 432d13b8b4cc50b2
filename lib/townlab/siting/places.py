"""Candidates or stores, and the demand points that they reach."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask
from townlab.siting.distances import PointIndex, Sparse, listed_within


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
        """The demand points of one place after another, which needs no room for all the pairs."""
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
