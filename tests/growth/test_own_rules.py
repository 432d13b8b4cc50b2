"""A user's function as the utility, or as the developers' rule."""

import numpy as np
import pytest

import townlab as tl
from townlab.growth import CitySimulation, Demand, GrowthResult, GrowthSettings, Town, Verdict, run

QUICK = {"rounds": 2, "waves": 5}


def as_preferences(cells, group):
    return cells.attractiveness[group]


def near_stations(cells, group):
    return -cells.drivers["stations"]


def a_fifth(sites):
    return sites.choosers / sites.capacity >= 0.2


def even_cells(sites):
    return a_fifth(sites) & (sites.cell % 2 == 0)


@pytest.fixture(scope="module")
def own(city, fit):
    return run(city, fit=fit, utility=near_stations, developer=even_cells, **QUICK)


@pytest.mark.parametrize(
    "options", [{}, {"new_cells": 40}, GrowthSettings.PAPER | {"signed_drivers": True}]
)
def test_copies_of_the_built_in_rules_give_the_built_in_result(city, fit, options):
    options = QUICK | options | {"fit": fit, "utility": "preferences"}
    built_in = run(city, **options)
    copied = run(city, **options | {"utility": as_preferences, "developer": a_fifth})
    assert built_in.summary["new_cells"] > 0
    assert copied.new_residents().equals(built_in.new_residents())
    assert copied.tables["passes"].drop(columns="own_rule").equals(built_in.tables["passes"])
    assert copied.summary["temperature"] == built_in.summary["temperature"]


def test_residents_follow_the_utility_and_developers_the_rule(city, result, own):
    metres = city.land.drivers["stations"]
    assert metres[own.new_residential()].mean() < 0.7 * metres[result.new_residential()].mean()
    assert not (np.flatnonzero(own.new_residential()) % 2).any()
    assert own.summary["unplaced"] == 0
    refusals = own.tables["refusals"].set_index("rule")
    assert (refusals.loc["even_cells"] > 0).all()


def test_the_calibrated_choice_does_not_depend_on_the_utilitys_unit(city, fit, own):
    def in_other_units(cells, group):
        return near_stations(cells, group) / 1024

    scaled = run(city, fit=fit, utility=in_other_units, developer=even_cells, **QUICK)
    assert scaled.summary["temperature"] == pytest.approx(own.summary["temperature"] / 1024)
    assert np.array_equal(scaled.new_residential(), own.new_residential())


def test_a_utility_that_the_past_contradicts_gets_a_note(city, fit, own):
    def remote(cells, group):
        return cells.distance_to_homes_m

    notes = [
        " ".join(r.summary["notes"]) for r in (run(city, fit=fit, utility=remote, **QUICK), own)
    ]
    assert ["choice is almost random" in said for said in notes] == [True, False]
    assert "townlab cannot check that" in notes[1]


def test_a_site_refused_at_any_demand_does_not_hold_up_the_round():
    """Everyone prefers cell 1, which the rule refuses. Cell 2 takes four of the six.

    Cell 1 then has a new neighbour, so it is offered and refused once more.
    """
    homes = np.array([[1, 0], [0, 0]], bool)
    capacity, utility = np.array([[0, 10], [4, 0]], "i4"), np.array([[[0, 1], [0, 0]]], "f4")
    town = Town(homes, np.zeros_like(homes), capacity, utility, 0.02)
    settings = GrowthSettings(developer=even_cells, rounds=1, waves=1)
    simulation = tl.growth.Simulation(town, Demand(people=6), settings, np.random.default_rng(0))
    simulation.step()
    assert simulation.snapshot().verdicts()[0, 1] == Verdict.OWN_RULE
    end = simulation.finish()
    assert (end.placed, end.waiting, end.passes) == ((4,), (2,), 3)


def test_two_functions_of_one_name_share_a_fit_and_not_a_utility(city, fit):
    first, second = (
        CitySimulation(city, fit=fit, utility=lambda cells, group, name=name: cells.drivers[name])
        for name in ("stations", "roads")
    )
    assert not np.array_equal(first.snapshot().utility, second.snapshot().utility)


@pytest.mark.slow
def test_a_stored_result_names_the_rules_in_its_table_and_every_figure(own, tmp_path):
    loaded = GrowthResult.load(own.save(tmp_path))
    assert loaded.own_rules == {"utility": "near_stations", "developer": "even_cells"}
    assert loaded.tables["methods"]["method"][0] == "agents (near_stations, even_cells)"
    assert "utility" in loaded.figures()
    for draw in loaded.figures().values():
        title = draw().get_suptitle()
        assert "near_stations" in title and "even_cells" in title


def test_the_app_names_the_rules_and_scores_as_a_result_does(city, own):
    from townlab_widgets.run import Run, first_recipe
    from townlab_widgets.scenes.growth import GrowthScene

    kind = GrowthScene.with_rules(utility=near_stations, developer=even_cells)
    recipe = first_recipe(kind, city)
    app = Run([kind], city, recipe.replace(settings=recipe.settings | QUICK)).scene
    verdicts = app.draw(app.moment(), app.look()).cards[0]
    while not app.done:
        app.step()
    chart = app.draw(app.moment(), app.look()).cards[1]
    merits = own.tables["methods"].set_index("method")["figure_of_merit"].to_dict()
    assert {line.name: line.y[-1] for line in chart.series} == merits
    assert "even_cells" in [bar.label for bar in verdicts.bars]
    assert Run([kind], city, app.recipe).scene.settings == app.settings
    without_utility = app.recipe.replace(settings=app.recipe.settings | {"utility": "blend"})
    for other in (kind, GrowthScene):
        with pytest.raises(tl.InputError, match="same rules"):
            Run([other], city, without_utility)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"utility": lambda cells: 0}, r"calls it as lambda\(cells, group\)"),
        ({"utility": lambda cells, group: 1.0}, "a utility for each cell of the map, in shape"),
        ({"utility": lambda cells, group: np.where(cells.homes, np.nan, 1)}, "NaN"),
        ({"utility": lambda cells, group: 1e99 * cells.homes}, "within ±1e"),
        ({"utility": lambda cells, group: cells.drivers["metro"]}, "no driver 'metro'. Choose"),
        ({"utility": lambda cells, group: cells.attractiveness["poor"]}, "no income group 'poor'"),
        ({"developer": lambda sites: True}, "True or False for each site, in shape"),
        ({"developer": lambda sites: sites.choosers + 0.5}, r"returned \d+.5. It must return True"),
        ({"developer": "generous"}, "choose from 'threshold', or in Python give a function"),
    ],
)
def test_a_wrong_rule_names_the_cure(city, fit, rule, message):
    with pytest.raises(tl.InputError, match=message):
        run(city, fit=fit, **rule)


@pytest.mark.parametrize(
    "rule",
    [
        {"utility": lambda cells, group: cells.attractiveness[group].fill(0)},
        {"utility": lambda cells, group: cells.homes.fill(False)},
        {"developer": lambda sites: sites.capacity.fill(0)},
    ],
)
def test_a_rule_cannot_change_what_it_is_given(city, fit, rule):
    with pytest.raises(ValueError, match="read-only"):
        run(city, fit=fit, **rule)
