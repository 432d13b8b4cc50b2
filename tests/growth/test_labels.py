"""A run says what it assumed and left out, and shows nothing as more than it is."""

from pathlib import Path

import numpy as np
import pytest

from townlab.growth import GrowthResult, run


def titles(result):
    return {name: draw().get_suptitle() for name, draw in result.figures().items()}


def notes(result):
    return " ".join(result.summary["notes"])


def people(*years):
    return {year: {"all": np.full((20, 30), 30 + k, "f4")} for k, year in enumerate(years)}


def first_picture(city):
    from townlab_widgets.run import Run, first_recipe
    from townlab_widgets.scenes.growth import GrowthScene

    return Run([GrowthScene], city, first_recipe(GrowthScene, city)).picture()


def test_nominal_people_are_called_so_wherever_they_are_counted(village):
    result = run(village(), rounds=1)
    summary, count = result.summary, f"{result.summary['placed']:,}"
    assert (summary["nominal_people"], summary["count_unit"]) == (True, "nominal people")
    for table in (result.tables["groups"], result.new_residents()):
        assert set(table["unit"]) == {"nominal people"}
    assert count not in repr(result) and "newcomers" not in result._repr_html_()
    shown = titles(result)
    assert shown["growth"] == "The model adds 48 residential cells by 2020"
    assert all("nominal" in shown[name] for name in ("capacity", "residents", "passes"))
    picture = first_picture(village())
    assert "nominal" in picture.caption and picture.stats[0].label == "nominal people housed"


def test_given_newcomers_are_real_but_their_cells_rest_on_an_assumption(village):
    result = run(village(), rounds=1, newcomers=500)
    assert (result.summary["nominal_people"], result.summary["count_unit"]) == (False, "people")
    assert "The number of new cells rests on that assumption." in notes(result)
    assert "nominal" in result.plot("capacity").get_suptitle()


def test_a_population_after_the_start_does_not_make_people_real(village):
    city = village(population=people(2020)).replace(generated=("land.population", "stores"))
    summary = run(city, rounds=1).summary
    assert (summary["nominal_people"], summary["generated"]) == (True, [])


def test_counts_have_the_citys_unit(village):
    result = run(village(population=people(2010, 2020)).replace(count_unit="homes"), rounds=1)
    assert not result.summary["nominal_people"] and "nominal" not in repr(result)
    assert result.plot("growth").get_suptitle().startswith("The model adds 600 homes and")


def test_a_result_stored_without_these_labels_gains_them():
    stored = GrowthResult.load(Path(__file__).parents[1] / "saved" / "growth_result")
    assert (stored.summary["nominal_people"], stored.summary["count_unit"]) == (False, "people")


@pytest.mark.slow
def test_nominal_people_stored_without_a_label_gain_one(village, tmp_path):
    result = run(village(), rounds=1)
    folder = result.save(tmp_path)
    file = folder / "summary.json"
    lines = file.read_text().splitlines()
    file.write_text("\n".join(x for x in lines if "nominal_people" not in x and "_unit" not in x))
    assert GrowthResult.load(folder).summary == result.summary


def test_only_layers_that_the_run_read_are_labelled(village):
    labels = {"generated": ("land.population", "roads"), "imputed": ("stores.floor_area_m2",)}
    city = village(population=people(2010, 2020)).replace(**labels)
    summary = run(city, rounds=1).summary
    assert (summary["generated"], summary["imputed"]) == (["land.population"], [])
    assert list(first_picture(city).generated) == ["land.population"]


def test_what_the_scores_leave_out_is_counted(village):
    maps, protected = village().land.maps, np.zeros((20, 30), bool)
    protected[0], maps[2020][1, :2] = True, 0
    said = notes(run(village(maps=maps, protected=protected), rounds=1))
    assert "3 cells were built on protected or unconvertible land in 2010–2020" in said
    assert "2 of the 56 residential cells of 2010 are not residential in 2020" in said


def test_an_old_population_and_an_unscored_forecast_are_named(village):
    said = notes(run(village(population=people(2000)), start=2020, rounds=1))
    assert "The population of 2000 stands in for that of 2020." in said
    assert "There is no map of 2030, so this forecast is not scored" in said


def test_preferences_read_off_the_map_itself_are_called_circular(village, result):
    circular = run(village(), rounds=1)
    assert circular.summary["blocked_r2"] > 0.9 and "R² is no evidence" in notes(circular)
    assert "circular" in circular.plot("preferences").get_suptitle()
    assert "no evidence" not in notes(result)


def test_the_share_of_runs_is_not_shown_as_a_probability(city, fit):
    result = run(city, fit=fit, rounds=1, replicates=3)
    share, outcome = (result.rasters[name].values for name in ("share_of_runs", "errors"))
    built = (outcome == 1) | (outcome == 2)
    assert result.summary["every_run_hit_share"] == built[share == 1].mean() < 0.9
    assert result.summary["no_run_miss_share"] == (share[built] == 0).mean() > 0.1
    title = result.plot("share_of_runs").get_suptitle()
    assert "not the probability" in title and f"{built[share == 1].mean():.0%} were really" in title
