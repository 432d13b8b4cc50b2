"""The training data of the preference trees: where each income group lives."""

import numpy as np

from townlab.arrays import Cells, Layer
from townlab.city.land import Land
from townlab.growth import trees
from townlab.growth.data.cells import window_mean
from townlab.growth.data.land import SHARE_TARGET, people_of

SHARE_WINDOW = 5  # cells
MOST_CELLS = 20_000  # to train on


def density_targets(land: Land) -> tuple[Layer, Cells, str]:
    """What the preference trees predict for each group, at which cells, and its name."""
    year = land.years[-1]
    homes, people = land.is_residential(year), people_of(land)
    if people is not None:
        cells = trees.sample(np.flatnonzero(homes & np.isfinite(people).all(axis=0)), MOST_CELLS)
        return trees.table(people, cells).T, cells, "people per residential cell"
    habitable = homes | land.is_convertible(year)
    cells = trees.sample(np.flatnonzero(habitable), MOST_CELLS)
    near = trees.table([window_mean(mask, SHARE_WINDOW) for mask in (homes, habitable)], cells)
    return np.round(near[:, 0] / near[:, 1], 4)[None], cells, SHARE_TARGET
