"""Distances from homes to stores: the city's network distances where it has them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, blocks
from townlab.city.city import City, coordinates
from townlab.errors import check_limit
from townlab.shopping.tables import Agents

MAX_PAIRS = 100_000_000


@dataclass(frozen=True, eq=False)
class Travel:
    """Straight lines, unless `network` lists the pair.

    Pairs that a network lacks are stretched by its median `detour`. Otherwise a new store would
    seem nearer than the old ones just because it is measured differently.
    """

    network: pd.DataFrame | None = None
    detour: float = 1.0

    @classmethod
    def of(cls, city: City) -> Self:
        """The part of the city's distances that starts at customers' homes."""
        table, people, stores = city.distances, city.customers, city.stores
        if table is None or people is None or stores is None:
            return cls()
        if city.population is not None and table["origin"].isin(city.population["id"]).all():
            return cls()  # distances from zones, whose ids may happen to be customers' too
        home, store, covered = _pairs(table, people["id"].to_numpy(), stores["id"].to_numpy())
        straight = np.hypot(*(coordinates(people)[home] - coordinates(stores)[store]).T)
        if not (straight > 0).any():
            return cls()
        ratios = table["metres"].to_numpy()[covered][straight > 0] / straight[straight > 0]
        return cls(table, float(np.median(ratios)))

    def km(self, homes: Agents, stores: Agents) -> NDArray[np.float32]:
        """Kilometres, with a row for each home and a column for each store."""
        cure = "Simulate fewer customers, or leave the rivals out."
        check_limit(len(homes) * len(stores), MAX_PAIRS, "pairs of customer and store", cure)
        km = np.empty((len(homes), len(stores)), np.float32)
        for rows in blocks(*km.shape):
            km[rows] = cdist(homes.xy[rows], stores.xy)
        km *= self.detour / 1000
        if self.network is not None:
            home, store, covered = _pairs(self.network, homes.ids, stores.ids)
            km[home, store] = self.network["metres"].to_numpy()[covered] / 1000
        return km

    def nearest_km(self, homes: Agents, stores: Agents) -> Floats:
        """Kilometres from each home to its nearest store."""
        if self.network is not None:
            return np.asarray(self.km(homes, stores).min(axis=1), dtype=float)
        return np.asarray(KDTree(stores.xy).query(homes.xy)[0] / 1000)


def _pairs(
    table: pd.DataFrame, homes: NDArray[Any], stores: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """The home and store of each row that names one of each, and which rows those are."""
    home = pd.Index(homes).get_indexer(table["origin"])
    store = pd.Index(stores).get_indexer(table["destination"])
    covered = (home >= 0) & (store >= 0)
    return home[covered], store[covered], covered
