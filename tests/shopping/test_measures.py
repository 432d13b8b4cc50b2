import numpy as np
import pandas as pd
import pytest
import shapely

from townlab.shopping import hexagons
from townlab.shopping.evaluate.scoring import categories, habits, replication
from townlab.shopping.report.charts import upper_envelope

AREA = shapely.box(-9000, -9000, 19_000, 9000)


def centres(cells):
    return np.asarray(cells) @ np.array([[500, 0], [250, 250 * np.sqrt(3)]])


def test_every_point_lies_in_its_hexagon_which_is_500_m_across():
    xy = np.random.default_rng(0).uniform(-5000, 5000, (500, 2)) + np.array([6e5, 5e6])
    shapes = hexagons.outlines(centres(hexagons.hexagon_of(xy, 500)), 500)
    assert shapely.contains_xy(shapes, *xy.T).all()
    assert shapely.area(shapes) == pytest.approx(500**2 * np.sqrt(3) / 2)


def test_table_3_by_hand():
    homes = centres([(0, 0), (0, 0), (1, 0), (2, 0), (3, 0), (9, 9)])
    # Margins are 0.6, a tie, 1 and 0.2. The last hexagon has too few trips.
    visits = np.array([[4, 1], [4, 1], [3, 3], [5, 0], [2, 3], [0, 4]])
    found = hexagons.competition(homes, visits, 500)
    assert (found["winning_stores"], found["cv_of_cells"]) == (2, 0.5)
    assert found["mean_margin"] == pytest.approx(0.45)


def test_no_trips_and_constant_margins_give_no_nan():
    homes = centres([(0, 0), (1, 0)])
    for visits in (np.zeros((2, 1), int), np.full((2, 1), 9)):
        assert np.isfinite(list(hexagons.competition(homes, visits, 500).values())).all()


@pytest.mark.slow
def test_morans_i_agrees_with_esda():
    from esda import Moran
    from libpysal.weights import DistanceBand

    rng = np.random.default_rng(0)
    xy = rng.permutation(centres(np.mgrid[:8, :8].reshape(2, -1).T))[:55]
    values = xy[:, 0] / 1000 + rng.normal(size=55)
    expected = Moran(values, DistanceBand(xy, 550), permutations=0).I
    with_island = np.append(values, 99), np.vstack([xy, [1e5, 1e5]])
    assert hexagons.morans_i(*with_island, 500) == pytest.approx(expected)


def test_a_map_never_shows_one_customer():
    # Five live together, one beside them prefers another store, and one lives far from anyone.
    homes = centres([(0, 0)] * 5 + [(2, 0), (25, 0)])
    visits = np.array([[2, 0, 0]] * 5 + [[0, 2, 0], [0, 0, 9]])
    stores = np.array(["near", "odd", "remote"], dtype=object)
    table = hexagons.hexagon_map(homes, visits, stores, 500, AREA, 32618)
    assert set(table["store"]) == {"near"}
    assert table.centroid.x.max() <= 2000
    assert table[table.contains(shapely.Point(0, 0))]["margin"].item() == 1
    assert table[table.contains(shapely.Point(1000, 0))]["margin"].item() == pytest.approx(8 / 12)
    assert hexagons.hexagon_map(homes[:4], visits[:4], stores, 500, AREA, 32618).empty


def test_habits_weigh_trips_and_not_customers():
    table = habits(*map(np.array, ([0, 0, 1], 2, [1, 3, 4], [1, 0, 0], [0, 3, 1], [5.0, 3, 4])))
    assert table.loc[0].tolist() == [2, 0.75, 0.25, 1]
    assert table.loc["all"].tolist() == pytest.approx([1.5, 0.5, 0.125, 4 / 3])


def test_categories_use_the_training_cuts():
    training = pd.Series([0.0, 4])  # cuts at 1 and 3
    found = categories(pd.Series([0.9, 1, 3, 3.1, np.nan]), training)
    assert found.tolist() == ["low", "medium", "medium", "high", "no trips"]


def test_the_papers_weekend_column_scores_what_always_medium_does():
    data = ["medium", "high", "medium", "medium", "low", "low", "medium"]
    table = {
        "habit": "weekend",
        "log_category": data,
        "simulated_category": "medium",
        "error": -0.1,
    }
    row = replication(pd.DataFrame(table)).iloc[0]
    assert [row["replicated"], row["always_medium"]] == pytest.approx([4 / 7, 4 / 7])
    assert row["worst_error"] == 0.1


def test_the_envelope_is_the_95th_percentile_of_100_steps():
    steps = pd.DataFrame({"step": range(200), "reward": np.arange(200.0)})
    assert upper_envelope(steps)["reward"].iloc[-1] == pytest.approx(194.05)
