from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from townlab import InputError
from townlab.growth import choose, logit, logit_weights

UTILITY = np.array([[0.0, 0.5, 1.0, 1.5, 0.2, 2.0], [1.0, 0.0, 0.3, 0.0, 2.0, 0.1]], np.float32)


def exact_shares(utility, vision, temperature):
    """Average equation 5 over every set of cells that a resident might see."""
    shares = np.zeros(len(utility))
    for seen in combinations(range(len(utility)), min(vision, len(utility))):
        weights = np.exp(utility[list(seen)].astype(float) / temperature)
        shares[list(seen)] += weights / weights.sum()
    return shares / shares.sum()


def test_logit_by_hand():
    assert logit([0, np.log(3)]) == pytest.approx([0.25, 0.75])
    assert logit([1000, 1000 + np.log(3)], temperature=0.5) == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize("vision", [(1, 2), (3, 5), (6, 30)])
@pytest.mark.parametrize("temperature", [1.0, 0.4])
def test_frequencies_follow_the_logit_formula(vision, temperature):
    groups, weights = np.arange(200_000) % 2, logit_weights(UTILITY, temperature)
    homes = choose(groups, vision, weights, [10**6] * 6, np.random.default_rng(0))
    for group in (0, 1):
        expected = 100_000 * exact_shares(UTILITY[group], vision[group], temperature)
        assert chisquare(np.bincount(homes[groups == group]), expected).pvalue > 0.001


def test_vision_of_thirty_sees_each_of_five_free_cells_once():
    room = [10**6, 0, 10**6, 10**6, 10**6, 10**6]
    weights = logit_weights(UTILITY[:1])
    homes = choose(np.zeros(100_000), [30], weights, room, np.random.default_rng(1))
    counts = np.bincount(homes)
    assert counts[1] == 0
    expected = 100_000 * logit(np.delete(UTILITY[0], 1))
    assert chisquare(np.delete(counts, 1), expected).pvalue > 0.001


def test_frequencies_hold_for_every_group_after_a_cell_fills():
    groups, room = np.arange(200_000) % 2, [1] + [10**6] * 5
    homes = choose(groups, [3, 3], logit_weights(UTILITY), room, np.random.default_rng(2))
    for group in (0, 1):
        counts = np.bincount(homes[groups == group])[1:]
        expected = counts.sum() * exact_shares(UTILITY[group, 1:], 3, 1.0)
        assert chisquare(counts, expected).pvalue > 0.001


def test_a_sharp_choice_fills_cells_from_the_best_down():
    weights = logit_weights(np.array([[0.0, 1.0, 0.5, 0.25]], np.float32), 1 / 160)
    homes = choose(np.zeros(5), [4], weights, [1] * 4, np.random.default_rng(0))
    assert homes.tolist() == [1, 2, 3, 0, -1]


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=40), st.integers(0, 150), st.integers(1, 30)
)
def test_people_and_room_are_conserved(room, people, vision):
    rng = np.random.default_rng(people)
    weights = logit_weights(rng.random((2, len(room)), np.float32), 0.001)
    homes = choose(rng.integers(2, size=people), [vision, 3], weights, room, rng)
    assert (homes >= 0).sum() == min(people, sum(room))
    assert (np.bincount(homes[homes >= 0], minlength=len(room)) <= room).all()


@pytest.mark.parametrize(
    ("groups", "vision", "cells"), [([2], [3, 3], 6), ([0], [0, 3], 6), ([0], [3, 3], 7)]
)
def test_arrays_that_do_not_match_are_refused(groups, vision, cells):
    with pytest.raises(InputError, match="row of weights"):
        choose(groups, vision, logit_weights(UTILITY), [1] * cells, np.random.default_rng(0))
