"""Designs and statistics, against hand-worked values and functions with known indices."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import townlab as tl
from townlab.studies import Study, designs, statistics


def labels(**design):
    return [case.label for case in designs.cases(Study(model="site", **design))]


def test_a_grid_has_every_combination():
    vary = {"stores": {"low": 1, "high": 3, "steps": 3}, "method": ["greedy", "random"]}
    assert labels(vary=vary)[:3] == [
        "stores=1, method=greedy",
        "stores=1, method=random",
        "stores=2, method=greedy",
    ]
    assert len(labels(vary=vary)) == 6


def test_one_at_a_time_runs_the_base_once():
    vary = {"stores": [5, 20], "radius_m": [2000, 3000]}
    assert labels(design="one_at_a_time", vary=vary) == ["base", "stores=5", "radius_m=3000"]


def test_the_preset_can_be_a_factor():
    cases = designs.cases(Study(model="site", vary={"preset": ["default", "paper"]}))
    assert [case.settings.demand for case in cases] == ["people", "weighted"]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"vary": {"store": [1]}}, "Did you mean 'stores'"),
        ({"vary": {"stores": [1, 0]}}, "stores = 0"),
        ({"vary": {"stores": 3}}, "list of levels"),
        ({"vary": {"stores": {"low": 5, "high": 2}}}, "low under its high"),
        ({"vary": {"stores": [1, 2]}, "design": "sobol"}, "must be a range"),
        ({"vary": {"method": {}}, "design": "morris"}, "numeric setting"),
        ({"vary": {"stores": {}}, "design": "sobol", "samples": 10}, "power of 2"),
        ({"vary": {"stores": range(1, 9999), "radius_m": range(1, 9999)}}, "over the limit"),
    ],
)
def test_a_bad_design_is_refused_before_any_run(design, message):
    with pytest.raises(tl.InputError, match=message):
        labels(**design)


def test_the_interval_is_students():
    values = [3.0, 5.0, 10.0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert tl.studies.mean_interval([*values, np.nan]) == pytest.approx((6, *expected, 3))
    assert np.isnan(tl.studies.mean_interval([1]).low)


def test_pairing_cancels_shared_luck_and_skips_a_failed_seed():
    runs = pd.DataFrame(
        {"case": list("aaabbb"), "seed": [0, 1, 2, 2, 1, 0], "y": [10, 50, np.nan, 91, 51, 11]}
    )
    [row] = statistics.differences(runs, "case", ["y"], "a").itertuples()
    assert (row.case, row.mean, row.low, row.high, row.seeds) == ("b", 1, 1, 1, 2)


UNIT = {
    name: {"low": 0, "high": 1} for name in ("demand_weight", "competition_weight", "road_weight")
}


def test_sobol_shares_out_the_variance_of_a_sum():
    study = Study(model="site", design="sobol", samples=512, vary=UNIT)
    indices = statistics.sensitivity(study, designs.sample(study) @ [2, 1, 0])
    assert indices["first"].tolist() == pytest.approx([0.8, 0.2, 0], abs=0.02)
    assert indices["total"].tolist() == pytest.approx([0.8, 0.2, 0], abs=0.02)
    assert not statistics.sensitivity(study, np.ones(512 * 5))["total"].any()


def test_morris_finds_the_slopes_of_a_sum():
    study = Study(model="site", design="morris", samples=6, vary=UNIT)
    indices = statistics.sensitivity(study, designs.sample(study) @ [2, -1, 0])
    assert indices["mu"].tolist() == pytest.approx([2, -1, 0])
    assert indices["mu_star"].tolist() == pytest.approx([2, 1, 0])
