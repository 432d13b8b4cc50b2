"""The base of both Mesa models, on a simulation that only counts."""

from typing import ClassVar

import mesa
import numpy as np
import pytest
from pyproj import CRS

from townlab.errors import InputError
from townlab.mesa_adapter import AgentView, MesaAdapter, seed_of


class Counter:
    def __init__(self, seed):
        self.seed = seed
        self.reset()

    def reset(self):
        self.count, self.running, self.open = 0, True, {0, 1}

    def step(self):
        self.count += len(self.open)
        self.running = self.count < 6


class Person(AgentView):
    ADVICE = "Make a new model."
    count = property(lambda agent: agent.model.count)


class Shop(Person):
    def leave(self):
        self.model.open.remove(self.row)


class Model(MesaAdapter):
    REPORTERS: ClassVar = {"count": lambda model: model.count, "seed": lambda model: model.seed}

    def __init__(self, seed=None, rng=None, scenario=None):
        super().__init__(Counter(seed_of(seed, rng, scenario)), CRS(32618))

    def update_agents(self):
        if not self.views:
            Person(self, 6e5, 5e6, row=0)
            for row in self.open:
                Shop(self, 6e5 + row, 5e6, row=row)


def test_it_collects_a_row_a_step_and_resets():
    model = Model()
    for _ in range(2):
        model.run_model()
        assert model.datacollector.get_model_vars_dataframe()["count"].tolist() == [0, 2, 4, 6]
        assert (model.steps, model.time, len(model.agents)) == (3, 3, 3)
        model.reset()


def test_rng_is_the_seed():
    assert Model(rng=np.uint32(3)).seed == Model(seed=3).seed == 3
    assert Model(scenario=Model(rng=4).scenario).seed == 4
    assert Model(rng=np.random.default_rng(1)).seed == Model(rng=np.random.default_rng(1)).seed > 4
    with pytest.raises(InputError, match="not both"):
        Model(seed=1, rng=1)


def test_batch_run_drives_it():
    rows = mesa.batch_run(Model, {}, rng=[5, 6], max_steps=10, display_progress=False)
    assert [(row["seed"], row["count"]) for row in rows] == [(5, 6), (6, 6)]


def test_a_write_takes_effect_or_is_refused():
    model = Model()
    for name in ("count", "row", "geometry"):
        with pytest.raises(InputError, match=f"person's {name} cannot be changed. Make a new"):
            model.agents.set(name, 9)
    with pytest.raises(InputError, match="cannot step alone"):
        model.agents.do("step")
    assert model.agents.set("label", "mine").get("label") == ["mine"] * 3
    assert next(iter(model.agents)).to_crs(4326).geometry.y == pytest.approx(45.15, abs=0.01)


def test_a_removal_takes_effect_or_is_refused():
    model = Model()
    person, shop, _ = model.space.agents
    with pytest.raises(InputError, match="person cannot be removed"):
        model.remove_all_agents()
    shop.remove()
    shop.remove()
    model.step()
    assert (model.count, len(model.agents), len(model.space.agents)) == (1, 2, 2)
    model.agents.remove(person)
    with pytest.raises(InputError, match=r"Use agent\.remove"):
        model.step()


def test_a_model_stopped_in_a_step_says_so_until_it_is_reset(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    model = Model()
    monkeypatch.setattr(model.simulation, "step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.step()
    monkeypatch.undo()
    for go_on in (model.run_model, model.step):
        with pytest.raises(InputError, match="middle of a step"):
            go_on()
    model.reset()
    model.run_model()
    assert model.count == 6
