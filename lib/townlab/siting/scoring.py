"""The one scorer that judges every method, and any sites picked by hand."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from townlab.arrays import Floats, Mask
from townlab.errors import InputError, some
from townlab.siting import equations
from townlab.siting.distances import Sparse
from townlab.siting.problem import Places, Problem

CANDIDATE_TOLERANCE_M = 1.0  # coordinates this near to a candidate mean that candidate


@dataclass(frozen=True, eq=False)
class Score:
    """How good a set of new stores is."""

    coverage: float  # the share of demand that our old and new stores cover together
    added_coverage: float  # the part of it that only new stores cover
    covered_demand: float  # in the demand's unit
    covered_people: float
    service_pressure: float  # equation 5, summed over the new stores
    rewards: dict[str, float]  # each term of equation 11, summed over the new stores
    faults: tuple[str, ...]  # the problem's rules that the plan breaks
    stores: Places
    covered: Mask  # for each demand point

    @property
    def objective(self) -> float:
        return sum(self.rewards.values())

    @property
    def feasible(self) -> bool:
        return not self.faults

    def measures(self) -> dict[str, Any]:
        """The numbers, for a row of a table."""
        names = "coverage", "added_coverage", "covered_demand", "covered_people"
        return {k: getattr(self, k) for k in (*names, "service_pressure", "objective", "feasible")}


def score(problem: Problem, sites: ArrayLike) -> Score:
    """Judge new stores, given as candidates' ids, their row numbers, or rows of x and y.

    Any number of stores can be scored, even in forbidden places; `faults` says what is wrong.
    """
    s = problem.settings
    stores, reach = _locate(problem, sites)
    covered = problem.already_covered.copy()
    covered[reach.indices] = True
    total = problem.demand.sum()
    added = float(problem.demand[covered & ~problem.already_covered].sum() / total)

    rewards = {"coverage": s.coverage_weight * added}
    rewards |= {name: float(r.sum()) for name, r in problem.site_rewards(stores.xy).items()}
    if s.crowding_penalty or s.dispersion_bonus:
        apart = pdist(stores.xy) / s.cell_m
        spacing = equations.spacing_reward(apart, s.crowding_penalty, s.dispersion_bonus)
        rewards["spacing"] += float(spacing.sum())
    return Score(
        coverage=min(float(problem.demand[covered].sum() / total), 1.0),
        added_coverage=added,
        covered_demand=float(problem.demand[covered].sum()),
        covered_people=float(problem.people[covered].sum()),
        service_pressure=float(equations.service_pressure(stores.xy, problem.store_xy).sum()),
        rewards=rewards,
        faults=_faults(problem, stores),
        stores=stores,
        covered=covered,
    )


def _locate(problem: Problem, sites: ArrayLike) -> tuple[Places, Sparse]:
    given, count = np.asarray(sites), len(problem.candidates)
    if given.ndim == 2 and given.shape[1] == 2 and given.dtype.kind in "iuf":
        stores = _at_coordinates(problem, given.astype(float))
        return stores, stores.reach(problem.demand_xy, problem.settings.radius_m)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iuUO"):
        raise InputError("Give sites as a list of ids, of row numbers, or of (x, y) pairs.")
    rows = given if given.dtype.kind in "iu" else problem.numbers(given)
    if len(outside := rows[(rows < 0) | (rows >= count)]):
        raise InputError(
            f"There is no site number {some(outside)}. They run from 0 to {count - 1}."
        )
    return problem.candidates.take(rows), problem.reach[rows]


def _at_coordinates(problem: Problem, xy: Floats) -> Places:
    known = np.concatenate([problem.demand_xy, problem.candidates.xy])
    margin = max(problem.settings.radius_m, np.ptp(known, axis=0).max())
    near = (xy >= known.min(axis=0) - margin) & (xy <= known.max(axis=0) + margin)
    if not near.all():
        raise InputError(
            f"The site at {xy[~near.all(axis=1)][0].tolist()} is far outside the city. "
            "Give x and y in the city's CRS, in metres."
        )
    xy = problem.snap(xy)
    metres, rows = KDTree(problem.candidates.xy).query(xy)
    stores, elsewhere = problem.candidates.take(rows), metres > CANDIDATE_TOLERANCE_M
    if stores.metres is not None and elsewhere.any():
        raise InputError(
            "Network distances are known only to candidates. Give candidates' ids, move the "
            "sites with Problem.nearest_sites, or use straight_lines."
        )
    names = np.array([f"({x:.0f}, {y:.0f})" for x, y in xy], dtype=object)
    return replace(
        stores,
        ids=np.where(elsewhere, names, stores.ids),
        xy=np.where(elsewhere[:, None], xy, stores.xy),
    )


def _faults(problem: Problem, stores: Places) -> tuple[str, ...]:
    s, ids, faults = problem.settings, list(stores.ids), []
    if len(ids) != s.stores:
        faults.append(f"It has {len(ids)} new stores, not {s.stores}.")
    if len(set(ids)) < len(ids):
        faults.append("It uses a site twice.")
    if forbidden := sorted(set(ids) - set(problem.candidates.ids)):
        faults.append(f"No store may open at {some(forbidden)}.")
    if missing := sorted(set(problem.candidates.ids[problem.required]) - set(ids)):
        faults.append(f"It lacks the required {some(missing)}.")
    ours = np.concatenate([stores.xy, problem.own.xy])
    if (crowded := problem.too_near(stores.xy, ours).sum(axis=1) > 1).any():  # 1 is itself
        faults.append(
            f"{some(stores.ids[crowded])}: under {s.min_spacing_m:g} m from another store."
        )
    return tuple(faults)
