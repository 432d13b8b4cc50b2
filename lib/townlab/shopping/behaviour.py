"""How like the log the simulated customers are, cluster by cluster (the paper's Table 2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from townlab.arrays import Floats, Ints
from townlab.shopping.history import Tally
from townlab.shopping.landscape import Landscape
from townlab.shopping.log import TripLog
from townlab.shopping.setting_up import Evidence

# The paper's three, and the one that it left out.
HABITS = ("distance_km", "evening_share", "weekend_share", "trips_per_week")


def habits(
    cluster: Ints, weeks: float, trips: Ints, weekend: Ints, evening: Ints, km: Floats
) -> pd.DataFrame:
    """`HABITS` by cluster and, in the row "all", for everyone, from each customer's totals."""
    columns = {"people": 1, "trips": trips, "weekend": weekend, "evening": evening, "km": km}
    totals = pd.DataFrame(columns).groupby(cluster).sum()
    totals.loc["all"] = totals.sum()
    ratios = [totals[name] / totals["trips"] for name in ("km", "evening", "weekend")]
    return pd.concat([*ratios, totals["trips"] / totals["people"] / weeks], axis=1, keys=HABITS)


def simulated_habits(landscape: Landscape, tally: Tally) -> pd.DataFrame:
    """The `habits` of a simulation's tally."""
    totals = tally.trips, tally.weekend, tally.evening, tally.km
    return habits(landscape.customers.cluster, tally.weeks, *totals)


def categories(values: pd.Series, training: pd.Series) -> pd.Series:
    """Low or high is over half a standard deviation from the mean of the training clusters."""
    apart, margin = values - training.mean(), training.std(ddof=0) / 2
    cases = [values.isna(), apart < -margin, apart > margin]
    return pd.Series(np.select(cases, ["no trips", "low", "high"], "medium"), values.index)


@dataclass(frozen=True, eq=False)
class Yardstick:
    """The sampled customers' habits in the training weeks, and in the weeks to compare with."""

    training: pd.DataFrame
    observed: pd.DataFrame

    @classmethod
    def of(cls, evidence: Evidence, landscape: Landscape) -> Self:
        """Without held-out weeks, the comparison is with the training weeks, as in the paper."""
        customers = evidence.customers
        same = customers is landscape.customers
        km = landscape.km if same else landscape.travel.km(customers, evidence.stores)

        def measured(log: TripLog) -> pd.DataFrame:
            travelled = np.bincount(log.customer, km[log.customer, log.store], len(customers))
            return habits(customers.cluster, log.weeks, *log.counts(len(customers)), travelled)

        training = measured(evidence.training)
        return cls(training, training if evidence.held_out is None else measured(evidence.held_out))

    def compare(self, simulated: pd.DataFrame) -> pd.DataFrame:
        """One row for each habit and cluster: both values, the error, and both categories."""
        observed, training = self.observed.drop("all"), self.training.drop("all")
        simulated = simulated.reindex(observed.index)
        parts = {
            habit: pd.DataFrame(
                {
                    "log": observed[habit],
                    "simulated": simulated[habit],
                    "error": simulated[habit] - observed[habit],
                    "log_category": categories(observed[habit], training[habit]),
                    "simulated_category": categories(simulated[habit], training[habit]),
                }
            )
            for habit in HABITS
        }
        table = pd.concat(parts, names=["habit", "cluster"]).reset_index()
        return table.astype({"cluster": int})


def replication(behaviour: pd.DataFrame) -> pd.DataFrame:
    """By habit: the share of clusters in the log's category, and the size of the errors."""
    scored = behaviour.assign(
        matched=behaviour["log_category"] == behaviour["simulated_category"],
        medium=behaviour["log_category"] == "medium",
        size=behaviour["error"].abs(),
    )
    return (
        scored.groupby("habit", sort=False)
        .agg(
            replicated=("matched", "mean"),
            always_medium=("medium", "mean"),
            mean_error=("size", "mean"),
            worst_error=("size", "max"),
        )
        .reset_index()
    )
