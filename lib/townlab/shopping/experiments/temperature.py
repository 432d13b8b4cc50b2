"""Reward against likeness to the log, at several of AWAC's temperatures."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.ticker import PercentFormatter

from townlab import figures
from townlab.city.city import City
from townlab.errors import InputError
from townlab.figures import Figure
from townlab.replicates import replicate
from townlab.results.result import Result
from townlab.shopping.experiments.modes import record_of
from townlab.shopping.model import run
from townlab.shopping.report.charts import REWARD_LABEL, amount, percent, titled
from townlab.shopping.report.result import ShoppingResult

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
        for (name, label), colour in zip(ERRORS.items(), figures.SERIES[1:], strict=False):
            error.plot(table[name], "o-", color=colour, label=label)
        error.axhline(0, color=figures.OBSERVED, linewidth=0.8)
        error.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        cold, hot = table.iloc[0], table.iloc[-1]
        if "mean_reward" in table:
            reward.plot(table["mean_reward"], "o-", label="Everyone")
            reward_label = REWARD_LABEL
            change = f"{amount(cold['mean_reward'])} to {amount(hot['mean_reward'])}"
        else:
            median = table["median_share_of_optimal"]
            reward.plot(table["share_of_optimal"], "o-", label="In total")
            reward.plot(median, "o--", color=figures.SKY, label="Median customer")
            reward.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            reward_label = "Share of the optimal reward"
            first, last = percent(cold["share_of_optimal"]), percent(hot["share_of_optimal"])
            change = f"{first} to {last} of the optimum"
        for ax, label in ((reward, reward_label), (error, "Error")):
            ax.set(xscale="log", xlabel="Temperature (λ)", ylabel=label)
            ax.legend(frameon=False, fontsize=9)
        finding = (
            f"From cold to hot, reward goes from {change}, and habits in the log's category "
            f"from {percent(cold['replicated'])} to {percent(hot['replicated'])}"
        )
        return titled(figure, finding, self)


def trade_off(
    city: City,
    temperatures: Sequence[float] = (0.1, 0.3, 1, 3, 12, 100),
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    **settings: Any,
) -> TradeOff:
    """Run the model at each temperature, on one seed.

    The default preset has the need-based reward here, as the estimated one has no such trade-off.
    """
    settings = {"reward": "need", **settings} if preset == "default" else settings
    if not len(temperatures):
        raise InputError("Give at least one temperature.")
    if not settings.get("synthetic_log"):
        city.need("transactions", "measuring likeness to a log")

    def one_run(temperature: float, seed: int) -> ShoppingResult:
        options: dict[str, Any] = {"baselines": False, **settings, "temperature": temperature}
        return run(city, preset=preset, seed=seed, **options)

    rows, seconds = [], 0.0
    for _, _, result in replicate(one_run, sorted(temperatures), [seed], progress=progress):
        # A user's reward has no known optimum.
        extra = ["mean_reward"] if result.summary["optimal_reward"] is None else []
        rows.append({name: result.summary.get(name) for name in (*MEASURES, *extra)})
        seconds += result.summary["seconds"]
    summary = record_of(result, TradeOff.MODEL, seed=seed, seconds=seconds)
    del summary["settings"]["temperature"]
    tables = {"temperatures": pd.DataFrame(rows, dtype=float), "outline": result.tables["outline"]}
    return TradeOff(summary, tables)
