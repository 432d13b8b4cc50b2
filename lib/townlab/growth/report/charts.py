"""The charts of a growth result."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from townlab import figures
from townlab.figures import Figure
from townlab.growth.data.land import is_circular
from townlab.growth.evaluate import comparison
from townlab.growth.report.contents import Contents
from townlab.growth.report.layout import few_ticks, margin_for, panels, titled

METHODS = {
    "agents": figures.LEARNER,
    "utility ranking": figures.SKY,
    "XGBoost ranking": figures.PINK,
    "momentum": "#882255",
    "nearness": figures.RED,
    "nearest to built": figures.RULE,
    "random": figures.GREY,
}
VERDICTS = {
    "accepted": (figures.BLUE, "housed"),
    "few_choosers": (figures.ORANGE, "refused: too few choosers"),
    "no_neighbours": (figures.PINK, "refused: no neighbours"),
    "protected": (figures.GREEN, "refused: protected"),
    "not_needed": (figures.SKY, "refused: enough such cells built"),
    "own_rule": (figures.RED, "refused: the user's rule"),
    "no_room": (figures.GREY, "no room on offer"),
}
MOST_DRIVERS, MOST_CURVES = 20, 6


def colour_of(method: str) -> str:
    """Agents with a user's function have another name, and the agents' colour."""
    return METHODS.get(method, METHODS["agents"])


def accuracy(result: Contents) -> Figure:
    """The agents beside the baselines, exactly and by tolerance."""
    merit = result.tables["methods"].set_index("method")["figure_of_merit"]
    names = [fill(figures.plain(method), 24, break_long_words=False) for method in merit.index]
    left = margin_for(names)
    figure, (bars, lines) = panels(1, 2, size=(left + 8.4, 3.8), left=left)
    bars.bar_label(
        bars.barh(names, merit.fillna(0), color=merit.index.map(colour_of)),
        ["undefined" if np.isnan(value) else f"{value:.3f}" for value in merit],
        padding=3,
    )
    bars.set(xlabel="figure of merit, cell for cell", xlim=(0, 1.18 * merit.fillna(0).max() or 1))
    bars.invert_yaxis()
    for method, rows in result.tables["tolerance"].groupby("method", sort=False):
        x, y = rows["tolerance_m"], rows["figure_of_merit"]
        label = method if method in METHODS else "agents"
        lines.plot(x, y, "o-", color=colour_of(method), label=label)
    lines.set(xlabel="distance that counts as a hit (m)", ylabel="figure of merit", ylim=(0, 1.02))
    lines.legend(frameon=False)
    finding = comparison.finding(dict(merit))
    return titled(figure, finding, result)


def preferences(result: Contents) -> Figure:
    """Each driver's importance for each group, with its direction (the paper's Figure 6)."""
    table, groups = result.tables["preferences"], result.groups
    drivers = _ranked_drivers(result)[:MOST_DRIVERS]
    names = [figures.plain(name) for name in drivers]
    left = margin_for(names)
    size = (left + 3.4 * len(groups) + 2.5, 0.3 * len(drivers) + 2)
    margins: dict[str, Any] = {"left": left, "top": 0.3, "gap": (0.3, 0)}
    figure, axes = panels(1, len(groups), size=size, sharex=True, sharey=True, **margins)
    axes[0].xaxis.set_major_locator(few_ticks())
    for ax, group in zip(axes, groups, strict=True):
        rows = table[table["group"] == group].set_index("driver").loc[drivers]
        colours = np.where(rows["direction"] < 0, figures.ORANGE, figures.BLUE)
        ax.barh(names, rows["importance"], color=colours)
        r2 = rows["blocked_r2"].iloc[0]
        title = (
            f"{figures.plain(group)} (blocked R² {'undefined' if np.isnan(r2) else f'{r2:.2f}'})"
        )
        ax.set_title(title, y=1)
        ax.set_xlabel("importance (share of the trees' gain)")
    axes[0].invert_yaxis()
    key = [
        Patch(color=figures.BLUE, label="prefers more"),
        Patch(color=figures.ORANGE, label="prefers less"),
    ]
    axes[-1].legend(handles=key, frameon=False, loc="lower right")
    finding = f"Of the drivers, {drivers[0]} says most about where people live"
    if not result.has_population:
        finding = f"Of the drivers, {drivers[0]} says most about where homes stand"
    if not table["importance"].any():
        finding = "No driver says anything about where people live"
    return titled(figure, finding + _caveat(result), result)


def effects(result: Contents) -> Figure:
    """The mean SHAP value along each of the leading drivers."""
    drivers, curves = _ranked_drivers(result)[:MOST_CURVES], result.tables["shap"]
    rows, columns = -(-len(drivers) // 3), min(len(drivers), 3)
    size = (10, 2.8 * rows + 0.4)
    figure, axes = panels(rows, columns, size=size, left=1.15, gap=(0.35, 0.6), sharey=True)
    axes[0].yaxis.set_major_locator(few_ticks())
    for ax, driver in zip(axes, drivers, strict=False):
        ax.axhline(0, color=figures.GREY, linewidth=0.6)
        for number, group in enumerate(result.groups):
            curve = curves[(curves["driver"] == driver) & (curves["group"] == group)]
            colour = figures.INCOMES.get(group, figures.SERIES[number % len(figures.SERIES)])
            ax.plot(curve["value"], curve["shap"], color=colour, label=figures.plain(group))
        ax.set_xlabel(f"{figures.plain(driver)} (the layer's unit)")
        ax.xaxis.set_major_locator(few_ticks())
    for spare in axes[len(drivers) :]:
        spare.remove()
    target = result.summary["preference_target"]
    for ax in axes[::columns]:
        ax.set_ylabel(f"effect on\n{target}")
    axes[0].legend(frameon=False, title="income group")
    table = result.tables["preferences"]
    top = table.loc[table["signed_shap"].abs().idxmax()]
    way = {1: "rises", -1: "falls", 0: "does not change"}[top["direction"]]
    what = f"density of group '{top['group']}'" if len(result.groups) > 1 else "density"
    what = what if result.has_population else target
    finding = f"The largest effect: the {what} {way} with {top['driver']}"
    return titled(figure, finding + _caveat(result), result)


def passes(result: Contents) -> Figure:
    """Choosing and refusal in the last round (the paper's Figure 10)."""
    table, found = result.tables["passes"], result.summary
    last = table[(table["year"] == found["end"]) & (table["round"] == found["rounds"])]
    counts = (
        last.groupby("pass").sum(numeric_only=True).reindex(columns=list(VERDICTS), fill_value=0)
    )
    figure, (ax,) = panels(size=(9, 4.1), left=0.95, right=2.7)
    edges, below = np.arange(len(counts) + 1) + 0.5, np.zeros(len(counts))
    for verdict, (colour, label) in VERDICTS.items():
        if verdict == "accepted" or counts[verdict].any():
            above = below + counts[verdict].to_numpy()
            ax.stairs(above, edges, baseline=below, fill=True, color=colour, label=label)
            below = above
    ax.set(xlabel="pass", ylabel="choices", ylim=(0, None))
    ax.xaxis.set_major_locator(few_ticks(whole=True))
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    finding = (
        f"The last round takes {found['passes']:,} passes and {int(below.sum()):,} choices "
        f"to place {counts['accepted'].sum():,} {found['count_unit']}"
    )
    return titled(figure, finding, result)


def learning(result: Contents) -> Figure:
    """What the rounds change (the paper's Figures 11 and 13)."""
    table = result.tables["rounds"]
    table = table[table["year"] == result.summary["end"]]
    shown = {
        "passes": ["passes"],
        "cells converted": ["new_cells"],
        "patches of new cells": ["patches"],
        "share of neighbours residential": ["compactness"],
    }
    first, last = table["patches"].iloc[[0, -1]]
    finding = f"Over this seed's rounds, patches go from {first:,} to {last:,}"
    if "figure_of_merit" in table:
        shown["figure of merit"] = ["figure_of_merit"]
        shown["share of cells"] = ["perfect_match", "close_match", "poor_match", "mac_n", "mac_p"]
        first, last = table["figure_of_merit"].iloc[[0, -1]]
        if not np.isnan(first + last):
            finding += f", and the figure of merit from {first:.3f} to {last:.3f}"
    right = 1.4 if "figure_of_merit" in table else 0.2  # for the legend
    columns_of_panels = len(shown) // 2
    figure, axes = panels(
        2, columns_of_panels, size=(11, 5.6), left=0.9, right=right, gap=(0.9, 0.3), sharex=True
    )
    for ax, (unit, columns) in zip(axes, shown.items(), strict=True):
        for column in columns:
            label = column.upper() if column.startswith("mac") else column.replace("_", " ")
            ax.plot(table["round"], table[column], marker="o", markersize=3, label=label)
        # From zero, so that a small effect looks small.
        highest = table[columns].fillna(0).max(axis=None)
        ax.set(ylabel=unit, ylim=(0, 1.1 * highest or 1))
        ax.yaxis.set_major_locator(few_ticks())
        ax.xaxis.set_major_locator(few_ticks(whole=True))
        if len(columns) > 1:
            ax.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    for ax in axes[columns_of_panels:]:
        ax.set_xlabel("round")
    return titled(figure, finding, result)


def _caveat(result: Contents) -> str:
    """A second line for a title, if the trees behind the figure are unreliable."""
    table = result.tables["preferences"]
    if not (table["blocked_r2"] > 0).any():
        return "\nDistrust this: the trees do not predict held-out blocks"
    if is_circular(result.summary["preference_target"], set(table["driver"])):
        return "\nThis is circular: distance_to_built comes from the same map of homes"
    return ""


def _ranked_drivers(result: Contents) -> list[str]:
    importance = result.tables["preferences"].groupby("driver", sort=False)["importance"].mean()
    return list(importance.sort_values(ascending=False, kind="stable").index)
