"""The equations that a student reads are the ones that run, and the kernels agree with them."""

import pkgutil
import re
import subprocess
import sys

import numpy as np
import pytest

from townlab import siting
from townlab.siting import Environment, GeoPPO, SitingEnv, equations, make_problem
from townlab.siting._kernels import value_of
from townlab.siting.solvers.covering import covering_of

QUICK = {"preset": "paper", "stores": 3, "episodes": 8, "batch_episodes": 4}
SPACING = {"crowding_penalty": 0.1, "dispersion_bonus": 0.05}


def first_update(town):
    trainer = GeoPPO(make_problem(town, **QUICK, **SPACING))
    trainer.step()
    return trainer.history.iloc[0]


@pytest.mark.parametrize(
    "name",
    [
        *("normalise", "amenity_index", "service_pressure", "weighted_demand", "reward"),
        *("coverage_reward", "demand_reward", "competition_reward", "spacing_reward"),
        "curriculum_radius",
    ],
)
def test_changing_an_equation_changes_what_geoppo_earns(town, monkeypatch, name):
    before, equation = first_update(town), getattr(equations, name)
    monkeypatch.setattr(equations, name, lambda *a, **k: 0.5 * equation(*a, **k))
    assert first_update(town)["reward"] != pytest.approx(before["reward"])


def test_the_scorer_reports_equation_6(scattered, monkeypatch):
    assert equations.coverage(np.array([1.0, 3, 4]), np.array([True, False, True])) == 5 / 8
    monkeypatch.setattr(equations, "coverage", lambda demand, covered: 0.123)
    assert siting.score(scattered(0), [1]).coverage == 0.123


@pytest.mark.parametrize("seed", range(4))
def test_the_compiled_gains_are_alpha_times_the_change_in_equation_6(scattered, seed):
    problem, rng = scattered(seed, stores=4), np.random.default_rng(seed)
    reach = np.hypot(*(problem.candidates.xy[:, None] - problem.demand_xy).T).T <= 2000

    def covered(sites):
        return equations.coverage(problem.demand, reach[list(sites)].any(axis=0))

    episode, plan = Environment(problem), rng.permutation(11)[:4]
    for step, site in enumerate(plan):
        expected = [10 * (covered([*plan[:step], j]) - covered(plan[:step])) for j in range(11)]
        assert episode.gains()[0] == pytest.approx(expected, abs=1e-9)
        assert episode.step(np.array([site])) == pytest.approx([expected[site]])


def test_every_way_to_sum_the_reward_agrees_with_the_scorer(town):
    problem = make_problem(town, preset="paper", stores=6, **SPACING)
    picks = np.random.default_rng(0).permutation(len(problem.candidates))[:6]
    scored = siting.score(problem, picks)
    assert all(scored.rewards.values())
    assert problem.value(picks) == pytest.approx(scored.objective)
    assert value_of(covering_of(problem), picks) == pytest.approx(scored.objective)


def test_geoppo_and_the_gymnasium_environment_take_the_same_steps(town, monkeypatch):
    problem, seen, step = make_problem(town, mask=False, **QUICK), [], Environment.step

    def recorded(environment, actions):
        seen.append((actions.copy(), rewards := step(environment, actions)))
        return rewards

    with monkeypatch.context() as patch:
        patch.setattr(Environment, "step", recorded)
        trainer = GeoPPO(problem)
        trainer.step()
    actions, rewards = np.transpose(seen, (1, 2, 0))  # each is episodes × steps
    assert (rewards == -1).any() and (rewards > 0).any()
    env = SitingEnv(problem.replace(radius_m=trainer.history["radius_m"][0]))
    for episode, earned in zip(actions, rewards, strict=True):
        env.reset()
        assert [env.step(action)[1] for action in episode] == earned.tolist()


def test_the_docstring_finds_every_numbered_equation():
    rows = re.findall(r"^    (\d+(?:, \d+)*) .* {2,}(\S+?)[,;]?(?: |$)", siting.__doc__, re.M)
    assert sorted(int(n) for numbers, _ in rows for n in numbers.split(", ")) == [*range(1, 21)]
    for _, name in rows:
        if "." in name:
            assert pkgutil.resolve_name(name if "townlab" in name else f"townlab.siting.{name}")


@pytest.mark.slow
def test_a_default_run_imports_no_library_of_another_method():
    code = "import sys, townlab as tl; tl.siting.run(tl.load_city('san_francisco'), stores=2)"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert "highspy" in loaded.decode().split()
    assert not {"torch", "gymnasium", "pymoo", "mesa"} & set(loaded.decode().split())
