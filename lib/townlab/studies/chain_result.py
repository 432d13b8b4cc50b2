"""What the what-if returns, and its figures."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from townlab import figures
from townlab.city.income import INCOME_GROUPS
from townlab.figures import Figure
from townlab.results.report import Overview
from townlab.results.result import Result
from townlab.studies.plans import CLOSURES, CROWDED, GROWN, TODAY, YOURS
from townlab.studies.result import draw_intervals

COLOURS = {TODAY: figures.SKY, GROWN: figures.BLUE, CROWDED: figures.RULE, YOURS: figures.PINK}
COLOURS[CLOSURES] = figures.GREY
SALES = {
    "new_store_sales": "sold by new stores",
    "won_from_rivals": "won from rivals",
    "taken_from_own": "taken from our own",
    "lost_by_closing": "lost by the closures",
    "market_growth": "more spent in all",
    "net_gain": "our net gain",
}
TRAVEL = {
    "trip_km": "mean trip",
    "nearest_km": "to the nearest store",
    "nearest_own_km": "to our nearest store",
}


class WhatIfResult(Result):
    """The summary is of your own plan, or else the one for the grown city."""

    MODEL = "what-if"
    TITLE = "What if"
    HEADLINES = (
        "plan",
        "newcomers",
        "net_gain",
        "won_from_rivals",
        "taken_from_own",
        "lost_by_closing",
        "crowded_net_gain",
        "seconds",
    )
    REPORTED = ("plans", "effects", "comparison", "access", "sites")

    def figures(self) -> dict[str, Callable[[], Figure]]:
        return {"map": self._map, "sales": self._sales, "access": self._access}

    def _overview(self) -> Overview:
        overview = super()._overview()
        shown = {k: v for k, v in overview.headlines.items() if k not in self._inapplicable()}
        return replace(overview, headlines=shown)

    def _inapplicable(self) -> list[str]:
        """The effects of openings where there is none, and the same for closures."""
        of_openings = ["new_store_sales", "taken_from_own"] if self.tables["sites"].empty else []
        closes = self.summary["settings"]["closures"] and "lost_by_closing" in self.summary
        return [*of_openings, *([] if closes else ["lost_by_closing"])]

    @property
    def plans(self) -> list[str]:
        return list(self.tables["plans"]["plan"])

    def _map(self) -> Figure:
        count, stores = len(self.plans), self.tables["stores"]
        west, south, east, north = self.outline.bounds
        down, across = (2, (count + 1) // 2) if count > 3 else (1, count)
        height = 5.2 * min((north - south) / (east - west), 1.3) * down + 1.6
        figure, axes = figures.panels(down, across, size=(5.4 * across + 1.6, height))
        name = "newcomers" if "newcomers" in self.rasters else "people"
        under = self.rasters[name]
        largest = max(stores["change"].abs().max(), 1e-9)
        for ax in axes[count:]:
            ax.set_axis_off()
        for ax, plan in zip(axes, self.plans, strict=False):
            cells = np.where(under.values > 0, under.values, np.nan)
            image = figures.show_cells(ax, cells, under.grid.bounds, alpha=0.55, vmin=0)
            styles = {
                "rival": ("rival stores", figures.RIVAL_STORE),
                "own": ("our stores", figures.OWN_STORE),
                "new": ("new stores", figures.NEW_STORE),
            }
            ours = stores[stores["plan"] == plan]
            for kind, (label, colour) in styles.items():
                if len(rows := ours[ours["kind"] == kind]):
                    size = 10 + 320 * rows["change"].abs() / largest
                    fill = np.where(rows["change"] > 0, colour, "white").tolist()
                    style: dict[str, Any] = {"facecolors": fill, "edgecolors": colour, "zorder": 4}
                    ax.scatter(rows["x"], rows["y"], size, label=label, **style)
            if len(shut := ours[~ours["open"]]):
                ax.plot(shut["x"], shut["y"], "kx", label="closed", zorder=5)
            figures.frame_map(ax, self.outline)
            ax.set_title(f"Planned {plan}" if plan in (TODAY, GROWN) else plan.capitalize())
        legend = axes[0].legend(
            title="area: sales gained (solid)\nor lost (hollow)", loc="upper left", frameon=False
        )
        for handle in legend.legend_handles:
            getattr(handle, "set_sizes", list)([40])
        label = f"{name} in a {under.grid.cell_width_m:g} m cell"
        figure.colorbar(image, ax=axes, shrink=0.6, label=label)
        return figures.headline(figure, self._finding(), self.generated)

    @property
    def _subject(self) -> str:
        return "Your plan" if self.summary["plan"] == YOURS else f"The plan {self.summary['plan']}"

    def _finding(self) -> str:
        gain = self.summary["net_gain"]
        finding = (
            f"{self._subject} changes our weekly sales by {gain:+,.0f} for every 1,000 customers"
        )
        if (by_rule := self.summary.get("crowded_net_gain")) is not None:
            finding += f", and building {CROWDED} by {by_rule:+,.0f}"
        return finding

    def _by_plan(self, ax: Any, rows: pd.DataFrame, column: str, labels: Mapping[str, str]) -> None:
        for at, plan in enumerate(self.plans):
            ordered = rows[rows["plan"] == plan].set_index(column).reindex(list(labels))
            shift = 0.15 * (at - (len(self.plans) - 1) / 2)
            draw_intervals(ax, ordered, shift, color=COLOURS[plan], label=plan)
        ax.axvline(0, color=figures.GREY, linewidth=1)
        ax.set_yticks(range(len(labels)), list(labels.values()))
        ax.set_ylim(len(labels) - 0.5, -0.5)

    def _sales(self) -> Figure:
        figure, [ax] = figures.panels(size=(9, 4.5))
        labels = {name: SALES[name] for name in SALES if name not in self._inapplicable()}
        self._by_plan(ax, self.tables["effects"], "measure", labels)
        ax.set_xlabel("weekly sales for every 1,000 customers, with 95% intervals")
        figure.legend(title="plan", frameon=False, loc="outside right center")
        return figures.headline(figure, self._finding(), self.generated)

    def _access(self) -> Figure:
        access = self.tables["access"]
        groups = {g: f"{g} incomes" for g in (*INCOME_GROUPS, "all") if g in set(access["group"])}
        figure, axes = figures.panels(1, 3, size=(11, 4), sharey=True)
        for ax, (name, title) in zip(axes, TRAVEL.items(), strict=True):
            self._by_plan(ax, access[access["measure"] == f"{name}_change"], "group", groups)
            ax.set(title=title, xlabel="change in km, 95% interval")
            ax.locator_params(axis="x", nbins=4)
        figure.legend(
            *axes[0].get_legend_handles_labels(),
            title="plan",
            frameon=False,
            loc="outside right center",
        )
        metres = 1000 * (self.summary["trip_km_change"] or 0)
        verb = "lengthens" if metres > 0 else "shortens"
        finding = f"{self._subject} {verb} the mean trip by {abs(metres):,.0f} m"
        return figures.headline(figure, finding, self.generated)
