"""The areas that growth is reported by."""

import numpy as np
import shapely
from scipy import ndimage

from townlab.arrays import Mask
from townlab.city.city import City
from townlab.city.grid import Grid
from townlab.city.land import Land, Zones

SECTORS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


def sectors(homes: Mask, grid: Grid) -> Zones:
    """Eight directions from the centre of gravity of the homes."""
    row, column = ndimage.center_of_mass(homes)
    rows, columns = np.ogrid[: grid.shape[0], : grid.shape[1]]
    east, north = (columns - column) * grid.cell_width_m, (row - rows) * grid.cell_height_m
    bearing = np.arctan2(east.astype(np.float32), north.astype(np.float32))
    return Zones(SECTORS, np.rint(bearing / (np.pi / 4)).astype(np.int32) % 8)


def zones_of(city: City, homes: Mask) -> Zones:
    """The scenarios' own zones; else those of the population, if it is polygons; else sectors."""
    land: Land = city.need("land", "zones")
    people = city.population
    if land.zones is not None:
        return land.zones
    if people is not None and (shapely.get_dimensions(people.geometry.to_numpy()) == 2).all():
        return Zones.of(people, land.grid)
    return sectors(homes, land.grid)
