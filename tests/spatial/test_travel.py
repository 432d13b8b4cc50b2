"""Straight lines and a city's own table, through `Travel`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.spatial import Points, Travel

CORNER = np.array([500_000.0, 5_000_000.0])


def layer(**places):
    points = shapely.points(np.array([*places.values()]) + CORNER)
    return gpd.GeoDataFrame({"id": list(places)}, geometry=points, crs=32618)


def city_with(unit):
    """Every listed pair is 4 units for each km in a straight line."""
    pairs = [("ann", "north", 4), ("ann", "east", 8), ("bob", "east", 4)]
    return tl.make_city(
        customers=layer(ann=(0, 0), bob=(1000, 0)),
        stores=layer(north=(0, 1000), east=(2000, 0)).iloc[::-1],
        distances=pd.DataFrame(pairs, columns=["origin", "destination", unit]),
    )


def test_straight_lines_agree_with_scipy():
    starts, ends = (np.random.default_rng(n).uniform(0, 5000, (n, 2)) for n in (3000, 40))
    expected, travel = cdist(starts, ends), Travel()
    assert np.allclose(travel.metres(starts, ends), expected)
    assert np.allclose(travel.within(starts, ends, 700).toarray(), expected * (expected <= 700))
    assert (travel.nearest(starts, ends)[1] == expected.argmin(axis=1)).all()
    assert travel.nearest(starts[:1], [])[0] == np.inf


def test_a_pair_that_the_table_leaves_out_has_no_route_unless_it_is_completed():
    city = city_with("minutes")
    travel, stores = Travel.of(city), layer(north=(0, 1000), east=(2000, 0), new=(0, 500))
    assert travel.minutes(city.customers, stores)[:, :2].tolist() == [[4, 8], [np.inf, 4]]
    estimates = travel.completed().minutes(city.customers, stores)
    assert (estimates[1, 0], estimates[0, 2]) == pytest.approx((4 * 2**0.5, 2))
    assert travel.within(city.customers, stores[:2], 5, "minutes").nnz == 2


def test_minutes_become_km_at_the_usual_speed():
    city = city_with("minutes")
    travel = Travel.of(city)
    assert travel.km(city.customers, layer(east=(2000, 0))).ravel() == pytest.approx([2, 1])
    assert "Each 4 minutes of travel count as 1 km" in travel.km_notes[-1]


def test_a_home_that_was_moved_does_not_get_its_own_row():
    city = city_with("metres")
    moved = Points(np.array(["bob"], dtype=object), np.array([[500, 0]]) + CORNER)
    assert Travel.of(city).metres(moved, layer(east=(2000, 0))).item() == pytest.approx(6)


def test_bad_requests_are_refused():
    timed = city_with("minutes")
    for ask, message in [
        (lambda: Travel.of(timed).metres([0, 0], [1, 1]), "holds minutes"),
        (lambda: Travel.of(timed, "straight").minutes([0, 0], [1, 1]), "walk or drive"),
        (lambda: Travel().metres([0, np.nan], [1, 1]), "finite x and y"),
        (lambda: Travel().within([0, 0], [1, 1], -1), "0 or more"),
        (lambda: Travel().metres(np.zeros((20_000, 2)), np.zeros((20_000, 2))), "over the limit"),
    ]:
        with pytest.raises(tl.InputError, match=message):
            ask()
