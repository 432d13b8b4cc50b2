"""A siting question as arrays: where demand is, where stores may go, and who reaches whom."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS
from scipy import sparse
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError, some
from townlab.siting import equations
from townlab.siting.distances import TOLERANCE_M, Sparse, listed_within, within
from townlab.siting.layers import Layers
from townlab.siting.objective import Objective, build_objective
from townlab.siting.settings import SitingSettings

# These decide which points and candidates there are, so changing one needs the city again.
MAP_SETTINGS = (
    *("cell_m", "points", "greenfield", "demand", "straight_lines", "closed"),
    *("avoid_rival_cells", "road_weight", "smoothing_cells"),
)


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

    def reach(self, demand_xy: Floats, radius_m: float) -> Sparse:
        """Places × demand points, true within the radius. N_i of equation 8."""
        if self.metres is not None:
            return listed_within(self.metres, radius_m)
        cure = "Use a smaller radius_m, a larger cell_m, or fewer candidates."
        return within(self.xy, demand_xy, radius_m, cure)


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Make one with `make_problem` or `Problem.from_arrays`. A site is a row of `candidates`."""

    settings: SitingSettings
    demand_xy: Floats
    demand: Floats  # in people, or in equation 7's index
    people: Floats
    candidates: Places
    own: Places = field(default_factory=Places)
    rivals: Places = field(default_factory=Places)
    always_required: tuple[str, ...] = ()  # by the city's own table, whatever the settings say
    layers: Layers | None = None
    cells: Ints | None = None  # the grid cell of each demand point, unless they are free points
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
        changed = replace(self, settings=settings)
        if settings.radius_m == self.settings.radius_m and "reach" in vars(self):
            vars(changed)["reach"] = self.reach  # the one costly part
        return changed

    def numbers(self, ids: ArrayLike) -> Ints:
        """The row numbers of the candidates with these ids."""
        wanted = [str(name) for name in np.asarray(ids, dtype=object)]
        rows = {name: row for row, name in enumerate(self.candidates.ids)} if wanted else {}
        if unknown := [name for name in wanted if name not in rows]:
            raise InputError(
                f"No free candidate is called {some(unknown)}. Ids here: {some(rows, 3)}."
            )
        return np.array([rows[name] for name in wanted], dtype=np.int64)

    def nearest_sites(self, xy: ArrayLike) -> Ints:
        """The candidate nearest to each x and y, such as a click on a map."""
        return np.asarray(KDTree(self.candidates.xy).query(np.reshape(xy, (-1, 2)))[1], np.int64)

    def snap(self, xy: Floats) -> Floats:
        """Where the model takes these points to be: on a grid, at their cells' centres."""
        if self.cells is None:
            return xy
        assert self.layers is not None
        return self.layers.snap(xy)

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
        return self.candidates.reach(self.demand_xy, self.settings.radius_m)

    @cached_property
    def already_covered(self) -> Mask:
        """The demand points that our existing stores cover."""
        covered = np.zeros(len(self.demand), dtype=bool)
        if self.settings.own_stores_cover:
            covered[self.own.reach(self.demand_xy, self.settings.radius_m).indices] = True
        return covered

    @cached_property
    def store_xy(self) -> Floats:
        """Every open store, ours and our rivals'. E of equation 5."""
        return np.concatenate([self.own.xy, self.rivals.xy])

    @cached_property
    def objective(self) -> Objective:
        """What the solvers work on."""
        return build_objective(self)

    @cached_property
    def demand_tree(self) -> KDTree:
        return KDTree(self.demand_xy)

    @property
    def crs(self) -> CRS | None:
        return None if self.layers is None else self.layers.city.crs

    @property
    def demand_ids(self) -> NDArray[Any]:
        """Each demand point's cell, or its id in the city's population."""
        if self.layers is None:
            return np.arange(len(self.demand)).astype(str)
        if self.cells is not None:
            return self.layers.names(self.cells)
        return np.asarray(self.layers.city.need("population", "store siting")["id"])

    @property
    def coverage_only(self) -> bool:
        """Whether the objective has no term but coverage."""
        s = self.settings
        return not (
            s.demand_weight or s.competition_weight or s.crowding_penalty or s.dispersion_bonus
        )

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
            near_m = equations.CROWDED_CELLS * s.cell_m - 2 * TOLERANCE_M
            crowd = within(xy, self.store_xy, near_m, "Use a smaller cell_m.").sum(axis=1)
            terms["spacing"] = -s.crowding_penalty * crowd
        return terms

    def too_near(self, xy: Floats, other_xy: Floats) -> Sparse:
        """True where two places are closer than the least spacing."""
        if self.settings.min_spacing_m <= 2 * TOLERANCE_M:
            return sparse.csr_array((len(xy), len(other_xy)), dtype=bool)
        cure = "Use a smaller min_spacing_m, or fewer candidates."
        return within(xy, other_xy, self.settings.min_spacing_m - 2 * TOLERANCE_M, cure, 20_000_000)

    def _intensity(self, xy: Floats) -> Floats:
        """a_j: the demand at the nearest point within half a cell, on a scale of about 0 to 1."""
        scale = 1 if self.settings.demand == "weighted" else self.demand.max()
        _, nearest = self.demand_tree.query(xy, distance_upper_bound=self.settings.cell_m / 2)
        return np.asarray(np.append(self.demand / scale, 0)[nearest])

    def __repr__(self) -> str:
        return (
            f"Problem({self.settings.stores} stores, {self.settings.radius_m:g} m, "
            f"{len(self.demand):,} demand points, {len(self.candidates):,} candidates)"
        )
