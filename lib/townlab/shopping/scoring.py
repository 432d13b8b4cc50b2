"""One scorer for the learner and for every baseline."""

from dataclasses import dataclass

import numpy as np

from townlab.arrays import Floats
from townlab.shopping.behaviour import HABITS, Yardstick, replication
from townlab.shopping.clock import FOUR_WEEKS, WEEK
from townlab.shopping.history import History, Tally
from townlab.shopping.landscape import Landscape
from townlab.shopping.optimum import Routines
from townlab.shopping.pooling import too_few

_SHORT_NAMES = {"distance_km": "distance", "evening_share": "evening", "weekend_share": "weekend"}


def shares_of_optimal(earned: Floats, optimum: Floats) -> tuple[float, float]:
    """Everyone's reward over everyone's optimum, and the median customer's own ratio."""
    able = optimum > 0
    if not able.any():
        return np.nan, np.nan
    return float(earned.sum() / optimum.sum()), float(np.median(earned[able] / optimum[able]))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Measures a history against the optimum and, if there is one, the log."""

    landscape: Landscape
    optimum: Routines
    yardstick: Yardstick | None

    def last_four_weeks(self, history: History) -> dict[str, float]:
        """Reward is per customer and step. Shares of the optimum leave out the discount term."""
        tally = history.tally(self.landscape, FOUR_WEEKS)
        steps, trips = tally.weeks * WEEK, tally.trips.sum()
        total, median = shares_of_optimal(tally.plain_reward / steps, self.optimum.reward_per_step)
        measures = {
            "mean_reward": float(tally.reward.mean()) / steps,
            "share_of_optimal": total,
            "median_share_of_optimal": median,
            "trips_per_week": tally.trips.mean() / tally.weeks,
            "mean_trip_km": float(tally.km.sum() / trips) if trips else np.nan,
        }
        if too_few(int((tally.trips > 0).sum())):  # the others would tell where those few live
            return {**dict.fromkeys(measures, np.nan), "trips_per_week": measures["trips_per_week"]}
        return measures

    def likeness(self, tally: Tally) -> dict[str, float]:
        """Against the log: relative errors for everyone, worst errors in any cluster, and the
        share of clusters in the log's category."""
        if self.yardstick is None:
            return {}
        simulated = self.yardstick.simulated(self.landscape, tally)
        ratio = simulated.loc["all"] / self.yardstick.observed.loc["all"]
        rates = replication(self.yardstick.compare(simulated)).set_index("habit")
        rates = rates.reindex(HABITS).astype(float)  # no cluster may be large enough to compare
        replicated = {name: rates.at[habit, "replicated"] for habit, name in _SHORT_NAMES.items()}
        return {
            "trips_error": ratio["trips_per_week"] - 1,
            "distance_error": ratio["distance_km"] - 1,
            "worst_evening_error": rates.at["evening_share", "worst_error"],
            "worst_weekend_error": rates.at["weekend_share", "worst_error"],
            **{f"replicated_{name}": share for name, share in replicated.items()},
            "replicated": float(np.mean(list(replicated.values()))),
        }
