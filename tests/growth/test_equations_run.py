"""The functions that the package's docstring maps to the paper's equations are those that run."""

import subprocess
import sys

import numpy as np
import pytest

import townlab as tl
from townlab.growth import equations, logit, logit_weights, preferences
from townlab.rl import roth_erev

# With the threshold, this demand would deadlock, and only fill the spare room.
OPTIONS = {"preset": "paper", "rounds": 2, "newcomers": 900, "min_demand_share": 0}
# Each function, and a change to its answer.
CHANGES = [
    (preferences, "importances", lambda shares: shares[::-1]),
    (equations, "linear_utility", lambda utility: 1 - utility),
    (equations, "logit", lambda probability: probability**9),
    (equations, "spare_room", lambda room: 0 * room),
    (equations, "nearby_density", lambda density: density / 2),
    (equations, "new_room", lambda room: room // 2),
    (equations, "judge", np.zeros_like),
    (roth_erev, "extended_update", np.zeros_like),
    (roth_erev, "hybrid_utility", lambda utility: -utility),
]


@pytest.mark.parametrize(("module", "name", "change"), CHANGES, ids=[row[1] for row in CHANGES])
def test_changing_an_equation_changes_the_run(village, monkeypatch, module, name, change):
    people = 60 - 2 * np.indices((20, 30), np.float32).max(axis=0)
    city = village(population={2010: {"all": people}})

    def residents():
        return tl.growth.CitySimulation(city, **OPTIONS).period.finish().residents()

    usual, equation = residents(), getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **named: change(equation(*args, **named)))
    assert not np.array_equal(residents(), usual)


def test_linear_utility_by_hand():
    drivers = np.array([[0, 1], [1, 0.5]], np.float32)
    assert equations.linear_utility([0.75, 0.25], drivers).tolist() == [0.25, 0.875]


@pytest.mark.parametrize("temperature", [1, 1 / 160])
def test_the_weights_of_any_cells_in_sight_give_their_logit(temperature):
    utility = np.linspace(0, 1, 1000, dtype=np.float32)
    weights = logit_weights(utility[None], temperature)[0]
    for seen in ([0, 1, 2], [5, 500, 501], [998, 999]):
        shares = weights[seen] / weights[seen].sum(dtype=float)
        assert shares == pytest.approx(logit(utility[seen], temperature), abs=1e-6)


@pytest.mark.slow
def test_a_result_needs_no_model_and_a_run_needs_no_mesa():
    script = """
import sys, townlab as tl
tl.growth.GrowthResult
assert not {"xgboost", "numba"} & set(sys.modules)
tl.growth.run
assert not {"mesa", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
