"""What a store-choice run returns."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from townlab.results.result import Result

if TYPE_CHECKING:
    from townlab.figures import Figure


class ShoppingResult(Result):
    """The tables `trips` and `customers` name customers, and place each in a hexagon at most.

    The report and the figures name nobody.
    """

    MODEL = "shopping"
    TITLE = "Store choice"
    HEADLINES = (
        "mean_reward",
        "share_of_optimal",
        "median_share_of_optimal",
        "trips_per_week",
        "log_trips_per_week",
        "mean_trip_km",
        "log_mean_trip_km",
        "seconds",
    )
    REPORTED = ("methods", "replication", "behaviour", "clusters", "pricing", "huff", "stores")

    def figures(self) -> dict[str, Callable[[], "Figure"]]:
        from townlab.shopping.report import charts, maps  # matplotlib is slow to import

        drawings: dict[str, Callable[[Result], Figure]] = {
            "dominance": maps.dominance,
            "margin": maps.margin,
            "reward": charts.reward,
            "reward_envelope": partial(charts.reward, envelope=True),
            "methods": charts.methods,
            "strategies": charts.strategies,
        }
        if "behaviour" in self.tables:
            drawings["behaviour"] = charts.behaviour
        return {name: partial(draw, self) for name, draw in drawings.items()}
