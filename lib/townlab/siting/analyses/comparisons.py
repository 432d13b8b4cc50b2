"""Methods against each other on one problem: a race, the paper's Table 4, and its ablation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from townlab import figures
from townlab.errors import InputError, some
from townlab.figures import Figure
from townlab.replicates import replicate
from townlab.siting.analyses.analysis import Analysis
from townlab.siting.evaluate.plan import Plan, method_name
from townlab.siting.evaluate.scoring import score
from townlab.siting.problem import Problem
from townlab.siting.report.charts import method_colour
from townlab.siting.running import solve
from townlab.siting.solvers.methods import Method, prepare, refusal
from townlab.siting.solvers.timer import Milestone

RACE_METHODS = ("greedy", "pretrained", "auto", "geoppo", "ga", "pso")
TABLE_4 = ("geoppo", "ppo", "ga", "pso", "greedy", "auto")  # the paper's four, and two it lacks


def race(
    problem: Problem,
    methods: Sequence[Method] | None = None,
    *,
    seed: int = 0,
    watch: Callable[[str, Milestone], object] | None = None,
) -> Analysis:
    """Run and time methods one after another. `runs` has their coverage over time.

    A method is a name or your own function. `watch(method, milestone)` is called as each goes on,
    and may raise to stop the race.
    """
    if methods is None:
        methods = [method for method in RACE_METHODS if not refusal(problem, method)]
    if not methods:
        raise InputError("A race needs at least one method.")
    plans = tuple(
        solve(own, seed=seed, watch=None if watch is None else partial(watch, name))
        for name, own in _by_name(problem, methods).items()
    )
    table = pd.DataFrame([{"method": plan.method, **_measures(plan)} for plan in plans])

    @cache  # a search often reports the same plan many times
    def measured(closed: tuple[str, ...], *sites: int) -> dict[str, float]:
        judged = score(problem, np.array(sites, dtype=np.int64), closed)
        return {"coverage": judged.coverage, **judged.own_objective}

    runs = pd.DataFrame(
        {
            "method": plan.method,
            "seconds": milestone.seconds,
            **measured(plan.score.closed, *milestone.sites),
        }
        for plan in plans
        for milestone in plan.milestones
    )
    ranked = table.round({"objective": 9})
    best = ranked.sort_values(
        ["feasible", "objective", "seconds"], ascending=[False, False, True]
    ).iloc[0]
    name, coverage, seconds = best[["method", "coverage", "seconds"]]
    own = _other_measure(plans[0])
    reached = f"{own} is {best[own]:.4g}" if own else f"{coverage:.1%} covered"
    finding = f"{name} is first to the best plan: {reached}, in {seconds:.2g} s"

    def draw() -> Figure:
        figure, (ax,) = figures.panels()
        for (name, trace), marker in zip(runs.groupby("method", sort=False), cycle("osD^vP*Xh")):
            style: dict[str, Any] = {"marker": marker, "markevery": [-1], "ms": 9, "where": "post"}
            style |= {"color": method_colour(name), "label": figures.plain(name)}
            ax.step(trace["seconds"], trace[own or "coverage"], **style)
        label = figures.plain(own or "Demand covered")
        ax.set(xscale="log", xlabel="Seconds", ylabel=f"{label} by the current plan")
        if not own:
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.legend(frameon=False)
        return figure

    return Analysis(problem, finding, table, plans, draw, runs)


def compare_methods(
    problem: Problem,
    methods: Sequence[Method] = TABLE_4,
    seeds: Iterable[int] = range(5),
    *,
    progress: bool = False,
) -> Analysis:
    """The paper's Table 4, with the spread over seeds.

    A method is a name or your own function. Each maximises the problem's objective, and geoppo,
    ppo, ga and pso each try `episodes` whole plans.
    """
    return _compare(problem, _by_name(problem, methods), seeds, progress)


def ablation(
    problem: Problem, seeds: Iterable[int] = range(5), *, progress: bool = False
) -> Analysis:
    """GeoPPO with and without its mask, and with and without its curriculum."""
    variants = {
        "mask and curriculum": {"method": "geoppo", "mask": True, "curriculum": True},
        "mask only": {"method": "geoppo", "mask": True, "curriculum": False},
        "curriculum only": {"method": "geoppo", "mask": False, "curriculum": True},
        "neither": {"method": "geoppo", "mask": False, "curriculum": False},
    }
    problems = {name: problem.replace(**changes) for name, changes in variants.items()}
    return _compare(problem, problems, seeds, progress)


def _by_name(problem: Problem, methods: Sequence[Method]) -> dict[str, Problem]:
    """The problem for each method. A method that cannot solve it is refused before any runs."""
    problems = [prepare(problem, method) for method in methods]
    names = [method_name(each) for each in problems]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Two methods are called {some(repeated)}. Give each a name of its own.")
    return dict(zip(names, problems, strict=True))


def _compare(
    problem: Problem, problems: Mapping[str, Problem], seeds: Iterable[int], progress: bool
) -> Analysis:
    def solve_one(name: str, seed: int) -> Plan:
        return solve(problems[name], seed=seed)

    names, seeds = list(problems), list(seeds)
    done = replicate(solve_one, names, seeds, title="Comparing", progress=progress)
    by_method = sorted(done, key=lambda run: names.index(run[0]))
    plans = [plan for _, _, plan in by_method]
    runs = pd.DataFrame(
        {"method": name, "seed": seed, **_measures(p)} for name, seed, p in by_method
    )
    own = _other_measure(plans[0])
    table = runs.groupby("method", sort=False, as_index=False).agg(
        **({own: (own, "mean")} if own else {}),
        coverage=("coverage", "mean"),
        coverage_sd=("coverage", "std"),
        objective=("objective", "mean"),
        objective_sd=("objective", "std"),
        service_pressure=("service_pressure", "mean"),
        feasible_share=("feasible", "mean"),
        seconds=("seconds", "mean"),
    )
    ranked = table.sort_values("objective", ascending=False, kind="stable")
    (best, worst), count = ranked.iloc[[0, -1]].itertuples(), len(seeds)
    finding = (
        f"Mean objective over {count} seed{'s' * (count > 1)}: {best.method} is highest "
        f"({best.objective:.3g}) and {worst.method} lowest ({worst.objective:.3g})"
    )
    colours = [method_colour(method_name(p)) for p in problems.values()]
    draw = partial(_draw_spread, runs, colours, own)
    return Analysis(problem, finding, table, (*plans,), draw, runs)


def _other_measure(plan: Plan) -> str | None:
    """The name of the plan's measure, unless that is coverage."""
    name = next(iter(plan.score.own_objective), "coverage")
    return None if name == "coverage" else name


def _measures(plan: Plan) -> dict[str, Any]:
    return {**plan.score.measures(), "seconds": plan.seconds}


def _draw_spread(runs: pd.DataFrame, colours: list[str], own: str | None) -> Figure:
    groups = list(runs.groupby("method", sort=False))
    labels = {"objective": "Objective (summed reward)", "coverage": "Demand covered"}
    if own:
        labels[own] = figures.plain(own)
    if runs["service_pressure"].any():
        labels["service_pressure"] = "Service pressure"
    figure, axes = figures.panels(1, len(labels), size=(11, 2 + 0.45 * len(groups)), sharey=True)
    for ax, (measure, label) in zip(axes, labels.items(), strict=True):
        for row, ((_, rows), colour) in enumerate(zip(groups, colours, strict=True)):
            faces = np.where(rows["feasible"], colour, "white")
            ax.scatter(rows[measure], [row] * len(rows), c=faces, edgecolors=colour, alpha=0.8)
            ax.plot(rows[measure].mean(), row, "|", ms=18, color=figures.INK)
        ax.set_xlabel(label)
    axes[1].xaxis.set_major_formatter(PercentFormatter(1))
    axes[0].set_yticks(range(len(groups)), [figures.plain(name) for name, _ in groups])
    axes[0].set_ylim(len(groups) - 0.5, -0.5)
    axes[0].set_title(
        "A dot is one seed, hollow if infeasible; a bar is the mean", fontsize=9, loc="left"
    )
    return figure
