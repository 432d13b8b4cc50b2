import geopandas as gpd
import numpy as np
import pytest
import shapely

import townlab as tl
from townlab.siting import Problem

CRS, WEST, SOUTH = "EPSG:32618", 500_000, 5_000_000


@pytest.fixture(scope="session")
def layer():
    """Points given in km from the test town's south-west corner."""

    def make(km, **columns):
        x, y = (np.array(km) * 1000 + (WEST, SOUTH)).T
        return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(x, y), crs=CRS)

    return make


@pytest.fixture(scope="session")
def street(layer):
    """Seven 1 km cells in a row. Our store is in the first and a rival's in the fifth."""
    people = layer(
        [(x + 0.5, 0.5) for x in range(7)],
        id=list("abcdefg"),
        count=[10.0, 20, 30, 40, 50, 60, 90],
        income=[1.0, 1, 1, 1, 2, 2, 3],
    )
    stores = layer([(0.75, 0.5), (4.6, 0.5)], id=["007", "=1+1"], own=[True, False])
    outline = shapely.box(WEST, SOUTH, WEST + 7000, SOUTH + 1000)
    return tl.City("Street", people.crs, outline, people, stores)


@pytest.fixture(scope="session")
def town():
    return tl.generate_city(seed=3, area_km2=90, stores=3, rivals=5, land=False, log=False)


@pytest.fixture(scope="session")
def scattered():
    """Small random problems."""

    def make(seed, points=30, sites=11, **settings):
        rng = np.random.default_rng(seed)
        xy, site_xy = rng.uniform(0, 8000, (points, 2)), rng.uniform(0, 8000, (sites, 2))
        return Problem.from_arrays(
            xy, rng.integers(0, 99, points), site_xy, **{"stores": 3, **settings}
        )

    return make
