"""When a purchase log was being recorded, and when each store was open.

A log shows only trips, so both are inferred from its silences. A silence is a run of days with
significantly fewer trips than usual. docs/shopping.md states the rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Ints, Mask
from townlab.errors import some

type Dates = NDArray[np.datetime64]

ONE_DAY = np.timedelta64(1, "D")
DAY_BEGINS = np.timedelta64(4, "h")  # a purchase before then belongs to the evening before
NEGLIGIBLE = 0.01  # of the usual number of trips
MOST_STRAY = 0.1  # of all trips, at each end of the log
LEAST_GAP_DAYS = 4  # a shorter silence may be a holiday
LEAST_MISSING_TRIPS = 20
NEARBY_DAYS = 28
LEAST_CLOSED_DAYS = 7
LEAST_LOST_CUSTOMERS = 10
# Every silence of every store is tested, and a false closure would take a store out of the market.
# A store has only one first silence, and a false opening does little harm.
SIGNIFICANCE, OPENING_SIGNIFICANCE = 1e-6, 1e-3
MOST_NAMED = 20  # stores or dates in a note


@dataclass(frozen=True, eq=False)
class Periods:
    """A trip on a day that is not among `days` has a stray date, and the models leave it out."""

    days: Dates  # those on which the log was being recorded, in order
    open_on: Mask  # by those days and the city's stores
    open_today: Mask
    notes: tuple[str, ...]

    @classmethod
    def of(cls, stores: pd.DataFrame, log: pd.DataFrame | None, *, infer: bool = True) -> Self:
        """Unless `infer`, no day is missing, and only the stores' own dates count."""
        days, notes = np.empty(0, "datetime64[D]"), []
        if log is not None and len(log):
            day = day_of(log["time"].to_numpy())
            number = (day - day.min()).view(np.int64)
            daily = np.bincount(number)
            recorded = recorded_days(daily) if infer else np.ones(len(daily), dtype=bool)
            days, kept = day.min() + ONE_DAY * np.flatnonzero(recorded), recorded[number]
            notes = list(_log_notes(days, log["time"][~kept]))

        opened, closed = _given(stores, "opened"), _given(stores, "closed")
        today = np.append(days, np.datetime64("today")).max()
        # A comparison with a missing date is false.
        open_on = ~((days[:, None] < opened) | (days[:, None] > closed))
        open_today = ~((today < opened) | (today > closed))
        notes += _date_notes(stores["id"], opened, closed, days, today)
        if log is None or not len(days):
            return cls(days, open_on, open_today, tuple(notes))

        # By id, since a city's stores may have been replaced by fewer.
        row = pd.Index(stores["id"]).get_indexer(log["store"].cat.categories).astype(np.int32)
        store = row[log["store"].cat.codes.to_numpy()]
        kept &= store >= 0
        trips = pd.DataFrame(
            {
                "day": (recorded.cumsum() - 1).astype(np.int32)[number[kept]],
                "store": store[kept],
                "customer": log["customer"].cat.codes.to_numpy()[kept],
            }
        )
        visited = np.zeros(open_on.shape, dtype=bool)
        visited[trips["day"], trips["store"]] = True
        if (against := (visited & ~open_on).any(axis=0)).any():
            notes.append(
                f"The log has trips to {some(stores['id'][against], MOST_NAMED)} outside the dates "
                "under [stores]. A store counts as open on any day with a trip. Check the dates."
            )
        if infer:
            silent = _silent_stores(trips, visited, open_on)
            open_on &= ~silent
            if "closed" not in stores:  # with that column, an empty cell means open
                open_today &= ~silent[-1]
            notes += _silence_notes(stores["id"], days, silent, open_today)
        return cls(days, open_on | visited, open_today, tuple(notes))

    def rows(self, times: NDArray[Any]) -> Ints:
        """Each time's row in `days` and `open_on`, or −1 for a stray date."""
        number = (day_of(times) - self.days[0]).view(np.int64)
        row = np.full((self.days[-1] - self.days[0]).astype(int) + 2, -1, dtype=np.int32)
        row[(self.days - self.days[0]).view(np.int64)] = np.arange(len(self.days))
        return np.asarray(row[number.clip(-1, len(row) - 1)])


def day_of(times: NDArray[Any]) -> Dates:
    """The shopping day of each time."""
    return np.asarray((times - DAY_BEGINS).astype("datetime64[D]"))


def recorded_days(daily: Ints) -> Mask:
    """From the number of trips on each day: the days that are neither stray nor in a gap."""
    # The week around the median trip, so that empty years beside a stray date have no effect.
    weekly = np.convolve(daily, np.ones(7))[3:-3]
    negligible = NEGLIGIBLE / 7 * np.quantile(weekly, 0.5, weights=daily, method="inverted_cdf")
    start, end = _stray_days(daily, negligible), len(daily) - _stray_days(daily[::-1], negligible)
    recorded = np.zeros(len(daily), dtype=bool)
    recorded[start:end] = ~_gaps(daily[start:end], negligible)
    return recorded


def _stray_days(daily: Ints, negligible: float) -> int:
    """How many days at the start have a negligible rate of trips, up to a day with none."""
    shortfall = np.cumsum(negligible - daily)
    shortfall[(daily > 0) | (daily.cumsum() > MOST_STRAY * daily.sum())] = 0
    return int(shortfall.argmax()) + 1 if shortfall.max() > 0 else 0


def _gaps(daily: Ints, negligible: float) -> Mask:
    """Silent days on which many trips are expected, from the weeks around and the weekday."""
    weekday = np.arange(len(daily)) % 7
    weekday_factor = (7 * np.bincount(weekday, daily) / daily.sum())[weekday]
    gap = np.zeros(len(daily), dtype=bool)
    for start, end in _runs(daily <= negligible, LEAST_GAP_DAYS):
        nearby = np.r_[daily[max(start - NEARBY_DAYS, 0) : start], daily[end : end + NEARBY_DAYS]]
        expected = nearby.mean() * weekday_factor[start:end].sum()
        gap[start:end] = expected >= LEAST_MISSING_TRIPS * max(int(daily[start:end].sum()), 1)
    return gap


def _silent_stores(trips: pd.DataFrame, visited: Mask, listed: Mask) -> Mask:
    """By day and store: the silences that show a store was closed, though its dates say open."""
    silent = np.zeros(visited.shape, dtype=bool)
    daily = np.bincount(trips["day"], minlength=len(listed))
    by_store = trips.groupby("store")
    for store in np.flatnonzero(visited.any(axis=0)):
        silences = _runs(listed[:, store] & ~visited[:, store], LEAST_CLOSED_DAYS)
        if not silences:
            continue
        day, customer = (
            trips[key].to_numpy()[by_store.indices[store]] for key in ("day", "customer")
        )
        if len(np.unique(customer)) < LEAST_LOST_CUSTOMERS:
            continue
        # The longest first, so that a lone trip beside it is not taken for a reopening.
        for start, end in sorted(silences, key=lambda run: run[0] - run[1]):
            market = daily * (listed[:, store] & ~silent[:, store])
            missed = int(market[start:end].sum())
            before = _p_value(missed, market[:start][::-1], start - 1 - day, customer)
            after = _p_value(missed, market[end:], day - end, customer)
            level = SIGNIFICANCE if start else OPENING_SIGNIFICANCE
            silent[start:end, store] = min(before, after) < level
    return silent


def _p_value(missed: int, market: Ints, day: Ints, customer: Ints) -> float:
    """The probability that a store's customers all came beside a silence, and none during it.

    `missed` counts the whole log's trips during the silence, and `market` those on each day going
    away from it. `day` numbers the store's own trips in the same way. The test counts customers and
    not trips, because the trips of one customer are not independent.
    """
    days = int(np.searchsorted(market.cumsum(), missed)) + 1  # as busy as the silence was
    beside, customers = market[:days].sum(), len(np.unique(customer[(day >= 0) & (day < days)]))
    if customers < LEAST_LOST_CUSTOMERS or not missed:
        return 1.0
    return float((beside / (beside + missed)) ** customers)


def _runs(flags: Mask, shortest: int = 1) -> list[tuple[int, int]]:
    """The start and end of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [(start, end) for start, end in edges.tolist() if end - start >= shortest]


def _given(stores: pd.DataFrame, key: str) -> Dates:
    if key not in stores:
        return np.full(len(stores), "NaT", "datetime64[D]")
    return np.asarray(stores[key].to_numpy().astype("datetime64[D]"))


def _listed(parts: list[str]) -> str:
    more = f"; and {len(parts) - MOST_NAMED:,} more" if len(parts) > MOST_NAMED else ""
    return "; ".join(parts[:MOST_NAMED]) + more


def _log_notes(days: Dates, strays: pd.Series) -> Iterator[str]:
    if len(strays):
        dates = np.unique(strays.to_numpy().astype("datetime64[D]"))
        yield (
            f"The log runs from {days[0]} to {days[-1]}. {len(strays):,} trips with stray dates "
            f"are left out: {some(dates)}."
        )
    breaks = np.flatnonzero(np.diff(days) > ONE_DAY)
    if gaps := [f"{days[at] + ONE_DAY} to {days[at + 1] - ONE_DAY}" for at in breaks]:
        yield f"The log has gaps, which do not count as time without shopping: {_listed(gaps)}."


def _date_notes(
    ids: pd.Series, opened: Dates, closed: Dates, days: Dates, today: np.datetime64
) -> Iterator[str]:
    """The dates that matter: those since the log began, and those that keep a store shut today."""
    begins = days[0] if len(days) else today
    kinds = {
        "Opened since the log began": (opened, (opened > begins) & (opened <= today)),
        "Not open yet, and left out of today's market": (opened, opened > today),
        "Closed, and left out of today's market": (closed, closed < today),
    }
    for what, (dates, rows) in kinds.items():
        if parts := [f"{one} ({day})" for one, day in zip(ids[rows], dates[rows], strict=True)]:
            yield f"{what}: {_listed(parts)}."


def _silence_notes(ids: pd.Series, days: Dates, silent: Mask, open_today: Mask) -> Iterator[str]:
    parts = []
    for store in np.flatnonzero(silent.any(axis=0)):
        shut = silent[:, store].copy()
        shut[1:-1] |= shut[:-2] & shut[2:]  # a lone day of trips
        for start, end in _runs(shut):
            if start == 0 and end < len(days):
                what = f"opened on {days[end]}"
            elif start and end == len(days) and not open_today[store]:
                what = f"closed after {days[start - 1]}, and is left out of today's market"
            else:
                what = f"was closed from {days[start]} to {days[end - 1]}"
            parts.append(f"{ids.iloc[store]} {what}")
    if parts:
        yield (
            f"Judging by the log, {_listed(parts)}. "
            "To give the true dates, name the columns opened and closed under [stores]."
        )
