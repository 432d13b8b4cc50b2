"""The one objective that every method maximises, as plain arrays that numba can read.

    value = Σ weight of covered points + Σ bonus of chosen sites + Σ reward of chosen pairs

That is equation 11 summed over an episode. Existing and required stores are folded in
beforehand, so a solver only ever sees the choices that are still open.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError, check_limit, some
from townlab.siting import equations, grouping
from townlab.siting.distances import PointIndex, Sparse, within

if TYPE_CHECKING:
    from townlab.siting.problem import Problem

FEW_PAIRS = 50_000  # of a site and a demand point in reach: so few that grouping would save nothing
MAX_GROUPED_PAIRS = 2_000_000_000  # these are counted, but never all held at once
MAX_UNGROUPED_PAIRS = 20_000_000


class Links(NamedTuple):
    """A sparse table: row r is linked to `items[starts[r] : starts[r + 1]]`."""

    starts: NDArray[np.uint32]  # unsigned, which spares numba a test for negative indices
    items: NDArray[np.uint32]

    @classmethod
    def of(cls, matrix: Sparse) -> "Links":
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32))

    def matrix(self, columns: int) -> Sparse:
        """The same table for SciPy."""
        ones = np.ones(len(self.items), dtype=np.float32)
        parts = ones, self.items.view(np.int32), self.starts.view(np.int32)
        return sparse.csr_array(parts, shape=(len(self.starts) - 1, columns))


class Objective(NamedTuple):
    picks: int  # stores still to place
    weight: Floats  # the reward for covering each demand point; 0 if it is covered already
    bonus: Floats  # the reward for each site itself
    allowed: Mask
    covers: Links  # site → demand points
    covered_by: Links  # demand point → sites
    conflicts: Links  # site → sites within the least spacing
    partners: Links  # site → sites with which it earns or loses something
    pair_reward: Floats  # beside `partners.items`
    demand_xy: Floats


def build_objective(problem: "Problem") -> Objective:
    """Fold the reward weights, existing stores, required stores and spacing into arrays."""
    s, required, xy = problem.settings, problem.required, problem.candidates.xy
    conflicts = _without_diagonal(problem.too_near(xy, xy))
    allowed = problem.too_near(xy, problem.own.xy).sum(axis=1) == 0
    _check_required(problem, allowed, conflicts)
    allowed[conflicts[required].indices] = False
    allowed[required] = False
    if s.stores > len(required) + allowed.sum():
        raise InputError(
            f"{s.stores:,} stores were asked for, but there are only "
            f"{len(required) + allowed.sum():,} free candidates. Ask for fewer stores, or allow "
            "more candidates (a smaller cell_m or min_spacing_m, or a longer [candidates] table)."
        )

    bonus = np.sum(list(problem.site_rewards(xy).values()), axis=0)
    pairs = _pair_rewards(problem)
    bonus += pairs[required].sum(axis=0)

    if problem.groups is None:
        seen = problem.paper_grid or problem
        demand_xy, weight, reach = seen.demand_xy, open_weight(seen), seen.reach
        if not weight.all():
            reach = reach.copy()
            reach.data = (weight > 0)[reach.indices]
            reach.eliminate_zeros()
    else:
        demand_xy, weight, _ = problem.groups
        reach = problem.candidates.reach(PointIndex.of(demand_xy), s.radius_m)
    links = (Links.of(matrix) for matrix in (reach, reach.T.tocsr(), conflicts, pairs))
    covers, covered_by, apart, partners = links
    picks, demand_xy = s.stores - len(required), np.ascontiguousarray(demand_xy)
    return Objective(
        picks, weight, bonus, allowed, covers, covered_by, apart, partners, pairs.data, demand_xy
    )


def open_weight(problem: "Problem") -> Floats:
    """The reward for covering each demand point that no existing or required store covers."""
    taken = problem.already_covered | problem.covered_by(problem.candidates.take(problem.required))
    return problem.settings.coverage_weight * problem.demand / problem.demand.sum() * ~taken


def search_groups(problem: "Problem") -> grouping.Groups | None:
    """Squares of demand, unless the demand points are few, or `points` or the paper's grid."""
    s = problem.settings
    if problem.paper_grid is not None or (s.points and not problem.has_zones):
        return None
    pairs = problem.demand_index.pairs(problem.candidates.xy, s.radius_m)
    cure = "Use a smaller radius_m, a larger cell_m, or fewer candidates."
    check_limit(pairs, MAX_GROUPED_PAIRS, "pairs of a site and a point in reach", cure)
    groups = grouping.by_square(problem.demand_xy, open_weight(problem), s.radius_m)
    if problem.has_zones:
        return groups
    return None if pairs <= FEW_PAIRS or len(groups.weight) > 0.7 * groups.members.nnz else groups


def ungrouped(
    problem: "Problem", among: Mask, most_pairs: int = MAX_UNGROUPED_PAIRS
) -> Objective | None:
    """The objective on the demand points themselves, in which only the sites `among` may open.

    None if those sites reach over `most_pairs` points, counted once for each site.
    """
    objective = problem.objective._replace(allowed=problem.objective.allowed & among)
    if problem.groups is None and problem.paper_grid is None:
        return objective
    sites, radius_m = np.flatnonzero(among), problem.settings.radius_m
    places = problem.candidates.take(sites)
    if problem.demand_index.pairs(places.xy, radius_m) > most_pairs:
        return None
    reach = places.reach(problem.demand_index, radius_m)
    points, weight = grouping.merge_alike(reach, open_weight(problem))
    demand_xy = problem.demand_xy[points]
    spread = sparse.eye_array(len(among), dtype=bool, format="csr")[:, sites]  # to all sites' rows
    reach = spread @ places.reach(PointIndex.of(demand_xy), radius_m)
    covers, covered_by = Links.of(reach), Links.of(reach.T.tocsr())
    return objective._replace(
        weight=weight, covers=covers, covered_by=covered_by, demand_xy=demand_xy
    )


@njit(cache=True, nogil=True, inline="always")
def linked(links: Links, row: int) -> NDArray[np.uint32]:
    """What one row is linked to."""
    return links.items[links.starts[row] : links.starts[row + 1]]


@njit(cache=True, nogil=True)
def value_of(objective: Objective, sites: Ints) -> float:
    """The objective for distinct sites, without what the required ones earn."""
    covered = np.zeros(len(objective.weight), dtype=np.bool_)
    chosen = np.zeros(len(objective.bonus), dtype=np.bool_)
    total = 0.0
    for site in sites:
        total += objective.bonus[site]
        for point in linked(objective.covers, site):
            total += 0.0 if covered[point] else objective.weight[point]
            covered[point] = True
        for k in range(objective.partners.starts[site], objective.partners.starts[site + 1]):
            total += objective.pair_reward[k] * chosen[objective.partners.items[k]]
        chosen[site] = True
    return total


def _check_required(problem: "Problem", allowed: Mask, conflicts: Sparse) -> None:
    s, required = problem.settings, problem.required
    if len(required) > s.stores:
        raise InputError(
            f"{len(required)} candidates are required, but stores is {s.stores}, which includes "
            "them. Raise stores."
        )
    clashing = ~allowed[required] | (conflicts[required][:, required].sum(axis=1) > 0)
    if clashing.any():
        raise InputError(
            f"The required sites {some(problem.candidates.ids[required[clashing]])} are within "
            f"{s.min_spacing_m:g} m of another of our stores. Lower min_spacing_m."
        )


def _pair_rewards(problem: "Problem") -> Sparse:
    s, xy = problem.settings, problem.candidates.xy
    if not (s.crowding_penalty or s.dispersion_bonus):
        return sparse.csr_array((len(xy), len(xy)))
    cells = equations.DISPERSED_CELLS[1] if s.dispersion_bonus else equations.CROWDED_CELLS
    cure = "Set crowding_penalty and dispersion_bonus to 0, or set a cell_m of your own."
    row, column = _without_diagonal(
        within(xy, xy, cells * s.paper_cell_m, cure, 10_000_000)
    ).nonzero()
    apart = np.hypot(*(xy[row] - xy[column]).T) / s.paper_cell_m
    reward = equations.spacing_reward(apart, s.crowding_penalty, s.dispersion_bonus)
    pairs = sparse.csr_array((reward, (row, column)), shape=(len(xy), len(xy)))
    pairs.eliminate_zeros()
    return pairs


def _without_diagonal(matrix: Sparse) -> Sparse:
    return (sparse.triu(matrix, 1) + sparse.tril(matrix, -1)).tocsr()
