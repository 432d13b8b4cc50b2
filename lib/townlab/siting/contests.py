"""Methods against each other on one problem: a race, the paper's Table 4, and its ablation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from townlab import figures
from townlab.errors import InputError
from townlab.figures import Figure
from townlab.progress import progress_bar
from townlab.siting.analysis import Analysis
from townlab.siting.charts import method_colour
from townlab.siting.clock import Milestone
from townlab.siting.methods import Plan, refusal, solve
from townlab.siting.problem import Problem
from townlab.siting.scoring import score

RACERS = ("greedy", "pretrained", "auto", "geoppo", "ga", "pso")
TABLE_4 = ("geoppo", "ppo", "ga", "pso", "greedy", "auto")  # the paper's four, and two it lacks


def race(
    problem: Problem,
    methods: Sequence[str] | None = None,
    *,
    seed: int = 0,
    watch: Callable[[str, Milestone], object] | None = None,
) -> Analysis:
    """Run methods one after another, each on its own clock. `runs` has their coverage over time.

    `watch(method, milestone)` is called as each goes on, and may raise to stop the race.
    """
    if methods is None:
        methods = [method for method in RACERS if not refusal(problem, method)]
    if not methods:
        raise InputError("A race needs at least one method.")
    plans = tuple(
        solve(problem, name, seed=seed, watch=None if watch is None else partial(watch, name))
        for name in methods
    )
    table = pd.DataFrame([{"method": plan.method, **_measures(plan)} for plan in plans])
    moments = [(plan.method, moment) for plan in plans for moment in plan.milestones]
    runs = pd.DataFrame(
        [(name, m.seconds, score(problem, m.sites).coverage) for name, m in moments],
        columns=["method", "seconds", "coverage"],
    )
    ranked = table.round({"objective": 9})
    best = ranked.sort_values(
        ["feasible", "objective", "seconds"], ascending=[False, False, True]
    ).iloc[0]
    name, coverage, seconds = best[["method", "coverage", "seconds"]]
    finding = f"{name} is first to the best plan: {coverage:.1%} covered, in {seconds:.2g} s"

    def draw() -> Figure:
        figure, (ax,) = figures.panels()
        for (name, trace), marker in zip(
            runs.groupby("method", sort=False), "osD^vP*Xh", strict=False
        ):
            style: dict[str, Any] = {"marker": marker, "markevery": [-1], "ms": 9, "label": name}
            ax.step(
                trace["seconds"],
                trace["coverage"],
                where="post",
                color=method_colour(name),
                **style,
            )
        ax.set(xscale="log", xlabel="Seconds", ylabel="Demand covered by the plan in hand")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.legend(frameon=False)
        return figure

    return Analysis(problem, finding, table, plans, draw, runs)


def compare_methods(
    problem: Problem,
    methods: Sequence[str] = TABLE_4,
    seeds: Iterable[int] = range(5),
    *,
    progress: bool = False,
) -> Analysis:
    """The paper's Table 4, with the spread over seeds.

    Every method maximises the problem's objective, and geoppo, ppo, ga and pso each try
    `episodes` whole plans.
    """
    return _contest(problem, {name: {"method": name} for name in methods}, seeds, progress)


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
    return _contest(problem, variants, seeds, progress)


def _contest(
    problem: Problem,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: Iterable[int],
    progress: bool,
) -> Analysis:
    seeds = list(seeds)
    if not variants or not seeds:
        raise InputError("Give at least one method and one seed.")
    problems = {name: problem.replace(**changes) for name, changes in variants.items()}
    if refused := [why for p in problems.values() if (why := refusal(p, p.settings.method))]:
        raise InputError(*refused)  # now, and not after the others have run
    entries = [(name, seed) for name in variants for seed in seeds]
    plans = []
    with progress_bar("Comparing", len(entries), show=progress) as bar:
        for name, seed in entries:
            plans.append(solve(problems[name], seed=seed))
            bar.update()
    runs = pd.DataFrame(entries, columns=["method", "seed"]).join(
        pd.DataFrame(map(_measures, plans))
    )
    table = runs.groupby("method", sort=False, as_index=False).agg(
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
    colours = [method_colour(p.settings.method) for p in problems.values()]
    return Analysis(problem, finding, table, (*plans,), partial(_draw_spread, runs, colours), runs)


def _measures(plan: Plan) -> dict[str, Any]:
    return {**plan.score.measures(), "seconds": plan.seconds}


def _draw_spread(runs: pd.DataFrame, colours: list[str]) -> Figure:
    groups = list(runs.groupby("method", sort=False))
    labels = {"objective": "Objective (summed reward)", "coverage": "Demand covered"}
    if runs["service_pressure"].any():
        labels["service_pressure"] = "Service pressure"
    figure, axes = figures.panels(1, len(labels), size=(11, 2 + 0.45 * len(groups)), sharey=True)
    for ax, (measure, label) in zip(axes, labels.items(), strict=True):
        for row, ((_, own), colour) in enumerate(zip(groups, colours, strict=True)):
            faces = np.where(own["feasible"], colour, "white")
            ax.scatter(own[measure], [row] * len(own), c=faces, edgecolors=colour, alpha=0.8)
            ax.plot(own[measure].mean(), row, "|", ms=18, color=figures.INK)
        ax.set_xlabel(label)
    axes[1].xaxis.set_major_formatter(PercentFormatter(1))
    axes[0].set_yticks(range(len(groups)), [name for name, _ in groups])
    axes[0].set_ylim(len(groups) - 0.5, -0.5)
    axes[0].set_title(
        "A dot is one seed, hollow if infeasible; a bar is the mean", fontsize=9, loc="left"
    )
    return figure
