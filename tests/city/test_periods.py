"""Stray dates, gaps, and stores that open or close: each planted in a log that has none."""

import numpy as np
import pandas as pd
import pytest

import townlab as tl
from townlab.city.periods import recorded_days

MONDAY = pd.Timestamp("2024-01-01")


@pytest.fixture(scope="module")
def clean():
    return tl.generate_city(2, area_km2=40, land=False, stores=8, rivals=1, customers=600, weeks=26)


def read(city, log, stores=None):
    stores = city.stores if stores is None else stores
    return tl.make_city(customers=city.customers, stores=stores, transactions=log)


def week(log):
    return (log["time"] - MONDAY).dt.days / 7


def busiest(log):
    return log["store"].value_counts().index


def open_days(city, store):
    periods = city.periods
    return periods.days[periods.open_on[:, city.stores["id"].tolist().index(store)]].astype(str)


def test_a_clean_log_has_nothing_to_report(clean):
    assert (len(clean.periods.days), clean.periods.notes) == (182, ())
    assert clean.periods.open_on.all()
    assert clean.open_stores.equals(clean.stores)
    assert "no problems found" in tl.city.describe(clean)


@pytest.mark.parametrize(
    "dates",
    [
        ["2000-01-03"],
        ["2042-03-01"],
        ["2024-07-03"],
        ["1970-01-02", "2014-02-03", "2014-02-04", "2023-12-20", "2025-01-01", "2099-12-31"],
        pd.date_range("2000-01-01", periods=540, freq="8h").astype(str),  # one till's wrong year
    ],
)
def test_stray_dates_are_set_aside_and_check_names_them(clean, dates):
    strays = clean.transactions[:: 1 + 20_000 // len(dates)][: len(dates)]
    strays = strays.assign(time=pd.DatetimeIndex(dates[: len(strays)]) + pd.Timedelta("10h"))
    city = read(clean, pd.concat([clean.transactions, strays]))
    assert np.array_equal(city.periods.days, clean.periods.days)
    assert (city.periods.rows(city.transactions["time"].to_numpy()) < 0).sum() == len(strays)
    assert city.periods.open_on.all()
    report = tl.city.describe(city)
    assert "no problems" not in report
    assert (
        report.count(f"{len(strays)} trips with stray dates are left out: '{dates[0][:10]}'") == 1
    )
    assert city.periods.notes[0] in city.notes


def test_a_gap_is_found_even_with_a_stray_row_inside(clean):
    log = clean.transactions
    inside = week(log).between(5, 18, "left")
    city = read(clean, pd.concat([log[~inside], log[inside][:1]]))
    assert len(city.periods.days) == 91
    assert "2024-02-05 to 2024-05-05" in " ".join(city.notes)


@pytest.mark.parametrize(
    "daily",
    [
        [90] * 30 + [0] * 3 + [90] * 30,  # a holiday
        [0, 0, 0, 0, 0, 300, 200][::-1] * 9 + [200],  # a weekend market
        [80, 80, 80, 80, 80, 120, 0] * 9 + [3],  # no Sundays, and cut off on a Monday morning
        [1] + [0] * 40 + [1] + [0] * 25 + [1],  # too sparse to tell
        [1],
        np.r_[1, np.random.default_rng(0).poisson(np.linspace(5, 0.3, 700)), 1],  # a fading panel
    ],
)
def test_ordinary_silences_are_no_gaps(daily):
    assert recorded_days(np.array(daily)).all()


def test_openings_and_closures_are_read_from_the_log(clean):
    log, (new, old, refitted) = clean.transactions, busiest(clean.transactions)[:3]
    shut = (log["store"] == new) & (week(log) < 10) | (log["store"] == old) & (week(log) >= 24)
    shut |= (log["store"] == refitted) & week(log).between(6, 9, "left")
    trial = log[shut & (log["store"] == new) & (week(log) >= 5)][:1]  # a till is tested
    city = read(clean, pd.concat([log[~shut], trial]))
    assert open_days(city, new)[1] == "2024-03-11"
    assert open_days(city, old)[-1] == "2024-06-16"
    assert len(open_days(city, refitted)) == 182 - 21
    assert set(city.stores["id"]) - set(city.open_stores["id"]) == {old}
    for words in (f"{new} opened on 2024-03-11", f"{old} closed after 2024-06-16", "1 not open"):
        assert words in tl.city.describe(city)


def test_a_quiet_store_whose_regulars_move_away_stays_open(clean):
    log, store = clean.transactions, busiest(clean.transactions)[0]
    regulars = log["customer"][log["store"] == store].value_counts().index[:3]
    early = log["customer"].isin(regulars) & (week(log) < 13)
    city = read(clean, log[(log["store"] != store) | early])
    assert (city.transactions["store"] == store).sum() > 50
    assert city.periods.open_on.all()


def test_an_empty_closed_cell_keeps_a_silent_store_open(clean):
    log, store = clean.transactions, busiest(clean.transactions)[0]
    log = log[(log["store"] != store) | (week(log) < 20)]
    city = read(clean, log, clean.stores.assign(closed=None))
    assert store in set(city.open_stores["id"])
    assert len(open_days(city, store)) == 140


def test_given_dates_rule_and_trips_against_them_are_reported(clean, tmp_path):
    log, (new, old) = clean.transactions, busiest(clean.transactions)[:2]
    ids = clean.stores["id"]
    stores = clean.stores.assign(
        opened=ids.map({new: "2024-02-01"}), closed=ids.map({old: "2024-06-28"})
    )
    city = read(clean, log[(log["store"] != new) | (log["time"] >= "2024-02-03")], stores)
    assert open_days(city, new)[0] == "2024-02-01"
    assert old not in set(city.open_stores["id"])
    assert f"trips to '{old}' outside the dates" in " ".join(city.notes)
    again = tl.load_city(tl.city.write_city(city, tmp_path))
    assert again.stores.equals(city.stores)
    assert again.periods.notes == city.periods.notes


def with_dates(clean, day_first=None, **columns):
    frame = clean.stores[:2].assign(**columns)
    keys = {key: key for key in ("id", *columns)}
    return tl.make_city(stores={"data": frame, "day_first": day_first, **keys})


@pytest.mark.parametrize(
    ("cells", "day"),
    [
        (["1962-07-20", ""], "1962-07-20"),
        (["20/07/2019", "n/a"], "2019-07-20"),
        (["July 20, 2019 9:00 AM", None], "2019-07-20"),
        ([43666, np.nan], "2019-07-20"),
        ([20190720, np.nan], "2019-07-20"),
        ([1998, np.nan], "1998-01-01"),
        (pd.to_datetime(["2019-07-20 09:00", None]), "2019-07-20"),
        (pd.to_datetime(["2019-07-20", None]).tz_localize("Asia/Tokyo"), "2019-07-20"),
    ],
)
def test_dates_as_people_write_them(clean, cells, day):
    opened = with_dates(clean, opened=cells).stores["opened"]
    assert (opened[0], opened.isna()[1]) == (pd.Timestamp(day), True)


def test_without_a_log_the_calendar_says_which_stores_are_open(clean):
    first, second = clean.stores["id"][:2]
    city = with_dates(clean, closed=["2019", "9999-12-31"])
    assert city.open_stores["id"].tolist() == [second]
    assert f"{first} (2019-12-31)" in city.notes[0]
    assert with_dates(clean, opened=["2019", "2199-01-01"]).open_stores["id"].tolist() == [first]
    assert with_dates(clean, True, opened="03/04/2020").stores["opened"][0].month == 4


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"opened": "03/04/2020"}, "day_first"),
        ({"closed": ["", "yes"]}, r"row 2 \('yes'\): not a date"),
        ({"closed": [0, 1]}, "not a date"),
        ({"opened": "2020-05-01", "closed": ["2019", ""]}, "closed before it opened"),
    ],
)
def test_unclear_dates_are_named(clean, columns, words):
    with pytest.raises(tl.InputError, match=words):
        with_dates(clean, **columns)


def test_a_generated_log_keeps_to_the_stores_dates(clean):
    new, old = busiest(clean.transactions)[:2]
    ids = clean.stores["id"]
    stores = clean.stores.assign(opened=ids.map({new: "2025-01-01"}), closed=ids.map({old: "2020"}))
    city = tl.city.add_log(tl.make_city(customers=clean.customers, stores=stores), weeks=4)
    assert str(city.periods.days[0]) == "2025-01-06"
    assert old not in set(city.transactions["store"])


def test_open_stores_follow_a_replaced_layer(clean):
    fewer = clean.replace(stores=clean.stores[3:])
    assert fewer.open_stores.equals(fewer.stores)
