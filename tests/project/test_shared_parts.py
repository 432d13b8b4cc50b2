"""Small parts that all three models use."""

import numpy as np
import pandas as pd
import pytest

from townlab import compiling, splitmix
from townlab.city.income import income_third
from townlab.errors import InputError
from townlab.replicates import replicate


def test_splitmix_agrees_with_the_algorithm_in_whole_numbers():
    state = expected_state = 1234567
    for _ in range(5):
        expected_state = (expected_state + 0x9E3779B97F4A7C15) % 2**64
        z = (expected_state ^ expected_state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        state, bits = splitmix.draw(np.uint64(state))
        assert (state, bits) == (expected_state, z ^ z >> 31)


def test_a_uniform_number_is_never_0_or_1():
    assert 0 < splitmix.uniform(np.uint64(0)) < 1e-15
    assert 1 - 1e-15 < splitmix.uniform(np.uint64(2**64 - 1)) < 1


def test_income_thirds_count_people_and_keep_equal_incomes_together():
    # The middle ranks of the three incomes are 20%, 55% and 85%.
    zones = pd.DataFrame({"income": [30, 10, 20, 10], "count": [30, 10, 30, 30]})
    assert income_third(zones, [10, 20, 30, 5, 15, 99]).tolist() == [0, 1, 2, 0, 1, 2]
    assert income_third(zones.assign(income=7), [7]).tolist() == [1]


def test_every_case_runs_on_the_same_seeds():
    runs = list(replicate(lambda case, seed: case * seed, "ab", [1, 2]))
    assert runs == [("a", 1, "a"), ("b", 1, "b"), ("a", 2, "aa"), ("b", 2, "bb")]
    with pytest.raises(InputError, match="at least one"):
        list(replicate(max, "ab", []))


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    compiling._warn_once.cache_clear()
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        double = compiling.kernel()(lambda number: 2 * number)
    assert double(21) == 42 and double.signatures
