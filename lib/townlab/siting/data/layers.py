"""A city's population, amenities and roads on a grid: the maps that the paper starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.city.city import City
from townlab.city.grid import Grid
from townlab.errors import check_limit
from townlab.siting import equations
from townlab.siting.settings import SitingSettings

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
        check_limit(grid.size, MAX_CELLS, "cells", "Raise cell_m.")
        return grid

    @cached_property
    def inside(self) -> Mask:
        """Cells whose centre is within the boundary. Equations 9 and 15."""
        return self.grid.inside(self.city.boundary)

    @cached_property
    def people(self) -> Floats:
        """People in each cell, shared out by area. Equation 1.

        The paper takes a mean and not a sum. Equation 2 removes that constant factor.
        """
        population = self.city.need("population", "store siting")
        return self.grid.spread(population.geometry.to_numpy(), population["count"])

    @cached_property
    def study_area(self) -> Mask:
        """The cells inside, and any others with people, such as a cell on the shore."""
        return self.inside | (self.people > 0)

    @cached_property
    def density(self) -> Floats:
        """ρ, from 0 to 1. Equation 2."""
        return equations.normalise(self.people, self.study_area)

    @property
    def amenity_weights(self) -> Floats:
        """The summed weights of each cell's amenities. Equation 3.

        The paper's product of four factors is the one `weight` that the city gives each amenity.
        """
        pois = self.city.need("pois", "the amenity index")
        return self.grid.spread(pois.geometry.to_numpy(), pois["weight"])

    @cached_property
    def amenity(self) -> Floats:
        """H, from 0 to 1; 1 everywhere in a city with no amenities. Equation 4."""
        if self.city.pois is None:
            return self.study_area.astype(float)
        return equations.amenity_index(self.amenity_weights, self.smoothing_cells, self.study_area)

    @cached_property
    def road(self) -> Floats:
        """T: the largest weight of any road in each cell, from 0 to 1; 0 where there is none."""
        highest = np.zeros(self.grid.shape)
        if self.city.roads is not None:
            weighted = self.city.roads[self.city.roads["weight"] > 0]
            for weight, roads in weighted.groupby("weight"):  # the heaviest comes last
                highest[self.grid.touched_by(roads.geometry.to_numpy())] = weight
        return equations.normalise(highest, self.study_area) if highest.any() else highest

    def demand(self, s: SitingSettings) -> Floats:
        """The demand in each cell: its people, a column's total, or equation 7's index."""
        if s.demand == "people":
            return self.people
        if s.demand != "weighted":
            population = self.city.need("population", "store siting")
            return self.grid.spread(population.geometry.to_numpy(), population[s.demand])
        return equations.weighted_demand(self.density, self.amenity, self.road, s.road_weight)

    def demand_per_person(self, s: SitingSettings, xy: Floats) -> Floats:
        """The people of a cell share its demand equally, wherever in it they live."""
        each = np.divide(self.demand(s), self.people, out=0 * self.people, where=self.people > 0)
        return self.values_at(each, xy)

    def values_at(self, layer: Floats, xy: Floats) -> Floats:
        """A layer's value under each point, and 0 off the grid."""
        return np.append(layer, 0)[self.grid.cell_of(xy)]

    def share_a_cell(self, xy: Floats, other_xy: Floats) -> Mask:
        """Which points have one of the others in their cell."""
        cells = self.grid.cell_of(other_xy)
        return np.isin(self.grid.cell_of(xy), cells[cells >= 0])

    def snap(self, xy: Floats) -> Floats:
        """Points moved to their cells' centres. One off the grid stays where it is."""
        cell = self.grid.cell_of(xy)
        return np.where(cell[:, None] >= 0, self.grid.centres(cell), xy)

    def names(self, cells: Ints) -> NDArray[np.object_]:
        """Ids such as r12c7: the row from the north and the column from the west."""
        rows, columns = np.divmod(cells, self.grid.shape[1])
        return np.array([f"r{r}c{c}" for r, c in zip(rows, columns, strict=True)], dtype=object)
