"""`GrowthModel` under Mesa."""

import mesa
import pytest

import townlab as tl
from townlab.growth import GrowthModel

pytestmark = pytest.mark.slow


@pytest.fixture
def model(city, fit):
    return GrowthModel(city, fit=fit, newcomers=300, rounds=2, waves=4, rng=5)


def test_it_gives_the_run_of_the_same_seed_and_collects_every_pass(city, fit, model):
    result = model.result()
    plain = tl.growth.run(city, fit=fit, newcomers=300, rounds=2, waves=4, seed=5)
    assert result.summary | {"seconds": 0} == plain.summary | {"seconds": 0}
    collected = model.datacollector.get_model_vars_dataframe()
    assert len(collected) == 1 + result.tables["rounds"]["passes"].sum() and not model.running
    assert collected["placed"].iloc[[0, -1]].tolist() == [0, 300]


def test_its_agents_are_the_housed_residents(city, model):
    assert len(model.agents) == 0
    groups = model.result().tables["groups"].set_index("group")
    poor = model.agents.select(lambda resident: resident.group == "low")
    assert len(poor) == groups["placed"]["low"]
    assert all(city.boundary.contains(resident.geometry) for resident in poor)
    collector = mesa.DataCollector(agent_reporters={"group": "group"})
    collector.collect(model)
    assert len(collector.get_agent_vars_dataframe()) == 300
    assert len(model.residents(most=50)) == len(model.space.get_agents_as_GeoDataFrame()) == 50


def test_a_resident_stays_the_same_agent_through_a_round(model):
    while not len(model.agents):
        model.step()
    first = next(iter(model.agents))
    first.label = "mine"
    while not model.snapshot().round_done:
        model.step()
    assert first in model.agents and len(model.agents) == 300
    model.step()
    assert first not in model.agents and len(model.agents) == sum(model.snapshot().placed)


def test_changing_or_removing_a_resident_is_refused(model):
    model.result()
    with pytest.raises(tl.InputError, match="home_cell cannot be changed"):
        model.agents.set("home_cell", 0)
    with pytest.raises(tl.InputError, match="cannot be removed"):
        model.remove_all_agents()
    with pytest.raises(tl.InputError, match="whole number"):
        model.residents(most=-1)


def test_reset_forgets_steps_agents_and_changes(model):
    model.run_for(6)
    placed = model.agents.get("home_cell")
    model.change(retention=0.1)
    model.reset()
    assert (model.time, len(model.agents), model.settings.retention) == (0, 0, 0.8)
    model.run_for(6)
    assert model.agents.get("home_cell") == placed
