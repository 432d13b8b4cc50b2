"""The customer typology: k-means on five attributes, and each cluster's habits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from townlab.arrays import Floats, Ints
from townlab.privacy import LEAST_PEOPLE
from townlab.shopping.data.calendar import DAY, IS_EVENING, IS_OPEN, IS_WEEKEND, WEEK
from townlab.shopping.data.log import TripLog
from townlab.shopping.data.tables import ATTRIBUTES, HABIT_COLUMNS

BASKETS = 500  # kept for each cluster and time of day, at evenly spaced ranks
MOST_CLUSTERED = 20_000  # customers; the rest join the nearest centre
MOST_BASKETS_READ = 1_000_000

# The paper's clusters as low, medium or high in each attribute, read from its Tables 1 and 2.
PAPER_CLUSTERS = {
    "Frequent store explorers": (0, 1, 0, 0, 0),
    "High-spending weekend shoppers": (0, 0, 0, 1, -1),
    "Near evening shoppers": (0, 0, -1, 0, 1),
    "High income shoppers": (1, 0, 0, 0, 0),
    "Weekday day shoppers": (0, 0, -1, -1, -1),
    "Far infrequent shoppers": (0, -1, 1, -1, -1),
    "Minimal engagement shoppers": (0, -1, 1, 0, 0),
}
_WORDS = (
    ("low income", "high income"),
    ("infrequent", "frequent"),
    ("near", "far"),
    ("weekday", "weekend"),
    ("daytime", "evening"),
)


def log_transformed(attributes: Floats) -> Floats:
    """Logarithms of the three skewed attributes, so that outliers do not form a cluster."""
    skewed = np.maximum(attributes[:, :3], 0) + np.array([1.0, 0.01, 0.25])
    return np.column_stack([np.log(skewed), attributes[:, 3:]])


@dataclass(frozen=True, eq=False)
class Typology:
    """Facts about clusters only, so it can be shared without any customer's record."""

    mean: Floats  # of the log-transformed attributes
    spread: Floats
    centres: Floats  # in standard scores
    profiles: Floats  # each cluster's mean attributes, in their own units
    shares: Floats
    rates: Floats  # trips per customer, by cluster and slot of the week
    baskets: Floats  # spends to draw from, by cluster and time of day

    @classmethod
    def fit(cls, attributes: Floats, log: TripLog, clusters: int = 7) -> Self:
        """Cluster the customers of a log. There are fewer clusters if they would be too small."""
        values = log_transformed(attributes)
        mean, spread = values.mean(axis=0), _spread(values)
        scores = (values - mean) / spread
        centres = _numbered(_k_means(scores, clusters))
        cluster = cdist(scores, centres).argmin(axis=1)
        sizes = np.bincount(cluster, minlength=len(centres))
        profiles = np.array([attributes[cluster == each].mean(0) for each in range(len(centres))])
        cell = cluster.astype(np.int32)[log.customer] * WEEK + log.step % WEEK
        trips = np.bincount(cell, minlength=len(centres) * WEEK).reshape(-1, WEEK)
        rates = trips / np.maximum(log.observed_slots(cluster, len(centres)), 1)
        baskets = _baskets(cell, log, len(centres))
        return cls(mean, spread, centres, profiles, sizes / sizes.sum(), rates, baskets)

    @classmethod
    def assumed(cls, income: Floats, nearest_km: Floats) -> Self:
        """One cluster for a city with no log: 1.5 trips a week, in any slot alike.

        Baskets are log-normal with the Complete Journey data's mean, 29.49, and median, 17.50.
        """
        habits = [1.5, IS_WEEKEND[IS_OPEN].mean(), IS_EVENING[IS_OPEN].mean()]
        attributes = np.column_stack(
            np.broadcast_arrays(income, habits[0], nearest_km, *habits[1:])
        )
        values = log_transformed(attributes)
        ranks = ndtri((np.arange(BASKETS) + 0.5) / BASKETS)
        baskets = 17.50 * np.exp(np.sqrt(2 * np.log(29.49 / 17.50)) * ranks)
        return cls(
            mean=values.mean(axis=0),
            spread=_spread(values),
            centres=np.zeros((1, len(ATTRIBUTES))),
            profiles=attributes.mean(axis=0, keepdims=True),
            shares=np.ones(1),
            rates=habits[0] * IS_OPEN[None] / IS_OPEN.sum(),
            baskets=np.tile(baskets.astype(np.float32), (1, 3, 1)),
        )

    def __len__(self) -> int:
        return len(self.centres)

    def scores(self, attributes: Floats) -> Floats:
        """Attributes as standard scores."""
        return (log_transformed(attributes) - self.mean) / self.spread

    def assign(self, attributes: Floats) -> Ints:
        """The cluster with the nearest centre."""
        return np.asarray(cdist(self.scores(attributes), self.centres).argmin(axis=1))

    def guess(self, income: Floats, nearest_km: Floats, uniform: Floats) -> tuple[Floats, Ints]:
        """Attributes and a cluster for people with no trips on record.

        A cluster is drawn by its size and by how well income and distance fit it, and the person
        gets its mean habits. `uniform` is one random number for each.
        """
        attributes = np.ones((len(income), len(ATTRIBUTES)))
        attributes[:, 0], attributes[:, 2] = income, nearest_km
        centres = self.centres[:, [0, 2]]
        within = np.sqrt(np.maximum(1 - self.shares @ centres**2, 0.1))  # the unexplained spread
        misfit = cdist(self.scores(attributes)[:, [0, 2]] / within, centres / within, "sqeuclidean")
        odds = (self.shares * np.exp((misfit.min(axis=1, keepdims=True) - misfit) / 2)).cumsum(1)
        cluster = (odds < uniform[:, None] * odds[:, -1:]).sum(axis=1)
        attributes[:, HABIT_COLUMNS] = self.profiles[cluster][:, HABIT_COLUMNS]
        return attributes, cluster

    @cached_property
    def mean_baskets(self) -> Floats:
        """By cluster and time of day."""
        return np.asarray(self.baskets.mean(axis=2))

    @property
    def names(self) -> list[str]:
        """Each cluster's two most marked traits, such as "near, evening"."""
        names = []
        for centre in self.centres:
            marked = [each for each in np.argsort(-np.abs(centre))[:2] if abs(centre[each]) > 0.5]
            names.append(", ".join(_WORDS[each][int(centre[each] > 0)] for each in marked))
        return [name or "typical" for name in names]

    def table(self) -> pd.DataFrame:
        """One row a cluster: its name, size, mean attributes and mean basket."""
        by_time = self.rates.reshape(len(self), -1, DAY).sum(axis=1)[:, :3]
        return pd.DataFrame(
            {
                "cluster": np.arange(len(self)),
                "name": self.names,
                "share": self.shares,
                **dict(zip(ATTRIBUTES, self.profiles.T, strict=True)),
                "mean_spend": np.average(self.mean_baskets, axis=1, weights=by_time),
            }
        )


def stratified_sample(cluster: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Rows in rising order, with each cluster's share kept by largest remainders."""
    if count >= len(cluster):
        return np.arange(len(cluster))
    due = np.bincount(cluster) * count / len(cluster)
    quota = due.astype(int)
    quota[np.argsort(quota - due, kind="stable")[: count - quota.sum()]] += 1
    drawn = [rng.permutation(np.flatnonzero(cluster == each))[:n] for each, n in enumerate(quota)]
    return np.sort(np.concatenate(drawn))


def _spread(values: Floats) -> Floats:
    spread = values.std(axis=0)
    return np.where(spread > 1e-6, spread, 1.0)  # a constant attribute then scores 0


def _k_means(scores: Floats, clusters: int) -> Floats:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    # The seed is fixed, so that a cluster means the same in every replicate.
    sample = np.random.default_rng(0).permutation(scores)[:MOST_CLUSTERED]
    clusters = min(clusters, len(np.unique(sample.round(6), axis=0)))
    with threadpool_limits(1, user_api="openmp"):  # threads would add up in any order
        fit = KMeans(clusters, n_init=10, random_state=0).fit(sample)
        # A cluster's means are shared, so a cluster of a few people is merged into the others.
        while (
            clusters > 1
            and (sizes := np.bincount(fit.labels_, None, clusters)).min() < LEAST_PEOPLE
        ):
            clusters, others = clusters - 1, np.delete(fit.cluster_centers_, sizes.argmin(), axis=0)
            fit = KMeans(clusters, init=others, n_init=1, tol=0).fit(sample)
    return np.asarray(fit.cluster_centers_)


def _numbered(centres: Floats) -> Floats:
    """Seven clusters take the numbers of the paper's that they most resemble."""
    if len(centres) != len(PAPER_CLUSTERS):
        return centres[np.argsort(-centres[:, 1])]  # the most frequent first
    from scipy.optimize import linear_sum_assignment

    misfit = cdist(list(PAPER_CLUSTERS.values()), centres, "sqeuclidean")
    return np.asarray(centres[linear_sum_assignment(misfit)[1]])


def _baskets(cell: Ints, log: TripLog, clusters: int) -> Floats:
    """Spends at evenly spaced ranks. A time of day with few customers uses those of all times."""
    ranks = (np.arange(BASKETS) + 0.5) / BASKETS
    baskets = np.empty((clusters, 3, BASKETS), dtype=np.float32)
    for cluster in range(clusters):
        rows = np.flatnonzero(cell // WEEK == cluster)
        rows = rows[:: 1 + len(rows) // MOST_BASKETS_READ]
        for time in range(3):
            then = rows[cell[rows] % DAY == time]
            people = np.count_nonzero(np.diff(log.customer[then], prepend=-1))
            spends = np.sort(log.spend[then if people >= LEAST_PEOPLE else rows])
            baskets[cluster, time] = spends[(ranks * len(spends)).astype(int)]
    return baskets
