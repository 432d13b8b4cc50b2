"""The three models, end to end, on real cities that nothing was tuned to."""

import pytest

import townlab as tl

pytestmark = pytest.mark.slow


def test_geoppo_comes_within_3_percent_of_montreals_optimum(field_data):
    city = tl.load_city(field_data / "montreal")
    question = {"stores": 20, "radius_m": 2000, "greenfield": True, "baselines": False}
    learned, exact = (tl.siting.run(city, method=m, **question) for m in ("geoppo", "exact"))
    assert learned.summary["coverage"] >= 0.97 * exact.summary["bound"]
