"""Coverage: the share of demand within the radius of one of our stores (equations 6 and 8)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import check_limit
from townlab.siting import _kernels, equations
from townlab.siting._kernels import Links
from townlab.siting.data import grouping
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places, PointIndex, Sparse

FEW_PAIRS = 50_000  # of a site and a demand point in reach: so few that grouping would save nothing
MAX_GROUPED_PAIRS = 2_000_000_000  # these are counted, but never all held at once
MOST_MERGED_PAIRS, MOST_MERGED_WORK = 10_000_000, 10_000  # the work is points read in an episode


class SeenDemand(NamedTuple):
    """Demand as a search sees it: the points themselves, groups of them, or the paper's cells."""

    xy: Floats
    weight: Floats  # the reward for covering each; 0 if an existing or required store does
    covers: Links  # site → points
    covered_by: Links  # point → sites


class Coverage:
    """The paper's objective. See `Objective` for its methods."""

    name = "coverage"
    has_quick_gains = True

    def __init__(self, geography: Geography) -> None:
        self.geography = geography

    def track(self, episodes: int) -> "CoverageTracker":
        return CoverageTracker(self, episodes)

    def value(self, picks: Ints) -> float:
        return _kernels.covered_weight(self.seen.covers, self.seen.weight, picks)

    def reward(self, stores: Places, added_coverage: float) -> float:
        if (paper := self.geography.paper_grid) is not None:  # its reward counts whole cells
            added_coverage = paper.added_coverage(paper.covered_by(stores))
        weight = self.geography.settings.coverage_weight
        return float(equations.coverage_reward(np.array(added_coverage), 1, weight))

    def measures(self, stores: Places) -> dict[str, float]:
        return {}

    @property
    def open_weight(self) -> Floats:
        """The reward for covering each demand point that no existing or required store covers."""
        return _open_weight(self.geography)

    @cached_property
    def groups(self) -> grouping.Groups | None:
        """Squares of demand. None if demand points are few, or with `points` or `cell_centres`."""
        geography, s = self.geography, self.geography.settings
        if geography.paper_grid is not None or (s.points and not geography.has_zones):
            return None
        pairs = geography.pairs(geography.candidates)
        cure = "Use a smaller radius_m, a larger cell_m, or fewer candidates."
        check_limit(pairs, MAX_GROUPED_PAIRS, "pairs of a site and a point in reach", cure)
        groups = grouping.by_square(geography.demand_xy, self.open_weight, geography.reach_m)
        saves_little = pairs <= FEW_PAIRS or len(groups.weight) > 0.7 * groups.members.nnz
        return None if saves_little and not geography.has_zones else groups

    @cached_property
    def seen(self) -> SeenDemand:
        geography = self.geography.paper_grid or self.geography
        if self.groups is None:
            xy, weight, reach = geography.demand_xy, _open_weight(geography), geography.reach
            if not weight.all():
                reach = reach.copy()
                reach.data = (weight > 0)[reach.indices]
                reach.eliminate_zeros()
        elif (merged := self._merged()) is not None:
            xy, weight, reach = merged
        else:
            xy, weight, _ = self.groups
            reach = geography.candidates.reach(PointIndex.of(xy), geography.radius)
        return SeenDemand(xy, weight, Links.of(reach), Links.of(reach.T.tocsr()))

    def _merged(self) -> tuple[Floats, Floats, Sparse] | None:
        """For GeoPPO, whose plan no search refines: points that the same sites cover, as one.

        That is exact, where squares can misjudge a small plan by 1%. None if it is too slow.
        """
        g, s = self.geography, self.geography.settings
        is_ours = s.method == "geoppo" and s.coverage_channels
        if not is_ours or g.pairs(g.candidates) > MOST_MERGED_PAIRS:
            return None
        points, weight = grouping.merge_alike(g.reach, self.open_weight)
        reach = g.reach[:, points]
        is_quick = reach.nnz * s.stores <= MOST_MERGED_WORK * len(g.candidates)
        return (g.demand_xy[points], weight, reach) if is_quick else None

    @cached_property
    def first_gains(self) -> Floats:
        """What each candidate would add as the first pick."""
        return _kernels.weight_in_reach(self.seen.covers, self.seen.weight)


class CoverageTracker:
    """See `Tracker`. A new store lowers only the gains of the sites that share demand with it."""

    def __init__(self, coverage: Coverage, episodes: int) -> None:
        self.coverage = coverage
        self.earned: Floats = np.zeros(episodes)
        self.covered: Mask = np.zeros((episodes, len(coverage.seen.weight)), dtype=bool)
        self._gains = np.tile(coverage.first_gains, (episodes, 1))

    def open(self, episodes: Ints, sites: Ints) -> Floats:
        _, weight, covers, covered_by = self.coverage.seen
        state = self.covered, self._gains
        added = _kernels.cover(covers, covered_by, weight, episodes, sites, *state)
        self.earned[episodes] += added
        return added

    def gains(self, legal: Mask) -> Floats:
        return self._gains

    def estimated_gains(self) -> Floats:
        return self._gains

    def uncovered_shares(self) -> Floats:
        return self._gains / (self.coverage.first_gains + 1e-9)

    def unmet(self) -> tuple[Floats, Floats]:
        return self.coverage.seen.xy, self.coverage.seen.weight * ~self.covered[0]


def _open_weight(geography: Geography) -> Floats:
    required = geography.candidates.take(geography.required)
    taken = geography.already_covered | geography.covered_by(required)
    demand, s = geography.demand, geography.settings
    return equations.coverage_reward(demand, float(demand.sum()), s.coverage_weight) * ~taken
