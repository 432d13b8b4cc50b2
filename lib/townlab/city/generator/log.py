"""A loyalty-card log: Huff choice, loyalty to a main store, and noisy habits.

No customer here maximises a reward, so the log is not made by the model that is tested on it.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from townlab.arrays import Floats
from townlab.city.city import City, coordinates
from townlab.city.generator.customers import draw_customers
from townlab.city.generator.habits import CLUSTERS, assign_clusters, draw_habits
from townlab.city.generator.limits import MAX_CUSTOMERS, MAX_TRIPS, MAX_WEEKS, check_count
from townlab.city.periods import Periods
from townlab.errors import InputError, check_limit
from townlab.settings import check_seed

DISTANCE_EXPONENT, AREA_EXPONENT, DISTANCE_FLOOR_KM = -2.4, 0.8, 0.25
FIRST_DAY = np.datetime64("2024-01-01T00:00:00", "s")  # a Monday
# How busy each hour is, from 8:00 to 17:00 and from 17:00 to 23:00.
DAY_HOURS, EVENING_HOURS = (4, 7, 10, 12, 12, 12, 13, 14, 15), (33, 26, 18, 12, 7, 4)
OPENING_HOUR = 8
GAP_SHAPE = 4.0  # gamma shape of the gaps between trips; 1 would be a memoryless shopper
BASKET_SIGMA = 0.88  # standard deviation of the log of one customer's baskets
BATCH_SIZE = 250_000  # trips, or pairs of customer and store, worked on at once


def add_log(city: City, *, customers: int = 1500, weeks: int = 26, seed: int = 0) -> City:
    """The city with generated trips to its own open stores, labelled as generated.

    A city's own customers are kept. Without any, `customers` are drawn from its population.
    """
    stores = city.need("stores", "a generated log")
    own = np.flatnonzero(stores["own"] & Periods.of(stores, None).open_today)
    if not len(own):
        raise InputError(f"None of {city.name}'s open stores is ours. Check `own` under [stores].")
    if city.transactions is not None and "transactions" not in city.generated:
        raise InputError(
            f"{city.name} has a real log, so it needs no generated one. "
            "To replace it, start from city.replace(transactions=None)."
        )
    check_log_size(customers if city.customers is None else len(city.customers), weeks)
    check_seed(seed)
    rng = np.random.default_rng(seed)
    homes = draw_customers(city, customers, rng) if city.customers is None else city.customers
    home_km, store_km = coordinates(homes) / 1000, coordinates(stores)[own] / 1000
    area_m2 = stores["floor_area_m2"].to_numpy()[own]

    nearest_km = np.maximum(KDTree(store_km).query(home_km)[0], DISTANCE_FLOOR_KM)
    income = homes["income"].to_numpy() if "income" in homes else None
    clusters = assign_clusters(nearest_km, income, rng)
    habits = draw_habits(clusters, rng)
    trips = (habits["trips_per_week"].to_numpy() * weeks + rng.random(len(homes))).astype(int)
    trips = np.maximum(trips, 1)

    customer = np.repeat(np.arange(len(homes), dtype=np.int32), trips)
    store, spend = np.empty_like(customer), np.empty(len(customer))
    time = np.empty(len(customer), dtype="datetime64[s]")
    starts, first_day = np.r_[0, np.cumsum(trips)], _first_monday(stores.iloc[own])
    batch = max(1, BATCH_SIZE // max(len(own), 2 * weeks))
    for first in range(0, len(homes), batch):
        some = slice(first, min(first + batch, len(homes)))
        rows = slice(starts[some.start], starts[some.stop])
        each = {name: np.repeat(habits[name].to_numpy()[some], trips[some]) for name in habits}
        probabilities = huff_probabilities(cdist(home_km[some], store_km), area_m2)
        store[rows] = own[_choose_stores(probabilities, trips[some], each["loyalty"], rng)]
        moments = _trip_moments(trips[some], weeks, rng)
        time[rows] = first_day + _clock_seconds(moments, each["weekend"], each["evening"])
        baskets = each["basket"] * rng.lognormal(0, BASKET_SIGMA, len(moments))
        spend[rows] = np.round(np.maximum(baskets, 0.5), 2)

    transactions = pd.DataFrame(
        {
            "customer": pd.Categorical.from_codes(customer, pd.Index(homes["id"].array)),
            "store": pd.Categorical.from_codes(store, pd.Index(stores["id"].array)),
            "time": time,
            "spend": spend,
        },
        copy=False,
    )
    added = ("customers", "transactions") if city.customers is None else ("transactions",)
    truth = {
        "distance_exponent": DISTANCE_EXPONENT,
        "area_exponent": AREA_EXPONENT,
        "distance_floor_km": DISTANCE_FLOOR_KM,
        "clusters": clusters,
        "cluster_names": [cluster.name for cluster in CLUSTERS],
    }
    return city.replace(
        customers=homes,
        transactions=transactions,
        generated=tuple(dict.fromkeys((*city.generated, *added))),
        truth={**city.truth, **truth},
    )


def check_log_size(customers: int, weeks: int) -> None:
    """Refuse a log that is empty or too large."""
    check_count("customers", customers, 1, MAX_CUSTOMERS)
    check_count("weeks", weeks, 1, MAX_WEEKS)
    trips = customers * weeks * sum(kind.share * kind.trips_per_week for kind in CLUSTERS)
    check_limit(trips, MAX_TRIPS, "trips", "Ask for fewer customers or weeks.")


def _first_monday(stores: pd.DataFrame) -> np.datetime64:
    """`FIRST_DAY`, or the first later Monday on which all these stores were open."""
    latest = max([pd.Timestamp(FIRST_DAY), *stores.get("opened", pd.Series()).dropna()])
    return np.datetime64(latest + pd.Timedelta(days=-latest.weekday() % 7), "s")


def huff_probabilities(distance_km: Floats, area_m2: Floats) -> Floats:
    """P(store) ∝ area^AREA_EXPONENT × distance^DISTANCE_EXPONENT, one row a customer."""
    distance_km = np.maximum(distance_km, DISTANCE_FLOOR_KM)
    attraction = area_m2**AREA_EXPONENT * distance_km**DISTANCE_EXPONENT
    return np.asarray(attraction / attraction.sum(axis=1, keepdims=True))


def _choose_stores(
    probabilities: Floats, trips: NDArray[np.int64], loyalty: Floats, rng: np.random.Generator
) -> NDArray[np.int64]:
    """A store for each trip: the customer's main one, or a fresh draw.

    The main store is drawn with the same probabilities, so each trip still follows the Huff model.
    """
    customers, stores = probabilities.shape
    customer = np.repeat(np.arange(customers), trips)
    loyal = rng.random(len(customer)) < loyalty
    draw = np.where(loyal, np.repeat(rng.random(customers), trips), rng.random(len(customer)))
    # Customer n's stores take up the interval from n to n + 1 of the cumulative sum.
    found = np.searchsorted(np.cumsum(probabilities), customer + draw)
    return np.asarray(np.clip(found - customer * stores, 0, stores - 1))


def _trip_moments(trips: NDArray[np.int64], weeks: int, rng: np.random.Generator) -> Floats:
    """The time of each trip, in weeks of shopping time. The gaps have a gamma distribution."""
    gaps = rng.standard_gamma(GAP_SHAPE, trips.sum())
    first = np.cumsum(trips) - trips
    elapsed = np.cumsum(gaps)
    # The log begins part of the way through each customer's first gap.
    opening = elapsed[first] - rng.random(len(trips)) * gaps[first]
    pace = weeks / np.add.reduceat(gaps, first)
    return np.asarray((elapsed - np.repeat(opening, trips)) * np.repeat(pace, trips))


def _clock_seconds(moments: Floats, weekend: Floats, evening: Floats) -> NDArray[np.int64]:
    """Convert a customer's shopping time to seconds since the first Monday.

    Shopping time leaves out the night. The share `weekend` of each week falls on Saturday and
    Sunday, and the share `evening` of each day after 17:00. The order of trips is kept.
    """
    week = np.floor(moments)
    part = moments - week
    days = np.where(part < 1 - weekend, 5 * part / (1 - weekend), 7 - 2 * (1 - part) / weekend)
    day = np.floor(days)
    part = days - day
    halves = np.where(part < 1 - evening, part / (1 - evening), 2 - (1 - part) / evening)
    busy = np.r_[
        0, np.divide(DAY_HOURS, sum(DAY_HOURS)), np.divide(EVENING_HOURS, sum(EVENING_HOURS))
    ]
    hour = np.interp(halves, np.cumsum(busy), OPENING_HOUR + np.arange(len(busy)))
    return np.asarray((7 * week + day).astype(np.int64) * 86_400 + (hour * 3600).astype(np.int64))
