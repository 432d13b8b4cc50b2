"""A city's `[distances]`: metres or minutes, from customers or zones to stores and candidates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints
from townlab.city.city import City, coordinates
from townlab.spatial.places import SAME_PLACE_M, Points, Unit
from townlab.spatial.straight import fill_straight


def listed_pairs(table: pd.DataFrame, origin_ids: ArrayLike, destination_ids: ArrayLike) -> Any:
    """Origins × destinations, as a sparse table of the pairs that are listed, a 0 included."""
    origins, destinations = pd.Index(np.asarray(origin_ids)), pd.Index(np.asarray(destination_ids))
    row, column = (
        origins.get_indexer(table["origin"]),
        destinations.get_indexer(table["destination"]),
    )
    known = (row >= 0) & (column >= 0)
    values = table["minutes" if "minutes" in table else "metres"].to_numpy(dtype=float)
    entries = values[known], (row[known], column[known])
    return sparse.csr_array(entries, shape=(len(origins), len(destinations)))


@dataclass(frozen=True, eq=False)
class Table:
    """The listed pairs, and an estimate for a place that is not listed.

    The estimate is the straight line times the table's `usual_ratio`. Otherwise a new store would
    seem nearer than the old ones just because it is measured differently.
    """

    unit: Unit
    customers: Points  # the first rows of `values`
    zones: gpd.GeoDataFrame | None  # its other rows
    origin_xy: Floats
    sites: Points  # its columns
    values: Any  # a sparse table

    @classmethod
    def of(cls, city: City) -> Self:
        table = city.need("distances", "travel")
        origins = pd.Index(table["origin"].unique())
        # The ids of zones may happen to be customers' too.
        all_zones = city.population is not None and origins.isin(city.population["id"]).all()
        customers = _with_ids([] if all_zones else [city.customers], origins)
        zones = None if origins.isin(customers.ids).all() else city.population
        sites = _with_ids([city.stores, city.candidates], pd.Index(table["destination"].unique()))
        values, origin_xy = listed_pairs(table, customers.ids, sites.ids), customers.xy
        if zones is not None:
            others = table[~table["origin"].isin(customers.ids)]
            values = sparse.vstack([values, listed_pairs(others, zones["id"], sites.ids)], "csr")
            origin_xy = np.vstack([origin_xy, coordinates(zones)])
        unit: Unit = "minutes" if city.has_minutes else "metres"
        return cls(unit, customers, zones, origin_xy, sites, values)

    @cached_property
    def usual_ratio(self) -> float:
        """The median of a listed value over the metres in a straight line."""
        pairs = self.values.tocoo()
        straight = np.hypot(*(self.origin_xy[pairs.row] - self.sites.xy[pairs.col]).T)
        ratios = pairs.data[straight > 0] / straight[straight > 0]
        return (float(np.median(ratios)) if len(ratios) else 0.0) or 1.0

    @property
    def note(self) -> str:
        origin = "the customer" if self.zones is None else "the home's zone"
        if self.unit == "minutes":
            return (
                f"Travel times are the city's own where it lists {origin} and the store, and "
                f"otherwise {1000 * self.usual_ratio:.3g} minutes for each km in a straight line."
            )
        return (
            f"Distances are the city's own where it lists {origin} and the store, "
            f"and otherwise {self.usual_ratio:.2f} times the straight line."
        )

    def rows(self, homes: Points) -> Ints:
        """Each home's own row, or else its zone's, or else −1."""
        row, first_zone = _same(homes, self.customers), len(self.customers)
        if self.zones is not None:
            others = homes.take(row < 0)
            centres = Points(self.zones["id"].to_numpy(), self.origin_xy[first_zone:])
            zone = _same(others, centres)  # a zone's centroid may lie in another zone
            points = shapely.points(others.xy[zone < 0])
            zone[zone < 0] = self.zones.sindex.nearest(points, return_all=False)[1]
            zone += first_zone
            row[row < 0] = np.where(np.diff(self.values.indptr)[zone] > 0, zone, -1)
        return row

    def columns(self, stores: Points) -> Ints:
        """Each store's own column, or else that of the candidate where it stands, or else −1."""
        column = _same(stores, self.sites)
        away_m, nearest = KDTree(self.sites.xy).query(stores.xy)
        return np.where((column < 0) & (away_m <= SAME_PLACE_M), nearest, column)

    def fill(self, out: Floats, homes: Points, stores: Points, per: float, complete: bool) -> None:
        """Write each pair's value, divided by `per`, into `out`. See `Travel.completed`."""
        row, column = self.rows(homes), self.columns(stores)
        # A home that takes its zone's row measures all its trips from the zone's centre.
        starts = np.where(row[:, None] < 0, homes.xy, self.origin_xy[row])
        fill_straight(out, starts, stores.xy, self.usual_ratio / per)
        home, store = np.flatnonzero(row >= 0), np.flatnonzero(column >= 0)
        if complete:
            by_zone = np.flatnonzero(row >= len(self.customers))
            farthest = self.values.max(axis=1).toarray()[row[by_zone], None] / per
            out[np.ix_(by_zone, store)] = np.maximum(out[np.ix_(by_zone, store)], farthest)
        else:
            out[np.ix_(home, store)] = np.inf
        listed = self.values[:, column[store]][row[home]].tocoo()
        out[home[listed.row], store[listed.col]] = listed.data / per


def _with_ids(layers: list[gpd.GeoDataFrame | None], ids: pd.Index) -> Points:
    """The layers' rows that have one of these ids."""
    found = [
        layer.loc[layer["id"].isin(ids), ["id", "geometry"]]
        for layer in layers
        if layer is not None
    ]
    return Points.of(pd.concat(found).drop_duplicates("id") if found else [])


def _same(places: Points, listed: Points) -> Ints:
    """Each place's row in `listed`, or −1.

    Both the id and the position must match. So a home that was moved to the centre of its hexagon
    loses its own row, which would reveal where it is.
    """
    row = pd.Index(listed.ids).get_indexer(pd.Index(places.ids))
    found = np.flatnonzero(row >= 0)
    moved = np.hypot(*(places.xy[found] - listed.xy[row[found]]).T) > SAME_PLACE_M
    row[found[moved]] = -1
    return np.asarray(row)
