"""Huff's model: people divide their spending among stores in proportion to each store's pull.

pull = attraction × nearness
attraction = (floor area / 1,000 m²)^size_exponent × exp(own effect + brand effect + quality)
nearness = km^−distance_decay (power), or exp(−distance_decay × km) (exponential)
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from townlab.arrays import Floats

Decay = Literal["power", "exponential"]
Source = Literal["log", "totals", "assumed"]

DISTANCE_FLOOR_KM = 0.25  # without it, a power would give a store next door an infinite pull
UNIT_AREA_M2 = 1000.0
ASSUMED_DECAY: Mapping[Decay, float] = {"power": 2.0, "exponential": 1.0}
ASSUMED_SIZE_EXPONENT = 1.0


def impedance(km: Floats, decay: Decay) -> Floats:
    """ln km or km, so that nearness = exp(−distance_decay × impedance) for either decay."""
    return np.log(np.maximum(km, DISTANCE_FLOOR_KM)) if decay == "power" else km


@dataclass(frozen=True, eq=False)
class Huff:
    """How stores pull. `Huff()` holds the usual assumptions, and `calibrate` fits one to a city.

    own_effect  added to the logarithm of the pull of each of our stores, new ones included
    brands      the same, by brand. A new store has the brand `new_brand`
    qualities   the same, by store id: what size and brand do not explain
    quality_sd  the standard deviation of quality. A new store's is unknown, and is taken as 0
    covariance  of the fitted parameters
    """

    decay: Decay = "power"
    distance_decay: float = ASSUMED_DECAY["power"]
    size_exponent: float = ASSUMED_SIZE_EXPONENT
    own_effect: float = 0.0
    brands: Mapping[str, float] = field(default_factory=dict)
    new_brand: str | None = None
    qualities: Mapping[str, float] = field(default_factory=dict, repr=False)
    quality_sd: float = 0.0
    covariance: pd.DataFrame | None = field(default=None, repr=False)
    source: Source = "assumed"

    def attraction(self, stores: pd.DataFrame) -> Floats:
        """For each row of a city's stores: its pull before distance is counted."""
        effects = self.own_effect * stores["own"].to_numpy(float)
        effects += [self.qualities.get(store, 0.0) for store in stores["id"]]
        if "brand" in stores:
            effects += [self.brands.get(brand, 0.0) for brand in stores["brand"]]
        return np.asarray(self._size_term(stores["floor_area_m2"]) * np.exp(effects))

    def new_attraction(self, floor_area_m2: ArrayLike) -> Floats:
        """The same for new stores of ours, of average quality."""
        effect = self.own_effect + self.brands.get(self.new_brand or "", 0.0)
        return np.asarray(self._size_term(floor_area_m2) * np.exp(effect))

    def log_nearness(self, km: ArrayLike) -> Floats:
        """−distance_decay × impedance, and −inf where there is no route. Single precision stays."""
        away = impedance(np.asarray(km) * 1.0, self.decay)
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(away), -float(self.distance_decay) * away, -np.inf)

    def nearness(self, km: ArrayLike) -> Floats:
        """How much of a store's attraction is left at this distance; 0 where there is no route."""
        return np.exp(self.log_nearness(km))

    def shares(self, km: ArrayLike, attraction: ArrayLike) -> Floats:
        """P_ij = pull_ij / Σ_k pull_ik, with a row for each origin and a column for each store.

        A closed store has an attraction of 0. An origin that reaches no store has a row of 0.
        """
        with np.errstate(divide="ignore"):
            utility = self.log_nearness(km) + np.log(attraction)
        best = utility.max(axis=-1, keepdims=True)
        pull = np.exp(utility - np.where(np.isfinite(best), best, 0))  # the best store's is 1
        return np.asarray(pull / np.maximum(pull.sum(axis=-1, keepdims=True), 1))

    def describe(self) -> str:
        """The formula with its values, for a note."""
        decay = f"{self.distance_decay:.3g}"
        nearness = f"km^−{decay}" if self.decay == "power" else f"exp(−{decay} × km)"
        return f"floor area^{self.size_exponent:.3g} × {nearness}"

    def _size_term(self, floor_area_m2: ArrayLike) -> Floats:
        return np.asarray((np.asarray(floor_area_m2, float) / UNIT_AREA_M2) ** self.size_exponent)
