import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio

import townlab as tl
from townlab.growth import CitySimulation, GrowthResult, run


def new(result):
    return result.rasters["new_residential"].values > 0


def titles(result):
    return [draw().get_suptitle() for draw in result.figures().values()]


def test_everyone_is_accounted_for_by_cell_and_group(city, result):
    summary, residents = result.summary, result.new_residents()
    assert summary["newcomers"] == pytest.approx(city.truth["newcomers"], abs=1)
    assert (summary["unplaced"], summary["demand_source"]) == (0, "the observed change in people")
    by_group = result.tables["groups"].set_index("group")["placed"]
    assert residents.groupby("group")["residents"].sum().to_dict() == by_group.to_dict()
    assert np.array_equal(city.land.grid.cell_of(residents[["x", "y"]]), residents["cell"])
    assert summary["figure_of_merit"] > 1.5 * summary["figure_of_merit_random"]


def test_stepping_in_threads_gives_the_run_of_the_same_seed(city, fit, result):
    def stepped(seed):
        model = CitySimulation(city, fit=fit, rounds=3, seed=seed)
        while model.running:
            model.step()
            model.snapshot().choosers()
        return model.result()

    with ThreadPoolExecutor(3) as pool:
        first, other, again = pool.map(stepped, [0, 1, 0])
    assert first.new_residents().equals(result.new_residents())
    assert again.tables["passes"].equals(result.tables["passes"])
    assert not np.array_equal(new(other), new(result))


def test_only_live_settings_change_mid_run(city, fit):
    model = CitySimulation(city, fit=fit, rounds=2, waves=3)
    model.change(own_weight=0, neighbour_weight=0)
    with pytest.raises(tl.InputError, match="cannot change during a run"):
        model.change(vacancy=0.1)
    result = model.result()
    assert np.nanmax(result.rasters["attraction_low"].values) == 0
    assert "own_weight was 1.0 at first, and was changed during the run." in result.summary["notes"]


def test_reset_starts_again_as_the_model_was_made(city, fit):
    model = CitySimulation(city, fit=fit, seed=2, rounds=2, periods=2, waves=3)
    first = model.result()
    model.reset()
    model.step()
    model.change(retention=0.1, learning_weight=1)
    changed = model.result()
    model.reset()
    assert (model.running, model.snapshot().passes) == (True, 0)
    again = model.result()
    assert again.summary | {"seconds": 0} == first.summary | {"seconds": 0}
    assert again.tables["passes"].equals(first.tables["passes"])
    assert not np.array_equal(new(changed), new(again))


def test_a_forecast_builds_each_period_on_the_last(city):
    forecast = run(city, start=2024, end=2039, periods=3, rounds=1, replicates=3, waves=5)
    summary, year = forecast.summary, forecast.rasters["converted_by"].values
    assert summary["placed"] == pytest.approx(3 * city.truth["newcomers"], abs=3)
    assert summary["demand_source"] == "the 2019–2024 rate of change in people"
    assert np.unique(year).tolist() == [0, 2029, 2034, 2039]
    assert (year > 0).sum() == summary["new_cells"] == forecast.tables["rounds"]["new_cells"].sum()
    share = forecast.rasters["share_of_runs"].values
    assert np.unique(share) == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert share[new(forecast)].min() > 0


@pytest.mark.parametrize(
    ("years", "expected"),
    [
        ({}, (2010, 2020, 48, "the observed change in cells")),
        (
            {"start": 2020, "hindcast": False},
            (2020, 2030, 48, "the 2010–2020 rate of change in cells"),
        ),
        ({"end": 2015}, (2010, 2015, 24, "the 2010–2020 rate of change in cells")),
        ({"start": 2000, "end": 2020}, (2000, 2020, 82, "the observed change in cells")),
    ],
)
def test_default_years_and_demand_without_a_population(village, years, expected):
    summary = run(village(), rounds=1, **years).summary  # 22, 56 and 104 homes
    assert tuple(summary[key] for key in ("start", "end", "new_cells", "demand_source")) == expected


def test_a_shrinking_population_leaves_the_demand_to_the_maps(village):
    people = {year: {"all": np.full((20, 30), n, "f4")} for year, n in ((2010, 30), (2020, 20))}
    assert run(village(population=people), rounds=1).summary["demand"] == "cells"


def test_two_maps_are_enough(village):
    result = run(village((8, 11)), rounds=2)
    assert result.summary["calibrated_on"] == "the homes of 2000"
    assert result.summary["figure_of_merit"] > 0.6


def test_a_class_that_only_later_maps_have_and_nodata_in_the_last(village):
    maps = village().land.maps
    maps[2010][15:, 20:], maps[2020][15:, 20:], maps[2020][0] = 7, 8, -1
    result = run(village(maps=maps), rounds=1, new_cells=48)
    assert result.summary["observed_cells"] == 45
    assert (result.rasters["errors"].values[0] == 255).all()
    assert result.summary["hits"] + result.summary["false_alarms"] == new(result)[1:].sum() < 48


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("demand", [{"newcomers": 500}, {"new_cells": 5}])
def test_when_every_cell_fails_a_rule_the_result_says_so(village, preset, demand):
    ring = np.hypot(*np.indices((20, 30))) < 11
    result = run(village(protected=ring), preset=preset, rounds=1, **demand)
    assert result.tables["refusals"]["cells_left_open"].tolist() == [48, 496, 0]
    assert "Nothing converted. Cells left open, by rule: protected 48, too few" in repr(result)


def test_with_no_population_map_newcomers_need_new_land(village):
    result = run(village(), newcomers=200, people_per_cell=20, rounds=1)
    assert result.summary["vacancy"] == 0
    assert 10 <= result.summary["new_cells"] <= 14


def test_too_few_choosers_for_any_cell(village):
    result = run(village(), newcomers=3, vacancy=0, rounds=1)
    assert (result.summary["new_cells"], result.summary["unplaced"]) == (0, 3)
    assert result.tables["refusals"]["choices_refused"].iloc[2] > 0


NONE_PREDICTED = {"mean_patch_cells", "compactness", "mac_p", "ratio_to_best_baseline"}
NONE_PREDICTED |= {"median_patch_cells", "infill_share", "edge_share", "outlying_share"}
NONE_BUILT = {"observed_compactness", "perfect_match", "close_match", "poor_match", "mac_n"}
NONE_BUILT |= {"observed_median_patch_cells", "observed_outlying_share"}
NONE_BUILT |= {"brier_skill", "brier_skill_logistic", "auc"}
NO_MERIT = NONE_PREDICTED | NONE_BUILT | {"figure_of_merit", "best_baseline_merit"}
NONE_SCORED = NO_MERIT | {"quantity_disagreement", "allocation_disagreement", "blocked_r2"}
AWKWARD = {
    "no demand": ({}, {"new_cells": 0}, NONE_PREDICTED),
    "no change": ({"radii": (8, 8, 8)}, {}, NO_MERIT),
    "no open land": ({"radii": (99, 99)}, {"newcomers": 900}, NONE_SCORED),
    "one home": ({"radii": (1,)}, {"end": 2010, "new_cells": 9}, set()),
    "constant layers": ({"drivers": dict.fromkeys("abc", np.ones((20, 30), "f4"))}, {}, set()),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_cities_leave_only_shares_of_nothing_undefined(village, case, preset):
    layers, options, undefined = AWKWARD[case]
    result = run(village(**layers), preset=preset, rounds=2, **options)
    missing = {key for key, value in result.summary.items() if value is None}
    if result.summary.get("likely_cells") == 0:
        missing.remove("likely_hit_share")
    assert {key for key in missing if not key.startswith("figure_of_merit_")} == undefined
    assert result.tables["rounds"]["round"].tolist() == [1, 2]
    assert np.isfinite(result.rasters["utility_all"].values).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_cities_can_be_saved(village, case, tmp_path):
    layers, options, _ = AWKWARD[case]
    result = run(village(**layers), rounds=2, replicates=2, **options)
    result.save(tmp_path)
    assert {file.stem for file in tmp_path.glob("*.png")} == set(result.figures())
    assert not re.search(r"\bnan\b", " ".join([repr(result), *titles(result)]))


@pytest.mark.parametrize(
    ("layers", "options", "message"),
    [
        ({}, {"start": 2005}, "has no map. Choose from '2000'"),
        ({}, {"end": 1990}, "after the first map"),
        ({}, {"start": 2010, "end": 2010}, "must come after"),
        ({}, {"newcomers": 1, "new_cells": 1}, "not both"),
        ({}, {"newcomers": 10**10}, "50000000"),
        ({}, {"periods": 11}, "too short"),
        ({}, {"vision": (0,)}, "vision needs"),
        ({}, {"seed": -1}, "seed"),
        ({"radii": (5,)}, {}, "year to predict"),
        ({"radii": (5,)}, {"end": 2010}, "Give newcomers or new_cells"),
        ({"radii": (0, 5)}, {}, "no cell of the residential classes"),
        ({"population": {2000: {"all": np.zeros((20, 30), "f4")}}}, {}, "has nobody"),
    ],
)
def test_mistakes_name_the_cure(village, layers, options, message):
    with pytest.raises(tl.InputError, match=message):
        run(village(**layers), **options)


def test_a_city_without_land_says_so(city):
    with pytest.raises(tl.InputError, match=r"\[land\]"):
        run(city.replace(land=None))


@pytest.mark.slow
def test_files_keep_the_corner_and_odd_names_and_load_again(village, tmp_path):
    names = ["../<b>$x$", "../<B>$x$"]
    people = {2010: dict.fromkeys(names, np.full((20, 30), 10, "f4"))}
    city = village(population=people)
    result = run(city, rounds=2)
    result.save(tmp_path)
    with rasterio.open(tmp_path / "new_residential.tif") as file:
        assert file.transform == city.land.grid.transform
        converted = file.read(1)
    assert converted[:14, :14].sum() == converted.sum() == 48  # beside the north-west homes
    assert {"new_cells", "unplaced", "figure_of_merit"} < set(
        json.loads((tmp_path / "summary.json").read_text())
    )
    loaded = GrowthResult.load(tmp_path)
    assert loaded.groups == names
    assert loaded.new_residents().equals(result.new_residents())
    hits = loaded.plot().axes[0].images[1]
    assert (hits.origin, hits.get_extent()[3]) == ("upper", city.land.grid.north)
    assert np.array_equal(~hits.get_array().mask, result.rasters["errors"].values == 1)
