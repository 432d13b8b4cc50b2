"""Customers and stores, with the distances between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import shapely

from townlab.arrays import Floats, Ints, Mask
from townlab.shopping.data.pooling import coarse_places
from townlab.shopping.data.tables import Customers, Stores
from townlab.shopping.data.travel import Travel
from townlab.shopping.data.typology import Typology


def zone_incomes(zones: gpd.GeoDataFrame, places: gpd.GeoSeries) -> Floats:
    """The income of the zone nearest to each place."""
    zone = zones.sindex.nearest(places, return_all=False)[1]
    return np.asarray(zones["income"].iloc[zone], dtype=float)


@dataclass(frozen=True, eq=False)
class Geography:
    """It never changes: opening, closing or resizing a store makes a new one."""

    customers: Customers
    stores: Stores
    typology: Typology
    travel: Travel
    hexagon_m: float
    income_zones: gpd.GeoDataFrame | None  # if customers' incomes came from zones

    @property
    def open(self) -> Mask:
        """The stores that can be chosen."""
        return self.stores.open

    @property
    def income(self) -> Floats:
        return self.customers.income

    @property
    def is_located(self) -> bool:
        """Whether homes and stores both have places. Otherwise every distance is NaN."""
        return self.customers.is_located and self.stores.is_located

    @cached_property
    def km(self) -> Floats:
        """Distances, by customer and store."""
        return self.travel.km(self.customers, self.stores)

    @cached_property
    def nearest_store(self) -> Ints:
        """Each customer's nearest open store."""
        return np.asarray(np.where(self.open, self.km, np.inf).argmin(axis=1))

    @cached_property
    def coarse(self) -> "Geography":
        """The same with each home at the centre of its hexagon. What is written uses this one."""
        customers = replace(self.customers, xy=coarse_places(self.customers.xy, self.hexagon_m))
        return _Coarse(
            customers, self.stores, self.typology, self.travel, self.hexagon_m, self.income_zones
        )


class _Coarse(Geography):
    @cached_property
    def income(self) -> Floats:
        """A zone's income would identify the zone, so it is that of the zone at the centre."""
        if self.income_zones is None:
            return self.customers.income
        return zone_incomes(self.income_zones, gpd.GeoSeries(shapely.points(self.customers.xy)))
