"""What is assumed before any data. A parameter that the data cannot identify stays near this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from townlab.arrays import Floats
from townlab.spatial.huff import ASSUMED_DECAY, ASSUMED_SIZE_EXPONENT, UNIT_AREA_M2, Decay

# A fit's vector of parameters: ln(distance decay / its assumed value), ln(sales for each unit of
# demand), and then the coefficients of the stores' features, of which size and ours come first.
DECAY, SCALE, SIZE, OWN = range(4)

DECAY_PROBABILITY: Mapping[Decay, float] = {"power": 0.7, "exponential": 0.3}
# Standard deviations. Those of distance decay are of its logarithm: 95% of powers are 1 to 4.
DECAY_SD: Mapping[Decay, float] = {"power": 0.35, "exponential": 0.6}
SIZE_SD, OWN_SD, BRAND_SD = 0.3, 0.35, 0.3
FIXED_SD = 1e-6


def _levels(values: list[float], median: float, log_sd: float) -> dict[float, float]:
    """A log-normal distribution on a few values: the probability of each."""
    logs = np.log(values)
    density = np.exp(-0.5 * ((logs - np.log(median)) / log_sd) ** 2) * np.gradient(logs)
    return dict(zip(values, density / density.sum(), strict=True))


# Standard deviations that are themselves unknown, each with its probability.
QUALITY_SD = _levels([0.01, 0.03, 0.06, 0.1, 0.15, 0.21, 0.28, 0.37, 0.5, 0.7, 1.0], 0.22, 0.7)
NOISE_SD = _levels([0.005, 0.02, 0.05, 0.1, 0.17, 0.3, 0.6], 0.06, 0.9)  # of a store's ln sales
# The listed stores take about all of [population] spend. Where sales say otherwise, spend may be
# for other goods, or in another unit.
SCALE_SD = {0.1: 1.0}
CHECKED_SCALE_SD = {0.1: 0.8, 0.7: 0.15, 5.0: 0.05}
UNKNOWN_SCALE_SD = {20.0: 1.0}


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent normal distributions. A value that the user gave is held fixed."""

    features: pd.DataFrame  # a row for each store
    brands: list[str]  # those of the last features
    new_brand: str | None  # the most common among our stores
    decays: Mapping[Decay, float]  # the probability of each form
    distance_decay: float | None
    size_exponent: float | None
    scale_sd: Mapping[float, float]

    @classmethod
    def of(
        cls,
        stores: pd.DataFrame,
        decay: Decay | None,
        distance_decay: float | None,
        size_exponent: float | None,
    ) -> Self:
        features = {
            "size_exponent": np.log(stores["floor_area_m2"] / UNIT_AREA_M2),
            "own_effect": stores["own"],
        }
        brand = stores.get("brand", pd.Series("", stores.index)).fillna("")
        counts = brand[brand != ""].value_counts().sort_index()
        brands = list(counts.index[counts > 1])  # a single store's brand is part of its quality
        features |= {f"brand {name}": brand == name for name in brands}
        new_brand = next(iter(brand[stores["own"]].mode()), "") or None
        if decay is None and distance_decay is not None:
            decay = "power"
        decays = DECAY_PROBABILITY if decay is None else {decay: 1.0}
        table = pd.DataFrame(features).astype(float)
        return cls(table, brands, new_brand, decays, distance_decay, size_exponent, SCALE_SD)

    @property
    def names(self) -> list[str]:
        return ["distance_decay", "sales_per_demand", *self.features]

    @property
    def mean(self) -> Floats:
        mean = np.zeros(len(self.names))
        mean[SIZE] = ASSUMED_SIZE_EXPONENT if self.size_exponent is None else self.size_exponent
        return mean

    def sd(self, decay: Decay) -> Floats:
        sd = np.full(len(self.names), BRAND_SD)
        sd[DECAY] = DECAY_SD[decay] if self.distance_decay is None else FIXED_SD
        sd[SIZE] = SIZE_SD if self.size_exponent is None else FIXED_SD
        sd[SCALE], sd[OWN] = min(self.scale_sd), OWN_SD
        return sd

    def state(self, decay: Decay, parameters: Floats, qualities: Floats) -> "State":
        """The market that these values describe."""
        usual = ASSUMED_DECAY[decay] if self.distance_decay is None else self.distance_decay
        log_attraction = self.features.to_numpy() @ parameters[SIZE:] + qualities
        return State(decay, usual * np.exp(parameters[DECAY]), parameters[SCALE], log_attraction)


@dataclass(frozen=True, eq=False)
class State:
    """All that Huff's model needs to predict an observation."""

    decay: Decay
    distance_decay: float
    log_scale: float
    log_attraction: Floats  # by store
