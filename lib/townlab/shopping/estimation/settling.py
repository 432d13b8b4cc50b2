"""Settled habits: for people whom the log does not know, and after the stores change."""

import numpy as np

from townlab.arrays import Floats, Ints, blocks
from townlab.shopping.data.calendar import WEEK
from townlab.shopping.data.random_numbers import Keys, Use, draw_columns, uniforms_for
from townlab.shopping.data.tables import Customers, Stores
from townlab.shopping.data.typology import Typology
from townlab.shopping.estimation.habits import NO_STORE, REMEMBERED, Habits, normalised
from townlab.shopping.estimation.signals import Signals
from townlab.shopping.estimation.where import Sources, StoreChoice

SETTLING_WEEKS, LEAST_TRIPS, MOST_TRIPS = 26, 8, 40


def settled_habits(
    people: Customers,
    typology: Typology,
    stores: Stores,
    shares: Floats,
    signals: Signals,
    where: StoreChoice,
    seed: int,
) -> Habits:
    """The habits after half a year of trips before step 0, at the people's usual pace and times."""
    habits = Habits.empty(len(people))
    trips = np.clip(people.trips_per_week * SETTLING_WEEKS, LEAST_TRIPS, MOST_TRIPS)
    week_passed = normalised(typology.rates).cumsum(axis=1)[:, :-2]
    basket = typology.mean_baskets.mean(axis=1)[people.cluster]
    phase = uniforms_for(people.keys, seed, Use.LAST_TRIP)
    for rows in blocks(len(people), len(stores) // 4):
        block = np.arange(len(people))[rows]
        for ago in range(int(trips.max()) - 1, -1, -1):
            who = block[ago < trips[block]]
            jitter = uniforms_for(people.keys[who], seed, Use.SETTLING_TIME, ago)
            week, part = np.divmod(
                -(ago + (phase[who] + jitter) / 2) / people.trips_per_week[who], 1
            )
            slot = (week_passed[people.cluster[who]] < part[:, None]).sum(axis=1)
            step = week.astype(np.int64) * WEEK + slot
            probabilities = where.probabilities(Sources.of(habits, who, step, shares, signals))
            draw = seed, Use.SETTLING_STORE, ago
            store = draw_columns(probabilities, people.keys[who], stores.keys, *draw)
            habits.remember_store(who, step, store)
            habits.remember_time(who, step, basket[who])
    return habits


def resettle(
    habits: Habits,
    keys: tuple[Keys, Keys],
    before: Floats,
    after: Floats,
    signals: Signals,
    seed: int,
    step: int,
) -> None:
    """Change habits to what they would be had the long-run shares always been those `after`.

    Each remembered store was once drawn from the shares `before`. It stays with probability
    min(1, after / before), and otherwise gives its place to a store whose share rose. This is the
    least change that turns draws from the one into draws from the other (a maximal coupling).
    `keys` are the customers' and the stores'.
    """
    customer_keys, store_keys = keys
    for rows in blocks(len(habits), after.shape[1]):
        block = np.arange(len(habits))[rows]
        old = np.pad(before[rows], ((0, 0), (0, after.shape[1] - before.shape[1])))
        old, new = (normalised(each * signals.popularity) for each in (old, after[rows]))
        gain, remembered = np.maximum(new - old, 0) + 1e-9 * new, habits.stores[rows].copy()
        for place, store in enumerate(remembered.T):
            # Each change of the stores has its own numbers, even within one step.
            salted = customer_keys[rows] ^ np.bitwise_xor.reduce(store_keys[new[0] > 0])
            draw = seed, Use.RESETTLE, step * REMEMBERED + place
            was, now = (each[np.arange(len(block)), store] for each in (old, new))
            moves = (store != NO_STORE) & (uniforms_for(salted, *draw) * was >= now)
            odds = gain[moves]
            if signals.similarity is not None:
                odds = odds * signals.similarity[store[moves]]
            habits.stores[block[moves], place] = draw_columns(
                odds, salted[moves], store_keys, *draw
            )
    _merge_repeats(habits)


def _merge_repeats(habits: Habits) -> None:
    """Give each remembered store one place."""
    for place in range(1, REMEMBERED):
        store: Ints = habits.stores[:, [place]]
        who, first = np.nonzero((habits.stores[:, :place] == store) & (store != NO_STORE))
        habits.memory[who, :, first] += habits.memory[who, :, place]
        habits.memory[who, :, place], habits.stores[who, place] = 0, NO_STORE
