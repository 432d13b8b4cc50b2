import pytest

import townlab as tl

pytestmark = pytest.mark.slow


def test_valledupar_converts_exactly_the_cells_asked_for(field_data):
    city = tl.load_city(field_data / "valledupar")
    result = tl.growth.run(city, start=2000, end=2015, new_cells=1384)
    assert result.rasters["new_residential"].values.sum() == result.summary["new_cells"] == 1384
    assert result.summary["figure_of_merit"] > max(0.41, result.summary["figure_of_merit_nearest"])
    assert result.summary["figure_of_merit_nearest"] == pytest.approx(0.41, abs=0.02)
    assert result.summary["figure_of_merit_random"] == pytest.approx(0.035, abs=0.015)


def test_the_repairs_matter_on_valledupar(field_data):
    city = tl.load_city(field_data / "valledupar")
    paper = tl.growth.run(city, preset="paper", new_cells=1384, rounds=2).summary
    assert paper["new_cells"] == 1384
    assert paper["figure_of_merit"] < paper["figure_of_merit_nearest"]


def test_plum_island_beats_the_plain_classifier(field_data):
    summary = tl.growth.run(tl.load_city(field_data / "plum_island")).summary
    assert summary["new_cells"] == 3247
    assert summary["figure_of_merit"] > summary["figure_of_merit_xgboost"] > 0.044


def test_toledo_houses_everyone():
    summary = tl.growth.run(tl.load_city("toledo")).summary
    assert summary["unplaced"] == 0
    assert summary["figure_of_merit"] > 1.5 * summary["figure_of_merit_random"]
