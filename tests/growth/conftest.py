import numpy as np
import pytest
import shapely
from pyproj import CRS

import townlab as tl
from townlab.city.grid import Grid
from townlab.city.land import Land


@pytest.fixture(scope="session")
def city():
    return tl.generate_city(3, area_km2=40, land_cell_m=100, stores=0, rivals=0, log=False)


@pytest.fixture(scope="session")
def fit(city):
    return tl.growth.fit(city)


@pytest.fixture(scope="session")
def result(city, fit):
    return tl.growth.run(city, fit=fit, rounds=3)


@pytest.fixture(scope="session")
def village():
    """Makes a city of 20 × 30 cells, whose homes (class 1) spread from the north-west corner."""

    def make(radii=(5, 8, 11), **changes):
        grid = Grid(CRS("EPSG:32618"), 600_000, 5_040_000, 100, 100, (20, 30))
        out = np.hypot(*np.indices(grid.shape))
        maps = {2000 + 10 * k: (out < radius).astype(np.int32) for k, radius in enumerate(radii)}
        layers = {"maps": maps, "protected": np.zeros(grid.shape, bool)} | changes
        land = Land(grid, residential=(1,), convertible=(0,), **layers)
        return tl.City("Village", grid.crs, shapely.box(*grid.bounds), land=land)

    return make
