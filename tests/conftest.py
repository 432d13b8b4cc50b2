import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def field_data():
    """The folder of real cities, which may not be part of this repository."""
    if "TOWNLAB_FIELD_DATA" not in os.environ:
        pytest.skip("set TOWNLAB_FIELD_DATA to the folder of real cities")
    return Path(os.environ["TOWNLAB_FIELD_DATA"])


@pytest.fixture(scope="session")
def teaching_city():
    import townlab as tl

    return tl.load_city("montreal")
