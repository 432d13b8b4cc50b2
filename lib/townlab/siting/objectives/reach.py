"""Coverage as a `Table`, for the solvers that take a budget, closing or capacities."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints, Mask
from townlab.siting.data import grouping
from townlab.siting.data.places import Places, Sparse
from townlab.siting.objectives._kernels import Table
from townlab.siting.objectives.measured import Measure
from townlab.siting.objectives.tabled import Tabled, common_divisor


class Reach(Tabled):
    """A site's value is 1 for the points within the radius, and 0 for the others."""

    name = "coverage"

    def keeping(self, kept: Ints | None = None) -> Self:
        return type(self)(self.geography, kept=kept, closing=kept is None)

    @property
    def measure(self) -> Measure:
        return Measure("coverage", "of demand", 1 / self.geography.settings.coverage_weight)

    @cached_property
    def weight(self) -> Floats:
        g = self.geography
        is_open = ~self.covered(self.required) & self.in_any_reach
        return g.demand / g.demand.sum() / self.measure.per_reward * is_open

    @cached_property
    def in_any_reach(self) -> Mask:
        return np.bincount(self._reach.indices, minlength=len(self.geography.demand)) > 0

    def covered(self, stores: Places) -> Mask:
        """By the kept stores and these new ones."""
        g = self.geography
        return g.covered_by(g.own.take(self.kept)) | g.covered_by(stores)

    def values_among(self, points: Ints) -> Callable[[Ints], Floats]:
        reach = self._reach[:, points]
        return lambda sites: np.asarray(reach[sites].toarray(), dtype=float)

    def whole(self, sites: Ints, most_pairs: float = np.inf) -> Table | None:
        """Points that the same sites cover become one, which changes no plan's value."""
        reach, demand = self._reach[sites], self.geography.demand
        points, weight = grouping.merge_alike(reach, self.weight)
        if len(sites) * len(points) > most_pairs:
            return None
        step = common_divisor(demand) / float(demand.sum()) / self.measure.per_reward
        return self.table(reach[:, points].toarray().astype(float), weight, step)

    @cached_property
    def _reach(self) -> Sparse:
        g = self.geography
        if not self.closing:
            return g.reach
        return sparse.vstack([g.reach, g.own.reach(g.demand_index, g.radius)], format="csr")
