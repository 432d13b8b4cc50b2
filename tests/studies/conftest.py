import pytest

import townlab as tl


@pytest.fixture(scope="session")
def town():
    return tl.generate_city(seed=1, area_km2=30, stores=4, rivals=5, customers=150, weeks=12)
