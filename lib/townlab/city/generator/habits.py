"""Seven kinds of shopper, and each customer's own version of their kind's habits.

The names, and which kinds are low, medium or high in distance, evening and weekend shopping,
follow Tables 1 and 2 of the store choice paper. The paper gives no numbers: these are ours.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from townlab.arrays import Floats


class Cluster(NamedTuple):
    name: str
    share: float  # of all customers
    trips_per_week: float
    evening: float  # share of trips from 17:00
    weekend: float  # share of trips on Saturday and Sunday
    loyalty: float  # probability of going to the main store without comparing the others
    basket: float  # median spend


CLUSTERS = (
    Cluster("Frequent store explorers", 0.12, 3.6, 0.39, 0.31, 0.25, 12.5),
    Cluster("High-spending weekend shoppers", 0.15, 1.1, 0.13, 0.80, 0.63, 38.0),
    Cluster("Near evening shoppers", 0.17, 1.7, 0.83, 0.29, 0.58, 15.5),
    Cluster("High income shoppers", 0.14, 1.4, 0.39, 0.32, 0.61, 25.0),
    Cluster("Weekday day shoppers", 0.19, 1.8, 0.11, 0.08, 0.58, 17.0),
    Cluster("Far infrequent shoppers", 0.12, 0.8, 0.06, 0.05, 0.68, 25.0),
    Cluster("Minimal engagement shoppers", 0.11, 0.5, 0.41, 0.38, 0.68, 11.0),
)
EXPLORERS, WEEKEND, EVENING, HIGH_INCOME, WEEKDAY, INFREQUENT, MINIMAL = range(7)


def assign_clusters(
    nearest_km: Floats, income: Floats | None, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each customer's cluster. Homes and incomes are given, so the cluster has to fit them.

    The richest have high incomes. Of the rest, the farthest from a store are the two far kinds
    and the nearest are the two near kinds. Noise makes the clusters overlap.
    """
    count = len(nearest_km)

    def rank(values: Floats, sigma: float) -> Floats:
        return np.asarray(pd.Series(values).rank(pct=True) + rng.normal(0, sigma, count))

    def best(fit: Floats, among: NDArray[np.int64], *kinds: int) -> NDArray[np.int64]:
        wanted = round(count * sum(CLUSTERS[kind].share for kind in kinds))
        return among[np.argsort(-fit[among])[:wanted]]

    remoteness = rank(nearest_km, 0.04)
    wealth = rank(np.zeros(count) if income is None else income, 0.02)
    clusters = np.full(count, EXPLORERS)
    # In the paper high-income shoppers travel a medium distance, wherever they live.
    well_off = wealth - 0.35 * abs(remoteness - 0.55)
    clusters[best(well_off, np.arange(count), HIGH_INCOME)] = HIGH_INCOME
    far = best(remoteness, np.flatnonzero(clusters == EXPLORERS), INFREQUENT, MINIMAL)
    clusters[far] = MINIMAL
    clusters[best(wealth + rng.normal(0, 0.15, count), far, INFREQUENT)] = INFREQUENT
    near = best(-remoteness, np.flatnonzero(clusters == EXPLORERS), EVENING, WEEKDAY)
    clusters[near] = WEEKDAY
    clusters[best(rng.random(count), near, EVENING)] = EVENING
    clusters[best(rng.random(count), np.flatnonzero(clusters == EXPLORERS), WEEKEND)] = WEEKEND
    return clusters


def draw_habits(clusters: NDArray[np.int64], rng: np.random.Generator) -> pd.DataFrame:
    """One row a customer: their cluster's habits, each shifted a little."""
    habits = pd.DataFrame(CLUSTERS).drop(columns=["name", "share"]).iloc[clusters]
    count = len(clusters)
    habits["trips_per_week"] *= rng.lognormal(0, 0.16, count)
    habits["basket"] *= rng.lognormal(0, 0.35, count)
    for share, sigma in (("evening", 0.25), ("weekend", 0.25), ("loyalty", 0.6)):
        habits[share] = expit(logit(habits[share].to_numpy()) + rng.normal(0, sigma, count))
    return habits.reset_index(drop=True)
