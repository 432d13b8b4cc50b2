"""The chained study: its bookkeeping by hand, and its behaviour on a small town."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import townlab as tl
from townlab.studies import WhatIfResult, newcomers
from townlab.studies.trial import Trial, sales_effects

SMALL = {"customers": 300, "replicates": 3, "weeks": 4, "radius_m": 1000}


def trial(sales, km):
    stores = pd.DataFrame({"kind": list(sales), "sales": list(sales.values())})
    customers = {"trips": [1, 3], "km": km, "nearest_km": 1, "nearest_own_km": 1}
    return Trial(stores, pd.DataFrame(customers))


def test_effects_by_hand():
    before = trial({"own": 100, "rival": 200}, km=[4, 4])
    after = trial({"own": 90, "rival": 170, "new": 45}, km=[1, 5])
    assert sales_effects(before, after) == {
        "net_gain": 35,
        "new_store_sales": 45,
        "won_from_rivals": 30,
        "taken_from_own": 10,
        "market_growth": 5,
        "trip_km_change": -0.5,
    }


@pytest.fixture(scope="module")
def policy(town):
    model = tl.shopping.ShoppingModel(town, rivals=True, steps=100, pretrain_updates=400)
    model.run_model()
    return model.policy()


@pytest.mark.slow
def test_every_newcomer_becomes_demand_with_an_income_in_order(town):
    growth = tl.growth.run(town, start=town.land.years[-1], newcomers=900, rounds=1)
    layer = newcomers.as_population(growth, town)
    total = newcomers.grown_city(town, layer).population["count"].sum()
    assert total == pytest.approx(town.population["count"].sum() + 900)
    incomes = layer.groupby(growth.new_residents()["group"])["income"].first()
    assert incomes["low"] < incomes["middle"] < incomes["high"]


@pytest.mark.slow
@pytest.mark.parametrize("pricing", ["normal", "learned"])
def test_a_plan_that_changes_nothing_has_exactly_no_effect(town, policy, pricing):
    result = tl.studies.what_if(town, policy=policy, stores=0, years=0, pricing=pricing, **SMALL)
    access = result.tables["access"]
    for table in (result.tables["effects"], access[access["measure"].str.endswith("change")]):
        assert len(table) >= 6
        assert (table[["mean", "low", "high"]] == 0).all(axis=None)


@pytest.mark.slow
def test_new_stores_win_from_rivals_and_shorten_trips(town, tmp_path):
    result = tl.studies.what_if(town, stores=2, newcomers=30_000, training_steps=100, **SMALL)
    plans = result.tables["plans"].set_index("plan")
    assert list(plans.index) == ["for today", "for the grown city", "where it is crowded"]
    assert result.summary["plan"] == "for the grown city"
    assert result.summary["crowded_net_gain"] == plans["net_gain"].iloc[2]
    assert (
        plans["coverage"].iloc[1] >= plans["coverage"].iloc[0] > result.summary["coverage_before"]
    )
    assert (plans["won_from_rivals"] > 0).all()
    assert (plans["trip_km_change"] < 0).all()
    sold = result.tables["sites"].groupby("plan")["sales"].sum()
    assert sold[plans.index].tolist() == pytest.approx(plans["new_store_sales"].tolist())
    assert set(result.tables["access"]["group"]) == {"low", "middle", "high", "all"}
    assert WhatIfResult.load(result.save(tmp_path)).summary == result.summary


@pytest.mark.slow
def test_closing_a_store_hands_sales_to_rivals(town, policy):
    ours = town.stores["id"][town.stores["own"]].iloc[0]
    result = tl.studies.what_if(town, policy=policy, closures=[ours], years=0, **SMALL)
    assert result.plans == ["your plan"]
    assert result.summary["net_gain"] < 0
    assert result.summary["won_from_rivals"] < 0


@pytest.mark.slow
def test_own_sites_may_come_from_a_file(town, policy, tmp_path):
    place = gpd.GeoSeries([town.boundary.representative_point()], crs=town.crs)
    lon, lat = place.to_crs(4326).get_coordinates().iloc[0]
    (tmp_path / "sites.csv").write_text(f"Lon;Lat\n{lon};{lat}\n")
    options = {"policy": policy, "years": 0, **SMALL}
    result = tl.studies.what_if(town, sites=tmp_path / "sites.csv", **options)
    assert result.plans == ["for today", "where it is crowded", "your plan"]
    assert result.summary["plan"] == "your plan"
    found = result.tables["sites"].iloc[-1][["x", "y"]].to_numpy(float)
    assert np.allclose(found, place.get_coordinates(), rtol=0, atol=0.01)


@pytest.mark.parametrize(
    ("plan", "message"),
    [({"sites": [(45, 120)]}, "far from"), ({"closures": ["?"]}, "no store has that id")],
)
def test_a_bad_plan_is_refused(town, plan, message):
    with pytest.raises(tl.InputError, match=message):
        tl.studies.what_if(town, **plan)


@pytest.mark.slow
def test_the_rule_of_thumb_builds_in_the_crowd_though_it_is_served(town, policy):
    ours = town.stores.geometry[town.stores["own"]].iloc[0]
    people = town.population.copy()
    people.loc[people.distance(ours).idxmin(), "count"] = 100 * people["count"].sum()
    crowded = town.replace(population=people)
    sites = tl.studies.what_if(crowded, policy=policy, stores=1, years=0, **SMALL).tables["sites"]
    assert sites.set_index("plan").distance(ours)["where it is crowded"] < 1000
