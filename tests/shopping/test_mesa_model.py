import mesa
import mesa_geo
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import townlab as tl
from townlab.shopping import ShoppingModel


@pytest.fixture
def model(town, quick):
    return ShoppingModel(town, mode="online", pricing="random", baselines=False, **quick)


def agent(model, name):
    return model.agents.select(lambda agent: agent.id == name).to_list()[0]


def test_mesa_drives_the_model(town, model):
    store_type = type(model.agents.select(lambda agent: agent.kind == "store").to_list()[0])
    collector = mesa.DataCollector(
        model_reporters={"trips": lambda model: len(model.snapshot().trips.customer)},
        agent_reporters={"reward": "reward", "kind": "kind"},
        agenttype_reporters={store_type: {"sales": "weekly_sales", "promotion": "promotion"}},
    )
    for _ in range(6):
        model.run_for(1)
        collector.collect(model)
    curves, trips = model.curves(), model.snapshot().trips
    assert collector.get_model_vars_dataframe()["trips"].tolist() == curves["trips"].tolist()
    collected = collector.get_agent_vars_dataframe().query("kind == 'customer'")
    rewards = collected["reward"].groupby("Step").mean()
    assert rewards.tolist() == pytest.approx(curves["reward"].tolist())
    sales = collector.get_agenttype_vars_dataframe(store_type).loc[6, "sales"]
    assert sales.sum() == pytest.approx(curves["sales"].sum())

    customers = model.agents.select(lambda agent: agent.kind == "customer")
    at_first = customers.select(lambda agent: agent.store == "S0")
    assert at_first.get("row") == trips.customer[trips.store == 0].tolist()
    assert customers.agg("income", np.mean) == town.customers["income"].mean()

    model.open_store(*model.customers.xy[0], name="kiosk")
    assert isinstance(customers.to_list()[0], mesa_geo.GeoAgent)
    assert model.space.crs == town.crs
    nearby = model.space.get_neighbors_within_distance(customers.to_list()[0], 1)
    assert {agent.id for agent in nearby} == {"who-000", "kiosk"}


def test_it_collects_what_the_plain_simulation_does(town, quick, model_of):
    model, plain = (
        ShoppingModel(town, rng=3, **quick),
        model_of(stepped=60, seed=3, reward="estimated"),
    )
    model.run_model()
    assert_frame_equal(model.curves(), plain.curves(), check_exact=True)
    collected, columns = (
        model.datacollector.get_model_vars_dataframe(),
        ["reward", "trips", "sales"],
    )
    assert collected[columns][1:].to_numpy() == pytest.approx(plain.curves()[columns], rel=1e-5)
    assert (model.time, model.running) == (60, False)
    model.reset()
    assert (model.time, model.running, len(model.curves())) == (0, True, 0)


def test_writing_to_a_store_changes_the_market(model):
    stores = model.agents.select(lambda agent: agent.kind == "store")
    stores.set("floor_area_m2", 750)
    agent(model, "S1").open = False
    model.run_for(12)
    assert model.stores.floor_area_m2.tolist() == [750] * 4
    assert [sales > 0 for sales in stores.get("weekly_sales")] == [True, False, True, True]
    with pytest.raises(tl.InputError, match="discount cannot be changed"):
        stores.set("discount", 0.5)


def test_a_removed_store_closes_and_comes_back_when_it_reopens(model):
    agent(model, "S1").remove()
    assert (len(model.agents), model.stores.open.tolist()) == (63, [True, False, True, True])
    model.step()
    model.reopen_store("S1")
    assert agent(model, "S1").open
    assert len(model.space.agents) == 64


def test_a_customer_cannot_be_changed_or_removed(model):
    with pytest.raises(tl.InputError, match=r"income cannot be changed.*homes"):
        agent(model, "who-003").income = 5
    with pytest.raises(tl.InputError, match="cannot be removed"):
        agent(model, "who-003").remove()
    assert len(model.agents) == 64


def test_it_resumes_as_a_mesa_model(town, model, tmp_path):
    model.run_for(9)
    resumed = ShoppingModel.resume(model.save(tmp_path / "run.safetensors"), town)
    for each in (model, resumed):
        each.run_for(9)
    assert_frame_equal(model.curves(), resumed.curves(), check_exact=True)
    assert len(resumed.agents) == 64
