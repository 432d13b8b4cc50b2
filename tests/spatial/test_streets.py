"""Routes on streets: hand-worked cases, faulty files, and random maps against networkx."""

from itertools import pairwise

import geopandas as gpd
import networkx as nx
import numpy as np
import pytest
import shapely

import townlab as tl
from townlab.spatial import Travel
from townlab.spatial.streets.index import SegmentIndex

CORNER = np.array([500_000.0, 5_000_000.0])
SQUARE = [[(0, 0), (400, 0)], [(400, 0), (400, 400)], [(400, 400), (0, 400)], [(0, 400), (0, 0)]]


def at(*places):
    return np.array(places, float) + CORNER


def city_of(lines, homes=((0, 0),), people=100, **columns):
    shapes = [
        line if isinstance(line, shapely.Geometry) else shapely.LineString(at(*line))
        for line in lines
    ]
    population = gpd.GeoDataFrame(
        {"count": [people] * len(homes)}, geometry=shapely.points(at(*homes)), crs=32618
    )
    roads = gpd.GeoDataFrame(columns, geometry=shapes, crs=32618)
    return tl.make_city(population=population, roads=roads)


def metres(lines, start, end, mode="walk", **columns):
    return Travel.of(city_of(lines, **columns), mode).metres(at(start), at(end)).item()


def test_a_route_has_a_leg_to_the_nearest_place_along_a_street_at_each_end():
    travel = Travel.of(city_of(SQUARE), "walk")
    assert travel.metres(at((100, -30)), at((420, 250))).item() == pytest.approx(30 + 550 + 20)
    assert travel.minutes(at((100, -30)), at((420, 250))).item() == pytest.approx(600 / 80)


def test_two_places_on_one_segment_go_directly_and_a_place_is_no_distance_from_itself():
    travel, places = Travel.of(city_of(SQUARE), "walk"), at((100, -30), (150, 10))
    assert travel.metres(places, places) == pytest.approx(np.array([[0, 90], [90, 0]]))
    assert travel.nearest(places, places[:1])[0] == pytest.approx([0, 90])
    assert travel.within(places, places, 5).nnz == 2


def test_one_way_streets_bind_drivers_only():
    oneway = [True, False, False, False]
    assert metres(SQUARE, (100, 0), (300, 0), "drive", oneway=oneway) == pytest.approx(200)
    assert metres(SQUARE, (300, 0), (100, 0), "drive", oneway=oneway) == pytest.approx(1400)
    assert metres(SQUARE, (300, 0), (100, 0), "walk", oneway=oneway) == pytest.approx(200)
    assert metres(SQUARE, (0.2, 0), (0, 100), "drive", oneway=oneway) == pytest.approx(100, abs=0.3)


def test_a_street_drawn_once_for_each_direction_is_two_way():
    lines = [*SQUARE, [(400, 0), (0, 0)], SQUARE[1]]
    oneway = [True, False, False, False, True, False]
    for start, end in ((100, 0), (300, 0)), ((300, 0), (100, 0)):
        assert metres(lines, start, end, "drive", oneway=oneway) == pytest.approx(200)


def test_speeds_come_from_the_column_then_the_class_then_the_default():
    lines = [[(0, 0), (1000, 0)], [(1000, 0), (2000, 0)], [(2000, 0), (3000, 0)]]
    columns = {"class": ["primary", "Primary", "lane"], "speed_kmh": [20, np.nan, np.nan]}
    travel = Travel.of(city_of(lines, **columns), "drive")
    times = travel.minutes(at((0, 0)), at((1000, 0), (2000, 0), (3000, 0), (3000, 250)))
    assert times[0] == pytest.approx(np.cumsum([60 / 20, 60 / 50, 60 / 30, 15 / 15]))
    assert "1 at 30 km/h (classes 'lane')" in travel.notes[0]


def test_walkers_avoid_motorways_and_drivers_avoid_footways():
    for kind, walk, drive in ("motorway", 1200, 400), ("footway", 400, 1200):
        columns = {"class": [kind, *["residential"] * 3]}
        assert metres(SQUARE, (0, 0), (400, 0), "walk", **columns) == pytest.approx(walk)
        assert metres(SQUARE, (0, 0), (400, 0), "drive", **columns) == pytest.approx(drive)


def test_a_home_beside_a_motorway_starts_on_a_street():
    columns = {"class": ["motorway", *["residential"] * 3]}
    assert metres(SQUARE, (100, 10), (0, 0), "drive", **columns) == pytest.approx(110)


def test_a_bridge_does_not_join_the_street_below_but_a_shared_vertex_does():
    over, across = [(200, 0), (200, 400)], [(0, 200), (400, 200)]
    assert metres([*SQUARE, over, across], (200, 150), (150, 200)) == pytest.approx(700)
    over, across = ([line[0], (200, 200), line[1]] for line in (over, across))
    assert metres([*SQUARE, over, across], (200, 150), (150, 200)) == pytest.approx(100)


@pytest.mark.parametrize(
    "shortcut",
    [
        [[(200, 0), (200, 400)]],  # ends on the middles of two lines
        [[(200, 0.2), (200, 400.3)]],  # one end is short, and the other too long
        [[(200, 0), (200, 199.9)], [(200, 200.1), (200, 400)]],
        [shapely.MultiLineString([at((200, 0), (200, 90)), at((200, 90), (200, 400))])],
    ],
)
def test_ends_that_just_miss_are_joined(shortcut):
    assert metres([*SQUARE, *shortcut], (190, 0), (190, 400)) == pytest.approx(420, abs=1)


def test_a_gap_of_metres_stays_open():
    assert metres([*SQUARE, [(200, 0), (200, 397)]], (190, 0), (190, 400)) == pytest.approx(780)


def test_a_file_that_marks_no_junctions_is_joined_at_its_crossings():
    lines = [[(k, -50), (k, 550)] for k in range(0, 501, 100)]
    lines += [[(y, x) for x, y in line] for line in lines]
    travel = Travel.of(city_of(lines), "walk")
    assert travel.metres(at((100, 100)), at((400, 250))).item() == pytest.approx(450)
    assert "cross 36 times" in travel.notes[1]


@pytest.mark.parametrize("stray", [[(100, 80), (200, 80)], [(0, 0), (100, 80), (200, 80)]])
def test_a_place_beside_a_fragment_or_a_trap_joins_the_main_network(stray):
    homes = [(150, 70), (0, 0), (0, 400), (400, 0)]
    travel = Travel.of(city_of([*SQUARE, stray], homes, oneway=[False] * 4 + [True]), "drive")
    assert travel.metres(at((150, 70)), at((400, 0))).item() == pytest.approx(320)
    assert "25.0% of people" in travel.notes[-1]


def test_an_island_keeps_its_own_network():
    lines = [[(0, 0), (30_000, 0)], [(0, 3000), (30_000, 3000)]]
    travel, stores = Travel.of(city_of(lines), "walk"), at((0, 0), (500, 3000))
    assert travel.metres(at((0, 3000)), stores).tolist() == [[np.inf, 500]]
    assert travel.completed().metres(at((0, 3000)), stores).tolist() == [[6000, 500]]
    assert travel.nearest(at((0, 3000)), stores[:1])[1] == -1
    assert travel.completed().nearest(at((0, 3000)), stores[:1])[0] == 6000


def test_roads_that_cannot_be_routed_on_are_refused():
    apart = [[(0, y), (400, y)] for y in (0, 100, 200)]
    main_roads = [[(0, 0), (60_000, 0)]]
    for city, message in [
        (city_of(apart), "only 33% of its length is connected"),
        (
            city_of(SQUARE, [(200, 1000)]),
            "too sparse to route on: half of the people live over 600",
        ),
        (city_of(main_roads, [(200, 100)], people=100_000), "only main roads"),
        (city_of([shapely.box(*at((0, 0), (9, 9)).ravel())]), "not polygons"),
        (city_of(SQUARE).replace(roads=None), r"Add a \[roads\] table"),
    ]:
        with pytest.raises(tl.InputError, match=message):
            Travel.of(city, "walk")
    with pytest.raises(tl.InputError, match="'straight', 'walk' or 'drive'"):
        Travel.of(city_of(SQUARE), "cycle")


def test_longitudes_are_projected_in_a_layer_and_refused_in_an_array():
    city = city_of(SQUARE, [(100, 0)])
    travel, on_globe = Travel.of(city, "walk"), city.population.to_crs(4326)
    assert travel.metres(on_globe, at((400, 50))).item() == pytest.approx(350)
    with pytest.raises(tl.InputError, match="not longitude and latitude"):
        travel.metres(on_globe.get_coordinates().to_numpy(), at((400, 50)))


def test_roads_that_were_edited_are_read_again():
    city = city_of(SQUARE, speed_kmh=[60.0] * 4)
    before = Travel.of(city, "drive").minutes(at((0, 0)), at((400, 0)))
    city.roads["speed_kmh"] = 30.0
    assert Travel.of(city, "drive").minutes(at((0, 0)), at((400, 0))) == pytest.approx(2 * before)


def test_the_nearest_segment_is_shapelys():
    rng = np.random.default_rng(0)
    ends = rng.uniform(0, 1000, (300, 1, 2)) + rng.normal(0, 40, (300, 2, 2))
    xy = rng.uniform(-200, 1200, (500, 2))
    expected = shapely.distance(shapely.points(xy)[:, None], shapely.linestrings(ends))
    found = SegmentIndex(ends).nearest(xy)
    assert found.metres == pytest.approx(expected.min(axis=1))
    assert (found.segment == expected.argmin(axis=1)).all()


def by_networkx(roads, places, mode, unit):
    """Each place is put into the graph as a vertex on its nearest street."""
    graph = nx.DiGraph()
    points = shapely.points(places)
    street = shapely.distance(points[:, None], roads.geometry.to_numpy()).argmin(axis=1)
    legs = shapely.distance(points, roads.geometry.to_numpy()[street])
    for row, road in enumerate(roads.itertuples()):
        stops = [(road.geometry.project(points[k]), 1, k) for k in np.flatnonzero(street == row)]
        first, last = road.geometry.coords
        stops = sorted([(0, 0, first), *stops, (road.geometry.length, 2, last)])
        per_m = 1 if unit == "metres" else 0.06 / (4.8 if mode == "walk" else road.speed_kmh)
        for (start, _, one), (end, _, other) in pairwise(stops):
            graph.add_edge(one, other, weight=(end - start) * per_m)
            if mode == "walk" or not road.oneway or end - start < 1e-6:
                graph.add_edge(other, one, weight=(end - start) * per_m)
    found = [nx.single_source_dijkstra_path_length(graph, k) for k in range(len(places))]
    legs *= 1 if unit == "metres" else 0.06 / (4.8 if mode == "walk" else 15)
    costs = np.array([[row[k] for k in range(len(places))] for row in found]) + legs + legs[:, None]
    return costs * (1 - np.eye(len(places)))


@pytest.mark.parametrize("mode", ["walk", "drive"])
@pytest.mark.parametrize("unit", ["metres", "minutes"])
def test_random_streets_agree_with_networkx(mode, unit, monkeypatch):
    monkeypatch.setattr("townlab.spatial.streets.network.SOURCES_AT_ONCE", 16)
    monkeypatch.setattr("townlab.spatial.streets.network.SAME_PLACE_M", 1e-6)
    rng, grid = np.random.default_rng(1), nx.grid_2d_graph(18, 18)
    xy = {node: np.array(node) * 100 + rng.uniform(-30, 30, 2) for node in grid}
    tree = nx.bfs_tree(grid, (9, 9)).to_undirected()  # two-way, so that no street is a trap
    edges = [edge for edge in grid.edges if tree.has_edge(*edge) or rng.random() < 0.7]
    city = city_of(
        [[xy[node] for node in edge[:: rng.choice([1, -1])]] for edge in edges],
        oneway=[not tree.has_edge(*edge) and rng.random() < 0.7 for edge in edges],
        speed_kmh=rng.uniform(10, 80, len(edges)),
    )
    places = at(*rng.uniform(0, 1700, (60, 2)), *rng.uniform(800, 950, (30, 2)))
    travel, expected = Travel.of(city, mode), by_networkx(city.roads, places, mode, unit)
    limit = np.quantile(expected, 0.2) + 1e-4
    for rows, columns in (slice(0, 90), slice(50, 70)), (slice(40, 75), slice(0, 90)):
        part = expected[rows, columns]
        assert travel.matrix(places[rows], places[columns], unit) == pytest.approx(part)
        near = travel.within(places[rows], places[columns], limit, unit)
        assert near.nnz == (part <= limit).sum()
        assert near.toarray() == pytest.approx(part * (part <= limit))
        away, nearest = travel.nearest(places[rows], places[columns], unit)
        assert away == pytest.approx(part.min(axis=1))
        assert (nearest == part.argmin(axis=1)).all()
