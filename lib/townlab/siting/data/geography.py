"""The data of a siting problem: where demand is, where stores may open, and who reaches whom."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS
from scipy import sparse
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask
from townlab.city import individuals
from townlab.city.grid import Grid
from townlab.errors import InputError, some
from townlab.hooks import Hook
from townlab.siting import equations
from townlab.siting.data import pooling
from townlab.siting.data.layers import Layers
from townlab.siting.data.places import TOLERANCE_M, Places, PointIndex, Sparse, within
from townlab.siting.settings import SitingSettings
from townlab.spatial.groups import too_few
from townlab.spatial.places import SAME_PLACE_M, Points
from townlab.spatial.travel import Travel

NO_CRS = CRS('LOCAL_CS["metres",UNIT["metre",1]]')
NEEDS_MINUTES = (
    "[distances] holds minutes, so a radius in metres does not apply. Give minutes, as in "
    "--minutes 10, or ignore the table with straight_lines."
)
NO_MINUTES = (
    "minutes needs travel times: --travel walk or drive, or a [distances] table from [population] "
    'to [candidates] with minutes = "…" or wide = "minutes". Add one, or use radius_m.'
)

# These decide which points and candidates there are, so changing one needs the city again.
MAP_SETTINGS = (
    *("cell_m", "points", "greenfield", "demand", "straight_lines", "closed"),
    *("avoid_rival_cells", "road_weight", "smoothing_cells", "travel"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Geography:
    """The base class of `Problem`. It knows nothing of rewards."""

    settings: SitingSettings
    demand_xy: Floats  # where people live; a zone's people are spread over many points
    demand: Floats  # in people, or in equation 7's index
    people: Floats
    candidates: Places
    own: Places = field(default_factory=Places)
    rivals: Places = field(default_factory=Places)
    always_required: tuple[str, ...] = ()  # by the city's own table, whatever the settings say
    layers: Layers | None = None  # on the grid of the maps and of the learners
    paper_layers: Layers | None = None  # on cells of `paper_cell_m`
    population_rows: Ints | None = None  # of each demand point, in the city's population
    on_grid: bool = False  # whether the candidates were laid out on a grid
    cell_parts: int = 1  # they are `layers.cell_m` / `cell_parts` apart
    coarse_count: int | None = None  # where cells were divided, their centres come first
    notes: tuple[str, ...] = ()
    straight_m_per_unit: float = 1.0  # how far a metre or minute on the streets usually gets

    def __post_init__(self) -> None:
        if not self.demand.sum() > 0:
            raise InputError("There is no demand to cover. Check the population's count column.")

    @classmethod
    def from_arrays(
        cls, demand_xy: ArrayLike, demand: ArrayLike, site_xy: ArrayLike, **settings: Any
    ) -> Self:
        """A problem on bare coordinates in metres. Each candidate's id is its row number."""
        points, weights, sites = (np.asarray(a, dtype=float) for a in (demand_xy, demand, site_xy))
        if weights.ndim != 1 or points.shape != (len(weights), 2) or sites.shape[1:] != (2,):
            raise InputError("Give demand_xy and site_xy as rows of x and y, and one demand a row.")
        if not all(np.isfinite(a).all() for a in (points, weights, sites)) or (weights < 0).any():
            raise InputError("Coordinates and demand must be finite, and demand at least 0.")
        ids = np.arange(len(sites)).astype(str).astype(object)
        chosen = SitingSettings(**{"points": True, **settings})
        return cls(chosen, points, weights, weights, Places(ids, sites))

    def replace(self, **changes: Any) -> Self:
        """The same map with other settings, such as `stores`, `radius_m` or a reward weight."""
        settings = self.settings.replace(**changes)
        differences = settings.differences(self.settings)
        if not differences and not any(map(callable, changes.values())):  # two may share a name
            return self
        if fixed := [name for name in differences if name in MAP_SETTINGS]:
            raise InputError(f"Changing {some(fixed)} changes the map. Call make_problem again.")
        if self.travel.streets is not None and settings.radius_name != self.settings.radius_name:
            raise InputError("Minutes and radius_m need different maps. Call make_problem again.")
        changed = self._copy(settings=settings)
        if changed.radius == self.radius and "reach" in vars(self):
            vars(changed)["reach"] = self.reach
        return changed

    def coarse(self) -> Self:
        """The same problem with one candidate to a cell, which is how the learners take it.

        Sites keep their row numbers and ids.
        """
        count = self.coarse_count
        if (
            self.cell_parts == 1
            or count is None
            or (self.required >= count).any()
            or self.settings.stores > count
        ):
            return self
        return self._copy(candidates=self.candidates.take(np.arange(count)), cell_parts=1)

    def _copy(self, **fields: Any) -> Self:
        copy = replace(self, **fields)
        vars(copy)["demand_index"] = self.demand_index
        return copy

    def noted(self, note: str) -> Self:
        """The same with one more note."""
        return replace(self, notes=(*self.notes, note))

    def numbers(self, ids: ArrayLike) -> Ints:
        """The row numbers of the candidates with these ids."""
        wanted = [str(name) for name in np.asarray(ids, dtype=object)]
        rows = self.candidate_rows if wanted else {}
        if unknown := [name for name in wanted if name not in rows]:
            raise InputError(
                f"No free candidate is called {some(unknown)}. Ids here: {some(rows, 3)}."
            )
        return np.array([rows[name] for name in wanted], dtype=np.int64)

    def nearest_sites(self, xy: ArrayLike) -> Ints:
        """The candidate nearest to each x and y, such as a click on a map."""
        return np.asarray(self.candidate_tree.query(np.reshape(xy, (-1, 2)))[1], np.int64)

    def _snap(self, xy: Floats) -> Floats:
        """Where the search takes people and stores to be. Only `cell_centres` moves them."""
        return xy if self.paper_grid is None or self.layers is None else self.layers.snap(xy)

    @property
    def radius(self) -> float:
        """How far a store reaches: in minutes if they were asked for, and else in metres."""
        s = self.settings
        if (s.minutes is None) != (self.candidates.unit == "metres"):
            raise InputError(NEEDS_MINUTES if s.minutes is None else NO_MINUTES)
        return s.minutes or s.radius_m

    @property
    def reach_m(self) -> float:
        """About how far a store reaches in a straight line. Grids and groups follow it."""
        if self.travel.streets is None:
            return self.settings.radius_m
        return max(self.radius * self.straight_m_per_unit, 1.0)

    @property
    def travel(self) -> Travel:
        return self.candidates.travel

    @property
    def is_straight(self) -> bool:
        """Whether trips are straight lines, and follow neither streets nor a table."""
        return self.candidates.is_straight

    @property
    def origins(self) -> Points:
        """The demand points, with the ids under which a table lists them."""
        if self.travel.table is None:
            return Points.of(self.demand_xy)
        return Points(self._population["id"].to_numpy(dtype=object), self.demand_xy)

    def pairs(self, places: Places) -> float:
        """About how many demand points these places reach, counted once for each place."""
        return self.demand_index.pairs(places.xy, self.reach_m)

    def covered_by(self, stores: Places) -> Mask:
        """The demand points that these stores cover."""
        return stores.covered(self.demand_index, self.radius)

    def added_coverage(self, covered: Mask) -> float:
        """The share of demand at these points that our existing stores do not cover."""
        return equations.coverage(self.demand, covered & ~self.already_covered)

    def is_taken(self, xy: Floats, near_m: float = SAME_PLACE_M) -> Mask:
        """Where a store of ours stands; with `avoid_rival_cells`, any store's cell. Equation 10."""
        s, stores = self.settings, self.own.xy
        if s.avoid_rival_cells:
            stores = np.concatenate([stores, self.rivals.xy])
            if self.layers is not None and not s.points:
                return self.layers.share_a_cell(xy, stores)
        return np.asarray(within(xy, stores, near_m, "Remove repeated stores.").sum(axis=1) > 0)

    def with_required(self, picks: Ints) -> Ints:
        """A whole plan: the required sites, and then a solver's picks."""
        return np.concatenate([self.required, picks])

    @cached_property
    def required(self) -> Ints:
        """The sites that every plan includes."""
        return np.unique(self.numbers([*self.always_required, *self.settings.required]))

    @cached_property
    def reach(self) -> Sparse:
        """Candidates × demand points, true where a store there would cover it. Equation 8."""
        return self.candidates.reach(self.demand_index, self.radius)

    @cached_property
    def already_covered(self) -> Mask:
        """The demand points that our existing stores cover."""
        return self.covered_by(self.serving)

    @property
    def serving(self) -> Places:
        """Our existing stores; none if `own_stores_cover` is off."""
        return self.own if self.settings.own_stores_cover else self.own.take(np.arange(0))

    @cached_property
    def nearest_serving(self) -> tuple[Floats, Ints]:
        """For each demand point, the metres or minutes to the nearest of `serving`, and its row."""
        return self.serving.nearest(self.demand_xy)

    @cached_property
    def store_xy(self) -> Floats:
        """Every open store, ours and our rivals', as the search sees it. E of equation 5."""
        return self._snap(np.concatenate([self.own.xy, self.rivals.xy]))

    @cached_property
    def paper_grid(self) -> "Geography | None":
        """With `cell_centres`, the paper's version: people and stores at cells' centres."""
        s, layers = self.settings, self.layers
        if not s.cell_centres or s.points or layers is None:
            return None
        cells = np.flatnonzero(layers.people > 0)
        demand, people = layers.demand(s).ravel()[cells], layers.people.ravel()[cells]
        own, rivals = (p.at(p.ids, layers.snap(p.xy)) for p in (self.own, self.rivals))
        places = self.candidates, own, rivals, self.always_required
        centres, scale = layers.grid.centres(cells), self.straight_m_per_unit
        return Geography(s, centres, demand, people, *places, straight_m_per_unit=scale)

    @property
    def state_grid(self) -> Grid:
        """The grid of a learner's maps. It holds every candidate and demand point."""
        if self.layers is not None and self.on_grid:
            return self.layers.grid
        xy = np.concatenate([(self.paper_grid or self).demand_xy, self.candidates.xy])
        bounds = np.r_[xy.min(axis=0), xy.max(axis=0)]
        if self.layers is None:
            return Grid.covering(bounds, self.settings.paper_cell_m, NO_CRS)
        return Grid.covering(bounds, self.layers.cell_m, self.layers.city.crs)

    @cached_property
    def demand_index(self) -> PointIndex:
        return PointIndex.of(self.demand_xy)

    @cached_property
    def candidate_tree(self) -> KDTree:
        return KDTree(self.candidates.xy)

    @cached_property
    def candidate_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.candidates.ids)}

    @property
    def crs(self) -> CRS | None:
        return None if self.layers is None else self.layers.city.crs

    @property
    def _population(self) -> pd.DataFrame:
        assert self.layers is not None
        return self.layers.city.need("population", "store siting")

    @property
    def income(self) -> Floats:
        """The income of each demand point's row of the population; NaN if there is none."""
        if self.layers is None or "income" not in self._population:
            return np.full(len(self.demand), np.nan)
        return np.asarray(self._population["income"].to_numpy(dtype=float)[self.population_rows])

    def shared_out(self, column: str) -> Floats:
        """A column of the population's totals. A row's demand points share it as they do people."""
        rows, part = np.asarray(self.population_rows), self.people + 1e-100
        total = self._population[column].to_numpy(dtype=float)
        return np.asarray(total[rows] * (part / np.bincount(rows, part)[rows]))

    def lists(self, column: str) -> bool:
        """Whether [candidates] gives this column, such as cost."""
        table = None if self.layers is None else self.layers.city.candidates
        return table is not None and column in table and bool(table[column].notna().any())

    def site_column(self, column: str, sites: Places, default: float) -> Floats:
        """That column for these sites, and the default where it has no value."""
        if self.layers is None or not self.lists(column):
            return np.full(len(sites), default)
        values = self.layers.city.need("candidates", column).set_index("id")[column]
        return np.asarray(values.reindex(sites.ids).fillna(default), dtype=float)

    @cached_property
    def has_zones(self) -> bool:
        """Whether any demand points stand for people who are spread over a zone."""
        if self.layers is None or self.candidates.listed is not None:
            return False
        return bool(self._population.area.any())

    @cached_property
    def is_private(self) -> bool:
        """Whether the population lists individuals or households, so that outputs pool them."""
        return self.layers is not None and individuals.lists_homes(self._population)

    @cached_property
    def is_new_home(self) -> Mask:
        """The first inhabited demand point at each place."""
        return individuals.first_at_each_place(self.demand_xy, self.people)

    @cached_property
    def areas(self) -> pooling.Areas:
        """The finest areas that an output may show."""
        xy = self.demand_xy
        if self.layers is None:
            return pooling.Areas("rows", np.arange(len(xy)).astype(str), xy, np.arange(len(xy)))
        if self.is_private:
            return pooling.hexagons(xy)
        if self.settings.points:
            return pooling.rows(self._population, np.asarray(self.population_rows))
        return pooling.cells(self.layers, xy)

    def too_few(self, points: Ints | Mask | slice, group: Ints, groups: int = 0) -> Mask:
        """The groups of these demand points that hold someone, but too few to report on."""
        if not self.is_private:
            return np.zeros(max(group.max(initial=-1) + 1, groups), dtype=bool)
        return too_few(group, self.people[points], self.is_new_home[points], groups)

    def layers_used(self, methods: Collection[str] = ()) -> list[str]:
        """The city's layers and columns that solving this problem by these methods reads."""
        s, sees_maps = self.settings, not {"geoppo", "ppo"}.isdisjoint(methods)
        on_streets = self.travel.streets is not None
        used = {
            "population.count": True,
            "boundary": self.on_grid or s.demand == "weighted" or sees_maps,
            f"population.{s.demand}": s.demand not in ("people", "weighted"),
            "population.income": isinstance(s.objective, Hook),  # which a user's function may read
            "candidates": True,
            "stores.own": not s.greenfield,
            "distances": self.candidates.listed is not None,
            "pois": s.demand == "weighted" or sees_maps,
            "roads": (s.demand == "weighted" and s.road_weight > 0) or sees_maps or on_streets,
        }
        return [name for name, is_used in used.items() if is_used]

    def too_near(self, xy: Floats, other_xy: Floats) -> Sparse:
        """True where two places are closer than the minimum spacing."""
        if self.settings.min_spacing_m <= 2 * TOLERANCE_M:
            return sparse.csr_array((len(xy), len(other_xy)), dtype=bool)
        cure = "Use a smaller min_spacing_m, a larger cell_m, or fewer candidates."
        return within(xy, other_xy, self.settings.min_spacing_m - 2 * TOLERANCE_M, cure, 20_000_000)

    def _check_required(self) -> None:
        s, required = self.settings, self.candidates.take(self.required)
        if len(required) > s.stores:
            raise InputError(
                f"{len(required)} candidates are required, but stores is {s.stores}, which "
                "includes them. Raise stores."
            )
        if len(clashing := self.crowded(required)):
            raise InputError(
                f"The required sites {some(clashing)} are within {s.min_spacing_m:g} m of another "
                "of our stores. Lower min_spacing_m."
            )

    def crowded(self, stores: Places) -> NDArray[Any]:
        """The ids of the new stores that are within the minimum spacing of another of ours."""
        ours = np.concatenate([stores.xy, self.own.xy])
        return np.asarray(stores.ids[self.too_near(stores.xy, ours).sum(axis=1) > 1])  # 1 is itself

    def _intensity(self, xy: Floats) -> Floats:
        """a_j: the demand in a site's own cell, on a scale of about 0 to 1."""
        s, layers = self.settings, self.paper_layers
        if layers is None:  # bare arrays have no cells, so the nearest point stands for one
            _, nearest = KDTree(self.demand_xy).query(xy, distance_upper_bound=s.paper_cell_m / 2)
            return np.asarray(np.append(self.demand / self.demand.max(), 0)[nearest])
        demand = layers.demand(s)
        return layers.values_at(demand if s.demand == "weighted" else demand / demand.max(), xy)

    def __repr__(self) -> str:
        s = self.settings
        radius = f"{s.minutes:g} minutes" if s.minutes else f"{s.radius_m:g} m"
        return (
            f"Problem({s.stores} stores, {radius}, "
            f"{len(self.demand):,} demand points, {len(self.candidates):,} candidates)"
        )
