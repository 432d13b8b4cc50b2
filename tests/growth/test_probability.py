"""The probability map, its scores, and the range of demand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

import townlab as tl
from townlab.growth import run
from townlab.growth.calibration import reliability
from townlab.growth.calibration.probability import likely_demands
from townlab.growth.data.land import until
from townlab.growth.data.training import Past
from townlab.growth.data.uncertainty import Errors
from townlab.growth.extensions.hindcast import weigh
from townlab.growth.extensions.odds import Stage, probability_map
from townlab.growth.extensions.utility import hit_share

LOG_ODDS = np.random.default_rng(0).normal(size=(40, 50)).astype(np.float32)
ANYWHERE = np.ones(LOG_ODDS.shape, bool)


def test_probabilities_add_up_to_the_demand_and_keep_the_odds():
    allowed = np.indices(LOG_ODDS.shape)[1] < 30
    found = probability_map([Stage(LOG_ODDS, allowed, 1)], np.array([100.0]), ceiling=1)
    assert found.sum() == pytest.approx(100, rel=1e-4) and not found[~allowed].any()
    assert np.ptp(logit(found[allowed]) - LOG_ODDS[allowed]) < 0.005


@pytest.mark.parametrize(("demand", "highest"), [(0, 0), (200, 0.64), (2000, 1), (9000, 1)])
def test_the_ceiling_rises_only_as_far_as_the_demand_needs(demand, highest):
    found = probability_map([Stage(20 * LOG_ODDS, ANYWHERE, 1)], np.array([demand]), ceiling=0.6)
    assert found.max() == pytest.approx(highest, abs=1e-3)
    assert found.sum() == pytest.approx(min(demand, 2000), rel=1e-4)


def test_land_protected_halfway_gets_only_the_first_half_of_the_demand():
    flat, west = np.zeros((1, 4), np.float32), np.array([[True, True, False, False]])
    stages = [Stage(flat, west | True, 0.5), Stage(flat, west, 0.5)]
    found = probability_map(stages, np.array([2.0]), ceiling=1)
    assert found[0] == pytest.approx([0.75, 0.75, 0.25, 0.25])


def test_likely_demands_lie_around_the_range():
    demands = likely_demands(50, 100, 300)
    assert (
        np.median(demands) == 100 and demands[0] < 50 < demands[1] < demands[-2] < 300 < demands[-1]
    )


def test_scores_agree_with_scikit_learn():
    given = expit(LOG_ODDS.ravel() - 1).round(2)  # with ties
    built = np.random.default_rng(1).random(len(given)) < given
    skill = 1 - brier_score_loss(built, given) / built.var()
    assert reliability.brier_skill(given, built) == pytest.approx(skill)
    curve, area = reliability.operating_characteristic(given, built)
    assert area == pytest.approx(roc_auc_score(built, given))
    assert curve.iloc[[0, -1]].to_numpy().tolist() == [[0, 0], [2000, built.sum()]]
    band = reliability.reliability(given, built).set_index("low").loc[0.5]
    inside = (given >= 0.5) & (given < 0.6)
    assert band["share_built"] == pytest.approx(built[inside].mean())


def test_a_run_is_calibrated_and_scored_on_its_own_map(result):
    found, given = result.summary, result.rasters["probability"].values
    outcome = result.rasters["errors"].values
    built = np.isin(outcome, (1, 2))[outcome != 255]
    skill = 1 - brier_score_loss(built, given[outcome != 255]) / built.var()
    assert found["brier_skill"] == pytest.approx(skill, abs=1e-5) and skill > 0.03
    assert given.sum() == pytest.approx(found["new_cells"], rel=0.05)
    assert not given[result.rasters["land"].values != tl.growth.Ground.OPEN].any()
    assert f"{found['new_cells']:,} ha become residential (likely range" in result.answer
    assert f"{skill:.3f}" in result.plot("reliability").get_suptitle()


def test_later_maps_do_not_change_the_probability(city, fit):
    options = {"start": 2019, "end": 2024, "new_cells": 100, "rounds": 1, "fit": fit}
    seen, blind = (run(c, **options) for c in (city, city.replace(land=until(city.land, 2019))))
    assert np.array_equal(seen.rasters["probability"].values, blind.rasters["probability"].values)


@pytest.mark.parametrize(
    ("start", "kind", "words"),
    [
        (2000, "none", "NOT calibrated"),
        (2010, "period before", "too few"),
        (2020, "hindcast", "on a hindcast"),
    ],
)
def test_the_figure_says_how_it_was_calibrated(village, start, kind, words):
    result = run(village(), start=start, rounds=1)
    assert result.summary["calibration"] == kind
    assert words in result.plot("probability").get_suptitle()


def test_the_hindcast_moves_weight_to_the_part_that_predicted():
    rng = np.random.default_rng(0)
    parts = {"good": rng.normal(size=5000), "noise": rng.normal(size=5000)}
    converted = rng.random(5000) < expit(2 * parts["good"] - 3)
    past = Past(None, np.arange(5000), converted, np.ones(5000), True, "")
    best = np.argsort(-parts["good"])[: converted.sum()]
    assert hit_share(parts["good"], past) == pytest.approx(converted[best].mean())
    usual = {"good": 0.2, "noise": 1.0}
    many, few = (weigh(parts, usual, past, patches) for patches in (10_000, 1))
    assert many.for_choice["good"] > 5 * many.for_choice["noise"]
    assert many.for_probability["good"] == pytest.approx(2, abs=0.2)
    assert few.for_choice == pytest.approx(usual, abs=0.03)


def test_an_overshoot_lowers_the_next_forecast_and_widens_its_range(village):
    errors = Errors.of([183, 100])
    assert errors.correction == pytest.approx(1.83 ** (-1 / 3))
    assert errors.spread == pytest.approx(np.sqrt((np.log(1.83) ** 2 + 0.25) / 2))

    city = village((5, 11, 13))  # 22, 104 and 143 homes
    gains = np.diff([homes.sum() for homes in city.land.maps.values()])
    result = run(city, start=2020, rounds=1)
    low, central, high = result.tables["demand"]["demand"]
    assert (
        central == result.summary["new_cells"] == round(gains[1] * (gains[1] / gains[0]) ** (1 / 3))
    )
    assert low < central / 2 and high >= gains[0]
    assert f"gave {gains[0] / gains[1]:.2f} times the real growth" in repr(result)
    assert run(city, start=2020, rounds=1, demand_level="low").summary["new_cells"] == low


def test_the_users_projection_sets_the_range(village):
    options = {"start": 2020, "new_cells": 40, "rounds": 1}
    exact, unsure = run(village(), **options), run(village(), demand_range=(10, 160), **options)
    assert "40 ha become residential (likely range 10 to 160 ha)" in unsure.answer
    reach = [(result.rasters["probability"].values > 0.02).sum() for result in (exact, unsure)]
    assert reach[0] < reach[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"demand_range": (1, 2)}, "needs two numbers, and newcomers"),
        ({"demand_range": (8, 9), "new_cells": 5}, "a low from 0 to 5"),
        ({"demand_level": "high"}, "has no high level"),
    ],
)
def test_mistakes_in_the_range(village, options, message):
    with pytest.raises(tl.InputError, match=message):
        run(village(), **options)


def test_layers_dated_after_the_start_are_kept_out(village):
    plain = village()
    answer = plain.land.maps[2020].astype(np.float32)
    late = replace(
        plain.land,
        drivers={"streets": answer},
        driver_years={"streets": 2020},
        protected=answer == 1,
        protected_year=2015,
    )
    without, dated = (run(plain.replace(land=land), rounds=1) for land in (plain.land, late))
    for name in ("new_residential", "probability", "errors"):
        assert np.array_equal(without.rasters[name].values, dated.rasters[name].values)
    assert "dated after 2010: the drivers 'streets'" in repr(dated)
    assert "protected land is left out" in repr(dated)

    # A forecast may use the streets, but may not learn that they caused the growth before them.
    fit = tl.growth.fit(plain.replace(land=late), start=2020)
    assert "streets" in fit.preferences.drivers
    assert np.isnan(fit.past.before.drivers["streets"]).all()
