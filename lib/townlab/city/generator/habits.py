"""Seven kinds of shopper, and each customer's own version of their kind's habits.

The names, and which kinds are low, medium or high in distance, evening and weekend shopping,
follow Tables 1 and 2 of the store choice paper. The paper gives no numbers: these are ours.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from townlab.city.generator.sampling import Floats


class Cluster(NamedTuple):
    name: str
    share: float  # of all customers
    trips_per_week: float
    evening: float  # share of trips from 17:00
    weekend: float  # share of trips on Saturday and Sunday
    loyalty: float  # chance of going to the main store without weighing the others
    basket: float  # median spend


CLUSTERS = (
    Cluster("Frequent store explorers", 0.12, 3.6, 0.37, 0.29, 0.25, 12.5),
    Cluster("High-spending weekend shoppers", 0.15, 1.1, 0.13, 0.76, 0.66, 39.0),
    Cluster("Near evening shoppers", 0.17, 1.7, 0.80, 0.28, 0.62, 15.5),
    Cluster("High income shoppers", 0.13, 1.4, 0.37, 0.31, 0.64, 26.0),
    Cluster("Weekday day shoppers", 0.19, 1.8, 0.11, 0.08, 0.62, 17.0),
    Cluster("Far infrequent shoppers", 0.13, 0.8, 0.09, 0.07, 0.70, 25.0),
    Cluster("Minimal engagement shoppers", 0.11, 0.5, 0.40, 0.37, 0.70, 11.0),
)
HIGH_INCOME, FAR, NEAR, MIDDLING = (3,), (5, 6), (2, 4), (0, 1)


def assign_clusters(
    nearest_km: Floats, income: Floats | None, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each customer's cluster. Homes and incomes are given, so the cluster has to fit them.

    The farthest from a store are the two far kinds, the richest of the rest have high incomes,
    and the nearest of those left are the two near kinds. Noise blurs each border.
    """
    count = len(nearest_km)
    shares = np.array([cluster.share for cluster in CLUSTERS])
    remoteness = np.log(nearest_km) + rng.normal(0, 0.1, count)
    wealth = pd.Series(np.zeros(count) if income is None else income).rank(pct=True).to_numpy()
    wealth = wealth + rng.normal(0, 0.02, count)
    clusters = np.full(count, -1)
    for kinds, fit in ((FAR, remoteness), (HIGH_INCOME, wealth), (NEAR, -remoteness)):
        free = np.flatnonzero(clusters < 0)
        best = free[np.argsort(-fit[free])[: round(count * shares[list(kinds)].sum())]]
        clusters[best] = _one_of(kinds, shares, len(best), rng)
    clusters[clusters < 0] = _one_of(MIDDLING, shares, int((clusters < 0).sum()), rng)
    return clusters


def _one_of(
    kinds: tuple[int, ...], shares: Floats, count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    chances = shares[list(kinds)]
    return rng.choice(kinds, count, p=chances / chances.sum())


def draw_habits(clusters: NDArray[np.int64], rng: np.random.Generator) -> pd.DataFrame:
    """One row a customer: their cluster's habits, each shifted a little."""
    habits = pd.DataFrame(CLUSTERS).drop(columns=["name", "share"]).iloc[clusters]
    count = len(clusters)
    habits["trips_per_week"] *= rng.lognormal(0, 0.16, count)
    habits["basket"] *= rng.lognormal(0, 0.35, count)
    for share, spread in (("evening", 0.25), ("weekend", 0.25), ("loyalty", 0.6)):
        habits[share] = expit(logit(habits[share].to_numpy()) + rng.normal(0, spread, count))
    return habits.reset_index(drop=True)
