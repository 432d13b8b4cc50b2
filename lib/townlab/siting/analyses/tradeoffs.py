"""Coverage against the number of stores, and against competition with existing stores."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from townlab import figures
from townlab.arrays import Ints
from townlab.errors import InputError
from townlab.figures import Figure
from townlab.replicates import replicate
from townlab.siting.analyses.analysis import Analysis
from townlab.siting.data.places import PointIndex
from townlab.siting.environment import Environment
from townlab.siting.evaluate.plan import Plan, candidates_in_words
from townlab.siting.evaluate.scoring import score
from townlab.siting.problem import Problem
from townlab.siting.report import words
from townlab.siting.running import solve
from townlab.siting.settings import COVERAGE_ALONE
from townlab.siting.solvers.greedy import greedy

COMPETITION_WEIGHTS = (0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def coverage_curve(
    problem: Problem, stores: Iterable[int] | None = None, *, seed: int = 0, progress: bool = False
) -> Analysis:
    """Coverage against the number of stores, with a fresh plan by `auto` for each number.

    By default about ten numbers, up to the problem's own. For sales, distance and worst, the curve
    and the columns `greedy` and `bound` are in that objective's measure.
    """
    if stores is None:
        stores = np.linspace(
            max(len(problem.required), 1), len(problem.required) + problem.picks, 10
        ).round()
    counts = sorted({int(count) for count in stores})
    plans = _solve_each(problem, [{"stores": count} for count in counts], seed, progress)
    table = _by_stores(problem, plans)
    if problem.measured is not None and problem.measured.name != "coverage":
        key, unit, _ = problem.measured.measure
        label = words.label({"objective_name": key, "objective_unit": unit})
        finding = f"{counts[-1]} stores give {words.amount(table[key].iloc[-1], unit)}"
        return Analysis(
            problem, finding, table, plans, lambda: _draw_by_stores(table, key, label)[0]
        )
    finding = f"{counts[-1]} stores cover {table['coverage'].iloc[-1]:.1%} of demand"
    if len(counts) > 1:
        each = 100 * table["coverage"].diff().iloc[-1] / (counts[-1] - counts[-2])
        finding += f"; by then another adds about {each:.2g} points"
    return Analysis(problem, finding, table, plans, lambda: _draw_by_stores(table)[0])


def fewest_stores(problem: Problem, target: float, *, seed: int = 0) -> Analysis:
    """The fewest new stores that cover the share `target` of demand.

    The answer is the table's last row, and `plans[-1]`. The finding says whether it is proved.
    It maximises coverage alone, whatever the problem's objective and weights.
    """
    if not 0 < target <= 1:
        raise InputError(f"target = {target!r}: give a share of demand above 0, at most 1.")
    least = len(problem.required)
    problem = problem.replace(
        **COVERAGE_ALONE, stores=max(least, 1), method="auto", cell_centres=False
    )
    start = Plan("auto", problem.required, score(problem, problem.required))
    plans = {least: start}

    def is_enough(plan: Plan) -> bool:
        return plan.score.coverage >= target - 1e-9

    by_greedy = problem.with_required(_greedy_until(problem, target))
    high = len(by_greedy)
    low = least  # too few, unless nothing needs to be added
    if high > least:
        plans[high] = solve(problem.replace(stores=high, prove=False), seed=seed)
        if not is_enough(plans[high]):
            plans[high] = Plan("greedy", by_greedy, score(problem.replace(stores=high), by_greedy))
    while high - low > 1:
        # The answer is usually just under greedy's, so the search starts near it.
        count = high - max(1, (high - low) // 8)
        plan = solve(problem.replace(stores=count, prove=False), seed=seed)
        if not is_enough(plan) and count == high - 1 and (plan.bound or 1) >= target:
            plan = solve(problem.replace(stores=count), seed=seed)  # only this needs a proof
        plans[count] = plan
        low, high = (low, count) if is_enough(plan) else (count, high)

    is_proved = low == least or (plans[low].bound or 1) < target
    kept = tuple(plans[count] for count in sorted(plans) if count <= high)
    table = _by_stores(problem, kept)
    proof = (
        f"and no fewer can among {candidates_in_words(problem)}"
        if is_proved
        else "though fewer are not ruled out"
    )
    finding = f"{high} new stores reach {100 * target:g}% coverage, {proof}"

    def draw() -> Figure:
        figure, ax = _draw_by_stores(table)
        ax.axhline(target, color=figures.NEW_STORE, lw=1, label="Target")
        ax.legend(frameon=False)
        return figure

    return Analysis(problem, finding, table, kept, draw)


def competition_tradeoff(
    problem: Problem,
    weights: Sequence[float] = COMPETITION_WEIGHTS,
    *,
    seed: int = 0,
    progress: bool = False,
) -> Analysis:
    """The coverage given up to keep away from existing stores, by `auto` at each weight."""
    if not len(problem.store_xy):
        raise InputError(
            "There are no existing stores to compete with. Turn greenfield off, or add [stores]."
        )
    weights = sorted(weights)
    plans = _solve_each(problem, [{"competition_weight": w} for w in weights], seed, progress)
    table = pd.DataFrame(
        {
            "competition_weight": weight,
            "coverage": plan.score.coverage,
            "service_pressure": plan.score.service_pressure,
            **plan.score.own_objective,
        }
        for weight, plan in zip(weights, plans, strict=True)
    )
    first, last = table.iloc[0], table.iloc[-1]
    finding = (
        f"Taking service pressure from {first.service_pressure:.3g} to {last.service_pressure:.3g} "
        f"takes coverage from {first.coverage:.1%} to {last.coverage:.1%}"
    )

    def draw() -> Figure:
        figure, (ax,) = figures.panels()
        label = "Best plan found at each competition weight γ"
        ax.plot(
            table["service_pressure"], table["coverage"], "o-", color=figures.OPTIMUM, label=label
        )
        distinct = table.drop_duplicates("coverage").to_numpy()
        for row, (weight, coverage, pressure, *_) in enumerate(distinct):
            offset = (-14, 7) if row % 2 else (5, -13)  # on alternate sides, so that none overlap
            ax.annotate(f"{weight:g}", (pressure, coverage), offset, textcoords="offset points")
        ax.set(xlabel="Service pressure, summed over the new stores", ylabel="Demand covered")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.legend(frameon=False, loc="lower right")
        return figure

    return Analysis(problem, finding, table, plans, draw)


def _solve_each(
    problem: Problem, changes: list[dict[str, Any]], seed: int, progress: bool
) -> tuple[Plan, ...]:
    if problem.settings.close:
        raise InputError("This analysis only opens stores. Omit close, or name stores in closed.")
    if not changes:
        raise InputError("There is nothing to try. Give at least one value.")

    def solve_one(change: dict[str, Any], seed: int) -> Plan:
        return solve(problem.replace(**change, prove=False), "auto", seed=seed)

    runs = replicate(solve_one, changes, [seed], title="Siting", progress=progress)
    return tuple(plan for _, _, plan in runs)


def _greedy_until(problem: Problem, target: float) -> Ints:
    """The picks that greedy needs to reach the target."""
    episode = Environment(problem, picks=len(problem.candidates))
    covered = problem.already_covered | problem.covered_by(
        problem.candidates.take(problem.required)
    )
    share = problem.demand / problem.demand.sum()
    while (coverage := (share * covered).sum()) < target - 1e-9:
        gain = episode.gains()[0] * episode.legal[0]
        if (
            gain.max() <= 1e-12 and problem.coverage.groups is not None
        ):  # only parts of groups are left
            left = PointIndex.of(problem.demand_xy[~covered])
            reach = problem.candidates.reach(left, problem.radius)
            gain = (reach @ share[~covered]) * episode.legal[0]
        if gain.max() <= 1e-12:
            spaced = " by greedy at this min_spacing_m" if problem.settings.min_spacing_m else ""
            raise InputError(
                f"Only {coverage:.2%} of demand can be covered{spaced}, which is under the "
                f"target of {target:.2%}. Lower the target, or "
                f"raise {problem.settings.radius_name}."
            )
        site = gain.argmax(keepdims=True)
        episode.step(site)
        covered |= problem.covered_by(problem.candidates.take(site))
    return episode.best_picks()


def _by_stores(problem: Problem, plans: Sequence[Plan]) -> pd.DataFrame:
    rows = []
    for plan in plans:
        picks = greedy(problem, len(plan.sites) - len(problem.required))
        by_greedy = score(problem, problem.with_required(picks))
        rows.append(
            {
                "stores": len(plan.sites),
                **plan.score.own_objective,
                "coverage": plan.score.coverage,
                "covered_people": plan.score.covered_people,
                "greedy": by_greedy.value if problem.measured else by_greedy.coverage,
                "bound": np.nan if plan.bound is None else plan.bound,
            }
        )
    return pd.DataFrame(rows)


def _draw_by_stores(
    table: pd.DataFrame, key: str = "coverage", label: str = "Demand covered"
) -> tuple[Figure, Axes]:
    figure, (ax,) = figures.panels()
    ax.plot(table["stores"], table[key], "o-", color=figures.OPTIMUM, label="Best plan found")
    ax.plot(table["stores"], table["greedy"], ".--", color=figures.RULE, label="Greedy")
    if table["bound"].notna().any():
        ax.plot(
            table["stores"],
            table["bound"],
            "_",
            ms=12,
            color=figures.INK,
            label="Proved bound for these candidates",
        )
    ax.set(xlabel="New stores", ylabel=figures.plain(label))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if key == "coverage":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False)
    return figure, ax
