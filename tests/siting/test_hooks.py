"""A user's objective and a user's solver."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import townlab as tl
from townlab import InputError, figures, siting
from townlab.siting import SitingEnv, make_problem, score, solve
from townlab.siting.report.charts import method_colour

ONE_KM = {"radius_m": 1000, "cell_m": 1000}
QUICK = {"episodes": 32, "batch_episodes": 16, "samples": 4, "swaps": 600}


def my_coverage(plan):
    return plan.demand @ plan.covered / plan.demand.sum()


def nearness(plan):
    return -(plan.people @ plan.nearest_m) / plan.people.sum() / 1000


def poorest(plan):
    return plan.people @ (plan.covered & (plan.income == 1)) / 100


def my_greedy(task, rng):
    sites = []
    for _ in range(task.stores):
        sites.append(task.gains(sites).argmax())
    return sites


def seen_by_objective(problem, sites):
    plans = []
    score(problem.replace(objective=lambda plan: plans.append(plan) or 0), sites)
    return max(plans, key=lambda plan: len(plan.store_xy))  # it also gets the one with none


@pytest.mark.parametrize(
    "settings",
    [{}, {"preset": "paper"}, {"required": ["r1c5"], "competition_weight": 0.1}],
)
def test_a_copy_of_coverage_gives_the_built_in_plan(town, settings):
    problem = make_problem(town, stores=3, **ONE_KM, **settings)
    ours, theirs = (
        solve(problem.replace(objective=o), "greedy") for o in ("coverage", my_coverage)
    )
    assert theirs.sites.tolist() == ours.sites.tolist()
    assert theirs.score.objective == pytest.approx(ours.score.objective)
    assert theirs.score.own_objective == {"my_coverage": pytest.approx(ours.score.coverage)}


def test_what_an_objective_is_given_by_hand(street):
    plan = seen_by_objective(make_problem(street, **ONE_KM), ["r0c3", "r0c6"])
    assert plan.store_xy[:, 0].tolist() == [503_500, 506_500]
    assert (plan.distance_m / 1000).tolist() == [[3, 2, 1, 0, 1, 2, 3], [6, 5, 4, 3, 2, 1, 0]]
    assert plan.nearest_m.tolist() == [250, 750, 1000, 0, 1000, 1000, 0]
    assert (plan.existing_m[-1], plan.rival_m[-1], plan.radius_m) == (5750, 1900, 1000)
    assert plan.covered.all() and plan.income.tolist() == [1, 1, 1, 1, 2, 2, 3]
    for name in ("people", "demand", "demand_xy", "income", "existing_m", "rival_m"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(plan, name)[0] = 0


def test_an_objective_gets_network_distances(street, layer):
    rows = [("g", "x", 0.0), ("a", "x", 900.0)]
    city = street.replace(
        candidates=layer([(2.5, 0.5)], id=["x"], required=[False]),
        distances=pd.DataFrame(rows, columns=["origin", "destination", "metres"]),
    )
    problem = make_problem(city, stores=1, greenfield=True)
    plan = seen_by_objective(problem, ["x"])
    assert plan.distance_m[0].tolist() == plan.nearest_m.tolist() == [900, *[np.inf] * 5, 0]
    with pytest.raises(InputError, match="does not list is infinitely far"):
        solve(problem.replace(objective=nearness))


def test_a_search_sees_groups_that_keep_the_totals(town):
    plans = []
    problem = make_problem(town, stores=1, objective=lambda plan: plans.append(plan) or 0)
    problem.value(np.array([0]))
    grouped, whole = plans[0], seen_by_objective(problem, [0])
    assert len(grouped.people) < 0.7 * len(whole.people)
    for name in ("income", "demand_xy"):
        totals = [plan.people @ getattr(plan, name) for plan in (grouped, whole)]
        assert totals[0] == pytest.approx(totals[1])
    assert grouped.demand.sum() == pytest.approx(whole.demand.sum())


@pytest.mark.parametrize("rules", [{}, {"min_spacing_m": 3500}, {"required": ["4"]}])
@pytest.mark.parametrize("seed", range(3))
def test_auto_finds_the_p_median_and_claims_no_proof(scattered, seed, rules):
    problem = scattered(seed, objective=nearness, swaps=2000, **rules)
    s, xy = problem.settings, problem.candidates.xy
    km = cdist(xy, problem.demand_xy) / 1000
    best = min(
        np.average(km[list(plan)].min(axis=0), weights=problem.people)
        for plan in combinations(range(11), 3)
        if set(s.required) <= set(map(str, plan)) and pdist(xy[list(plan)]).min() >= s.min_spacing_m
    )
    plan = solve(problem)
    assert plan.score.own_objective["nearness"] == pytest.approx(-best)
    assert plan.score.feasible
    assert (plan.optimal, plan.bound, plan.objective_bound, plan.gap) == (False, None, None, None)


def test_auto_finds_room_for_any_objective(street):
    spaced = {"stores": 3, "min_spacing_m": 3000, "greenfield": True, **ONE_KM, **QUICK}
    plan = solve(make_problem(street, objective=nearness, **spaced))
    assert sorted(plan.score.stores.ids) == ["r0c0", "r0c3", "r0c6"]


@pytest.mark.parametrize("method", ["greedy", "auto", "geoppo", "ppo", "ga", "pso", my_greedy])
def test_every_search_maximises_the_objective_and_not_coverage(street, method):
    asked = {"stores": 1, **ONE_KM, **QUICK, "samples": 32}
    plan = solve(make_problem(street, objective=poorest, **asked), method)
    assert plan.score.own_objective == {"poorest": 1}
    assert plan.score.covered_people in (100, 150)  # the best coverage is 230


def test_geoppo_learns_an_objective(scattered):
    problem = scattered(0, objective=nearness, episodes=960, batch_episodes=32, samples=0)
    plan = solve(problem, "geoppo")
    earned = plan.trainer.history["nearness_reward"]
    assert earned.iloc[-1] > earned.iloc[0] + 1
    assert plan.score.objective > 1.05 * solve(problem.replace(swaps=2000)).score.objective


def test_the_environment_rewards_the_objective(street):
    env = SitingEnv(make_problem(street, stores=2, objective=poorest, **ONE_KM))
    env.reset()
    (_, rich, *_), (seen, poor, _, _, info) = env.step(5), env.step(1)
    assert (rich, poor, info["coverage"]) == pytest.approx((0, 7, 250 / 300))
    assert seen in env.observation_space


@pytest.mark.parametrize("method", ["exact", "pretrained"])
def test_a_method_that_cannot_take_an_objective_says_so(scattered, method):
    with pytest.raises(InputError, match=f"{method} .* your objective nearness"):
        solve(scattered(0, objective=nearness), method)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda: 1, r"calls it as lambda\(layout\)"),
        (lambda plan: plan.covered, r"shape \(30,\). It must return one number"),
        (lambda plan: None, "returned nothing"),
        (lambda plan: plan.income.mean(), "NaN"),
        ("profit", "choose from 'coverage', 'sales', .* or in Python give a function"),
    ],
)
def test_a_wrong_objective_is_refused(scattered, objective, message):
    with pytest.raises(InputError, match=message):
        solve(scattered(0, objective=objective))


def test_a_problem_too_large_for_a_function_is_refused_before_any_search(scattered):
    with pytest.raises(InputError, match="for your objective is over the limit"):
        solve(scattered(0, sites=20_000, stores=2000, objective=nearness), "ga")


def test_an_error_on_an_incomplete_plan_says_so(street):
    problem = make_problem(street, objective=lambda plan: plan.distance_m.min(), stores=2, **ONE_KM)
    with pytest.raises(ValueError, match="The plan had 0 new stores"):
        solve(problem)


def test_two_functions_of_one_name_are_not_confused(scattered):
    problem = scattered(0, objective=lambda plan: 1)
    assert score(problem.replace(objective=lambda plan: 2), [0]).own_objective == {"lambda": 2}
    solvers = lambda task, rng: [0, 1, 2], lambda task, rng: [3, 4, 5]
    assert solve(problem.replace(method=solvers[0]), solvers[1]).sites.tolist() == [3, 4, 5]
    with pytest.raises(InputError, match="Two methods are called 'lambda'"):
        siting.compare_methods(problem, solvers)


def test_a_result_names_both_functions_and_loads_without_them(street, tmp_path):
    def objective(plan):  # which is also the name of a column
        return poorest(plan)

    result = siting.run(street, stores=1, objective=objective, method=my_greedy, **ONE_KM, **QUICK)
    summary, table = result.summary, result.tables["methods"].set_index("method")
    assert (summary["objective_name"], summary["objective_value"]) == ("objective (yours)", 1)
    assert (summary["method"], summary["coverage"]) == ("my_greedy", pytest.approx(1 / 3))
    assert not summary["optimal"] and not {"bound", "gap", "objective_bound"} & set(summary)
    assert table.index.tolist() == ["my_greedy", "greedy", "random", "auto"]
    assert table.loc["auto", ["objective (yours)", "objective"]].tolist() == pytest.approx([1, 7])
    again = siting.SitingResult.load(result.save(tmp_path))
    assert again.summary["settings"]["objective"] == "objective"
    title = "my_greedy scores 1 on your objective, against 1 for greedy"
    assert again.plot("methods").get_suptitle() == title


def test_nothing_is_proved_even_when_every_store_is_required(street):
    asked = {"stores": 1, "required": ["r0c3"], "objective": poorest, **ONE_KM}
    assert not siting.run(street, **asked).summary["optimal"]


@pytest.mark.parametrize("rules", [{}, {"preset": "paper", "min_spacing_m": 2000}])
def test_a_copy_of_greedy_gives_the_built_in_plan(town, rules):
    asked = {"stores": 4, "baselines": False, **rules}
    ours, theirs = (siting.run(town, method=method, **asked) for method in ("greedy", my_greedy))
    assert theirs.sites.equals(ours.sites)


def test_what_a_solver_is_given_by_hand(street):
    def solver(task, rng):
        assert (task.stores, task.radius_m, task.time_is_up()) == (1, 1000, False)
        assert task.value([4]) == pytest.approx(10 * 200 / 300)
        assert task.legal().tolist() == [False, False, False, True, True, True]
        assert task.legal([5]).tolist() == [False, False, False, True, False, False]
        assert task.gains()[2:4] == pytest.approx([-np.inf, 10 * 110 / 300])
        assert not task.site_xy.flags.writeable
        with pytest.raises(InputError, match="value was given site 6"):
            task.value([6])
        return {4}

    rules = {"required": ["r0c2"], "min_spacing_m": 1500}
    plan = solve(make_problem(street, stores=2, **rules, **ONE_KM), solver)
    assert (plan.method, list(plan.score.stores.ids)) == ("solver", ["r0c2", "r0c5"])
    assert not plan.optimal and plan.bound is None


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "returned nothing"),
        ([1], "returned 1 sites. It must .* 2 of them"),
        ([1, 11], "returned site 11. It must .* from 0 to 10"),
        ([1, -1], "returned site -1"),
        ([3, 3], "site 3 more than once"),
        ([1, 4], "the required site 4"),
        ([0.5, 1], "not a flat list of whole numbers"),
        ([[1], [2, 3]], "not a flat list"),
        (np.ones(11, dtype=bool), "not a flat list of whole numbers"),
    ],
)
def test_a_wrong_plan_is_refused(scattered, answer, message):
    with pytest.raises(InputError, match=message):
        solve(scattered(0, required=["4"]), lambda task, rng: answer)


def test_a_solver_that_breaks_the_spacing_is_reported_as_infeasible(street):
    problem = make_problem(street, stores=2, min_spacing_m=1500, **ONE_KM)
    assert "under 1500 m" in solve(problem, lambda task, rng: [3, 4]).score.faults[0]


def test_a_solver_is_seeded_and_compared_under_its_name_and_colour(scattered):
    def auto_sample(task, rng):
        return rng.choice(len(task.site_xy), task.stores, replace=False)

    problem = scattered(0, objective=nearness)
    compared = siting.compare_methods(problem, ["greedy", auto_sample], seeds=[0, 1, 0])
    assert compared.table["method"].tolist() == ["greedy", "auto_sample"]
    first, second, again = compared.runs["nearness"][3:]
    assert first == again != second
    raced = siting.race(problem, ["greedy", auto_sample])
    assert raced.runs["nearness"].iloc[-1] == first
    assert raced.plot().axes[0].lines[1].get_color() == method_colour("auto_sample") == figures.RED
    assert compared.plot().axes[2].get_xlabel() == "nearness"
    assert figures.RED not in map(method_colour, tl.siting.SitingSettings._option("method").choices)


@pytest.mark.slow
def test_a_study_varies_both_hooks(street):
    vary = {"objective": ["coverage", poorest], "method": ["greedy", my_greedy]}
    study = tl.studies.run(
        street, model="site", vary=vary, settings={"stores": 1, **ONE_KM}, seeds=1, workers=1
    )
    coverage = study.tables["runs"].set_index(["objective", "method"])["coverage"]
    assert coverage["coverage", "my_greedy"] == pytest.approx(230 / 300)
    assert coverage["poorest", "greedy"] == pytest.approx(100 / 300)
