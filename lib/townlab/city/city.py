"""A city whose layers have been checked, and share one CRS in metres."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from townlab.city.grid import Grid
from townlab.city.land import Land
from townlab.city.periods import Periods
from townlab.errors import InputError

TABLES = (
    "population",
    "stores",
    "roads",
    "pois",
    "water",
    "candidates",
    "customers",
    "transactions",
    "promotions",
    "distances",
)


@dataclass(frozen=True, eq=False, repr=False)
class City:
    """Make one with `load_city`, `make_city` or `generate_city`. A missing layer is None.

    population    id, count, [income, spend, name, further counts], geometry: points or polygons
    stores        id, own, floor_area_m2, [opened, closed, sales, brand, name], geometry: points.
                  Those that are open today are `open_stores`
    roads         class, weight, [speed_kmh, oneway, name], geometry: lines. A one-way line runs in
                  the direction of travel
    pois          class, weight, geometry: points
    water         geometry: polygons or lines, which only maps use
    candidates    id, required, [floor_area_m2, cost, capacity], geometry: points
    customers     id, [income], geometry: homes as points
    transactions  customer, store, time, [spend]: one row a trip, in local clock time, sorted by
                  customer and time. The ids are categoricals whose codes are row numbers in
                  `customers` and `stores`
    promotions    store, week (its first day), [discount, featured]
    distances     origin (a population or customer id), destination (a candidate or store id),
                  and metres or minutes. A pair with no route has no row

    Columns in brackets are there only if they were given. Ids are text. Only dates, sales, speeds
    and capacities have gaps. No row order depends on a file's. With a log, customers and stores
    may have empty points (see `is_located`).
    """

    name: str
    crs: CRS
    boundary: shapely.Geometry
    population: gpd.GeoDataFrame | None = None
    stores: gpd.GeoDataFrame | None = None
    roads: gpd.GeoDataFrame | None = None
    pois: gpd.GeoDataFrame | None = None
    candidates: gpd.GeoDataFrame | None = None
    customers: gpd.GeoDataFrame | None = None
    transactions: pd.DataFrame | None = None
    distances: pd.DataFrame | None = None
    land: Land | None = None
    generated: tuple[str, ...] = ()  # layers that are not real, such as "stores" or "land"
    imputed: tuple[str, ...] = ()  # columns with filled gaps, such as "stores.floor_area_m2"
    notes: tuple[str, ...] = ()  # what reading did: reprojected, aligned, merged, left out
    log_problems: tuple[str, ...] = ()  # see `check_log`
    credits: tuple[str, ...] = ()
    truth: Mapping[str, Any] = field(default_factory=dict)  # a generated city's true parameters
    count_unit: str = "people"  # what the population counts, such as "homes"
    # The files that were read. Their paths do not affect any result.
    inputs: tuple[Path, ...] = field(default=(), compare=False)
    promotions: pd.DataFrame | None = None
    water: gpd.GeoDataFrame | None = None

    @property
    def layers(self) -> list[str]:
        """The names of the layers that this city has."""
        return [name for name in (*TABLES, "land") if getattr(self, name) is not None]

    @cached_property
    def periods(self) -> Periods:
        """The days on which the log was being recorded, and those on which each store was open."""
        return Periods.of(self.need("stores", "a log"), self.transactions)

    @property
    def open_stores(self) -> gpd.GeoDataFrame | None:
        """`stores`, without those that have closed or are not open yet."""
        if self.stores is None:
            return None
        if not self.is_located("stores"):
            raise InputError(
                f"The stores of {self.name} have no coordinates, so no distance to them is known. "
                "Add a [stores] table with their places. Only store choice runs without it."
            )
        return self.stores[self.periods.open_today]

    @property
    def has_map(self) -> bool:
        """False for a log that stands alone. Its boundary is empty, and its CRS means nothing."""
        return not self.boundary.is_empty

    def is_located(self, layer: str) -> bool:
        """Whether the city has this layer, with a place for each row."""
        return getattr(self, layer) is not None and not getattr(self, layer).is_empty.any()

    @property
    def has_minutes(self) -> bool:
        """Whether `distances` holds travel times in place of metres."""
        return self.distances is not None and "minutes" in self.distances

    def need(self, layer: str, purpose: str) -> Any:
        """The layer, or an error that says what it is needed for."""
        if getattr(self, layer) is None:
            raise InputError(
                f"{self.name} has no {layer}, which {purpose} needs. "
                f"Add a [{layer}] table to its city.toml."
            )
        return getattr(self, layer)

    def check_log(self) -> None:
        """Refuse a log that was read but is unfit to learn from, as when many rows have no time.

        Reading does not refuse it: the other models and stored runs can still use the city.
        """
        if self.log_problems:
            raise InputError(*self.log_problems)

    def generated_in(self, used: Iterable[str]) -> list[str]:
        """Which of these layers, such as "stores", or columns, as "stores.own", are generated."""
        return _labels_of(self.generated, used)

    def imputed_in(self, used: Iterable[str]) -> list[str]:
        """Which of these layers or columns have imputed values."""
        return _labels_of(self.imputed, used)

    def grid(self, cell_m: float) -> Grid:
        """Square cells over the boundary and everyone in the population."""
        people = [] if self.population is None else self.population.geometry.to_numpy()
        return Grid.covering(shapely.total_bounds([self.boundary, *people]), cell_m, self.crs)

    def explore(self) -> Any:
        """A lonboard map of the layers, for a notebook. Add your own with `add_layer`."""
        from townlab.mapping.of_city import explore_city

        return explore_city(self)

    def replace(self, **layers: Any) -> Self:
        """A copy with some layers swapped. They are not checked."""
        if "transactions" in layers:
            layers = {"log_problems": (), **layers}
        return replace(self, **layers)

    def __repr__(self) -> str:
        labelled = [
            f"{name} (generated)" if name in self.generated else name for name in self.layers
        ]
        return f"City({self.name!r}: {', '.join(labelled)})"


def _labels_of(labels: Iterable[str], used: Iterable[str]) -> list[str]:
    names = set(used)
    layers = {name.partition(".")[0] for name in names}
    return [label for label in labels if label in layers or {label, label.split(".")[0]} & names]


def coordinates(layer: gpd.GeoDataFrame) -> NDArray[np.float64]:
    """The x and y of each row: a point's own, or a polygon's centroid."""
    return np.asarray(shapely.get_coordinates(shapely.centroid(layer.geometry.to_numpy())))
