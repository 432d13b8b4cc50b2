"""A user's objective: a function of a `Layout` that returns a number, where larger is better.

townlab knows nothing of the function's form, so it calls it for every plan that a search tries.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask, read_only
from townlab.errors import check_limit
from townlab.hooks import Hook
from townlab.siting.data import grouping
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import TOLERANCE_M, Places
from townlab.siting.objectives.coverage import Coverage
from townlab.siting.objectives.trials import TrialTracker

MAX_WORK = 100_000_000_000  # stores × candidates × points, which is one greedy plan
CALL_COST = 3000  # a call takes at least as long as this many points do
MAX_DISTANCES = 100_000_000  # in one `distance_m`
CACHED_DISTANCES = 20_000_000
# Columns of the tables in which the function's name also becomes a column.
COLUMNS = (
    *("added_coverage", "bound", "competition", "covered_demand", "covered_people", "demand"),
    *("coverage_sd", "feasible", "feasible_share", "greedy", "grid_coverage", "method"),
    *("objective", "objective_sd", "seconds", "seed", "service_pressure", "spacing", "stores"),
    "competition_weight",
)


class _Points:
    """The part of a `Layout` that is the same for every plan."""

    def __init__(
        self, geography: Geography, xy: Floats, demand: Floats, people: Floats, income: Floats
    ) -> None:
        self.geography = geography
        self.xy, self.demand, self.people, self.income = map(
            read_only, (xy, demand, people, income)
        )

    @cached_property
    def existing_m(self) -> Floats:
        return read_only(self.geography.serving.nearest(self.xy)[0])

    @cached_property
    def rival_m(self) -> Floats:
        return read_only(self.geography.rivals.nearest(self.xy)[0])


@dataclass(frozen=True, eq=False)
class Layout:
    """What your objective is given: some new stores, and the demand points around them.

    store_xy     new stores × 2, in metres. Required stores are included
    distance_m   new stores × points
    nearest_m    from each point to the nearest of our stores, new or existing
    covered      whether `nearest_m` is within `radius_m`
    existing_m   from each point to the nearest of our existing stores
    rival_m      from each point to the nearest rival
    demand_xy, demand, people, income   of each point. Income is NaN in a city without it

    A distance is infinite where there is no such store, or [distances] does not list the pair.
    """

    store_xy: Floats
    nearest_m: Floats
    _points: _Points
    _distances: Callable[[], Floats]

    @cached_property
    def distance_m(self) -> Floats:
        size, cure = len(self.store_xy) * len(self.nearest_m), "Use nearest_m, or fewer stores."
        check_limit(size, MAX_DISTANCES, "stores × demand points in distance_m", cure)
        return self._distances()

    @property
    def covered(self) -> Mask:
        return self.nearest_m <= self.radius_m + TOLERANCE_M

    @property
    def radius_m(self) -> float:
        return self._points.geography.settings.radius_m

    @property
    def existing_m(self) -> Floats:
        return self._points.existing_m

    @property
    def rival_m(self) -> Floats:
        return self._points.rival_m

    @property
    def demand_xy(self) -> Floats:
        return self._points.xy

    @property
    def demand(self) -> Floats:
        return self._points.demand

    @property
    def people(self) -> Floats:
        return self._points.people

    @property
    def income(self) -> Floats:
        return self._points.income


class CustomObjective:
    """See `Objective`. The function is never called with no store at all; that counts as 0."""

    has_quick_gains = False  # they take one call for each candidate

    def __init__(self, function: Hook, coverage: Coverage) -> None:
        self.function, self.coverage, self.geography = function, coverage, coverage.geography
        self.name = f"{function} (yours)" if function in COLUMNS else str(function)
        self._rows: dict[int, Floats] = {}
        self._others: tuple[bytes, Floats] | None = None

    def track(self, episodes: int) -> TrialTracker:
        return TrialTracker(self.value, self.coverage.track(episodes), estimates=False)

    def value(self, picks: Ints) -> float:
        before = self._before_picks
        added = self._searched(self.geography.with_required(picks)) - before
        return self.geography.settings.coverage_weight * added

    def reward(self, stores: Places, added_coverage: float) -> float:
        points = self._true_points if self.geography.paper_grid is None else self._seen_points
        none = stores.take(np.arange(0))
        after, before = (np.nan_to_num(self._measured(points, each)) for each in (stores, none))
        return self.geography.settings.coverage_weight * float(after - before)

    def measures(self, stores: Places) -> dict[str, float]:
        return {self.name: self._measured(self._true_points, stores)}

    def _check_size(self) -> None:
        """Refuse a problem on which one greedy plan would take many minutes."""
        g, points = self.geography, max(len(self._seen_points.xy), CALL_COST)
        cure = "Set a larger cell_m, or ask for fewer stores."
        work = g.settings.stores * len(g.candidates) * points
        check_limit(work, MAX_WORK, "stores × candidates × points for your objective", cure)

    def _call(self, layout: Layout) -> float:
        if not len(layout.store_xy) and not len(self.geography.serving):
            return math.nan
        meaning = "one number for the plan, where larger is better"
        if self.geography.candidates.metres is not None:
            meaning += " (a pair that [distances] does not list is infinitely far)"
        try:
            return float(self.function.numbers(layout, shape=(), meaning=meaning))
        except Exception as error:
            # A minimum over no stores is a common fault. A wrong name or shape has other causes.
            other = isinstance(error, AttributeError | NameError) or "returned shape" in str(error)
            if (count := len(layout.store_xy)) < 2 and not other:
                error.add_note(
                    f"The plan had {count} new stores. Your function also gets incomplete plans."
                )
            raise

    def _measured(self, points: _Points, stores: Places) -> float:
        nearest_m = np.minimum(points.existing_m, stores.nearest(points.xy)[0])
        return self._call(
            Layout(stores.xy.copy(), nearest_m, points, lambda: stores.distances(points.xy))
        )

    def _searched(self, sites: Ints) -> float:
        """Searches often change only the last site, so the distances to the others are kept."""
        points, others = self._seen_points, self._others
        if others is None or others[0] != sites[:-1].tobytes():
            nearest_m = points.existing_m.copy()
            for site in sites[:-1]:
                np.minimum(nearest_m, self._row(site), out=nearest_m)
            self._others = others = sites[:-1].tobytes(), nearest_m
        nearest_m = np.minimum(others[1], self._row(sites[-1]) if len(sites) else np.inf)

        def distances() -> Floats:
            return np.array([self._row(site) for site in sites]).reshape(-1, len(nearest_m))

        value = self._call(
            Layout(self.geography.candidates.xy[sites], nearest_m, points, distances)
        )
        return 0.0 if math.isnan(value) else value

    def _row(self, site: int) -> Floats:
        """The metres from one candidate to each point that a search sees."""
        if (row := self._rows.get(site)) is None:
            [row] = self.geography.candidates.take(np.array([site])).distances(self._seen_points.xy)
            if len(self._rows) * len(row) > CACHED_DISTANCES:
                self._rows.clear()
            self._rows[site] = row
        return row

    @cached_property
    def _before_picks(self) -> float:
        self._check_size()  # every search starts here
        return self._searched(self.geography.required)

    @cached_property
    def _true_points(self) -> _Points:
        g = self.geography
        return _Points(g, g.demand_xy, g.demand, g.people, g.income)

    @cached_property
    def _seen_points(self) -> _Points:
        """The paper's cells with `cell_centres`, and squares wherever coverage uses them."""
        g = self.geography
        if (paper := g.paper_grid) is not None:
            return _Points(
                paper, paper.demand_xy, paper.demand, paper.people, _cell_incomes(g, paper)
            )
        if self.coverage.groups is None:
            return self._true_points
        xy, people, members = grouping.by_square(g.demand_xy, g.people, g.reach_m)
        return _Points(g, xy, members.astype(bool).T @ g.demand, people, members.T @ g.income)


def _cell_incomes(geography: Geography, paper: Geography) -> Floats:
    """The mean income of the people in each of the paper's cells."""
    cell, cells = KDTree(paper.demand_xy).query(geography.demand_xy)[1], len(paper.demand)
    people = np.bincount(cell, geography.people, cells)
    total = np.bincount(cell, geography.people * geography.income, cells)
    return total / np.maximum(people, 1e-12)
