"""What Mesa and Mesa-Geo expect of both models."""

from functools import partial

import mesa
import numpy as np
import pytest
from mesa.visualization.solara_viz import _build_model_init_kwargs

import townlab as tl

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["shopping", "growth"])
def make(request):
    city = tl.generate_city(5, area_km2=20, land_cell_m=200, stores=3, customers=60, weeks=8)
    if request.param == "shopping":
        return partial(tl.shopping.ShoppingModel, city=city, mode="online")
    return partial(tl.growth.GrowthModel, city=city, fit=tl.growth.fit(city))


def test_a_numpy_seed_is_its_number(make):
    models = make(seed=np.uint32(3)), make(seed=3)
    for model in models:
        model.run_for(6)
    assert models[0].result().summary | {"seconds": 0} == models[1].result().summary | {
        "seconds": 0
    }


def test_a_model_stopped_in_a_step_says_so_and_does_not_hang(make):
    def interrupt():
        raise KeyboardInterrupt

    model = make()
    model.simulation.step = interrupt
    with pytest.raises(KeyboardInterrupt):
        model.step()
    with pytest.raises(tl.InputError, match="middle of a step"):
        model.run_model()


def test_solara_viz_can_reset_it(make):
    options = {"add_scenario_when_empty": True, "require_model_accepts_scenario": True}
    arguments = _build_model_init_kwargs(make(), make.keywords, **options)
    assert "scenario" in arguments
    assert make.func(**arguments).running


def test_its_space_gives_a_table_of_its_agents(make):
    model = make()
    model.run_for(3)
    agents = model.residents(10) if hasattr(model, "residents") else model.agents
    table = model.space.get_agents_as_GeoDataFrame()
    assert len(table) == len(agents) > 0
    assert {"id", "kind"} <= set(table) or "group" in table


def test_batch_run_gives_each_seed_its_own_run(make):
    fixed = {name: [value] for name, value in make.keywords.items()}
    options = {"max_steps": 5, "display_progress": False, "data_collection_period": 1}
    rows = mesa.batch_run(make.func, fixed, rng=[3, 4], **options)
    model = make(seed=4)
    model.run_for(5)
    collected = model.datacollector.get_model_vars_dataframe()
    assert rows[-1]["RunId"] == 1
    assert {name: rows[-1][name] for name in collected} == collected.iloc[-1].to_dict()
