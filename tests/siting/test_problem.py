"""The equations, the making of a problem and the scorer, against values worked by hand."""

import math

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import sparse
from scipy.spatial.distance import cdist

from townlab import InputError
from townlab.siting import Problem, equations, make_problem, score, solve
from townlab.siting.data import places

ONE_KM = {"stores": 1, "radius_m": 1000, "cell_m": 1000}


def test_normalising():
    assert equations.normalise(np.array([2.0, 4, 10])).tolist() == [0, 0.25, 1]
    assert equations.normalise(np.array([2.0, 4, 99]), np.array([1, 1, 0], bool)).tolist() == [
        0,
        1,
        0,
    ]
    assert equations.normalise(np.full(2, 7.0)).tolist() == [1, 1]


def test_pressure_and_density():
    stores = np.array([[1000.0, 0], [0, 2000]])
    assert equations.service_pressure(np.zeros((1, 2)), stores) == pytest.approx(
        math.e**-1 + math.e**-2
    )
    km = np.mgrid[-9:10, -9:10].reshape(2, -1).T * 1000.0
    assert equations.store_density(km, stores, 1500).sum() == pytest.approx(2, rel=1e-4)


def test_curriculum_and_spacing():
    assert [equations.curriculum_radius(2000, t) for t in (0, 0.5, 1, 3)] == [
        4000,
        3000,
        2000,
        2000,
    ]
    apart = np.array([1.9, 2, 3.9, 4, 10, 10.1])
    assert equations.spacing_reward(apart, 5, 1).tolist() == [-5, 0, 0, 1, 1, 0]


def test_sparse_reach_equals_the_full_table():
    a, b = np.random.default_rng(0).integers(0, 12, (2, 80, 2)).astype(float)
    assert (places.within(a, b, 5, "").toarray() == (cdist(a, b) <= 5)).all()
    around = places.PointIndex.of(b).around(a[0], 5)
    assert sorted(around) == np.flatnonzero(cdist(a, b)[0] <= 5).tolist()
    with pytest.raises(InputError, match="over the limit of 50"):
        places.within(a, b, 5, "", most=50)


def test_the_entries_of_some_rows():
    matrix = sparse.csr_array([[0, 5, 6], [0, 0, 0], [7, 0, 0]])
    found = places.entries(matrix, np.array([2, 1, 0, 2]))
    assert np.transpose(found).tolist() == [[0, 0, 7], [2, 1, 5], [2, 2, 6], [3, 0, 7]]


def test_our_stores_cover_and_only_their_cells_are_forbidden(street):
    problem = make_problem(street, **ONE_KM)
    assert list(problem.candidates.ids) == [f"r0c{c}" for c in range(1, 7)]
    found = score(problem, ["r0c2"])
    assert (found.covered_people, found.coverage) == (100, pytest.approx(1 / 3))
    assert found.added_coverage == pytest.approx(70 / 300)
    assert score(problem, []).covered_people == 30


def test_greenfield_and_closed_stores(street):
    assert len(make_problem(street, greenfield=True, **ONE_KM).candidates) == 7
    assert score(make_problem(street, closed=["007"], **ONE_KM), ["r0c0"]).added_coverage == 0.1
    with pytest.raises(InputError, match="'7'"):
        make_problem(street, closed=["7"])


def test_a_store_that_has_closed_covers_nobody(street):
    stores = street.stores.assign(closed=pd.to_datetime(["2001-01-01", None]))
    assert score(make_problem(street.replace(stores=stores), **ONE_KM), []).coverage == 0


def test_equation_11_by_hand(street):
    problem = make_problem(street, preset="paper", **ONE_KM)
    assert "r0c4" not in problem.candidates.ids
    # ρ is 0, 1, 2, 3, 4, 5 and 8 eighths, and with no amenities or roads a = ρ.
    assert score(problem, ["r0c5"]).rewards == pytest.approx(
        {
            "coverage": 10 * 17 / 23,
            "demand": 0.8 * math.tanh(5 / 8),
            "competition": -0.02 * (math.exp(-5) + math.exp(-1)),
            "spacing": 0,
        }
    )


def test_weighted_demand_from_amenities_and_roads(street, layer):
    pois = layer([(5.5, 0.5), (6.5, 0.5), (6.6, 0.5)], weight=[1.0, 1.0, 3.0])
    ends = shapely.get_coordinates(layer([(5.2, 0.5), (6.8, 0.5), (6.2, 0.3), (6.8, 0.3)]).geometry)
    lines = shapely.linestrings(ends.reshape(2, 2, 2))
    roads = gpd.GeoDataFrame({"weight": [0.6, 0.9]}, geometry=lines, crs=street.crs)
    city = street.replace(pois=pois, roads=roads)
    problem = make_problem(city, demand="weighted", smoothing_cells=0, road_weight=0.5)
    assert problem.demand == pytest.approx([0] * 5 + [5 / 8 * 1 / 4 * (1 + 0.5 * 2 / 3), 1.5])


def test_the_scorer_takes_ids_numbers_and_coordinates(street):
    problem = make_problem(street, **ONE_KM)
    click = problem.candidates.xy[[4]] + 300
    assert problem.nearest_sites(click).tolist() == [4]
    ways = ["r0c5"], [4], problem.candidates.xy[[4]]
    assert [score(problem, sites).covered_people for sites in ways] == [230] * 3
    assert score(problem, click).covered_people == 180  # 300 m east and north, it loses e
    assert score(problem, click).feasible
    assert "No store may open" in score(problem, click + 900).faults[0]  # outside the boundary
    assert "No store may open" in score(problem, problem.own.xy).faults[0]
    assert score(problem, [4, 4]).faults == ("It has 2 new stores, not 1.", "It uses a site twice.")


@pytest.mark.parametrize(
    ("sites", "message"),
    [(["x"], "'x'"), ([-1], "0 to 5"), ([[-73.5, 45.5]], "far outside"), ([0.5], "list of ids")],
)
def test_the_scorer_refuses_what_it_cannot_place(street, sites, message):
    with pytest.raises(InputError, match=message):
        score(make_problem(street, **ONE_KM), sites)


def test_a_marked_corner_stays_in_its_corner(layer, street):
    city = street.replace(
        population=layer([(0.5, 0.5), (6.5, 2.5)], id=["a", "b"], count=[10.0, 90])
    )
    city = city.replace(boundary=street.boundary.union(city.population.buffer(500).union_all()))
    problem = make_problem(city, stores=1, radius_m=10, cell_m=1000, greenfield=True)
    assert problem.layers.people[0, -1] == 90
    assert solve(problem).score.stores.xy.tolist() == [[506_500, 5_002_500]]


@pytest.mark.parametrize("settings", [{}, {"cell_m": 1000}, {"points": True}, {"preset": "paper"}])
def test_listed_candidates_stay_where_they_are(street, layer, settings):
    km = [(2.2, 0.5), (2.7, 0.5), (5.5, 0.5), (0.75, 0.5)]
    sites = layer(km, id=list("xyzw"), required=[False, True, False, False])
    problem = make_problem(street.replace(candidates=sites), stores=1, **settings)
    assert list(problem.candidates.ids) == ["x", "y", "z"]
    assert problem.candidates.xy[:, 0].tolist() == [502_200, 502_700, 505_500]
    assert "candidates 'w', which are left out" in problem.notes[0]
    assert list(solve(problem, "auto").score.stores.ids) == ["y"]
    assert "No store may open" in score(problem, [[503_000, 5_000_500]]).faults[0]


def test_network_distances_replace_straight_lines(street, layer):
    rows = [("g", "x", 0.0), ("a", "x", 1000.0), ("c", "x", 1000.1), ("b", "007", 5.0)]
    city = street.replace(
        candidates=layer([(2.5, 0.5)], id=["x"], required=[False]),
        distances=pd.DataFrame(rows, columns=["origin", "destination", "metres"]),
    )
    assert score(make_problem(city, **ONE_KM), ["x"]).covered_people == 90 + 10 + 20
    assert score(make_problem(city, straight_lines=True, **ONE_KM), ["x"]).covered_people == 100
    by_road = make_problem(city, **ONE_KM)
    assert "50.00% of people" in by_road.notes[-1]
    assert score(by_road, by_road.candidates.xy + 0.5).covered_people == 120
    with pytest.raises(InputError, match=r"no free candidate is at '\(502550, 5000550\)'"):
        score(by_road, by_road.candidates.xy + 50)
    with pytest.raises(InputError, match="no row for our stores '007'"):
        make_problem(city.replace(distances=city.distances[:3]))


def test_impossible_questions_are_refused(street):
    with pytest.raises(InputError, match=r"3 stores .* only 2 free candidates"):
        solve(Problem.from_arrays([[0, 0]], [1], [[0, 0], [1, 1]], stores=3))
    with pytest.raises(InputError, match="Nobody lives"):
        make_problem(street.replace(population=street.population.assign(count=0.0)))
    with pytest.raises(InputError, match="over the limit"):
        make_problem(street.replace(boundary=street.boundary.buffer(50_000)), cell_m=1)
    with pytest.raises(InputError, match="2 candidates are required"):
        solve(make_problem(street, required=["r0c1", "r0c2"], **ONE_KM))
    with pytest.raises(InputError, match="Call make_problem again"):
        make_problem(street).replace(cell_m=500)


def test_a_listed_candidate_outside_the_boundary_is_kept_and_named(town):
    places = [town.boundary.representative_point(), shapely.Point(*town.boundary.bounds[:2])]
    places[1] = shapely.transform(places[1], lambda xy: xy - 500)
    listed = gpd.GeoDataFrame(
        {"id": ["in", "out"], "required": False}, geometry=places, crs=town.crs
    )
    problem = make_problem(town.replace(candidates=listed), stores=1, greenfield=True)
    assert len(problem.candidates) == 2
    assert "Candidates 'out' are outside the boundary, and are kept." in problem.notes
