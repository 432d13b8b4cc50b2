"""Kilometres from homes to stores, which `townlab.spatial` measures."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats
from townlab.city.city import City
from townlab.errors import check_limit
from townlab.shopping.data.tables import Agents
from townlab.spatial import travel as spatial

MAX_PAIRS = 100_000_000


@dataclass(frozen=True, eq=False)
class Travel:
    """Every customer has a finite distance to every store, since any store may be chosen."""

    routes: spatial.Travel = field(default_factory=spatial.Travel)

    @classmethod
    def of(cls, city: City, mode: spatial.Mode | None = None) -> Self:
        return cls(spatial.Travel.of(city, mode).completed())

    @property
    def notes(self) -> list[str]:
        return self.routes.km_notes

    def km(self, homes: Agents, stores: Agents) -> NDArray[np.float32]:
        """Kilometres, with a row for each home and a column for each store."""
        cure = "Simulate fewer customers, or leave the rivals out."
        check_limit(len(homes) * len(stores), MAX_PAIRS, "pairs of customer and store", cure)
        if not (homes.is_located and stores.is_located):
            return np.full((len(homes), len(stores)), np.nan, np.float32)
        return self.routes.km(homes, stores)

    def nearest_km(self, homes: Agents, stores: Agents) -> Floats:
        """Kilometres from each home to its nearest store, or 0 for all where places are unknown."""
        if not (homes.is_located and stores.is_located):
            return np.zeros(len(homes))
        if self.routes.table is not None:
            return np.asarray(self.km(homes, stores).min(axis=1), dtype=float)
        return self.routes.nearest(homes, stores)[0] / 1000
