import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS

import townlab as tl
from townlab.city.city import City
from townlab.shopping import Simulation

UTM, ORIGIN = CRS("EPSG:32618"), np.array([600_000, 5_040_000])
MONDAY = pd.Timestamp("2024-01-01")
QUICK = {"pretrain_updates": 10, "batch_size": 32, "hidden_units": 8, "steps": 60, "clusters": 3}


def _points(xy, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapely.points(ORIGIN + np.asarray(xy)), crs=UTM)


def _town(homes, stores, trips=None, own=True, area=2000.0):
    """Places are metres from a corner; a trip is (customer, store, hours from Monday, spend)."""
    people = [f"who-{n:03}" for n in range(len(homes))]
    shops = [f"S{n}" for n in range(len(stores))]
    log = None
    if trips is not None:
        customer, store, hours, spend = np.array(sorted(trips, key=lambda t: (t[0], t[2]))).T
        log = pd.DataFrame(
            {
                "customer": pd.Categorical.from_codes(customer.astype(int), people),
                "store": pd.Categorical.from_codes(store.astype(int), shops),
                "time": MONDAY + pd.to_timedelta(hours, "h"),
                "spend": spend.astype(float),
            }
        )
    return City(
        "Town",
        UTM,
        shapely.box(*ORIGIN, *(ORIGIN + 5000)),
        stores=_points(stores, id=shops, own=np.resize(own, len(shops)), floor_area_m2=area),
        customers=_points(homes, id=people, income=30_000.0 + np.arange(len(homes)) % 7 * 9000),
        transactions=log,
    )


@pytest.fixture(scope="session")
def make_town():
    return _town


@pytest.fixture(scope="session")
def town():
    """60 customers, four stores of ours (the log never names S3) and a rival. No random draws."""
    homes = [(n * 811 % 4000 + 500, n * 1471 % 4000 + 500) for n in range(60)]
    stores = [(1000, 1000), (4000, 1500), (2500, 4000), (4500, 4500), (2500, 2400)]
    trips = [
        (
            n,
            (n + (day % 5 == 0)) % 3,
            24 * day + (9, 14, 19)[(n + day // 20) % 3],
            10 + (n + day) % 40,
        )
        for n in range(60)
        for day in range(n % 3, 56, 2 + n % 5)
    ]
    areas = [1000.0, 2000, 4000, 1500, 2500]
    return _town(homes, stores, trips, [True] * 4 + [False], areas)


@pytest.fixture(scope="session")
def quick():
    return QUICK


@pytest.fixture(scope="session")
def model_of(town):
    def make(city=town, stepped=0, **options):
        """With the need-based reward, unless the options say otherwise."""
        if options.get("preset") != "paper":
            options = {"reward": "need", **options}
        model = Simulation(city, **{**QUICK, "baselines": False, **options})
        for _ in range(stepped):
            model.step()
        return model

    return make


@pytest.fixture(scope="session")
def chain():
    """A generated log with nothing wrong in it: 26 weeks from `MONDAY`, and Huff's -2.4 and 0.8."""
    return tl.generate_city(2, area_km2=60, land=False, stores=12, rivals=0, customers=1200)
