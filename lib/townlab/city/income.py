"""Income groups: the residents in thirds, by the income of their zone."""

import geopandas as gpd
import numpy as np
from numpy.typing import ArrayLike

from townlab.arrays import Ints

INCOME_GROUPS = ("low", "middle", "high")


def income_third(population: gpd.GeoDataFrame, income: ArrayLike) -> Ints:
    """Which third of the population each income belongs to: 0, 1 or 2.

    People with the same income stay together, in the third that holds the middle of their ranks.
    """
    levels, level = np.unique(population["income"].to_numpy(), return_inverse=True)
    people = np.bincount(level, population["count"].to_numpy(dtype=float))
    at_most = np.append(0, people.cumsum())
    poorer, not_richer = (
        at_most[np.searchsorted(levels, income, side)] for side in ("left", "right")
    )
    middle_rank = (poorer + not_richer) / 2 / people.sum()
    return np.asarray(np.minimum(3 * middle_rank, 2), dtype=int)
