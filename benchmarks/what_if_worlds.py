"""Generated cities whose shoppers do not follow Huff's model, with the truth about any new store.

In every city, stores have brands and unobserved qualities, households differ in spend and in their
taste for each store, and they return to their last store out of habit. `PROCESSES` adds more.
"""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

import townlab as tl
from townlab.city.city import coordinates

PROCESSES = ("offset power", "tastes differ", "trips from work", "nearest six", "nested by brand")
HOUSEHOLDS, LOGGED, WEEKS, TRIPS_A_WEEK = 20_000, 3000, 26, 1.5
OURS, MOST_NEW = 0, 5


@dataclass
class World:
    """`city` has the population, its spend and the stores. The methods add the evidence."""

    seed: int

    def __post_init__(self):
        self.rng = rng = np.random.default_rng([self.seed, 99])
        self.process = PROCESSES[self.seed % len(PROCESSES)]
        area = rng.uniform(80, 220)
        sizes = {"stores": int(area / rng.uniform(6, 10)), "rivals": int(area / rng.uniform(4, 7))}
        city = tl.generate_city(
            self.seed, area_km2=area, block_m=250, land=False, log=False, **sizes
        )
        people, stores = city.population, city.stores
        self.brand = np.where(stores["own"], OURS, rng.integers(1, 4, len(stores)))
        self.brand_effect = rng.normal(0, 0.25, 4)
        self.quality_sd = rng.uniform(0.1, 0.25)
        self.quality = rng.normal(0, self.quality_sd, len(stores))
        self.size, self.decay, self.habit = rng.uniform([0.4, 0.8, 0.3], [1.0, 1.25, 1.5])

        self.homes = tl.city.draw_customers(city, HOUSEHOLDS, rng)
        moved = coordinates(self.homes) + rng.normal(0, 60, (HOUSEHOLDS, 2))
        self.homes.geometry = gpd.points_from_xy(*moved.T, crs=city.crs)
        usual = people["income"].median()
        spend = 50 * people["count"] * (people["income"] / usual) ** 0.3
        self.basket = (self.homes["income"].to_numpy() / usual) ** 0.3 * rng.lognormal(
            0, 0.4, HOUSEHOLDS
        )
        # Up to a tenth of the stated spend goes to stores that are not listed.
        self.weight = self.basket / self.basket.sum() * spend.sum() * rng.uniform(0.9, 1)
        self.work = coordinates(city.pois)[rng.integers(len(city.pois), size=HOUSEHOLDS)]
        self.taste = rng.normal(0, 0.5, (HOUSEHOLDS, len(stores) + MOST_NEW))
        self.personal = rng.normal(0, 1, (6, HOUSEHOLDS, 1))
        named = stores.assign(brand=[f"chain {number}" for number in self.brand])
        self.city = city.replace(population=people.assign(spend=spend), stores=named)
        self.before = self.sales()

    def probabilities(self, xy=(), area_m2=(), quality=()):
        """Of each household's choice, before habit. The new stores come last."""
        stores = self.city.stores
        xy = np.vstack([coordinates(stores), np.reshape(xy, (-1, 2))])
        brand = np.r_[self.brand, np.full(len(area_m2), OURS)]
        log_area = np.log(np.r_[stores["floor_area_m2"], area_m2] / 2000)
        utility = self.size * log_area + self.brand_effect[brand] + np.r_[self.quality, quality]
        utility = utility + self.taste[:, : len(xy)]
        km = cdist(coordinates(self.homes), xy) / 1000
        match self.process:
            case "offset power":
                return softmax(utility - 3.2 * self.decay * np.log(0.7 + km), axis=1)
            case "tastes differ":
                utility += (
                    0.3 * self.personal[1] * log_area + 0.6 * self.personal[2:, :, 0].T[:, brand]
                )
                return softmax(utility - self.decay * np.exp(0.5 * self.personal[0]) * km, axis=1)
            case "trips from work":
                home, work = (
                    softmax(utility - 3 * self.decay * np.sqrt(away), axis=1)
                    for away in (km, cdist(self.work, xy) / 1000)
                )
                return 0.75 * home + 0.25 * work
            case "nearest six":
                is_far = km > np.partition(km, 5, axis=1)[:, 5:6]
                utility -= 1.5 * self.decay * np.log(0.3 + km) + 0.2 * log_area**2 + 50 * is_far
                return softmax(utility, axis=1)
        utility = (utility - 1.8 * self.decay * np.log(0.4 + km)) / 0.7
        nests = [logsumexp(utility, axis=1, b=brand == nest) for nest in range(4)]
        return softmax(utility - 0.3 * np.column_stack(nests)[:, brand], axis=1)

    def settled(self, probabilities):
        """Long-run shares, when the last store's odds are multiplied by e^habit."""
        shares = probabilities * (1 + np.expm1(self.habit) * probabilities)
        return shares / shares.sum(axis=1, keepdims=True)

    def sales(self, *new):
        return self.weight @ self.settled(self.probabilities(*new))

    def truth(self, xy, area_m2, quality):
        """What these new stores would sell, and our net gain."""
        after, own = self.sales(xy, area_m2, quality), self.brand == OURS
        sold = after[len(own) :].sum()
        return sold, sold + (after[: len(own)] - self.before)[own].sum()

    def with_totals(self, city, *, rivals=False):
        """Weekly sales, with an error of 3%."""
        rng = np.random.default_rng([self.seed, 1])
        sales = self.before * rng.lognormal(0, 0.03, len(self.before))
        known = (self.brand == OURS) | rivals
        return city.replace(stores=city.stores.assign(sales=np.where(known, sales, np.nan)))

    def with_log(self, city, *, rivals=False):
        """The trips of a sample of households. Without `rivals`, only those to our chain."""
        rng, trips = np.random.default_rng([self.seed, 2]), int(WEEKS * TRIPS_A_WEEK)
        probabilities, everyone = self.probabilities()[:LOGGED], np.arange(LOGGED)
        odds, store = self.settled(probabilities), np.empty((LOGGED, trips), int)
        for trip in range(trips):
            summed = odds.cumsum(axis=1)
            store[:, trip] = (summed < rng.random((LOGGED, 1)) * summed[:, -1:]).sum(axis=1)
            odds = probabilities.copy()
            odds[everyone, store[:, trip]] *= np.exp(self.habit)
        days = np.sort(rng.integers(7 * WEEKS, size=store.shape)).astype("timedelta64[D]")
        homes, customer = self.homes.iloc[:LOGGED], everyone.repeat(trips)
        log = {
            "customer": pd.Categorical.from_codes(customer, homes["id"].to_numpy()),
            "store": pd.Categorical.from_codes(store.ravel(), city.stores["id"].to_numpy()),
            "time": np.datetime64("2024-01-01T12:00:00") + days.ravel(),
            "spend": 60 * self.basket[customer] * rng.lognormal(0, 0.6, store.size),
        }
        kept = (self.brand[store.ravel()] == OURS) | rivals
        return city.replace(customers=homes, transactions=pd.DataFrame(log)[kept])
