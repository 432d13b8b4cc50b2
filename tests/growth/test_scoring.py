import numpy as np
import pytest

from townlab.city.grid import Grid
from townlab.growth import Scorer, figure_of_merit
from townlab.growth.baselines import top_cells
from townlab.growth.evaluate.scoring import compactness
from townlab.growth.preferences import r_squared


def marked(*cells):
    return np.isin(np.arange(20), cells)[None]


SCORER = Scorer(marked(0, 1, 5, 15), ~marked(19), Grid("EPSG:32618", 0, 0, 100, 100, (1, 20)))
PREDICTED = marked(0, 2, 10, 19)


def test_agreement_by_hand():
    assert SCORER.agreement(PREDICTED) == {
        "figure_of_merit": 1 / 6,
        "hits": 1,
        "misses": 3,
        "false_alarms": 2,
        "quantity_disagreement": 1 / 19,
        "allocation_disagreement": 4 / 19,
    }
    assert SCORER.errors(PREDICTED)[0, [0, 1, 2, 3, 19]].tolist() == [1, 2, 3, 0, 255]
    assert figure_of_merit(0, 2, 0) == 0


def undefined(scores):
    return {name for name, value in scores.items() if np.isnan(value)}


def test_a_ratio_over_zero_cells_is_undefined():
    nothing, of_real = marked(), {"perfect_match", "close_match", "poor_match", "mac_n"}
    assert undefined(SCORER.matches(nothing, 300)) == {"mac_p"}
    assert (
        SCORER.matches(nothing, 300)["mac_n"] == SCORER.agreement(nothing)["figure_of_merit"] == 0
    )
    unchanged = Scorer(nothing, SCORER.scored, SCORER.grid)
    assert undefined(unchanged.matches(PREDICTED, 300)) == of_real
    assert undefined(unchanged.agreement(nothing)) == {"figure_of_merit"}
    assert np.isnan(list(unchanged.by_tolerance(nothing).values())).all()
    unscored = Scorer(nothing, nothing, SCORER.grid).agreement(PREDICTED)
    assert {"quantity_disagreement", "allocation_disagreement"} < undefined(unscored)
    assert undefined(compactness(nothing, PREDICTED)) == {"mean_patch_cells", "compactness"}
    assert np.isnan(r_squared(np.ones(3), np.ones(3)))


def test_matches_by_hand_with_exactly_300_m_counting_as_close():
    assert SCORER.matches(PREDICTED, 300) == {
        "perfect_match": 0.25,
        "close_match": 0.5,
        "poor_match": 0.25,
        "mac_n": 0.75,
        "mac_p": 2 / 3,
    }


def test_tolerance_by_hand():
    expected = {0: 1 / 6, 100: 2 / 5, 200: 2 / 5, 300: 2 / 5, 500: 3 / 4, 1000: 3 / 4}
    assert SCORER.by_tolerance(PREDICTED) == pytest.approx(expected)


def test_compactness_by_hand():
    new, homes = np.zeros((2, 5, 5), bool)
    new[1, 1] = new[2, 2] = new[4, 4] = homes[0, 0] = True
    assert compactness(new, homes) == {"patches": 2, "mean_patch_cells": 1.5, "compactness": 3 / 24}


def test_a_ranking_takes_the_best_allowed_cells_and_breaks_ties_at_random():
    score, allowed = np.array([9, 5, 1, 1, 1, 0.0]), np.arange(6) > 0
    rng = np.random.default_rng(0)
    shares = np.mean([top_cells(score, allowed, 2, rng) for _ in range(600)], axis=0)
    assert shares == pytest.approx([0, 1, 1 / 3, 1 / 3, 1 / 3, 0], abs=0.06)
