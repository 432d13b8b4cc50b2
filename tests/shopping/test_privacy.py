"""Attempts to learn about one customer from what a run writes."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from pandas.testing import assert_frame_equal
from safetensors import safe_open
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.city import coordinates
from townlab.privacy import hexagon_centres
from townlab.shopping import ShoppingSettings, Simulation, prepare
from townlab.shopping.control.state import state_of
from townlab.shopping.data.pooling import coarse_places, shown_groups

BOUNDS = [-9e3, -9e3, 900], [9e3, 9e3, 1100]  # metres east and north, and metres in a km


def trilaterate(stores, km):
    """The point whose distances from these stores are in these proportions."""
    start = stores.mean(axis=0)

    def misfit(guess):
        return np.hypot(*(stores - start - guess[:2]).T) - guess[2] * km

    guesses = [least_squares(misfit, [x, x, 1000], bounds=BOUNDS) for x in (0, 3000, -3000)]
    return start + min(guesses, key=lambda guess: guess.cost).x[:2]


def nudged(city):
    """The city with every home somewhere else in its hexagon."""
    xy = coordinates(city.customers)
    points = shapely.points(hexagon_centres(xy) - 0.9 * (xy - hexagon_centres(xy)))
    return city.replace(customers=city.customers.set_geometry(points, crs=city.crs))


@pytest.mark.slow
@pytest.mark.parametrize("hexagon_m", [50, 500, 1300])
def test_the_saved_folder_gives_back_hexagons_and_not_homes(town, model_of, tmp_path, hexagon_m):
    model_of(stepped=150, hexagon_m=hexagon_m, rivals=True).result().save(tmp_path)
    trips, stores = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("trips", "stores"))
    known = trips.astype({"store": str}).merge(stores).drop_duplicates(["customer", "store"])
    found = np.array(
        [
            trilaterate(rows[["x", "y"]].to_numpy(), rows["distance_km"].to_numpy())
            for _, rows in known.groupby("customer")
        ]
    )
    homes = coordinates(town.customers)
    assert found == pytest.approx(coarse_places(homes, hexagon_m), abs=1, rel=0)
    assert np.median(np.hypot(*(found - homes).T)) > 0.3 * max(hexagon_m, 500)
    nearest_km = cdist(found, stores[["x", "y"]]).min(axis=1) / 1000
    customers = pd.read_csv(tmp_path / "customers.csv")
    assert customers["nearest_open_km"].tolist() == pytest.approx(nearest_km, abs=0.001)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("hexagon_m", [50, 700])
@pytest.mark.parametrize("source", ["lines", "network", "zones"])
def test_given_the_trips_no_table_depends_on_where_in_its_hexagon_a_home_is(
    town, model_of, preset, hexagon_m, source
):
    """Two towns make the same trips, with each home moved. Only everyone's totals may differ."""
    tables = []
    for city in (town, nudged(town)):
        city = city.replace(transactions=None)
        if source == "network":
            metres = 1.3 * cdist(coordinates(city.customers), coordinates(city.stores))
            table = pd.DataFrame(metres, city.customers["id"], city.stores["id"])
            table = table.rename_axis(index="origin", columns="destination").stack()
            city = city.replace(distances=table.rename("metres").reset_index())
        if source == "zones":  # each home takes the income of a zone 100 m across
            xy = np.mgrid[:5000:100, :5000:100].reshape(2, -1).T + town.boundary.bounds[:2]
            zones = town.customers.iloc[[0] * 2500].set_geometry(shapely.points(xy), crs=town.crs)
            zones = zones.assign(income=np.arange(2500.0), count=1).reset_index(drop=True)
            city = city.replace(population=zones, customers=city.customers.drop(columns="income"))
        options = {"mode": "online", "pricing": "random", "preset": preset, "hexagon_m": hexagon_m}
        model, rng = model_of(city, **options), np.random.default_rng(0)
        model.customer_learner.choose = lambda *_, rng=rng: rng.integers(-1, 4, 60)
        model.change(curiosity=0)
        for _ in range(40):
            model.step()
        tables.append(model.result().tables)
    first, second = tables
    factor = (first["trips"]["distance_km"] / second["trips"]["distance_km"]).median()
    second["trips"]["distance_km"] *= factor
    second["customers"]["km_per_week"] *= factor
    for name in ("trips", "customers", "hexagons", "stores"):
        assert_frame_equal(first[name], second[name])
    assert np.sqrt(first["hexagons"].area.min() / 3**0.5 * 2) == pytest.approx(max(hexagon_m, 500))
    apart = (first["steps"]["reward"] - second["steps"]["reward"]) / first["steps"]["trips"]
    assert apart.dropna().tolist() == pytest.approx([apart[0]] * 30, abs=1e-5)


def test_shared_rewards_stay_near_the_exact_ones(chain, model_of):
    model = model_of(chain, 140, mode="online", reward="paper", pricing="random")
    exact, shared = model.curves(), model.result().tables["steps"]
    assert shared[28:].mean().tolist() == pytest.approx(exact[28:].mean().tolist())
    assert np.corrcoef(exact["reward"], shared["reward"])[0, 1] > 0.98


def test_rewards_from_the_hexagons_centre_are_exact_for_one_who_lives_there(town, model_of):
    centres = shapely.points(hexagon_centres(coordinates(town.customers)))
    city = town.replace(customers=town.customers.set_geometry(centres, crs=town.crs))
    model = model_of(city, 130, pricing="random")
    assert model.curves()["high_low"].any()
    assert_frame_equal(model.result().tables["steps"], model.curves(), atol=1e-3)


def test_a_checkpoint_holds_nothing_readable_about_a_customer(town, model_of, tmp_path):
    model = model_of(stepped=30)
    path = model.save(tmp_path / "run.safetensors")
    data, state = path.read_bytes(), state_of(model)
    for name in ("history/reward", "shopper_replay/reward", "history/store", "history/totals"):
        assert state[name].tobytes()[:400] not in data
    with safe_open(path, "np") as file:
        assert {name.split("/")[0] for name in file.keys()} == {"policy", "sealed"}  # noqa: SIM118
        assert np.bincount(file.get_tensor("sealed")).max() < 0.006 * len(file.get_tensor("sealed"))
        assert "who-" not in json.dumps(file.metadata())
    with pytest.raises(tl.InputError, match="other customers"):
        Simulation.resume(path, nudged(town))
    path.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    with pytest.raises(tl.InputError, match="damaged"):
        Simulation.resume(path, town)


@pytest.mark.parametrize("people", [5, 9, 12, 24, 60])
def test_no_cluster_is_smaller_than_five(town, model_of, people):
    log = town.transactions[town.transactions["customer"].cat.codes < people]
    income = np.r_[9_876_543.0, town.customers["income"][1:]]  # whom k-means would set apart
    city = town.replace(transactions=log, customers=town.customers.assign(income=income))
    model = model_of(city, 8, clusters=7)
    assert (model.policy().typology.shares * people).round().min() >= 5
    assert np.bincount(model.customers.cluster).min() >= 5
    assert model.result().tables["clusters"]["income"].max() < 2_100_000


def test_one_customers_baskets_are_not_a_clusters(make_town):
    trips = [(n, 0, 24 * day + 9, 10) for n in range(6) for day in range(8)] + [(0, 0, 19, 777)]
    setup = prepare(make_town([(0, 0)] * 6, [(0, 0)], trips), ShoppingSettings())
    assert np.median(setup.typology.baskets[0, 2]) == 10


def test_a_small_sample_is_not_described_cluster_by_cluster(chain, model_of):
    model = model_of(chain, 30, customers=40, clusters=7, baselines=True)
    result, sizes = model.result(), np.bincount(model.customers.cluster)
    shown = result.tables["behaviour"]["cluster"].unique()
    assert sizes.min() < 5 <= sizes[shown].min()
    assert sizes.sum() - sizes[shown].sum() >= 5
    assert f"reward_{sizes.argmin()}" not in result.tables["steps"]
    assert "clusters are not compared" in repr(result)


@pytest.mark.slow
def test_a_sample_with_no_cluster_to_show_still_has_a_report(chain, quick, tmp_path):
    options = {**quick, "customers": 8, "clusters": 7}
    result = tl.shopping.run(chain, **options)
    assert "behaviour" not in result.tables
    result.save(tmp_path / "run")
    tl.shopping.compare([result]).save(tmp_path / "modes")
    tl.shopping.trade_off(chain, [1], **options).save(tmp_path / "trade")


def test_the_total_cannot_give_away_a_hidden_group():
    assert shown_groups(np.array([30, 2, 7, 0])).tolist() == [True, False, False, False]
    assert shown_groups(np.array([30, 2, 7, 3])).tolist() == [True, False, True, False]


def test_under_five_customers_can_be_stepped_but_not_shared(town, quick, model_of, tmp_path):
    log = town.transactions[town.transactions["customer"].cat.codes < 4]
    small_log = {"city": town.replace(transactions=log), "homes": town.customers}
    for model in (model_of(stepped=3, customers=4), model_of(stepped=3, **small_log)):
        for share in (model.result, model.policy, lambda m=model: m.save(tmp_path / "run")):
            with pytest.raises(tl.InputError, match="at least 5"):
                share()
    with pytest.raises(tl.InputError, match="at least 5"):
        tl.shopping.run(town, **{**quick, "customers": 4})


def test_the_trips_of_one_shopper_make_no_summary(model_of):
    model = model_of(mode="offline")
    model.customer_learner.choose = lambda *_: np.r_[0, [-1] * 59]
    model.run_model()
    summary = model.result().summary
    assert [summary[key] for key in ("mean_reward", "mean_trip_km", "distance_error")] == [None] * 3


def test_the_market_app_draws_and_explains_no_true_home(town):
    from townlab_widgets.scenes.market_watch import Watched

    policy, options = tl.shopping.pretrained_policy(), {"mode": "offline"}
    first, second = (
        Watched(Simulation(city, policy=policy, **options)) for city in (town, nudged(town))
    )
    assert np.array_equal(first.moment().homes, second.moment().homes)
    assert hexagon_centres(first.homes) == pytest.approx(
        hexagon_centres(coordinates(town.customers))
    )
    asked = [
        each.ask(3).table.set_index("store")[["distance_km", "pull"]] for each in (first, second)
    ]
    assert_frame_equal(*asked, check_like=True)


def test_check_gives_no_one_customers_income_or_spend(town):
    log = town.transactions[town.transactions["customer"] == "who-001"]
    homes = town.customers[:2].assign(income=[np.nan, 61_234])
    report = tl.city.describe(tl.make_city(customers=homes, stores=town.stores, transactions=log))
    assert "taken as the median" in report
    assert not any(words in report for words in ("61,234", "mean spend", ":00"))
