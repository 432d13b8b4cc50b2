"""A coverage problem as the arrays that annealing, HiGHS and the bound work on."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from townlab.arrays import Ints, Mask
from townlab.siting import equations
from townlab.siting._kernels import Covering, Links, value_of
from townlab.siting.data import grouping
from townlab.siting.data.places import PointIndex
from townlab.siting.problem import Problem

MAX_UNGROUPED_PAIRS = 20_000_000


def covering_of(problem: Problem) -> Covering:
    """The problem with coverage as its objective, on the demand as a search sees it."""
    picks, pairs = problem.picks, problem.pair_rewards
    terms = problem.site_rewards
    bonus = equations.reward(0, terms["demand"], terms["competition"], terms["spacing"])
    _, weight, covers, covered_by = problem.coverage.seen
    links = covers, covered_by, Links.of(problem.conflicts), Links.of(pairs)
    return Covering(picks, weight, bonus, problem.allowed, *links, pairs.data)


def ungrouped(
    problem: Problem, among: Mask, most_pairs: int = MAX_UNGROUPED_PAIRS
) -> Covering | None:
    """The same on the demand points themselves, where only the sites `among` may open.

    None if those sites reach over `most_pairs` points, counted once for each site.
    """
    covering = covering_of(problem)._replace(allowed=problem.allowed & among)
    if problem.coverage.groups is None and problem.paper_grid is None:
        return covering
    sites, radius = np.flatnonzero(among), problem.radius
    places = problem.candidates.take(sites)
    if problem.pairs(places) > most_pairs:
        return None
    reach = places.reach(problem.demand_index, radius)
    points, weight = grouping.merge_alike(reach, problem.coverage.open_weight)
    spread = sparse.eye_array(len(among), dtype=bool, format="csr")[:, sites]  # to all sites' rows
    reach = spread @ places.reach(PointIndex.of(problem.demand_xy[points]), radius)
    covers, covered_by = Links.of(reach), Links.of(reach.T.tocsr())
    return covering._replace(weight=weight, covers=covers, covered_by=covered_by)


def value_function(problem: Problem) -> Callable[[Ints], float]:
    """`problem.value`, as one compiled call where the objective is coverage."""
    if problem.objective is problem.coverage:
        return partial(value_of, covering_of(problem))
    return problem.value
