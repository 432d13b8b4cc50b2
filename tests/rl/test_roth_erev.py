import numpy as np
import pytest

from townlab.rl import roth_erev


def test_classic_update_by_hand():
    updated = roth_erev.classic_update(np.array([1.0, 2.0, 3.0]), 1, reward=10, retention=0.8)
    assert updated == pytest.approx([0.8 + 4, 1.6 + 2, 2.4 + 4])


def test_reward_is_the_percentage_of_neighbours_chosen():
    assert roth_erev.neighbourhood_reward([2, 0, 1], [8, 5, 0]).tolist() == [25, 0, 0]


def test_extended_update_by_hand():
    updated = roth_erev.extended_update(
        np.array([1.0, 1.0]),
        roth_erev.uptake([5, 0], [10, 0]),
        roth_erev.uptake([20, 20], [80, 40]),
        retention=0.8,
        own_weight=1.2,
        neighbour_weight=0.6,
    )
    assert updated == pytest.approx([0.8 + 0.6 + 0.15, 0.8 + 0.3])


def test_steady_uptake_leads_to_the_sum_of_a_geometric_series():
    attraction, weights = np.zeros(1), {"own_weight": 1, "neighbour_weight": 1}
    for _ in range(100):
        attraction = roth_erev.extended_update(attraction, 0.5, 0.25, retention=0.8, **weights)
    assert attraction == pytest.approx([0.75 / 0.2])


@pytest.mark.parametrize(
    ("utility", "attraction", "expected"),
    [
        ([0.2, 0.6], [50.0, 0.0], [0.3, 0.5]),  # attraction spans 0.2 to 0.6, whatever its size
        ([0.2, 0.6], [0.0, 0.0], [0.2, 0.5]),
        ([0.0, 0.0], [0.0, 3.0], [0.0, 0.25]),
    ],
)
def test_hybrid_utility_by_hand(utility, attraction, expected):
    hybrid = roth_erev.hybrid_utility(np.array(utility), np.array(attraction), 0.25)
    assert hybrid == pytest.approx(expected)
