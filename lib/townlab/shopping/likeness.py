"""Reward against likeness to the log, as AWAC's temperature moves from one to the other."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.ticker import PercentFormatter

from townlab import figures
from townlab.city.city import City
from townlab.errors import InputError
from townlab.figures import Figure
from townlab.progress import progress_bar
from townlab.results.result import Result
from townlab.shopping.charts import percent
from townlab.shopping.comparison import record_of
from townlab.shopping.running import run

MEASURES = (
    *("temperature", "share_of_optimal", "median_share_of_optimal", "trips_error"),
    *("distance_error", "worst_evening_error", "worst_weekend_error", "replicated"),
)
ERRORS = {
    "trips_error": "Trips a week, against the log's",
    "distance_error": "Mean trip, against the log's",
    "worst_evening_error": "Evening share, worst cluster's gap",
    "worst_weekend_error": "Weekend share, worst cluster's gap",
}


class TradeOff(Result):
    """One run for each temperature."""

    MODEL = "shopping trade-off"
    TITLE = "Reward against likeness to the log"
    HEADLINES = ("seconds",)
    REPORTED = ("temperatures",)

    def figures(self) -> dict[str, Callable[[], Figure]]:
        return {"trade_off": self._draw}

    def _draw(self) -> Figure:
        table = self.tables["temperatures"].set_index("temperature")
        figure, (reward, error) = figures.panels(1, 2, size=(10, 4.5))
        reward.plot(table["share_of_optimal"], "o-", label="In total")
        reward.plot(
            table["median_share_of_optimal"], "o--", color=figures.SKY, label="Median customer"
        )
        for (name, label), colour in zip(ERRORS.items(), figures.SERIES[1:], strict=False):
            error.plot(table[name], "o-", color=colour, label=label)
        error.axhline(0, color=figures.OBSERVED, linewidth=0.8)
        for ax, label in ((reward, "Share of the optimal reward"), (error, "Error")):
            ax.set(xscale="log", xlabel="Temperature (λ)", ylabel=label)
            ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            ax.legend(frameon=False, fontsize=9)
        cold, hot = table.iloc[0], table.iloc[-1]
        finding = (
            f"From cold to hot, reward goes from {percent(cold['share_of_optimal'])} to "
            f"{percent(hot['share_of_optimal'])} of the optimum, and habits in the log's category "
            f"from {percent(cold['replicated'])} to {percent(hot['replicated'])}"
        )
        return figures.headline(figure, finding, self.generated)


def trade_off(
    city: City,
    temperatures: Sequence[float] = (0.1, 0.3, 1, 3, 12, 100),
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    **settings: Any,
) -> TradeOff:
    """Run the model at each temperature, on one seed."""
    if not len(temperatures):
        raise InputError("Give at least one temperature.")
    if not settings.get("synthetic_log"):
        city.need("transactions", "measuring likeness to a log")
    rows, seconds = [], 0.0
    with progress_bar("Runs", len(temperatures), show=progress) as bar:
        for temperature in sorted(temperatures):
            options: dict[str, Any] = {"baselines": False, **settings, "temperature": temperature}
            result = run(city, preset=preset, seed=seed, **options)
            rows.append({name: result.summary.get(name) for name in MEASURES})
            seconds += result.summary["seconds"]
            bar.update()
    summary = record_of(result, TradeOff.MODEL, seed=seed, seconds=seconds)
    del summary["settings"]["temperature"]
    tables = {"temperatures": pd.DataFrame(rows, dtype=float), "outline": result.tables["outline"]}
    return TradeOff(summary, tables)
