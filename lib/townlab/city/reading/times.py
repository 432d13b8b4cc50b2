"""From timestamps in any usual spelling to the city's local time."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from townlab.arrays import Mask
from townlab.city.reading.findings import Findings, cells
from townlab.city.reading.marks import MISSING
from townlab.city.reading.spec import Transactions
from townlab.city.reading.tables import Table
from townlab.city.reading.values import distinct
from townlab.errors import InputError

EPOCH = datetime(1970, 1, 1)
HOUR_S, DAY_S = 3600, 86_400
MOST_AT_MIDNIGHT = 0.01  # of a log's rows; more than that would distort the evening's share
BATCH_ROWS = 1_000_000
LATEST_S = 200 * 365 * DAY_S
SPREADSHEET_EPOCH_DAYS = 25_569  # 1970, counted from a spreadsheet's day 0
PARTS = (
    r"(?i)^\s*(?P<date>.*?)(?:(?:[\s,]+|T)(?P<hours>\d{1,2}:\d\d(?::\d\d)?)(?:[.,]\d+)?"
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?)?\s*$"
)

type Seconds = NDArray[np.float64]


def local_times(table: Table, key: str, spec: Transactions, findings: Findings) -> pd.Series:
    """A time with no offset is local already. One with an offset moves to `timezone`."""
    column, place = table.frame[key], table.place(key)
    if spec.date:
        days = table.frame["date"].astype("str").str.replace("[ T]00:00:00$", "", regex=True)
        column = days + " " + column.astype("str")
    seconds, offset = _read(column, place, spec.day_first)
    unread = ~((seconds >= 0) & (seconds < LATEST_S))
    if unread.any():
        raise InputError(
            f"{place}, {cells(column[unread])}: not a date and time. Write 2020-04-03 17:30."
        )
    aware = np.zeros(0, bool) if offset is None else ~np.isnan(offset)
    bare = seconds % DAY_S == 0  # a date that was stored as a time in UTC is midnight there
    if offset is not None and aware.any():
        if spec.timezone:
            moments = pd.DatetimeIndex((seconds[aware] - offset[aware]).astype("datetime64[s]"))
            local = moments.tz_localize("UTC").tz_convert(spec.timezone).tz_localize(None)
            seconds[aware] = local.asi8
        # One place's offsets differ by an hour at most, and UTC says nothing of where they are.
        elif not offset[aware].any() or np.ptp(offset[aware]) > HOUR_S:
            raise InputError(
                f"{place}, {cells(column[aware])}: these times are in UTC or in several zones. "
                'Name the city\'s own, such as timezone = "America/Toronto".'
            )
    if bare.mean() <= 0.5:
        bare = _bare_dates(seconds)
    if bare.any():
        problem = (
            f"{place}, {cells(column[bare])}: there are dates but no times of day, which slots "
            "need. If another column has them, name that as time and this as date. Otherwise give "
            "these rows their times; for a real midnight, write 00:01."
        )
        if not (seconds % DAY_S).any():
            raise InputError(problem)
        findings.log_problems.append(problem)
    return pd.Series(seconds.astype("datetime64[s]"), column.index)


def _bare_dates(seconds: Seconds) -> Mask:
    """The rows at midnight exactly, if they are too many for the hours on either side of it."""
    time = seconds % DAY_S
    midnight = time == 0
    count = int(midnight.sum())
    around = int(((time <= HOUR_S) | (time >= DAY_S - HOUR_S)).sum()) - count
    too_many = (
        count > max(2 * around + 4, MOST_AT_MIDNIGHT * len(seconds)) or count > len(seconds) / 2
    )
    return np.asarray(midnight & too_many)


def store_dates(table: Table, key: str, day_first: bool | None) -> pd.Series:
    """Opening or closing days. A year alone means its first day, or for a closing its last."""
    column, place = table.frame[key], table.place(key)
    codes, texts = distinct(column)
    text = pd.Series(texts.to_numpy()[codes], column.index, "str").str.strip()
    given = ~text.str.lower().isin(MISSING)
    text = text.mask(
        text.str.fullmatch(r"\d{4}"), text + ("-12-31" if key == "closed" else "-01-01")
    )
    serial = text.str.fullmatch(r"\d{5}(\.\d+)?")
    written = given & ~serial
    seconds = pd.Series(np.nan, column.index)
    seconds[serial] = (text[serial].astype(float) // 1 - SPREADSHEET_EPOCH_DAYS) * DAY_S
    seconds[written] = _days(text[written].str.extract(PARTS)["date"], place, day_first)
    if (unread := given & seconds.isna()).any():
        raise InputError(
            f"{place}, {cells(column[unread])}: not a date. Write 2020-04-03 or 2020, or leave "
            "the cell empty."
        )
    return pd.Series(seconds.to_numpy().astype("datetime64[s]"), column.index)


def _read(column: pd.Series, place: str, day_first: bool | None) -> tuple[Seconds, Seconds | None]:
    """Seconds since 1970 as written, and the offset from UTC if known."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        seconds = _seconds(column.dt.tz_localize(None))
        return seconds, None if column.dt.tz is None else seconds - _seconds(
            column.dt.tz_convert(None)
        )
    if pd.to_numeric(column.head(100).astype(object), errors="coerce").notna().all():
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        typical = np.nanmedian(numbers)
        if typical < 1e5:
            return np.round((numbers - SPREADSHEET_EPOCH_DAYS) * DAY_S), None
        for per_second in (1, 1000):  # Unix time from 1980 on, so that 202004031730 is a date
            if 10 * 365 * DAY_S < typical / per_second < LATEST_S:
                return numbers // per_second, np.zeros(len(numbers))
    text = pa.array(column if isinstance(column.dtype, pd.ArrowDtype) else column.astype("str"))
    with suppress(pa.ArrowInvalid):  # plain ISO 8601, the usual form of a long log, is quick
        return _seconds(pc.cast(text, pa.timestamp("s")).to_pandas()), None

    # Few parts are distinct, so batches of them take little memory once they are encoded.
    batches = []
    for start in range(0, len(text), BATCH_ROWS):
        found = pc.extract_regex(pc.utf8_normalize(text.slice(start, BATCH_ROWS), "NFKC"), PARTS)
        date, digits, half, zone = (pc.struct_field(found, at).cast(pa.string()) for at in range(4))
        named = {"date": date, "hours": pc.binary_join_element_wise(digits, half, ""), "zone": zone}
        batches.append(pa.table({name: part.dictionary_encode() for name, part in named.items()}))
    parts = pa.concat_tables(batches).to_pandas().set_axis(column.index)
    days = _days(parts["date"], place, day_first)
    hours = _each(parts["hours"], _time_of_day)
    if np.isnan(hours).all():
        hours[:] = 0  # dates alone get a message of their own
    return days + hours, _each(parts["zone"], _offset)


def _seconds(times: pd.Series) -> Seconds:
    since = times.to_numpy("datetime64[s]") - np.datetime64(EPOCH, "s")
    return np.asarray(since / np.timedelta64(1, "s"))


def _each(texts: pd.Series, read: Callable[[str], float]) -> Seconds:
    """Read each distinct text once. What cannot be read is NaN."""
    codes, values = distinct(texts)
    numbers = np.full(len(values), np.nan)
    for at, value in enumerate(values):
        with suppress(ValueError, OverflowError):
            numbers[at] = read(value)
    return numbers[codes]


def _time_of_day(text: str) -> float:
    hour, minute, second, *_ = map(int, re.findall(r"\d+", text + ":0"))
    if hour <= 12 and "m" in text.lower():
        hour = hour % 12 + 12 * ("p" in text.lower())
    return (EPOCH.replace(hour=hour, minute=minute, second=second) - EPOCH).total_seconds()


def _offset(text: str) -> float:
    if not text:
        return np.nan
    zone = text.upper().removeprefix("UTC").removeprefix("GMT") or "Z"
    return (
        datetime.fromisoformat(f"2000-01-01T00:00{zone}").utcoffset() or timedelta()
    ).total_seconds()


def _day(text: str, day_first: bool) -> float:
    """Midnight on a date, holding strictly to one order where the date is all numbers."""
    if re.fullmatch(r"\d{1,2}([/.-])\d{1,2}\1(\d\d|\d{4})", text):
        first, second, year = re.split(r"[/.-]", text)
        order = f"{'%d %m' if day_first else '%m %d'} {'%Y' if len(year) == 4 else '%y'}"
        return (datetime.strptime(f"{first} {second} {year}", order) - EPOCH).total_seconds()
    # dateutil fills gaps from a default, so two defaults expose a date that is not whole.
    day, again = (parser.parse(text, default=gap) for gap in (EPOCH, datetime(1972, 3, 2)))
    if day != again or day.tzinfo or ":" in text:
        raise ValueError(text)
    return float((day - EPOCH).total_seconds())


def _days(dates: pd.Series, place: str, day_first: bool | None) -> Seconds:
    if day_first is not None:
        return _each(dates, lambda text: _day(text, day_first))
    one, other = _days(dates, place, True), _days(dates, place, False)
    failures = np.isnan(one).sum(), np.isnan(other).sum()
    if failures == (0, 0) and (one != other).any():
        raise InputError(
            f"{place}, {cells(dates[one != other])}: the day or the month could come first. "
            "Say which, with day_first = true or day_first = false."
        )
    return one if failures[0] <= failures[1] else other
