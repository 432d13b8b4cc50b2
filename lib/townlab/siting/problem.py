"""A siting question as arrays: where demand is, where stores may go, and who reaches whom."""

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
from townlab.city.individuals import lists_homes
from townlab.errors import InputError, some
from townlab.siting import equations
from townlab.siting.distances import TOLERANCE_M, PointIndex, Sparse, within
from townlab.siting.grouping import Groups
from townlab.siting.layers import Layers
from townlab.siting.objective import Objective, build_objective, search_groups
from townlab.siting.places import Places
from townlab.siting.pooling import Areas, areas_of
from townlab.siting.settings import SitingSettings

SAME_PLACE_M = 1.0  # a site this near to a store is that store's own

# These decide which points and candidates there are, so changing one needs the city again.
MAP_SETTINGS = (
    *("cell_m", "points", "greenfield", "demand", "straight_lines", "closed"),
    *("avoid_rival_cells", "road_weight", "smoothing_cells"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Make one with `make_problem` or `Problem.from_arrays`. A site is a row of `candidates`."""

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
        if fixed := [name for name in settings.differences(self.settings) if name in MAP_SETTINGS]:
            raise InputError(f"Changing {some(fixed)} changes the map. Call make_problem again.")
        changed = self._copy(settings=settings)
        if settings.radius_m == self.settings.radius_m and "reach" in vars(self):
            vars(changed)["reach"] = self.reach
        return changed

    def coarse(self) -> Self:
        """The same question with one candidate to a cell, which is how the learners take it.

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

    def snap(self, xy: Floats) -> Floats:
        """Where the search takes people and stores to be. Only `cell_centres` moves them."""
        return xy if self.paper_grid is None or self.layers is None else self.layers.snap(xy)

    def covered_by(self, stores: Places) -> Mask:
        """The demand points that these stores cover."""
        return stores.covered(self.demand_index, self.settings.radius_m)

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
        """Candidates × demand points, true where a store there would cover that point."""
        return self.candidates.reach(self.demand_index, self.settings.radius_m)

    @cached_property
    def already_covered(self) -> Mask:
        """The demand points that our existing stores cover."""
        return self.covered_by(self.serving)

    @property
    def serving(self) -> Places:
        """Our existing stores, unless they cover nobody."""
        return self.own if self.settings.own_stores_cover else self.own.take(np.arange(0))

    @cached_property
    def nearest_serving(self) -> tuple[Floats, Ints]:
        return self.serving.nearest(self.demand_xy)

    @cached_property
    def store_xy(self) -> Floats:
        """Every open store, ours and our rivals', as the search sees it. E of equation 5."""
        return self.snap(np.concatenate([self.own.xy, self.rivals.xy]))

    @cached_property
    def paper_grid(self) -> "Problem | None":
        """With `cell_centres`, the paper's version: people and our stores at cells' centres."""
        s, layers = self.settings, self.layers
        if not s.cell_centres or s.points or layers is None:
            return None
        cells = np.flatnonzero(layers.people > 0)
        demand, people = layers.demand(s).ravel()[cells], layers.people.ravel()[cells]
        own = Places(self.own.ids, layers.snap(self.own.xy))
        places = self.candidates, own, Places(), self.always_required
        return Problem(s, layers.grid.centres(cells), demand, people, *places)

    @cached_property
    def groups(self) -> Groups | None:
        """The squares that stand for the demand points in a search, unless it needs none."""
        return search_groups(self)

    @cached_property
    def objective(self) -> Objective:
        """What the solvers work on."""
        return build_objective(self)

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
    def demand_ids(self) -> NDArray[Any]:
        """The id of each demand point, or of its zone, in the city's population."""
        if self.layers is None:
            return np.arange(len(self.demand)).astype(str)
        ids = self.layers.city.need("population", "store siting")["id"]
        return np.asarray(ids.to_numpy()[self.population_rows])

    @cached_property
    def has_zones(self) -> bool:
        """Whether any demand points stand for people who are spread over a zone."""
        if self.layers is None or self.candidates.metres is not None:
            return False
        return bool(self.layers.city.need("population", "store siting").area.any())

    @cached_property
    def is_private(self) -> bool:
        """Whether the population lists individuals or households, so that outputs pool them."""
        layers = self.layers
        return layers is not None and lists_homes(layers.city.need("population", "store siting"))

    @cached_property
    def is_new_home(self) -> Mask:
        """The first peopled demand point at each place."""
        places = pd.DataFrame(self.demand_xy).assign(peopled=self.people > 0)
        return np.asarray(places["peopled"] & ~places.duplicated())

    @cached_property
    def areas(self) -> Areas:
        """The finest areas that an output may show."""
        return areas_of(self)

    @property
    def coverage_only(self) -> bool:
        """Whether the objective has no term but coverage."""
        s = self.settings
        return not (
            s.demand_weight or s.competition_weight or s.crowding_penalty or s.dispersion_bonus
        )

    def layers_used(self, methods: Collection[str] = ()) -> list[str]:
        """The city's layers and columns that solving this problem by these methods reads."""
        s, sees_maps = self.settings, not {"geoppo", "ppo"}.isdisjoint(methods)
        used = {
            "population.count": True,
            "boundary": self.on_grid or s.demand == "weighted" or sees_maps,
            "candidates": True,
            "stores.own": not s.greenfield,
            "distances": self.candidates.metres is not None,
            "pois": s.demand == "weighted" or sees_maps,
            "roads": (s.demand == "weighted" and s.road_weight > 0) or sees_maps,
        }
        return [name for name, is_used in used.items() if is_used]

    def site_rewards(self, xy: Floats) -> dict[str, Floats]:
        """The terms of equation 11 that depend only on where each store stands."""
        s = self.settings
        terms: dict[str, Floats] = {
            name: np.zeros(len(xy)) for name in ("demand", "competition", "spacing")
        }
        if s.demand_weight:
            terms["demand"] = equations.demand_reward(self._intensity(xy), s.demand_weight)
        if s.competition_weight:
            pressure = equations.service_pressure(xy, self.store_xy)
            terms["competition"] = -s.competition_weight * pressure
        if s.crowding_penalty:
            near_m = equations.CROWDED_CELLS * s.paper_cell_m - 2 * TOLERANCE_M
            crowd = within(xy, self.store_xy, near_m, "Use a smaller cell_m.").sum(axis=1)
            terms["spacing"] = -s.crowding_penalty * crowd
        return terms

    def too_near(self, xy: Floats, other_xy: Floats) -> Sparse:
        """True where two places are closer than the least spacing."""
        if self.settings.min_spacing_m <= 2 * TOLERANCE_M:
            return sparse.csr_array((len(xy), len(other_xy)), dtype=bool)
        cure = "Use a smaller min_spacing_m, a larger cell_m, or fewer candidates."
        return within(xy, other_xy, self.settings.min_spacing_m - 2 * TOLERANCE_M, cure, 20_000_000)

    def _intensity(self, xy: Floats) -> Floats:
        """a_j: the demand in a site's own cell, on a scale of about 0 to 1."""
        s, layers = self.settings, self.paper_layers
        if layers is None:  # bare arrays have no cells, so the nearest point stands for one
            _, nearest = KDTree(self.demand_xy).query(xy, distance_upper_bound=s.paper_cell_m / 2)
            return np.asarray(np.append(self.demand / self.demand.max(), 0)[nearest])
        demand = layers.demand(s)
        return layers.values_at(demand if s.demand == "weighted" else demand / demand.max(), xy)

    def __repr__(self) -> str:
        return (
            f"Problem({self.settings.stores} stores, {self.settings.radius_m:g} m, "
            f"{len(self.demand):,} demand points, {len(self.candidates):,} candidates)"
        )
