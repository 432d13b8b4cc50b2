"""How like the log the simulated customers are, cluster by cluster (the paper's Table 2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from townlab.arrays import Floats, Ints
from townlab.privacy import LEAST_PEOPLE
from townlab.shopping.history import Tally
from townlab.shopping.landscape import Landscape
from townlab.shopping.log import TripLog
from townlab.shopping.pooling import shown_groups
from townlab.shopping.setting_up import Evidence

# The paper's three, and the one that it left out.
HABITS = ("distance_km", "evening_share", "weekend_share", "trips_per_week")


def habits(
    cluster: Ints, weeks: float | Floats, trips: Ints, weekend: Ints, evening: Ints, km: Floats
) -> pd.DataFrame:
    """`HABITS` by cluster and, in the row "all", for everyone, from each customer's totals.

    `weeks` is how long each customer was observed.
    """
    columns = {"weeks": weeks, "trips": trips, "weekend": weekend, "evening": evening, "km": km}
    totals = pd.DataFrame(columns).groupby(cluster).sum()
    totals.loc["all"] = totals.sum()
    ratios = [totals[name] / totals["trips"] for name in ("km", "evening", "weekend")]
    return pd.concat([*ratios, totals["trips"] / totals["weeks"]], axis=1, keys=HABITS)


def pooled(table: pd.DataFrame, cluster: Ints, trips: Ints) -> pd.DataFrame:
    """`habits`, without the rows that rest on the trips of too few customers."""
    shoppers = pd.Series(trips > 0).groupby(cluster).sum().to_numpy()
    return table[np.append(shown_groups(shoppers), shoppers.sum() >= LEAST_PEOPLE)]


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
    presence: pd.Series  # by customer's id: the share of those weeks in which they were observed

    @classmethod
    def of(cls, evidence: Evidence, landscape: Landscape) -> Self | None:
        """Without held-out weeks, the comparison is with the training weeks, as in the paper.

        None if too few customers shopped in the weeks to compare with.
        """
        customers = evidence.customers
        same = customers is landscape.customers
        km = landscape.km if same else landscape.travel.km(customers, evidence.stores)

        def measured(log: TripLog) -> pd.DataFrame:
            travelled = np.bincount(log.customer, km[log.customer, log.store], len(customers))
            return habits(customers.cluster, log.observed_weeks, *log.counts(), travelled)

        later = evidence.training if evidence.held_out is None else evidence.held_out
        observed = pooled(measured(later), customers.cluster, later.counts()[0])
        presence = pd.Series(later.observed_weeks / later.weeks, customers.ids)
        return cls(measured(evidence.training), observed, presence) if len(observed) else None

    def simulated(self, landscape: Landscape, tally: Tally) -> pd.DataFrame:
        """A simulation's `habits`, in which each customer counts as much as they do in the log.

        Where too few shopped, only the rate is given.
        """
        cluster = landscape.customers.cluster
        weight = self.presence.reindex(landscape.customers.ids, fill_value=1.0).to_numpy()
        totals = tally.weeks, tally.trips, tally.weekend, tally.evening, tally.km
        table = habits(cluster, *(weight * total for total in totals))
        shown = pooled(table, cluster, weight * tally.trips).reindex(table.index)
        return shown.assign(trips_per_week=table["trips_per_week"])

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
