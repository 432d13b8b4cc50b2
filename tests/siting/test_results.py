"""What a run reports and saves, and the analyses built on it."""

import json

import numpy as np
import pandas as pd
import pytest

import townlab as tl
from townlab import InputError, siting
from townlab.figures import png

ONE_KM = {"stores": 1, "radius_m": 1000, "cell_m": 1000}
QUICK = {"stores": 3, "episodes": 32, "batch_episodes": 16, "samples": 4}


def test_a_run_by_hand(street):
    result = siting.run(street, **ONE_KM)
    expected = {
        "coverage": 23 / 30,
        "added_coverage": 2 / 3,
        "covered_demand": 230,
        "bound": 23 / 30,
    }
    assert {name: result.summary[name] for name in expected} == pytest.approx(expected)
    site = result.sites.iloc[0]
    assert (site["id"], site["x"], site["y"], site["people_served"]) == (
        "r0c5",
        505_500,
        5_000_500,
        200,
    )
    assert (site["lon"], site["lat"]) == pytest.approx((-74.93, 45.158), abs=1e-3)
    assert result.tables["served"]["store"].fillna("").tolist() == [
        "007",
        "007",
        "",
        "",
        *["r0c5"] * 3,
    ]
    access = result.tables["access"].set_index("income")
    assert access["people"].to_dict() == {"low": 100, "middle": 110, "high": 90, "all": 300}
    assert access.loc["low", ["covered_after", "km_before", "km_after"]].tolist() == pytest.approx(
        [0.3, 1.8, 1.5]
    )
    assert access.loc["high", ["any_km_before", "any_km_after"]].tolist() == pytest.approx([1.9, 1])


def test_a_plan_of_ones_own(street):
    result = siting.run(street, sites=["r0c3", "r0c4"], radius_m=1000, cell_m=1000)
    assert result.summary["method"] == "given"
    assert result.summary["gap"] == pytest.approx(0.3)
    assert (300 * result.sites["added_coverage"]).tolist() == pytest.approx([120, 60])
    assert (300 * result.sites["sole_coverage"]).tolist() == pytest.approx([30, 60])


def test_an_empty_plan_changes_nothing(street):
    result = siting.run(street, sites=[], radius_m=1000)
    assert result.summary["feasible"]
    assert (result.summary["coverage"], result.summary["added_coverage"]) == (0.1, 0)
    assert result.tables["access"].eval("km_before == km_after").all()


def test_a_learner_is_shown_beside_its_baselines(town):
    result = siting.run(town, method="geoppo", **QUICK)
    assert "also tries the sites between them" in result.summary["notes"][-1]
    beside = ["untrained policy", "randomised greedy", "greedy", "random", "optimum"]
    assert result.tables["methods"]["method"].tolist() == [
        "geoppo",
        "geoppo, likeliest picks",
        *beside,
    ]
    assert result.tables["methods"]["coverage"].max() == pytest.approx(result.summary["bound"])
    assert "Generated data" in repr(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "paper", **QUICK},
        {"points": True, "greenfield": True, "method": "greedy", "stores": 45},
    ],
)
def test_a_saved_result_reads_back_and_draws(town, tmp_path, settings):
    result = siting.run(town, **settings)
    result.save(tmp_path)
    assert list(pd.read_csv(tmp_path / "sites.csv").columns[:5]) == ["id", "x", "y", "lon", "lat"]
    assert (
        json.loads((tmp_path / "summary.json").read_text())["coverage"]
        == result.summary["coverage"]
    )
    assert png(siting.SitingResult.load(tmp_path).plot()) == png(result.plot())


def test_coverage_against_stores(street):
    table = siting.coverage_curve(siting.make_problem(street, **ONE_KM), [1, 2, 3]).table
    assert table["covered_people"].tolist() == [230, 300, 300]


@pytest.mark.parametrize(("target", "stores"), [(0.1, 0), (0.7, 1), (0.8, 2), (1, 2)])
def test_fewest_stores(street, target, stores):
    found = siting.fewest_stores(siting.make_problem(street, **ONE_KM), target)
    assert len(found.plans[-1].sites) == stores
    assert "no fewer can among 6 sites 1,000 m apart" in found.finding


def test_fewest_stores_equals_trying_every_count(scattered):
    problem = scattered(2, 80, 40, radius_m=1500)
    best = [siting.solve(problem.replace(stores=n), "exact").score.coverage for n in range(1, 12)]
    for target in (0.5, 0.85):
        assert (
            siting.fewest_stores(problem, target).table["stores"].iloc[-1]
            == np.searchsorted(best, target) + 1
        )
    with pytest.raises(InputError, match="can be covered"):
        siting.fewest_stores(problem.replace(radius_m=100), 0.9)


def test_more_weight_on_competition_never_raises_pressure_or_coverage(town):
    table = siting.competition_tradeoff(siting.make_problem(town, stores=3), [0, 0.5, 20]).table
    assert table["service_pressure"].is_monotonic_decreasing
    assert table["coverage"].is_monotonic_decreasing
    assert table["coverage"].iloc[-1] < table["coverage"].iloc[0]
    with pytest.raises(InputError, match="no existing stores"):
        siting.competition_tradeoff(siting.make_problem(town, greenfield=True))


def test_a_race_can_be_watched_and_stopped(town):
    problem, seen = siting.make_problem(town, **QUICK), []
    found = siting.race(problem, ["greedy", "auto"], watch=lambda name, _: seen.append(name))
    assert seen == found.runs["method"].tolist()
    assert (
        found.runs.groupby("method", sort=False)["coverage"].last().tolist()
        == found.table["coverage"].tolist()
    )
    with pytest.raises(ZeroDivisionError):
        siting.race(problem, ["geoppo"], watch=lambda *_: 1 / 0)


@pytest.mark.slow
def test_table_4_the_ablation_and_every_analysis_figure(town):
    problem = siting.make_problem(town, preset="paper", **QUICK)
    table_4, ablation = siting.compare_methods(problem, seeds=[0, 1]), siting.ablation(problem, [0])
    by_method = table_4.table.set_index("method")
    assert by_method["objective"].max() == pytest.approx(by_method.loc["auto", "objective"])
    assert by_method.loc["greedy", "coverage_sd"] == 0 < by_method.loc["geoppo", "coverage_sd"]
    switches = [(p.trainer.settings.mask, p.trainer.settings.curriculum) for p in ablation.plans]
    assert switches == [(True, True), (True, False), (False, True), (False, False)]
    others = siting.race, siting.coverage_curve, siting.competition_tradeoff
    for found in (
        table_4,
        ablation,
        siting.fewest_stores(problem, 0.5),
        *(f(problem) for f in others),
    ):
        assert found.plot().get_suptitle() == found.finding
        assert png(found.plot())


@pytest.mark.parametrize(
    ("settings", "used"),
    [
        ({}, ["population.income", "stores"]),
        ({"greenfield": True}, ["population.income"]),
        ({"demand": "weighted"}, ["pois", "population.income", "roads", "stores"]),
        ({"method": "geoppo"}, ["pois", "population.income", "roads", "stores"]),
    ],
)
def test_only_the_generated_layers_that_were_used_are_named(town, settings, used):
    generated = "land", "pois", "population.income", "roads", "stores", "stores.floor_area_m2"
    city = town.replace(generated=generated, imputed=("stores.floor_area_m2",))
    asked = {"method": "greedy", "baselines": False, **QUICK, **settings}
    result = tl.siting.run(city, **asked)
    assert (result.summary["generated"], result.summary["imputed"]) == (used, [])
    assert ("roads" in result.rasters) == ("roads" in used)
    found = siting.race(siting.make_problem(city, **asked), [asked["method"]])
    assert found.generated == [name for name in used if name != "population.income"]
