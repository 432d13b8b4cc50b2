"""The baselines get what the agents get, and a run says who wins."""

import numpy as np
import pytest
from pyproj import Transformer

import townlab as tl
from townlab.growth import CitySimulation, run
from townlab.growth.data.land import until
from townlab.growth.evaluate.comparison import BASELINES, finding, standing


def test_each_baseline_gets_the_same_land_and_number_of_cells(city, fit, result):
    box = city.boundary.centroid.buffer(1500)
    model = CitySimulation(city, fit=fit, rounds=1, protect=box)
    scored = model.result().tables["methods"].set_index("method")["figure_of_merit"]
    land = city.land
    is_open = np.isin(land.maps[2019], land.convertible) & ~land.protected
    built = is_open & np.isin(land.maps[2024], land.residential)
    assert list(scored.index) == ["agents", *BASELINES]
    for method, cells in model.predictions().items():
        assert cells.sum() == model.new_residential().sum()
        assert (is_open & ~land.grid.inside(box))[cells].all()
        assert scored[method] == (cells & built).sum() / (cells | built).sum()


def test_the_utility_ranking_takes_the_cells_that_the_agents_value_most(city, fit):
    model = CitySimulation(city, fit=fit, rounds=1)
    utility = np.mean([model.result().rasters[f"utility_{g}"].values for g in model.groups], axis=0)
    picked, is_open = model.predictions()["utility ranking"], model.rasters()["land"].values == 0
    assert utility[picked].min() >= utility[is_open & ~picked].max() - 1e-6


def test_where_growth_goes_on_in_one_place_momentum_and_xgboost_find_it(village):
    """Of two like towns, only one grows. Nearness cannot tell them apart."""
    column = np.indices((20, 30))[1]
    edges = {2000: 4, 2010: 6, 2020: 8}
    maps = {year: ((column < edge) | (column >= 24)).astype("i4") for year, edge in edges.items()}
    summary = run(village(maps=maps), rounds=1).summary
    assert summary["figure_of_merit_nearest"] == pytest.approx(1 / 3)
    assert summary["figure_of_merit_nearness"] < 0.5
    assert min(summary["figure_of_merit_momentum"], summary["figure_of_merit_xgboost"]) > 0.7


def test_xgboost_sees_the_population(village):
    """The homes end in a straight edge, which has moved only where they are crowded."""
    row, column = np.indices((20, 30))
    crowded = (row >= 5) & (row < 12)
    maps = {2000: (column < 5).astype("i4"), 2010: (column < 5 + 4 * crowded).astype("i4")}
    people = {year: {"all": (10 + 90 * crowded).astype("f4") * n} for year, n in maps.items()}
    city = village(maps=maps, population=people)
    inputs = tl.growth.fit(city, start=2010).classifier.inputs
    *_, density = inputs.layers(until(city.land, 2000))
    assert density[[2, 8], 5].tolist() == [10, 100]


def test_the_baselines_see_a_new_station(city, fit):
    usual = CitySimulation(city, fit=fit)
    far = np.argmax(np.where(city.land.is_convertible(2019), city.land.drivers["stations"], 0))
    to_degrees = Transformer.from_crs(city.crs, 4326, always_xy=True)
    station = to_degrees.transform(*city.land.grid.centres([far])[0])
    served = CitySimulation(city, fit=fit, new_stations=station)
    for method in ("utility ranking", "XGBoost ranking"):
        assert (
            served.record.comparison.rankings[method].flat[far]
            != usual.record.comparison.rankings[method].flat[far]
        )


def test_no_baseline_sees_the_end_year(city, fit):
    blind = tl.growth.fit(city.replace(land=until(city.land, 2019)), start=2019)
    for method, score in fit.baselines.items():
        assert np.array_equal(score, blind.baselines[method])


def test_with_no_earlier_map_there_is_no_momentum(village):
    result = run(village(), start=2000, rounds=1)
    assert set(BASELINES) - set(result.tables["methods"]["method"]) == {"momentum"}


@pytest.mark.parametrize(
    ("agents", "wins", "words"),
    [
        (0.2, True, "A simple rule wins: momentum scores 0.400, and the agents 0.200"),
        (0.3999, True, "A simple rule wins: momentum scores 0.4000, and the agents 0.3999"),
        (0.4, False, "The agents tie with the best baseline, momentum, at 0.400"),
        (0.5, False, "The agents score 0.500, and the best baseline, momentum, 0.400"),
    ],
)
def test_the_verdict_by_hand(agents, wins, words):
    merits = {"agents": agents, "random": 0.1, "momentum": 0.4}
    assert finding(merits) == words
    assert standing(merits) == {
        "figure_of_merit_momentum": 0.4,
        "figure_of_merit_random": 0.1,
        "best_baseline": "momentum",
        "best_baseline_merit": 0.4,
        "ratio_to_best_baseline": agents / 0.4,
        "baseline_wins": wins,
    }


def test_a_loss_shows_in_the_summary_the_print_and_the_main_figure(city, fit):
    lost = run(city, fit=fit, rounds=1, temperature=100)
    merits = lost.tables["methods"].set_index("method")["figure_of_merit"]
    words = f"A simple rule wins: {merits.idxmax()} scores {merits.max():.3f}"
    assert lost.summary["baseline_wins"] and lost.summary["best_baseline"] == merits.idxmax()
    assert words in repr(lost) and words in lost.plot().get_suptitle()


def test_the_app_scores_as_the_command_does(city):
    from townlab_widgets.run import Run, first_recipe
    from townlab_widgets.scenes.growth import GrowthScene

    recipe, quick = first_recipe(GrowthScene, city), {"rounds": 2, "waves": 4}
    app = Run([GrowthScene], city, recipe.replace(settings=recipe.settings | quick, seed=3)).scene
    while not app.done:
        app.step()
    result, last = run(city, seed=3, **quick), app.rounds[-1]
    merits = result.tables["methods"].set_index("method")["figure_of_merit"].to_dict()
    assert {name: last[name] for name in ("agents", *BASELINES)} == merits
    assert last["figure_of_merit"] == merits["agents"]
    picture = app.draw(app.moment(), app.look())
    assert {line.name: line.y[-1] for line in picture.cards[1].series} == merits
    assert f"{picture.caption}." == f"Figure of merit. {result.summary['notes'][0]}"
