"""The government and the developers: who may refuse a chosen cell, and why (section 3.2)."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Mask


class Verdict(IntEnum):
    """What became of a resident's choice."""

    ACCEPTED = 0
    PROTECTED = 1
    NO_NEIGHBOURS = 2
    FEW_CHOOSERS = 3
    NOT_NEEDED = 4  # the demand for cells was met by better-liked ones
    NO_ROOM = 5  # every cell on offer was full


def judge(
    protected: Mask,
    neighbours: NDArray[Any],
    demand_share: NDArray[Any],
    *,
    min_neighbours: int = 1,
    min_demand_share: float = 0.2,
) -> NDArray[np.uint8]:
    """The verdict on each unbuilt cell: that of the first rule which it fails.

    The government refuses protected land. Developers refuse a cell with too few residential
    neighbours (the paper's 1/9 of a 3 × 3 window), or chosen by under 1/5 of its capacity.
    """
    verdict = np.zeros(len(protected), np.uint8)
    verdict[demand_share < min_demand_share] = Verdict.FEW_CHOOSERS
    verdict[neighbours < min_neighbours] = Verdict.NO_NEIGHBOURS
    verdict[protected] = Verdict.PROTECTED
    return verdict


def lowest(scores: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Where the `count` lowest scores are. Lots settle a tie, so no corner of a map is favoured."""
    if count >= len(scores):
        return np.arange(len(scores))
    cut = np.partition(scores, count)[count]
    below, tied = np.flatnonzero(scores < cut), np.flatnonzero(scores == cut)
    return np.concatenate([below, rng.choice(tied, count - len(below), replace=False)])
