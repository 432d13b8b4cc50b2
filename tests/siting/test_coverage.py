"""Every reported coverage against exact geometry, and what bounds and proofs may claim."""

from itertools import combinations

import geopandas as gpd
import numpy as np
import pytest
import shapely

import townlab as tl
from townlab import siting
from townlab.city.city import coordinates
from townlab.siting import make_problem, score, solve
from townlab.siting.solvers import auto

CLOSE = 0.001  # the promise is 0.005
QUICK = {"episodes": 32, "batch_episodes": 16, "samples": 4}
WEST, SOUTH = 500_000, 5_000_000


def exact(shapes, amounts, xy, radius_m):
    """The share within the radius of any store, by cutting the shapes with Shapely."""
    shapes, amounts = np.asarray(shapes), np.asarray(amounts)
    circles = shapely.union_all(shapely.buffer(shapely.points(xy), radius_m, quad_segs=64))
    area, inside = shapely.area(shapes), shapely.intersects(circles, shapes).astype(float)
    cut = (area > 0) & (inside > 0)
    inside[cut] = shapely.area(shapely.intersection(shapes[cut], circles)) / area[cut]
    return inside @ amounts / amounts.sum()


def exact_in(city, xy, radius_m, ours=True):
    if ours and city.stores is not None:
        xy = np.vstack([xy, coordinates(city.stores[city.stores["own"]])])
    return exact(city.population.geometry, city.population["count"], xy, radius_m)


@pytest.fixture(scope="module")
def zoned(layer):
    """Irregular zones round a lake, a zone in two parts, and some people as points."""
    rng, square = np.random.default_rng(0), shapely.box(WEST, SOUTH, WEST + 6000, SOUTH + 6000)
    land = square - shapely.Point(WEST + 3000, SOUTH + 3000).buffer(700)
    seeds = shapely.multipoints(rng.uniform(0, 6000, (12, 2)) + np.array([WEST, SOUTH]))
    zones = list(shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds)), land))
    shapes = [zones[0] | zones[-1], *zones[1:-1], *layer(rng.uniform(0, 2, (4, 2))).geometry]
    columns = {"count": rng.integers(100, 3000, 15) * 1.0, "income": rng.uniform(1, 9, 15)}
    people = gpd.GeoDataFrame(
        {"id": list("abcdefghijklmno"), **columns}, geometry=shapes, crs=32618
    )
    stores = layer([(1.1, 4.9), (5.05, 1.05)], id=["ours", "theirs"], own=[True, False])
    pois = layer(rng.uniform(0, 6, (30, 2)), weight=np.ones(30))
    return tl.City("Zoned", people.crs, land, people, stores, pois=pois)


def test_a_circle_in_a_square(layer):
    square = shapely.box(WEST, SOUTH, WEST + 4000, SOUTH + 4000)
    people = gpd.GeoDataFrame({"id": ["a"], "count": [16_000.0]}, geometry=[square], crs=32618)
    city = tl.City("Square", people.crs, square, people)
    for radius_m in (300, 999, 1000):
        problem = make_problem(city, stores=1, radius_m=radius_m)
        middle, corner = (score(problem, [[WEST + m, SOUTH + m]]) for m in (2000, 0))
        assert middle.covered_people == pytest.approx(np.pi * radius_m**2 / 1000, abs=2)
        assert corner.covered_people == pytest.approx(np.pi * radius_m**2 / 4000, abs=2)


def test_an_existing_store_covers_from_where_it_is(street, layer):
    city = street.replace(stores=layer([(0.4, 0.5)], id=["s"], own=[True]))
    problem = make_problem(city, radius_m=1000, cell_m=1000, cell_centres=True)
    assert score(problem, []).covered_people == 10  # b is 1,100 m away
    assert score(problem, []).grid_coverage == 0.1  # but 1,000 m from the cell's centre


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "auto", "swaps": 5000},
        {"method": "exact"},
        {"method": "pretrained"},
        {"method": "greedy", "cell_m": 1000},
        {"method": "greedy", "points": True},
        {"method": "random", "cell_m": 700, "cell_centres": True},
    ],
)
def test_every_figure_of_a_result_is_the_true_one(zoned, settings):
    result = siting.run(zoned, stores=2, radius_m=1000, baselines=False, **QUICK, **settings)
    summary, tables, xy = result.summary, result.tables, coordinates(result.sites)
    before, first, after = (exact_in(zoned, xy[:count], 1000) for count in range(3))
    served, everyone = tables["served"], zoned.population["count"].sum()
    access = tables["access"].set_index("income")
    reported = [
        (summary["coverage"], after),
        (summary["added_coverage"], after - before),
        (summary["covered_demand"] / everyone, after),
        (tables["methods"]["coverage"][0], after),
        (served["people"][served["covered"]].sum() / everyone, after),
        (served["people"][served["covered_before"]].sum() / everyone, before),
        (access.loc["all", "covered_before"], before),
        (access.loc["all", "covered_after"], after),
        (result.sites["added_coverage"][0], first - before),
        (result.sites["sole_coverage"][1], after - first),
    ]
    if "covered" in result.rasters:
        cells = result.rasters["covered"].values * result.rasters["people"].values
        reported.append((np.nansum(cells) / everyone, after))
    assert [figure for figure, _ in reported] == pytest.approx([x for _, x in reported], abs=CLOSE)
    by_store = served.groupby("store")["people"].sum()[result.sites["id"]]
    assert by_store.tolist() == pytest.approx(result.sites["people_served"].tolist())
    assert shapely.intersects_xy(zoned.boundary, *xy.T).all()
    assert summary.get("bound", 1) >= summary["coverage"]

    by_income = zoned.population.sort_values("income")
    poorest = by_income[by_income["count"].cumsum() <= access.loc["low", "people"] + 1e-6]
    truly = exact_in(zoned.replace(population=poorest), xy, 1000)
    assert access.loc["low", "covered_after"] == pytest.approx(truly, abs=CLOSE)


def test_weighted_coverage_shares_a_cells_index_among_its_people(zoned):
    problem = make_problem(zoned, demand="weighted", stores=2, radius_m=700, method="greedy")
    grid, zones = zoned.grid(1000), zoned.population
    pieces = shapely.intersection(grid.squares()[:, None], zones.geometry.to_numpy())
    area = zones.area.to_numpy()
    share = np.where(
        area > 0, shapely.area(pieces) / np.maximum(area, 1), ~shapely.is_empty(pieces)
    )
    people = share * zones["count"].to_numpy()
    index = problem.paper_layers.demand(problem.settings).ravel()
    demand = people * (index / np.maximum(people.sum(axis=1), 1e-12))[:, None]
    found = solve(problem).score
    xy = np.vstack([found.stores.xy, problem.own.xy])
    truly = exact(pieces[demand > 0], demand[demand > 0], xy, 700)
    assert found.coverage == pytest.approx(truly, abs=CLOSE)


@pytest.mark.parametrize("settings", [{}, {"cell_m": 1000, "cell_centres": True}])
def test_a_learner_reports_true_coverage_as_it_trains(zoned, settings, monkeypatch):
    problem = make_problem(zoned, stores=2, radius_m=1000, curriculum=True, **QUICK, **settings)
    trainer, played = siting.GeoPPO(problem), []
    add = trainer.log.add
    monkeypatch.setattr(trainer.log, "add", lambda *given: played.append(given[0]) or add(*given))
    trainer.step()
    plans = problem.candidates.xy[played[0].sites]
    mean = np.mean([exact_in(zoned, xy, 1000) for xy in plans])
    assert trainer.history["coverage"][0] == pytest.approx(mean, abs=CLOSE)
    view = trainer.snapshot()  # its sites are rows of the problem that was given
    truly = exact_in(zoned, problem.candidates.xy[view.sites], 1000)
    assert view.score.coverage == pytest.approx(truly, abs=CLOSE)
    _, _, _, _, info = siting.SitingEnv(problem).step(3)
    truly = exact_in(zoned, problem.candidates.xy[[3]], 1000)
    assert info["coverage"] == pytest.approx(truly, abs=CLOSE)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"cell_m": 500, "cell_centres": True}])
def test_the_analyses_report_true_coverage(zoned, settings):
    problem = make_problem(zoned, stores=3, radius_m=1200, swaps=5000, **settings)
    fewest = siting.fewest_stores(problem, 0.6)
    assert exact_in(zoned, fewest.plans[-1].score.stores.xy, 1200) > 0.6 - CLOSE
    for found in (fewest, siting.coverage_curve(problem), siting.race(problem, ["greedy"])):
        truly = [exact_in(zoned, plan.score.stores.xy, 1200) for plan in found.plans]
        assert found.table["coverage"].tolist() == pytest.approx(truly, abs=CLOSE)


@pytest.mark.slow
def test_fewest_stores_reaches_the_last_sliver(zoned):
    found = siting.fewest_stores(make_problem(zoned, radius_m=3000, swaps=2000), 1)
    assert found.plans[-1].score.coverage == 1


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_proof_on_zones_holds_for_the_reported_coverage(zoned, layer, method):
    km = np.random.default_rng(1).uniform(0, 6, (7, 2))
    city = zoned.replace(candidates=layer(km, id=list("tuvwxyz"), required=False))
    problem = make_problem(city, stores=3, radius_m=1500)
    plan = solve(problem, method)
    best = max(exact_in(city, np.array(xy), 1500) for xy in combinations(problem.candidates.xy, 3))
    assert plan.optimal
    assert plan.bound == plan.score.coverage == pytest.approx(best, abs=CLOSE)
    assert plan.proof_scope == "coverage for plans of 3 new stores among the 7 candidates"


def test_the_bound_from_groups_holds_for_the_people_in_them(zoned, monkeypatch):
    problem = make_problem(zoned, stores=2, radius_m=1500, cell_m=1000, swaps=0, prove=False)
    monkeypatch.setattr(auto, "UNGROUPED_BOUND_PAIRS", 0)
    bound = solve(problem).bound
    best = solve(problem.replace(prove=True), "exact")
    assert best.optimal
    assert best.score.coverage <= bound + 1e-12 < 1.02 * best.score.coverage


def test_a_proof_says_what_it_is_about_wherever_it_is_shown(zoned):
    result = siting.run(zoned, stores=1, radius_m=1000, cell_m=1000)
    scope = "coverage for plans of 1 new store among 35 sites 1,000 m apart"
    assert result.summary["optimal"]
    assert result.summary["proof_scope"] == scope
    assert scope in repr(result) and scope in result._repr_html_()

    paper = siting.run(zoned, preset="paper", method="exact", stores=1, radius_m=1000)
    assert "bound" not in paper.summary
    assert "centres of 1,000 m cells, not coverage" in paper.summary["proof_scope"]
    assert paper.summary["grid_coverage"] > paper.summary["coverage"] + 0.05
    assert "grid_coverage" in repr(paper)


def test_ones_own_sites_stay_put_and_get_no_bound_that_ignored_them(zoned):
    xy = [[WEST + 1234.5, SOUTH + 987.0]]
    result = siting.run(zoned, sites=xy, radius_m=800, cell_m=2000)
    assert result.sites[["x", "y"]].to_numpy().tolist() == xy
    assert result.summary["coverage"] == pytest.approx(exact_in(zoned, xy, 800), abs=CLOSE)
    assert result.summary["feasible"]
    assert not result.summary["optimal"] and "bound" not in result.summary


@pytest.mark.parametrize("method", ["auto", "exact", "geoppo", "pretrained", "ga"])
def test_zones_that_are_all_covered_already(zoned, method):
    plan = solve(make_problem(zoned, stores=2, radius_m=9000, **QUICK), method)
    assert (plan.score.coverage, plan.score.added_coverage, plan.score.feasible) == (1, 0, True)


def test_a_zone_round_a_lake_is_not_a_candidate_in_the_lake(zoned):
    ring = zoned.population[:1].assign(geometry=[zoned.boundary])
    problem = make_problem(zoned.replace(population=ring), points=True, stores=1)
    assert shapely.intersects_xy(zoned.boundary, *problem.candidates.xy.T).tolist() == [True]


@pytest.mark.parametrize(
    ("radius_m", "cell_m", "parts"), [(500, 420, 5), (2000, 1000, 3), (5000, 830, 1)]
)
def test_the_grid_follows_the_radius(teaching_city, radius_m, cell_m, parts):
    problem = make_problem(teaching_city, radius_m=radius_m)
    assert (problem.layers.cell_m, problem.cell_parts) == (cell_m, parts)
    assert shapely.intersects_xy(teaching_city.boundary, *problem.candidates.xy.T).all()
    coarse = make_problem(teaching_city, radius_m=radius_m, method="geoppo").candidates
    assert coarse.ids.tolist() == problem.candidates.ids[: len(coarse)].tolist()
    assert not any("." in name for name in coarse.ids)


def test_a_site_between_the_centres_can_be_required_of_any_method(town):
    site = make_problem(town).candidates.ids[-1]
    plan = solve(make_problem(town, method="pretrained", stores=2, required=[site], **QUICK))
    assert "." in site and plan.score.stores.ids[0] == site


def test_rules_on_spacing_thin_the_grid_and_are_not_refused(teaching_city):
    for rule in ({"radius_m": 500, "min_spacing_m": 2000}, {"dispersion_bonus": 0.005}):
        assert solve(make_problem(teaching_city, **rule), "greedy").score.feasible


@pytest.mark.slow
def test_one_metre_of_radius_changes_little(teaching_city):
    found = [solve(make_problem(teaching_city, radius_m=m, greenfield=True)) for m in (999, 1000)]
    for plan, radius_m in zip(found, (999, 1000), strict=True):
        truly = exact_in(teaching_city, plan.score.stores.xy, radius_m, ours=False)
        assert plan.score.coverage == pytest.approx(truly, abs=CLOSE)
        assert not plan.optimal and plan.score.coverage < plan.bound < 1.03 * truly
    assert found[0].score.coverage == pytest.approx(found[1].score.coverage, abs=0.002)
    # What 125 m cells and a far longer search find. The 1 km grid gave 0.308.
    assert found[1].score.coverage > 0.98 * 0.36


@pytest.mark.slow
@pytest.mark.parametrize("radius_m", [500, 2000])
def test_real_montreal_against_its_raw_files(field_data, radius_m):
    folder = field_data / "montreal"
    result = siting.run(tl.load_city(folder), radius_m=radius_m, method="greedy")
    tracts = gpd.read_file(folder / "tracts.geojson").to_crs(result.sites.crs)
    ours = gpd.read_file(folder / "supermarkets.geojson").query("brand == 'IGA'").to_crs(tracts.crs)
    xy = np.vstack([coordinates(result.sites), coordinates(ours)])
    truly = exact(tracts.geometry, tracts["pop"].astype(float), xy, radius_m)
    assert result.summary["coverage"] == pytest.approx(truly, abs=CLOSE)
