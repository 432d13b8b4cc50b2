"""A city's population, amenities and roads on a grid: the maps that the paper starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.city.city import City
from townlab.city.grid import Grid
from townlab.errors import check_limit
from townlab.siting.equations import amenity_index, normalise

MAX_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Layers:
    """North-up arrays on one grid, each made when it is first needed."""

    city: City
    cell_m: float = 1000.0
    smoothing_cells: float = 2.0

    @cached_property
    def grid(self) -> Grid:
        grid = self.city.grid(self.cell_m)
        check_limit(grid.size, MAX_CELLS, "cells", "Raise cell_m, or use points.")
        return grid

    @cached_property
    def inside(self) -> Mask:
        """Cells whose centre is within the boundary. Equation 15."""
        return self.grid.inside(self.city.boundary)

    @cached_property
    def people(self) -> Floats:
        """People in each cell, shared out by area. Equation 1."""
        return self.spread(self.city.need("population", "store siting")["count"].to_numpy())

    @cached_property
    def study_area(self) -> Mask:
        """A cell on the shore may have its centre in the water and still house people."""
        return self.inside | (self.people > 0)

    @cached_property
    def density(self) -> Floats:
        """ρ, from 0 to 1. Equation 2."""
        return normalise(self.people, self.study_area)

    @cached_property
    def amenity(self) -> Floats:
        """H, from 0 to 1; 1 everywhere in a city with no amenities."""
        pois = self.city.pois
        if pois is None:
            return self.study_area.astype(float)
        weights = self.grid.spread(pois.geometry.to_numpy(), pois["weight"])
        return amenity_index(weights, self.smoothing_cells, self.study_area)

    @cached_property
    def road(self) -> Floats:
        """T: the weight of each cell's highest road, from 0 to 1; 0 where there is none."""
        highest = np.zeros(self.grid.shape)
        if self.city.roads is not None:
            for weight, roads in self.city.roads.groupby("weight"):  # the heaviest comes last
                highest[self.grid.touched_by(roads.geometry.to_numpy())] = weight
        return normalise(highest, self.study_area) if highest.any() else highest

    def snap(self, xy: Floats) -> Floats:
        """Points moved to their cells' centres. One off the grid stays where it is."""
        cell = self.grid.cell_of(xy)
        return np.where(cell[:, None] >= 0, self.grid.centres(cell), xy)

    def spread(self, counts: Floats) -> Floats:
        """A count for each row of the population, shared among the cells under it."""
        rows, cells, share = self._overlaps
        totals = np.bincount(cells, counts[rows] * share, self.grid.size)
        return totals.astype(float).reshape(self.grid.shape)

    def names(self, cells: Ints) -> NDArray[np.object_]:
        """Ids such as r12c7: the row from the north and the column from the west."""
        rows, columns = np.divmod(cells, self.grid.shape[1])
        return np.array([f"r{r}c{c}" for r, c in zip(rows, columns, strict=True)], dtype=object)

    @cached_property
    def _overlaps(self) -> tuple[Ints, Ints, Floats]:
        """Cutting districts into cells is the slow part, so it is done once."""
        return self.grid.overlaps(self.city.need("population", "store siting").geometry.to_numpy())
