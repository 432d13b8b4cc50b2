"""Coverage siting on streets, and service areas."""

from itertools import combinations

import geopandas as gpd
import numpy as np
import pytest
import shapely

import townlab as tl
from townlab.spatial import Travel, service_areas

CORNER = np.array([500_000.0, 5_000_000.0])


def layer(shapes, **columns):
    moved = shapely.transform(np.array(shapes), lambda xy: xy + CORNER)
    return gpd.GeoDataFrame(columns, geometry=moved, crs=32618)


@pytest.fixture(scope="module")
def riverside():
    """Two banks 200 m apart, each a strip 2 km long with one street. The bridge is at x = 0."""
    banks = [shapely.box(0, y - 1, 2000, y + 1) for y in (0, 200)]
    street = shapely.LineString([(2000, 0), (0, 0), (0, 200), (2000, 200)])
    return tl.make_city(
        population=layer(banks, count=[1000, 1000]),
        roads=layer([street]),
        stores=layer([shapely.Point(1800, 200)], id=["old"]),
        candidates=layer(shapely.points([(100, 0), (1000, 0), (1900, 0)]), id=list("abc")),
    )


def test_coverage_counts_the_people_of_a_zone_who_are_within_the_walk(riverside):
    """The old store covers 700 m of street. Site b covers 1,000 m, and a 600 + 200 m."""
    result = tl.siting.run(riverside, stores=1, travel="walk", radius_m=500)
    assert result.tables["sites"]["id"].tolist() == ["b"]
    assert result.summary["coverage"] == pytest.approx(1700 / 4000, abs=0.001)
    timed = tl.siting.run(riverside, travel="walk", minutes=6.25, sites=["a"])
    assert timed.summary["added_coverage"] == pytest.approx(800 / 4000, abs=0.001)
    assert "minutes_after" in timed.tables["access"]
    assert any("on foot" in note for note in timed.summary["notes"])


def test_a_site_anywhere_can_be_scored_on_streets(riverside):
    problem = tl.siting.make_problem(riverside, stores=1, travel="walk", radius_m=500)
    score = tl.siting.score(problem, np.array([[1000, -100]]) + CORNER)
    assert score.added_coverage == pytest.approx(800 / 4000, abs=0.001)


def test_a_service_area_follows_the_streets(riverside):
    city = riverside.replace(boundary=layer([shapely.box(0, -50, 2000, 250)]).geometry[0])
    [area] = service_areas(city, city.candidates[1:2], travel="walk", radius_m=400).geometry
    assert area.area == pytest.approx(50 * 750 + 100 * 700, rel=0.03)
    assert not area.intersects(shapely.Point(np.array([1000, 190]) + CORNER))
    with pytest.raises(tl.InputError, match="not both"):
        service_areas(city, city.stores, travel="walk", radius_m=400, minutes=5)


@pytest.fixture(scope="module")
def town():
    return tl.generate_city(2, area_km2=6, stores=1, rivals=1, land=False, log=False, block_m=150)


def test_the_plan_on_a_grid_is_the_best_by_brute_force(town):
    settings = {"stores": 2, "travel": "drive", "minutes": 1.5, "cell_m": 400}
    problem = tl.siting.make_problem(town, **settings)
    travel, people = Travel.of(town, "drive"), town.population["count"].to_numpy()
    near = travel.minutes(town.population, problem.candidates.xy) <= 1.5
    before = travel.minutes(town.population, town.stores.query("own"))[:, 0] <= 1.5
    pairs = combinations(near.T, 2)
    best = max(people[before | one | other].sum() for one, other in pairs) / people.sum()
    summary = tl.siting.run(town, **settings).summary
    assert summary["coverage"] == pytest.approx(best)
    assert summary["bound"] >= best - 1e-9
    assert "roads" in summary["generated"]


def test_a_result_on_streets_draws_its_service_areas_after_loading(town, tmp_path):
    result = tl.siting.run(town, stores=2, travel="walk", minutes=5, method="greedy")
    result.save(tmp_path / "out")
    loaded = tl.siting.SitingResult.load(tmp_path / "out")
    assert loaded.tables["service_areas"]["stores"].tolist() == ["existing", "new"]
    assert "5 minutes on foot" in loaded.plot().get_suptitle().replace("\n", " ")


def test_settings_that_contradict_each_other_are_refused(town):
    for settings, message in [
        ({"travel": "walk", "straight_lines": True}, "contradicts"),
        ({"travel": "straight", "minutes": 5}, "--travel walk or drive"),
    ]:
        with pytest.raises(tl.InputError, match=message):
            tl.siting.make_problem(town, **settings)
