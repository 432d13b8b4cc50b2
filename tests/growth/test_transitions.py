"""Transitions between the maps, implausible changes, and layers with a year."""

from dataclasses import replace

import numpy as np

import townlab as tl
from townlab.city import transitions
from townlab.city.description import describe


def test_the_matrix_by_hand(village):
    maps = village((5, 8)).land.maps  # 22 and 56 homes
    maps[2010][0, 0], maps[2010][19, 29], maps[2010][19, 28] = 0, 7, -1
    matrix = transitions.transition_matrices(transitions.transition_table(village(maps=maps).land))
    assert matrix[["to 0", "to 1", "to 7"]].to_numpy().tolist() == [[542, 34, 1], [1, 21, 0]]


def test_steady_growth_is_not_remarked_on(village):
    assert "no problems found" in describe(village())
    assert "Land transitions" in describe(village())


def test_flicker_is_named_and_left_out_of_the_demand(village):
    maps = village().land.maps
    maps[2010][:3, :3] = 0
    city = village(maps=maps)
    assert "9 of the 22 residential cells of 2000 (41%) are not residential" in describe(city)
    result = tl.growth.run(city, start=2020, rounds=1)
    assert "9 of the 57 cells that become residential in 2010–2020" in repr(result)
    assert (
        result.summary["new_cells"]
        == tl.growth.run(village(), start=2020, rounds=1).summary["new_cells"]
    )


def test_a_remapping_is_named_but_a_boom_is_not(village):
    boom = village((10, 11, 19))
    assert transitions.sound_periods(boom.land) == [(2000, 2010), (2010, 2020)]
    boom.land.maps[2020][0, :2] = 0
    assert transitions.sound_periods(boom.land) == [(2000, 2010)]
    result = tl.growth.run(boom, start=2020, rounds=1)
    assert "made by different methods" in repr(result)
    assert result.summary["demand_source"] == "the 2000–2010 rate of change in cells"


def test_years_survive_writing_and_reading(city, tmp_path):
    years = {"stations": 2021, "slope": 2000}  # from features, and a raster
    land = replace(city.land, driver_years=years, protected_year=2022)
    read = tl.load_city(tl.city.write_city(city.replace(land=land), tmp_path)).land
    assert (read.driver_years, read.protected_year) == (years, 2022)
    assert np.array_equal(read.is_protected(2022), land.protected)
    assert not read.is_protected(2019).any()
