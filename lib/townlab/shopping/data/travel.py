"""Distances from homes to stores: the city's network distances where it has them."""

from dataclasses import dataclass
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, Ints, blocks
from townlab.city.city import City, coordinates
from townlab.errors import check_limit
from townlab.shopping.data.tables import Agents

MAX_PAIRS = 100_000_000
SAME_PLACE_M = 1.0


@dataclass(frozen=True, eq=False)
class Network:
    """A city's `[distances]`, from customers or zones to stores and candidates."""

    customers: Agents  # the first rows of `metres`
    zones: gpd.GeoDataFrame | None  # its other rows
    origin_xy: Floats
    sites: Agents  # its columns
    metres: Any  # a sparse table

    @classmethod
    def of(cls, city: City) -> Self:
        table = city.need("distances", "travel")
        origins = pd.Index(table["origin"].unique())
        # The ids of zones may happen to be customers' too.
        all_zones = city.population is not None and origins.isin(city.population["id"]).all()
        customers = _listed([] if all_zones else [city.customers], origins)
        zones = None if origins.isin(customers.ids).all() else city.population
        sites = _listed([city.stores, city.candidates], pd.Index(table["destination"].unique()))
        row = pd.Index(customers.ids).get_indexer(table["origin"])
        origin_xy = customers.xy
        if zones is not None:
            zone = pd.Index(zones["id"]).get_indexer(table["origin"])
            row = np.where((row < 0) & (zone >= 0), len(customers) + zone, row)
            origin_xy = np.vstack([origin_xy, coordinates(zones)])
        column = pd.Index(sites.ids).get_indexer(table["destination"])
        known = (row >= 0) & (column >= 0)
        entries = table["metres"].to_numpy(float)[known], (row[known], column[known])
        metres = sparse.csr_array(entries, shape=(len(origin_xy), len(sites)))
        return cls(customers, zones, origin_xy, sites, metres)

    def median_detour(self) -> float:
        """The usual ratio of a listed distance to the straight line."""
        pairs = self.metres.tocoo()
        straight = np.hypot(*(self.origin_xy[pairs.row] - self.sites.xy[pairs.col]).T)
        ratios = pairs.data[straight > 0] / straight[straight > 0]
        return float(np.median(ratios)) if len(ratios) else 1.0

    def rows(self, homes: Agents) -> Ints:
        """Each home's own row, or else its zone's, or else −1."""
        row = _same(homes, self.customers)
        if self.zones is not None:
            points = shapely.points(homes.xy[row < 0])
            zone = self.zones.sindex.nearest(points, return_all=False)[1] + len(self.customers)
            row[row < 0] = np.where(np.diff(self.metres.indptr)[zone] > 0, zone, -1)
        return row

    def columns(self, stores: Agents) -> Ints:
        """Each store's own column, or else that of the candidate where it stands, or else −1."""
        column = _same(stores, self.sites)
        away_m, nearest = KDTree(self.sites.xy).query(stores.xy)
        return np.where((column < 0) & (away_m <= SAME_PLACE_M), nearest, column)


@dataclass(frozen=True, eq=False)
class Travel:
    """Straight lines, unless `network` lists the pair.

    Pairs that a network lacks are stretched by its median `detour`. Otherwise a new store would
    seem nearer than the old ones just because it is measured differently.
    """

    network: Network | None = None
    detour: float = 1.0
    ignores_minutes: bool = False

    @classmethod
    def of(cls, city: City) -> Self:
        if city.has_minutes:
            return cls(ignores_minutes=True)
        if city.distances is None or not (network := Network.of(city)).metres.nnz:
            return cls()
        return cls(network, network.median_detour())

    @property
    def notes(self) -> list[str]:
        if self.ignores_minutes:
            return [
                "[distances] holds minutes, and store choice needs km, so it uses straight lines."
            ]
        if self.network is None:
            return []
        origin = "the customer" if self.network.zones is None else "the home's zone"
        return [
            f"Distances are the city's own where it lists {origin} and the store, "
            f"and otherwise {self.detour:.2f} times the straight line."
        ]

    def km(self, homes: Agents, stores: Agents) -> NDArray[np.float32]:
        """Kilometres, with a row for each home and a column for each store."""
        cure = "Simulate fewer customers, or leave the rivals out."
        check_limit(len(homes) * len(stores), MAX_PAIRS, "pairs of customer and store", cure)
        if (network := self.network) is None:
            return _straight_km(homes.xy, stores.xy)
        row, column = network.rows(homes), network.columns(stores)
        # A home that takes its zone's row measures all its trips from the zone's centre.
        starts = np.where(row[:, None] < 0, homes.xy, network.origin_xy[row])
        km = _straight_km(starts, stores.xy, self.detour)
        home, store = np.flatnonzero(row >= 0), np.flatnonzero(column >= 0)
        # Siting reads a pair that a zone leaves out as out of reach, so it is no nearer here than
        # the zone's farthest listed site.
        by_zone = np.flatnonzero(row >= len(network.customers))
        farthest_km = network.metres.max(axis=1).toarray()[row[by_zone], None] / 1000
        km[np.ix_(by_zone, store)] = np.maximum(km[np.ix_(by_zone, store)], farthest_km)
        listed = network.metres[:, column[store]][row[home]].tocoo()
        km[home[listed.row], store[listed.col]] = listed.data / 1000
        return km

    def nearest_km(self, homes: Agents, stores: Agents) -> Floats:
        """Kilometres from each home to its nearest store."""
        if self.network is not None:
            return np.asarray(self.km(homes, stores).min(axis=1), dtype=float)
        return np.asarray(KDTree(stores.xy).query(homes.xy)[0] / 1000)


def _straight_km(from_xy: Floats, to_xy: Floats, detour: float = 1.0) -> NDArray[np.float32]:
    km = np.empty((len(from_xy), len(to_xy)), np.float32)
    for rows in blocks(*km.shape):
        km[rows] = cdist(from_xy[rows], to_xy)
    km *= detour / 1000
    return km


def _listed(layers: list[gpd.GeoDataFrame | None], ids: pd.Index) -> Agents:
    """The layers' rows that have one of these ids."""
    found = [
        layer.loc[layer["id"].isin(ids), ["id", "geometry"]]
        for layer in layers
        if layer is not None
    ]
    if not found:
        return Agents(np.empty(0, dtype=object), np.empty((0, 2)))
    places = pd.concat(found).drop_duplicates("id")
    return Agents(places["id"].to_numpy(dtype=object, copy=True), coordinates(places))


def _same(places: Agents, listed: Agents) -> Ints:
    """Each place's row in `listed`, or −1. Both the id and the position must match."""
    row = pd.Index(listed.ids).get_indexer(places.ids)
    found = np.flatnonzero(row >= 0)
    moved = np.hypot(*(places.xy[found] - listed.xy[row[found]]).T) > SAME_PLACE_M
    row[found[moved]] = -1
    return np.asarray(row)
