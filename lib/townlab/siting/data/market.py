"""Spend, and the pull of each store on each demand point, by Huff's model.

Pulls are held as logarithms, since exp(−B × km) underflows when B is large.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from townlab.arrays import Floats, Ints, blocks
from townlab.errors import InputError
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places
from townlab.siting.data.trips import ALL, Points, Trips

if TYPE_CHECKING:
    from townlab.spatial.calibration import Calibration

FEW_PAIRS = 4_000_000  # more straight lines than this are measured in single precision


class Market:
    """`fit` holds the exponents. Without it they are fitted to the city, or assumed."""

    def __init__(self, geography: Geography, fit: "Calibration | None" = None) -> None:
        from townlab.spatial.calibration import calibrate  # only sales needs it

        if geography.layers is None or not len(geography.rivals):
            raise InputError(
                "sales needs rival stores: without them we have all the sales, whatever the plan. "
                "Add rivals to [stores] and mark ours with own = { column = value }, or use the "
                "objective distance."
            )
        self.geography, self.city, s = geography, geography.layers.city, geography.settings
        self.travel = geography.travel.completed()  # people do visit stores that a table omits
        given = {name: getattr(s, name) for name in ("decay", "distance_decay", "size_exponent")}
        if fit is not None and any(value is not None for value in given.values()):
            raise InputError(f"Give calibration, or {', '.join(given)}, and not both.")
        self.fit = fit or calibrate(self.city, travel=geography.travel, **given)
        self.trips = Trips(geography, self._km)
        self._stores = self.city.need("stores", "sales").set_index("id", drop=False)

    @cached_property
    def spend(self) -> Floats:
        """Of each demand point, in `unit`."""
        g = self.geography
        if g.settings.demand != "people":
            return g.demand
        return self.fit.sales_per_demand * g.shared_out(self.fit.demand_column)

    @property
    def unit(self) -> str:
        demand = self.geography.settings.demand
        names = {"people": self.fit.unit, "weighted": "of weighted demand"}
        return names.get(demand, f"of the column {demand}")

    @cached_property
    def usual_area_m2(self) -> float:
        """The setting, or else the median of our stores, or else the median of all stores."""
        stores = self._stores[self.city.periods.open_today]
        ours = stores[stores["own"]] if stores["own"].any() else stores
        return self.geography.settings.floor_area_m2 or float(ours["floor_area_m2"].median())

    def floor_areas(self, new: Places) -> Floats:
        """Each new store has its candidate's floor area, if that is given."""
        return self.geography.site_column("floor_area_m2", new, self.usual_area_m2)

    def new_pulls(self, new: Places) -> Floats:
        """New stores × points: ln pull."""
        return self._log_pulls(self.trips.to(new), self._new_attraction(new))

    def site_pulls(self, points: Points = ALL) -> Callable[[Ints], Floats]:
        """A function that gives ln pull for some of the `Trips`' sites, and these points."""
        g, km = self.geography, self.trips.among(points)
        attraction = np.r_[self._new_attraction(g.candidates), self._attraction(g.own)]
        return lambda sites: self._log_pulls(km(sites), attraction[sites])

    def own_pull(self, rows: Ints) -> Floats:
        """For each point, ln of the summed pull of these of our existing stores."""
        return self._summed(self.own_pulls, rows)

    @cached_property
    def own_pulls(self) -> Callable[[Ints], Floats]:
        """A function that gives ln pull for some of our existing stores × all points."""
        return self._pulls_of(self.geography.own)

    @cached_property
    def rival_pull(self) -> Floats:
        """The same for all rivals."""
        rivals = self.geography.rivals
        return self._summed(self._pulls_of(rivals), np.arange(len(rivals)))

    def _pulls_of(self, existing: Places) -> Callable[[Ints], Floats]:
        attraction = self._attraction(existing)
        # Streets and tables are slow to ask in small parts.
        km = None if self.trips.is_straight else self.trips.to(existing)

        def pulls(rows: Ints) -> Floats:
            away = self.trips.to(existing.take(rows)) if km is None else km[rows]
            return self._log_pulls(away, attraction[rows])

        return pulls

    def _summed(self, pulls: Callable[[Ints], Floats], rows: Ints) -> Floats:
        total = np.full(len(self.spend), -np.inf)
        for some in blocks(len(rows), len(total) // 20):
            total = np.logaddexp(total, log_sum(pulls(rows[some])))
        return total

    def _attraction(self, existing: Places) -> Floats:
        return self.fit.huff.attraction(self._stores.loc[existing.ids])

    def _new_attraction(self, new: Places) -> Floats:
        return self.fit.huff.new_attraction(self.floor_areas(new))

    def _log_pulls(self, km: Floats, attraction: Floats) -> Floats:
        pulls = self.fit.huff.log_nearness(km)
        pulls += np.log(attraction, dtype=pulls.dtype)[:, None]
        return pulls

    @cached_property
    def _measure(self) -> Callable[..., Floats]:
        g, travel = self.geography, self.travel
        if travel.has_metres and len(g.demand) * (len(g.candidates) + len(g.rivals)) <= FEW_PAIRS:
            return lambda origins, ends: travel.metres(origins, ends) / 1000
        return travel.km

    def _km(self, places: Places, demand_xy: Floats) -> Floats:
        if self.travel.is_straight:  # either way round, and this way needs no transposing
            return self._measure(places.xy, demand_xy)
        return np.ascontiguousarray(self._measure(self.geography.origins, places).T)


def log_sum(logs: Floats) -> Floats:
    """ln Σ exp over the rows, and −inf if there are none. SciPy's is several times slower."""
    if not len(logs):
        return np.full(logs.shape[1], -np.inf)
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(np.maximum(logs - top, -80)).sum(axis=0), dtype=float))
