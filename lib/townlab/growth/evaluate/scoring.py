"""One scorer for the agents and for every baseline. A ratio over zero cells is NaN."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from townlab.arrays import Mask
from townlab.city.grid import Grid
from townlab.city.land import Land
from townlab.growth.data.cells import neighbour_sum
from townlab.growth.data.land import open_between

TOLERANCES = (0, 1, 2, 3, 5, 10)  # in cell widths
NOT_SCORED = 255


class Outcome(IntEnum):
    """The values of a map of errors."""

    UNCHANGED = 0
    HIT = 1
    MISS = 2
    FALSE_ALARM = 3


def ratio(part: float, whole: float) -> float:
    """part / whole, or NaN if the whole is zero."""
    return float(part / whole) if whole else float("nan")


def figure_of_merit(hits: float, misses: float, false_alarms: float) -> float:
    """hits / (hits + misses + false alarms); NaN if no change was predicted and none happened."""
    return ratio(hits, hits + misses + false_alarms)


def compactness(new: Mask, homes: Mask) -> dict[str, Any]:
    """How many patches the new cells form, and the share of their neighbours that are homes."""
    patches = int(ndimage.label(new, np.ones((3, 3)))[1])
    around = neighbour_sum((new | homes).astype(np.uint8))[new]
    return {
        "patches": patches,
        "mean_patch_cells": ratio(len(around), patches),
        "compactness": ratio(int(around.sum()), 8 * len(around)),
    }


@dataclass(frozen=True, eq=False)
class Scorer:
    """What really converted, among the cells that could and that both maps have data for."""

    observed: Mask
    scored: Mask
    grid: Grid

    @classmethod
    def between(cls, land: Land, start: int, end: int) -> Self:
        scored = open_between(land, start, end)
        return cls(scored & land.is_residential(end), scored, land.grid)

    def errors(self, predicted: Mask) -> NDArray[np.uint8]:
        """A map of each cell's `Outcome`."""
        errors = np.full(self.grid.shape, Outcome.UNCHANGED, np.uint8)
        errors[predicted] = Outcome.FALSE_ALARM
        errors[self.observed] = Outcome.MISS
        errors[predicted & self.observed] = Outcome.HIT
        errors[~self.scored] = NOT_SCORED
        return errors

    def agreement(self, predicted: Mask) -> dict[str, Any]:
        """The figure of merit, and Pontius's disagreement as shares of the scored cells.

        Quantity is the error in how many cells convert. Allocation is the error in where they are.
        """
        hits = int(np.count_nonzero(predicted & self.observed))
        misses = int(np.count_nonzero(self.observed)) - hits
        false_alarms = int(np.count_nonzero(predicted & self.scored)) - hits
        cells = int(np.count_nonzero(self.scored))
        return {
            "figure_of_merit": figure_of_merit(hits, misses, false_alarms),
            "hits": hits,
            "misses": misses,
            "false_alarms": false_alarms,
            "quantity_disagreement": ratio(abs(misses - false_alarms), cells),
            "allocation_disagreement": ratio(2 * min(misses, false_alarms), cells),
        }

    def matches(self, predicted: Mask, close_m: float) -> dict[str, float]:
        """Perfect, close and poor match of the real change (equation 15), MAC_N and MAC_P.

        The shares are of the real new cells, and not of all the map's cells.
        MAC_N is the share of real new cells with a predicted one within `close_m`. MAC_P is the
        share of predicted cells with a real one as near.
        """
        to_predicted, to_observed = self._gaps_m(predicted, close_m)
        perfect, mac_n = _share(to_predicted == 0), _share(np.isfinite(to_predicted))
        return {
            "perfect_match": perfect,
            "close_match": mac_n - perfect,
            "poor_match": 1 - mac_n,
            "mac_n": mac_n,
            "mac_p": _share(np.isfinite(to_observed)),
        }

    def by_tolerance(self, predicted: Mask) -> dict[float, float]:
        """The figure of merit when a cell within so many metres counts as a hit.

        The hits are the lesser of two counts, real cells near a predicted one and predicted cells
        near a real one, so one predicted cell cannot count for many real ones.
        """
        cell_m = max(self.grid.cell_width_m, self.grid.cell_height_m)
        gaps = self._gaps_m(predicted, max(TOLERANCES) * cell_m)
        merit = {}
        for cells in TOLERANCES:
            hits = min(int((gap <= cells * cell_m + 1e-3).sum()) for gap in gaps)
            merit[cells * cell_m] = figure_of_merit(hits, len(gaps[0]) - hits, len(gaps[1]) - hits)
        return merit

    @cached_property
    def _observed_tree(self) -> KDTree:
        return self._tree(self.observed)

    def _tree(self, cells: Mask) -> KDTree:
        centres = self.grid.centres(np.flatnonzero(cells))
        return KDTree(centres, balanced_tree=False, compact_nodes=False)

    def _gaps_m(self, predicted: Mask, most_m: float) -> tuple[NDArray[Any], NDArray[Any]]:
        """From each real cell to the nearest predicted one, and back; infinite past `most_m`."""
        real, ours = self._observed_tree, self._tree(predicted & self.scored)
        reach = most_m + 1e-3
        return (
            ours.query(real.data, distance_upper_bound=reach)[0],
            real.query(ours.data, distance_upper_bound=reach)[0],
        )


def _share(flags: Mask) -> float:
    return ratio(int(flags.sum()), len(flags))
