"""What a study returns, and its figures."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from townlab import figures
from townlab.figures import Figure
from townlab.results.result import Result

MOST_CASES = 40  # more than this cannot be read in one figure


class StudyResult(Result):
    """`runs` has a row for each run. The other tables are worked out from it."""

    MODEL = "study"
    TITLE = "Study"
    HEADLINES = ("study", "runs", "failed", "reused", "seconds")
    REPORTED = ("estimates", "sensitivity", "differences", "failures")

    def figures(self) -> dict[str, Callable[[], Figure]]:
        drawings = {
            "estimates": self._estimates,
            "differences": self._differences,
            "sensitivity": self._sensitivity,
        }
        found = {name: draw for name, draw in drawings.items() if len(self.tables.get(name, ()))}
        if "sensitivity" in found or (self.summary["settings"]["vary"] and not found):
            found["scatter"] = self._scatter
        return found

    def _panels(self, table: str, label: str) -> tuple[Figure, Iterator[tuple[Axes, Any]]]:
        """A panel for each measure, with that measure's rows."""
        parts = [
            part.head(MOST_CASES) for _, part in self.tables[table].groupby("measure", sort=False)
        ]
        columns = min(len(parts), 3 if len(parts) != 4 else 2)
        rows = math.ceil(len(parts) / columns)
        size = (3.6 * columns + 2.8, rows * (0.34 * len(parts[0]) + 1.1) + 1)
        figure, axes = figures.panels(rows, columns, size=size, sharey=True)
        for ax in axes[len(parts) :]:
            ax.remove()
        for ax, part in zip(axes, parts, strict=False):
            ax.set_yticks(range(len(part)), [figures.plain(name) for name in part[label]])
            ax.set(ylim=(len(part) - 0.4, -0.6), title=_spoken(part["measure"].iloc[0]))
        return figure, zip(axes, parts, strict=False)

    def _estimates(self) -> Figure:
        figure, panels = self._panels("estimates", "case")
        runs = self.tables["runs"]
        for ax, part in panels:
            row = runs["case"].map({case: at for at, case in enumerate(part["case"])})
            values = runs[part["measure"].iloc[0]]
            ax.plot(values, row + 0.25, "|", color=figures.GREY, markersize=5)
            draw_intervals(ax, part)
            ax.set_xlabel("mean, 95% interval, and each seed (grey)", fontsize=9)
        first = self._first("estimates").dropna(subset="mean")
        best = first.loc[first["mean"].idxmax()]
        where = f"is highest with {best['case']}:" if len(first) > 1 else "averages"
        return self._titled(
            figure, f"{_spoken(best['measure']).capitalize()} {where} {best['mean']:.4g}"
        )

    def _differences(self) -> Figure:
        figure, panels = self._panels("differences", "case")
        for ax, part in panels:
            ax.axvline(0, color=figures.GREY, linewidth=1)
            draw_intervals(ax, part)
            ax.set_xlabel("difference on paired seeds, 95% interval", fontsize=9)
        first = self._first("differences")
        clear = ((first["low"] > 0) | (first["high"] < 0)).sum()
        measure = _spoken(first["measure"].iloc[0]).capitalize()
        finding = f"{measure} clearly differs from {first['versus'].iloc[0]}"
        return self._titled(figure, f"{finding} in {clear} of {len(first)} cases")

    def _sensitivity(self) -> Figure:
        figure, panels = self._panels("sensitivity", "factor")
        is_sobol = "total" in self.tables["sensitivity"]
        bars = {"total": "with interactions", "first": "alone"}
        if not is_sobol:
            bars = {"mu_star": "size of effect (μ*)", "sigma": "spread of effect (σ)"}
        for ax, part in panels:
            for shift, (column, label) in zip((-0.2, 0.2), bars.items(), strict=True):
                rows, error = np.arange(len(part)) + shift, part.get(f"{column}_pm")
                ax.barh(rows, part[column], 0.38, xerr=error, label=label)
            unit = "share of variance" if is_sobol else "change over the factor's range"
            ax.set_xlabel(f"{unit}, 95% interval", fontsize=9)
            ax.locator_params(axis="x", nbins=5)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
        index = next(iter(bars))
        ranked = self._first("sensitivity").sort_values(index, ascending=False)
        top, others = ranked.iloc[0], ranked.iloc[1:]
        measure = _spoken(top["measure"])
        if top[index] > max(others[index] + others[f"{index}_pm"], default=0):
            return self._titled(figure, f"The factor that moves {measure} most is {top['factor']}")
        return self._titled(figure, f"No one factor clearly moves {measure} most")

    def _scatter(self) -> Figure:
        runs, measures = self.tables["runs"], self.summary["measures"]
        factors = list(self.summary["settings"]["vary"])
        size = (3 * len(factors) + 1.5, 2.2 * len(measures) + 1)
        figure, axes = figures.panels(
            len(measures), len(factors), size=size, sharex="col", sharey="row"
        )
        pairs = [(measure, factor) for measure in measures for factor in factors]
        for ax, (measure, factor) in zip(axes, pairs, strict=True):
            ax.plot(runs[factor], runs[measure], ".", alpha=0.6)
            ax.set(xlabel=factor, ylabel=_spoken(measure))
            ax.label_outer()
        return self._titled(figure, f"All {len(runs):,} runs, against each factor")

    def _first(self, table: str) -> pd.DataFrame:
        rows = self.tables[table]
        return rows[rows["measure"] == rows["measure"].iloc[0]]

    def _titled(self, figure: Figure, finding: str) -> Figure:
        return figures.headline(figure, finding, self.generated)


def _spoken(measure: str) -> str:
    """A measure in words. Factors keep their names, which the reader has to type."""
    return measure.replace("_", " ")


def draw_intervals(ax: Axes, rows: pd.DataFrame, shift: float = 0, **style: Any) -> None:
    """A dot and a bar for each row's mean, low and high, one row under another."""
    sides = (rows[["low", "high"]].sub(rows["mean"], axis=0)).abs().fillna(0).to_numpy(float).T
    style = {"color": figures.BLUE, "capsize": 3, **style}
    ax.errorbar(rows["mean"], np.arange(len(rows)) + shift, xerr=sides, fmt="o", **style)
