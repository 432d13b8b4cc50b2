"""A problem as a learner sees it: images on a grid, and a numbered list of actions."""

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS
from scipy import sparse

from townlab.arrays import Floats
from townlab.city.grid import Grid
from townlab.errors import check_limit
from townlab.siting.episodes import UNPLACED, Episodes
from townlab.siting.equations import normalise
from townlab.siting.problem import Problem

type Images = NDArray[np.float32]

MAX_CELLS = 250_000
MAP_CHANNELS = ("population", "existing", "roads", "amenities")
CHANNELS = (*MAP_CHANNELS, "selected", "uncovered", "gain")  # the first five are equation 12's
UNPLACED_CRS = CRS('LOCAL_CS["metres",UNIT["metre",1]]')


class Board:
    """Actions are the candidates in order, and then each grid cell where no store may open."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.grid = grid = _grid(problem)
        check_limit(grid.size, MAX_CELLS, "cells for a learner", "Raise cell_m, or use auto.")
        self.site_cells = grid.cell_of(problem.candidates.xy)
        everywhere = np.arange(grid.size if problem.on_grid else 0)
        self.action_cells = np.r_[self.site_cells, np.setdiff1d(everywhere, self.site_cells)]
        cells = grid.cell_of(problem.objective.demand_xy)
        self._cell_sums = sparse.csr_array(
            (problem.objective.weight, (cells, np.arange(len(cells)))), (grid.size, len(cells))
        )

        maps = np.zeros((len(MAP_CHANNELS), grid.size), dtype=np.float32)
        seen = problem.paper_grid or problem
        people = np.bincount(grid.cell_of(seen.demand_xy), seen.people, grid.size)
        maps[0] = normalise(people.astype(float))
        stores = grid.cell_of(problem.store_xy)
        maps[1, stores[stores >= 0]] = 1
        if (layers := problem.layers) is not None:
            maps[2:] = [
                layers.values_at(layer, grid.centres()) for layer in (layers.road, layers.amenity)
            ]
        self.maps = maps.reshape(-1, *grid.shape)  # the channels that no pick changes

    def selected(self, episodes: Episodes) -> Images:
        """Episodes × rows × columns: 1 where a new store stands."""
        images = np.zeros((len(episodes.sites), self.grid.size), dtype=np.float32)
        row, step = np.nonzero(episodes.sites != UNPLACED)
        images[row, self.site_cells[episodes.sites[row, step]]] = 1
        images[:, self.site_cells[self.problem.required]] = 1
        return images.reshape(-1, *self.grid.shape)

    def state(self, episodes: Episodes, row: int = 0) -> Images:
        """One episode's `CHANNELS`, each from 0 to 1."""
        uncovered = self._cell_sums @ ~episodes.covered[row]
        gain = np.zeros(self.grid.size)
        np.maximum.at(gain, self.site_cells, episodes.gain[row] * episodes.legal[row])
        scaled = [(v / max(v.max(), 1e-12)).reshape(self.grid.shape) for v in (uncovered, gain)]
        return np.array([*self.maps, self.selected(episodes)[row], *scaled], dtype=np.float32)

    def draw(self, by_action: Floats) -> Floats:
        """Sum a number for each action into a north-up image. Cells with no action are NaN."""
        cells = self.action_cells[: len(by_action)]
        image = np.full(self.grid.size, np.nan)
        image[cells] = np.bincount(cells, by_action, self.grid.size)[cells]
        return image.reshape(self.grid.shape)


def _grid(problem: Problem) -> Grid:
    layers = problem.layers
    if layers is not None and problem.on_grid:
        return layers.grid
    xy = np.concatenate([(problem.paper_grid or problem).demand_xy, problem.candidates.xy])
    bounds = np.r_[xy.min(axis=0), xy.max(axis=0)]
    if layers is None:
        return Grid.covering(bounds, problem.settings.paper_cell_m, UNPLACED_CRS)
    return Grid.covering(bounds, layers.cell_m, layers.city.crs)
