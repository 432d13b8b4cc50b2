"""The one scorer that judges every method, and any sites picked by hand."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from townlab.arrays import Floats, Mask
from townlab.errors import InputError, some
from townlab.siting import equations
from townlab.siting.data.budget import ROUNDING, cost_of
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places
from townlab.siting.problem import Problem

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
    grid_coverage: float | None = None  # as the paper computes it, with `cell_centres`
    # The measures of an objective other than coverage, by name. The first is the one to improve.
    own_objective: dict[str, float] = field(default_factory=dict)
    cost: float | None = None  # of the new stores, if [candidates] gives costs
    closed: tuple[str, ...] = ()  # the ids of the existing stores that the plan closes

    @property
    def objective(self) -> float:
        """The summed reward, which every method maximises."""
        return sum(self.rewards.values())

    @property
    def value(self) -> float:
        """The plan in its objective's own unit, such as a share of demand, sales or metres."""
        return next(iter(self.own_objective.values()), self.coverage)

    @property
    def feasible(self) -> bool:
        return not self.faults

    def measures(self) -> dict[str, Any]:
        """The numbers, for a row of a table."""
        names = ["coverage", "added_coverage", "covered_demand", "covered_people"]
        if self.grid_coverage is not None:
            names.insert(1, "grid_coverage")
        names += ["cost"] * (self.cost is not None) + ["service_pressure", "objective", "feasible"]
        return self.own_objective | {name: getattr(self, name) for name in names}


def score(problem: Problem, sites: ArrayLike, closed: ArrayLike = ()) -> Score:
    """Judge new stores, given as candidates' ids, their row numbers, or rows of x and y.

    Any number of stores can be scored, even in forbidden places; `faults` says what is wrong.
    `closed` holds the ids of our stores that the plan closes.
    """
    problem = problem.without(closed)
    stores, paper = locate(problem, sites), problem.paper_grid
    by_new = problem.covered_by(stores)
    covered, added = by_new | problem.already_covered, problem.added_coverage(by_new)
    coverage, own = equations.coverage(problem.demand, covered), problem.objective.measures(stores)
    # With capacities, some of the demand in reach may find no room.
    no_room = (
        max(coverage - own["coverage"], 0.0) if problem.measured and "coverage" in own else 0.0
    )
    return Score(
        coverage=coverage - no_room,
        added_coverage=added - no_room,
        covered_demand=float((problem.demand * covered).sum() - no_room * problem.demand.sum()),
        covered_people=float((problem.people * covered).sum() * (1 - no_room / (coverage or 1))),
        service_pressure=float(equations.service_pressure(stores.xy, problem.store_xy).sum()),
        rewards=problem.rewards(stores, added),
        faults=_faults(problem, stores),
        stores=stores,
        grid_coverage=None if paper is None else _grid_coverage(paper, stores),
        own_objective=own,
        closed=problem.shut,
        cost=cost_of(problem, stores) if problem.lists("cost") else None,
    )


def _grid_coverage(paper: Geography, stores: Places) -> float:
    return equations.coverage(paper.demand, paper.covered_by(stores) | paper.already_covered)


def locate(problem: Problem, sites: ArrayLike) -> Places:
    """The stores that ids, row numbers or coordinates stand for."""
    given, count = np.asarray(sites), len(problem.candidates)
    if given.ndim == 2 and given.shape[1] == 2 and given.dtype.kind in "iuf":
        return _at_coordinates(problem, given.astype(float))
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iuUO"):
        raise InputError("Give sites as a list of ids, of row numbers, or of (x, y) pairs.")
    rows = given if given.dtype.kind in "iu" else problem.numbers(given)
    if len(outside := rows[(rows < 0) | (rows >= count)]):
        raise InputError(
            f"There is no site number {some(outside)}. They run from 0 to {count - 1}."
        )
    return problem.candidates.take(rows)


def _at_coordinates(problem: Problem, xy: Floats) -> Places:
    index, tree = problem.demand_index, problem.candidate_tree
    known = np.array([[index.x.min(), index.south[0]], [index.x.max(), index.north[-1]]])
    known = np.vstack([known, tree.mins, tree.maxes]) if tree.n else known
    margin = max(problem.settings.radius_m, np.ptp(known, axis=0).max())
    near = (xy >= known.min(axis=0) - margin) & (xy <= known.max(axis=0) + margin)
    if not near.all():
        raise InputError(
            f"The site at {xy[~near.all(axis=1)][0].tolist()} is far outside the city. "
            "Give x and y in the city's CRS, in metres."
        )
    metres, rows = tree.query(xy)
    listed = metres <= CANDIDATE_TOLERANCE_M
    names = np.array([f"({x:.0f}, {y:.0f})" for x, y in xy], dtype=object)
    if problem.candidates.listed is None:
        names[listed] = problem.candidates.ids[rows[listed]]
        return problem.candidates.at(names, xy)
    if not listed.all():
        raise InputError(
            "Network distances are known only to candidates, and no free candidate is at "
            f"{some(names[~listed])}. Give candidates' ids or their own coordinates, or use "
            "straight_lines."
        )
    return problem.candidates.take(rows)


def _faults(problem: Problem, stores: Places) -> tuple[str, ...]:
    s, ids, faults = problem.settings, list(stores.ids), []
    if len(ids) > s.stores or (len(ids) < s.stores and s.budget is None):
        faults.append(f"It has {len(ids)} new stores, not {s.stores}.")
    if len(problem.shut) != s.close:
        faults.append(f"It closes {len(problem.shut)} stores, not {s.close}.")
    if len(set(ids)) < len(ids):
        faults.append("It uses a site twice.")
    if len(forbidden := stores.ids[~_may_open(problem, stores)]):
        faults.append(f"No store may open at {some(forbidden)}.")
    if missing := sorted(set(problem.candidates.ids[problem.required]) - set(ids)):
        faults.append(f"It lacks the required {some(missing)}.")
    if len(crowded := problem.crowded(stores)):
        faults.append(f"{some(crowded)}: under {s.min_spacing_m:g} m from another store.")
    if s.budget is not None and (cost := cost_of(problem, stores)) > s.budget * (1 + ROUNDING):
        faults.append(f"It costs {cost:,.10g}, which is over the budget of {s.budget:,.10g}.")
    return (*faults, *(problem.measured.faults(stores) if problem.measured else ()))


def _may_open(problem: Problem, stores: Places) -> Mask:
    """At a candidate; or, in a city that lists none, at any free place inside the boundary."""
    allowed = np.array([name in problem.candidate_rows for name in stores.ids], dtype=bool)
    layers = problem.layers
    if allowed.all() or layers is None or layers.city.candidates is not None:
        return allowed
    inside = shapely.intersects_xy(layers.city.boundary, *stores.xy.T)
    return np.asarray(allowed | (inside & ~problem.is_taken(stores.xy)))
