"""A demand in people needs as much land as the last period's did."""

import numpy as np
import pytest

import townlab as tl
from townlab.growth.data.land import until
from townlab.growth.extensions.absorption import Absorption, last_absorption, vacancy_and_density


@pytest.fixture
def peopled(village):
    """Homes hold 100 people. In each period they gain 10 more, and a new cell gains 50."""
    maps = village().land.maps
    people = {2000: 100 * maps[2000].astype(np.float32)}
    for first, last in ((2000, 2010), (2010, 2020)):
        people[last] = people[first] + 10 * maps[first] + 50 * (maps[last] - maps[first])
    return village(population={year: {"all": n.astype(np.float32)} for year, n in people.items()})


def test_the_last_period_by_hand(peopled):
    old, both = (peopled.land.maps[year].sum() for year in (2000, 2010))
    found = last_absorption(until(peopled.land, 2010))
    assert found.relative_density == pytest.approx(0.5)
    assert found.people_per_new_cell == pytest.approx(50)
    assert found.share_on_new_land == pytest.approx(50 * (both - old) / (50 * both - 40 * old))


def test_without_a_past_rise_in_people_there_is_nothing_to_go_by(peopled, village):
    assert last_absorption(until(peopled.land, 2000)) is None
    assert last_absorption(village().land) is None
    still = dict.fromkeys(peopled.land.maps, peopled.land.population[2000])
    assert last_absorption(village(population=still).land) is None


@pytest.mark.parametrize(
    ("given", "newcomers", "expected"),
    [
        ({}, 400, (0.1, 0.5 / 0.9)),
        ({"vacancy": 0.0}, 400, (0, 0.5)),
        ({"density_factor": 2}, 400, (0.1, 2)),
        ({}, 1_000_000, (0.9, 5)),
        ({}, None, (0.05, 1)),
    ],
)
def test_a_setting_wins_over_the_past_and_the_past_over_the_paper(given, newcomers, expected):
    past, settings = Absorption(0.75, 0.5, 50), tl.growth.GrowthSettings(**given)
    assert vacancy_and_density(settings, past, newcomers, 1000) == pytest.approx(expected)


def test_the_count_of_cells_is_nearer_the_truth_than_with_the_papers_values(city, fit, result):
    published = tl.growth.run(city, fit=fit, rounds=3, vacancy=0.05, density_factor=1)
    ours, theirs = (
        r.summary["new_cells"] / r.summary["observed_cells"] for r in (result, published)
    )
    assert abs(ours - 1) < 0.2 < abs(theirs - 1)
