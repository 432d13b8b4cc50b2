"""Every method, against brute force, spopt and published values."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import townlab as tl
from townlab import InputError
from townlab.siting import Environment, Problem, make_problem, score, solve
from townlab.siting._kernels import value_of
from townlab.siting.solvers.covering import covering_of
from townlab.siting.solvers.exact import lagrangian_bound
from townlab.siting.solvers.timer import Timer

METHODS = ("auto", "exact", "greedy", "geoppo", "pretrained", "ga", "pso", "random")
QUICK = {"episodes": 64, "batch_episodes": 16, "samples": 8}


def brute_force(problem):
    """The most people that any allowed plan covers, with no help from the library."""
    s, xy = problem.settings, problem.candidates.xy
    near = cdist(xy, problem.demand_xy) <= s.radius_m
    return max(
        problem.demand[near[list(plan)].any(axis=0)].sum()
        for plan in combinations(range(len(xy)), s.stores)
        if set(s.required) <= set(map(str, plan)) and pdist(xy[list(plan)]).min() >= s.min_spacing_m
    )


@pytest.mark.parametrize("rules", [{}, {"min_spacing_m": 3500}, {"required": ["4"]}])
@pytest.mark.parametrize("seed", range(8))
def test_exact_and_auto_equal_brute_force(scattered, seed, rules):
    problem = scattered(seed, **rules)
    for method in ("exact", "auto"):
        plan = solve(problem, method)
        assert plan.score.covered_people == brute_force(problem)
        assert plan.optimal
        assert plan.score.feasible
        assert plan.bound == plan.score.coverage


@pytest.mark.parametrize("seed", range(4))
def test_no_plan_exceeds_the_bound_for_any_of_its_sites(scattered, seed):
    covering = covering_of(scattered(seed, demand_weight=1))
    by_site = lagrangian_bound(covering, 5.0, 50, Timer())
    for plan in map(np.array, combinations(range(11), 3)):
        assert value_of(covering, plan) <= by_site[plan].min() + 1e-9


def test_the_whole_objective_is_what_is_maximised(street):
    weights = {"crowding_penalty": 0.4, "dispersion_bonus": 0.3, "competition_weight": 0.5}
    for terms in ({}, weights):
        problem = make_problem(street, preset="paper", stores=3, radius_m=1000, **terms)
        best = max(score(problem, plan).objective for plan in combinations(range(5), 3))
        for method in ("auto", "ga") if terms else ("auto", "exact"):
            plan = solve(problem.replace(episodes=200), method)
            assert plan.score.objective == pytest.approx(best)
            assert plan.bound is None  # the objective's bound says nothing about coverage


def test_rewards_add_up_to_the_scorers_objective(town):
    first = make_problem(town, preset="paper").candidates.ids[:2]
    terms = {"crowding_penalty": 0.1, "dispersion_bonus": 0.01, "own_stores_cover": True}
    problem = make_problem(town, preset="paper", stores=8, required=tuple(first[:1]), **terms)
    episodes, rng, total = Environment(problem, 5), np.random.default_rng(0), 0
    while not episodes.done:
        actions = (episodes.legal * rng.random(episodes.legal.shape)).argmax(axis=1)
        promised = episodes.gains()[np.arange(5), actions]
        total = total + (rewards := episodes.step(actions))
        assert rewards == pytest.approx(promised)
    scored = [score(problem, problem.with_required(picks)).objective for picks in episodes.sites]
    assert total + score(problem, problem.required).objective == pytest.approx(scored)


def test_greedy_falls_into_the_trap_that_auto_avoids():
    xy = [[x * 1000, 0] for x in (0, 2, 4, 6)]
    problem = Problem.from_arrays(
        xy, [2, 3, 3, 2], [[1000, 0], [3000, 0], [5000, 0]], stores=2, radius_m=1000
    )
    assert [solve(problem, m).score.covered_people for m in ("greedy", "auto")] == [8, 10]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_honours_the_rules_and_its_seed(town, method):
    problem = make_problem(town, method=method, stores=4, min_spacing_m=1500, **QUICK)
    site = problem.candidates.ids[np.flatnonzero(problem.allowed)[0]]
    problem = problem.replace(required=[site])
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: solve(problem, method, seed=1), range(2))
    assert one.sites.tolist() == other.sites.tolist()
    xy = one.score.stores.xy
    assert len(xy) == 4
    assert site in one.score.stores.ids
    assert min(pdist(xy).min(), cdist(xy, problem.own.xy).min()) >= 1500


@pytest.mark.parametrize("method", METHODS)
def test_nothing_left_to_choose_or_to_cover(street, method):
    covered = solve(
        make_problem(street, stores=6, radius_m=9000, cell_m=1000, **QUICK), method
    ).score
    assert (covered.coverage, covered.added_coverage, covered.feasible) == (1, 0, True)
    fixed = solve(make_problem(street, stores=1, cell_m=1000, required=["r0c3"]), method).score
    assert list(fixed.stores.ids) == ["r0c3"]


@pytest.mark.parametrize("method", METHODS)
def test_running_out_of_room_names_both_numbers(street, method):
    problem = make_problem(street, stores=4, min_spacing_m=3000, greenfield=True, **QUICK)
    with pytest.raises(InputError, match=r"only [23] of the 4 stores"):
        solve(problem, method)


def test_auto_finds_room_where_greedy_does_not(street):
    problem = make_problem(
        street, stores=3, min_spacing_m=3000, radius_m=1000, cell_m=1000, greenfield=True
    )
    with pytest.raises(InputError, match="use the method auto"):
        solve(problem, "greedy")
    assert sorted(solve(problem).score.stores.ids) == ["r0c0", "r0c3", "r0c6"]


def test_a_method_refuses_what_it_cannot_honour(scattered):
    with pytest.raises(InputError, match="exact cannot use"):
        solve(scattered(0, crowding_penalty=1), "exact")
    with pytest.raises(InputError, match="coverage alone"):
        solve(scattered(0, demand_weight=1), "pretrained")
    with pytest.raises(InputError, match="cannot be used"):
        solve(scattered(0, device="abacus"), "geoppo")
    with pytest.raises(InputError, match="seed"):
        solve(scattered(0), seed=-1)


@pytest.mark.parametrize("method", ["auto", "geoppo", "ga"])
def test_a_time_limit_caps_a_huge_budget_and_says_so(scattered, method):
    problem = scattered(
        0, 600, 300, stores=25, radius_m=800, swaps=10**9, episodes=10**7, time_limit_s=0.05
    )
    plan = solve(problem.replace(batch_episodes=4), method)
    assert plan.time_limit_hit
    assert plan.score.feasible


def test_threads_do_not_change_the_plan(scattered, monkeypatch):
    problem, plans = scattered(1, 300, 200, stores=15, radius_m=1000, swaps=20_000, prove=False), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        plans.append(solve(problem).sites.tolist())
    assert plans[0] == plans[1]


@pytest.mark.slow
def test_exact_agrees_with_spopt(scattered):
    import pulp
    from spopt.locate import MCLP

    for seed in range(3):
        problem = scattered(seed, 120, 40, stores=6, radius_m=1400)
        metres = cdist(problem.demand_xy, problem.candidates.xy)
        theirs = MCLP.from_cost_matrix(metres, problem.demand, 1400, 6).solve(pulp.HiGHS(msg=False))
        assert solve(problem, "exact").score.covered_people == pytest.approx(
            theirs.problem.objective.value()
        )


def test_san_francisco_by_road():
    problem = make_problem(tl.load_city("san_francisco"), points=True, stores=4, radius_m=5000)
    assert solve(problem, "exact").score.covered_demand == 875_247


@pytest.mark.slow
def test_auto_on_a_published_case(field_data):
    case = pd.read_csv(field_data / "manhattan" / "best_known.csv").iloc[0]
    city = tl.load_city(field_data / "manhattan")
    plan = solve(make_problem(city, points=True, stores=case.stores, radius_m=case.radius_m))
    assert 0.999 * case.covered_people <= plan.score.covered_people <= case.covered_people
    assert plan.bound * city.population["count"].sum() >= case.covered_people - 1e-3
