"""Faults of real logs, planted in a generated one whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import townlab as tl
from townlab.shopping import ShoppingSettings, baselines, fit_huff, prepare
from townlab.shopping.data.presence import presence

MONDAY = pd.Timestamp("2024-01-01")
EVERYONE = ShoppingSettings(customers=10_000, reward="need")


def week(log):
    return (log["time"] - MONDAY) / pd.Timedelta(weeks=1)


def with_log(city, log):
    return city.replace(transactions=log.sort_values(["customer", "time"]))


def rates(setup):
    """Trips a week: the customers' own, the clusters', the learner's and the held-out weeks'."""
    log, later = setup.evidence.training, setup.evidence.held_out
    customer, step = log.random_decisions(200_000, np.random.default_rng(0))
    store = log.decisions(customer, step, setup.customers.usual_gap)[0]
    return [
        setup.customers.attributes[:, 1].mean(),
        setup.typology.shares @ setup.typology.rates.sum(axis=1),
        21 * (store >= 0).mean(),
        len(later) / later.observed_weeks.sum(),
    ]


@pytest.fixture(scope="module")
def true_rate(chain):
    return len(chain.transactions) / 1200 / 26


@pytest.fixture(scope="module")
def changing(chain):
    """The three largest stores open in weeks 8, 13 and 23, and the smallest closes in week 15.

    Each trip's store is drawn afresh from Huff's model, among those that are open.
    """
    log, stores = chain.transactions, chain.stores
    order = np.argsort(-stores["floor_area_m2"].to_numpy())
    opens, closes = np.zeros(12), np.full(12, 99.0)
    opens[order[:3]], closes[order[-1]] = (8, 13, 23), 15
    is_open = (week(log).to_numpy()[:, None] >= opens) & (week(log).to_numpy()[:, None] < closes)
    km = np.array([chain.customers.distance(store) for store in stores.geometry]).T / 1000
    utility = -2.4 * np.log(np.maximum(km, 0.25)) + 0.8 * np.log(stores["floor_area_m2"].to_numpy())
    noise = np.random.default_rng(0).gumbel(size=is_open.shape)
    chosen = np.where(is_open, utility[log["customer"].cat.codes] + noise, -np.inf).argmax(axis=1)
    log = log.assign(store=pd.Categorical.from_codes(chosen, log["store"].cat.categories))
    return with_log(chain, log), opens, closes


@pytest.mark.parametrize("dates", [["2000-01-03"], ["2031-05-01"], ["1999-01-01", "2024-07-20"]])
def test_stray_dates_do_not_move_the_result(chain, model_of, dates):
    log = chain.transactions
    strays = log[: len(dates)].assign(time=pd.to_datetime(dates) + pd.Timedelta("10h"))
    spoilt = with_log(chain, pd.concat([log, strays]))
    clean, result = (model_of(city, 12).result() for city in (chain, spoilt))
    for name in ("trips", "clusters", "behaviour"):
        assert_frame_equal(result.tables[name], clean.tables[name], check_exact=True)
    assert fit_huff(spoilt).exponents.equals(fit_huff(chain).exponents)
    assert f"{len(dates)} trips with stray dates" in repr(result)


@pytest.mark.parametrize(("start", "end"), [(0, 0), (4, 17), (11, 24), (5.3, 7.9)])
def test_a_gap_changes_no_rate(chain, true_rate, start, end):
    log = chain.transactions
    setup = prepare(with_log(chain, log[~week(log).between(start, end)]), EVERYONE)
    assert rates(setup) == pytest.approx([true_rate] * 4, rel=0.03)
    evidence = setup.evidence
    assert evidence.held_out.weeks == (26 - round(end - start)) // 4
    assert "joined late" not in " ".join(setup.notes)


def test_the_wait_does_not_grow_across_a_gap(chain):
    log = chain.transactions
    setup = prepare(with_log(chain, log[~week(log).between(4, 17)]), EVERYONE)
    gap = setup.customers.usual_gap
    since = setup.evidence.training.decisions(np.arange(len(gap)), np.full(len(gap), 17 * 28), gap)
    assert np.array_equal(since[1], np.ceil(gap / 2))


def test_joiners_and_leavers_count_only_while_they_are_there(chain, true_rate):
    log, rng = chain.transactions, np.random.default_rng(0)
    joins = np.where(rng.random(1200) < 0.25, rng.uniform(0, 20, 1200), 0)
    leaves = np.where((joins == 0) & (rng.random(1200) < 0.3), rng.uniform(0, 26, 1200), 26)
    who = log["customer"].cat.codes
    city = with_log(chain, log[week(log).between(joins[who], leaves[who])])
    setup = prepare(city, EVERYONE)
    assert rates(setup) == pytest.approx([true_rate] * 4, rel=0.03)
    assert "joined late" in " ".join(setup.notes)
    assert rates(prepare(city, EVERYONE.replace(log_as_is=True)))[0] < 0.85 * true_rate


def test_leaving_in_the_held_out_weeks_is_no_failure_of_likeness(chain, model_of):
    log = chain.transactions
    frequent = log.groupby("customer")["time"].transform("size") > 50
    city = with_log(chain, log[~frequent | (week(log) < 20)])
    model = model_of(city, 8 * 28, mode="offline", baselines=True, customers=600)
    scores = model.result().tables["scores"].set_index("method")
    assert scores.at["Nearest store, usual pace", "trips_error"] == pytest.approx(0, abs=0.08)


@pytest.mark.parametrize("shape", [0.5, 1, 4])  # bursts, random gaps, and a routine
@pytest.mark.parametrize(("moving", "per_slot"), [(0, 0.01), (0, 0.07), (0.3, 0.07)])
def test_presence_has_neither_the_whole_logs_bias_nor_first_to_lasts(shape, moving, per_slot):
    rng, slots = np.random.default_rng(1), 420
    gaps = rng.gamma(shape, 1 / shape, (1000, 400)) / rng.gamma(4, per_slot / 4, (1000, 1))
    times = gaps.cumsum(axis=1) - gaps[:, :30].sum(axis=1, keepdims=True) * rng.random((1000, 1))
    start, end = np.where(
        rng.random((2, 1000)) < moving, rng.uniform(0, slots, (2, 1000)), [[0], [slots]]
    )
    customer, trip = np.nonzero((times >= start[:, None]) & (times < end[:, None]))
    customer, slot = np.unique([customer, times[customer, trip].astype(int)], axis=1)
    found, seen = presence(customer, slot, 1000, slots), np.unique(customer)
    truth = (end - start)[seen].sum()
    assert (found.end - found.start).sum() == pytest.approx(truth, rel=0.025)
    assert pd.Series(slot).groupby(customer).agg(np.ptp).sum() < 0.95 * truth
    assert ((found.start[customer] <= slot) & (slot < found.end[customer])).all()


@pytest.mark.parametrize("dates", ["from the log", "given"])
def test_huff_is_fitted_among_the_stores_open_at_the_time(changing, model_of, dates):
    city, opens, closes = changing
    if dates == "given":
        opened, closed = (MONDAY + pd.to_timedelta(7 * at, "D") for at in (opens, closes))
        closed = (closed - pd.Timedelta("1D")).where(closes < 99)
        city = city.replace(stores=city.stores.assign(opened=opened, closed=closed))
    fit, model = fit_huff(city), model_of(city)
    assert fit.exponents.tolist() == pytest.approx([-2.4, 0.8], abs=0.04)
    exponents = baselines.fitted_exponents(model.setup.evidence, model.market.reward)[0]
    assert exponents == pytest.approx([-2.4, 0.8], abs=0.05)
    naive = model_of(changing[0], log_as_is=True)
    assert baselines.fitted_exponents(naive.setup.evidence, naive.market.reward)[0][1] < 0.5


def test_log_centring_allows_for_the_time_that_a_store_was_open(make_town):
    """Trips are in proportion to floor area. The store of 3,000 m² is open for half of them."""
    early, late = [0, 1, 1], [0, 1, 1, 2, 2, 2]
    stores = early * 2 + late
    trips = [(0, store, 24 * day + 10, 5) for day, store in enumerate(stores)]
    city = make_town([(0, 0)], [(9, 9)] * 3, trips, area=[1000.0, 2000, 3000])
    opened = pd.to_datetime([None, None, "2024-01-07"])
    fits = [
        fit_huff(each, ["floor_area_m2"], method="log_centred", offset=0).exponents.item()
        for each in (city.replace(stores=city.stores.assign(opened=opened)), city)
    ]
    slope = np.polyfit(np.log([1, 2, 3]), np.log([[3, 3], [6, 6], [6, 3]]), 1)[0]
    assert fits == pytest.approx(slope)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_learner_is_offered_the_stores_that_were_open(changing, model_of, preset):
    city, opens, closes = changing
    model = model_of(city, preset=preset, holdout_share=0.25)
    inputs, rows = logged = model.customer_learner.offline.sample(3000, np.random.default_rng(0))
    step = model.setup.evidence.training.random_decisions(3000, np.random.default_rng(0))[1]
    batch = logged.transitions()
    with torch.no_grad():
        probabilities = model.customer_learner.awac.actor(*batch.state).softmax(1).numpy()
    offered = np.zeros((3000, 12), dtype=bool)
    row, column = np.nonzero(probabilities[:, 1:])
    offered[row, inputs.candidates[row, column]] = True
    assert np.array_equal(offered, (step[:, None] / 28 >= opens) & (step[:, None] / 28 < closes))
    assert (probabilities[np.arange(3000), rows["action"]] > 0).all()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_market_has_todays_stores(changing, model_of, preset):
    city, opens, closes = changing
    result = model_of(city, 20, preset=preset, holdout_share=0.25, baselines=True).result()
    ids = city.stores["id"]
    assert set(result.tables["trips"]["store"]) == set(ids[closes > 26])
    assert result.summary["stores"] == 11
    assert f"{ids[opens == 23].item()} opened on 2024-06-10" in repr(result)
    assert np.isfinite(result.tables["learning"]).all(axis=None)


@pytest.mark.slow
def test_offline_learning_gives_a_new_store_its_true_share(changing):
    city, opens, _ = changing
    log, options = city.transactions, {"mode": "offline", "pricing": "normal", "baselines": False}
    new = set(city.stores["id"][opens > 0])
    result = tl.shopping.run(city, steps=8 * 28, pretrain_updates=400, **options)
    truth = log["store"][week(log) >= 23].isin(new).mean()
    assert result.tables["trips"]["store"].isin(new).mean() == pytest.approx(truth, abs=0.025)


def test_stores_that_are_shut_today_and_not_in_the_log_take_no_part(town, model_of):
    closed = pd.to_datetime([None, None, None, "2001-01-01", None])
    opened = pd.to_datetime([None, None, None, None, "2199-01-01"])
    city = town.replace(stores=town.stores.assign(opened=opened, closed=closed))
    assert model_of(city, rivals=True).stores.ids.tolist() == ["S0", "S1", "S2"]


def test_a_sparse_real_log_keeps_every_trip_and_every_store(field_data):
    folder = field_data / "checkins"
    keys = {"x": "x", "y": "y", "crs": "EPSG:32625"}
    city = tl.make_city(
        customers={"file": folder / "homes.csv", "id": "customer", **keys},
        stores={"file": folder / "stores.csv", "id": "store", **keys},
        transactions=pd.read_csv(folder / "visits.csv").assign(spend=1.0),
    )
    assert city.periods.open_on.all()
    logs = [
        prepare(city, ShoppingSettings(holdout_share=0, log_as_is=as_is)).evidence.training
        for as_is in (False, True)
    ]
    assert len(logs[0]) == len(logs[1])
    assert logs[0].weeks > 0.9 * logs[1].weeks
    spans = pd.Series(logs[0].step).groupby(logs[0].customer).agg(np.ptp) / 28
    assert spans.sum() < logs[0].observed_weeks.sum() < logs[1].observed_weeks.sum()
