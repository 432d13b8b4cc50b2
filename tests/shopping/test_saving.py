from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import townlab as tl
from townlab.shopping import ShoppingPolicy, Simulation
from townlab.shopping.control.state import state_of
from townlab.shopping.experiments.pretraining import MODES, PRESETS
from townlab.shopping.extensions.policy import SHIPPED

SAVED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("mode", "stop"), [("hybrid", 117), ("online", 0), ("offline", 7)])
def test_a_checkpoint_resumes_exactly(town, model_of, tmp_path, preset, mode, stop):
    model = model_of(stepped=stop, preset=preset, mode=mode, seed=3, steps=stop + 30)
    model.close_store("S1")
    if preset == "default":
        model.open_store(*model.customers.xy[0])
    model.change(temperature=0.7)
    for _ in range(stop % 9 + stop // 20):
        model.step()
    resumed = Simulation.resume(model.save(tmp_path / "run.safetensors"), town)
    for each in (model, resumed):
        each.run_model()
    state = state_of(resumed)
    for name, values in state_of(model).items():
        assert np.array_equal(values, state[name]), name
    assert model.setup.notes == resumed.setup.notes


def test_a_checkpoint_refuses_another_city(town, model_of, tmp_path):
    path = model_of().save(tmp_path / "run.safetensors")
    with pytest.raises(tl.InputError, match="other customers, stores or transactions"):
        Simulation.resume(path, town.replace(stores=town.stores.assign(floor_area_m2=7.0)))
    with pytest.raises(tl.InputError, match="holds a shopping run"):
        ShoppingPolicy.load(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(tl.InputError, match="not a townlab checkpoint"):
        Simulation.resume(path, town)


def test_the_example_checkpoint_still_resumes(town):
    model = Simulation.resume(SAVED / "shopping_run.safetensors", town)
    assert model.snapshot().when == "Week 1, Wednesday afternoon"
    assert model.explain("who-000")["probability"][0] == pytest.approx(0.47988, abs=1e-4)
    model.run_model()
    assert model.result().summary["steps"] == 60


def test_a_saved_policy_acts_as_before_and_names_no_customer(model_of, tmp_path):
    model = model_of(mode="offline")
    path = model.policy().save(tmp_path / "policy.safetensors")
    again = model_of(mode="offline", policy=ShoppingPolicy.load(path), pretrain_updates=0)
    assert_frame_equal(model.explain(4), again.explain(4), check_exact=True)
    assert b"who-" not in path.read_bytes()


def test_a_policy_that_does_not_fit_is_refused(model_of):
    default, paper = model_of().policy(), model_of(preset="paper").policy()
    for options, words in [
        ({"policy": paper}, "inputs='paper'"),
        ({"policy": default, "reward": "paper"}, "reward='need'"),
        ({"policy": paper, "preset": "paper", "rivals": True}, "only the 4 stores"),
        ({"policy": replace(default, customer_weights=paper.customer_weights)}, "does not fit"),
        ({"policy": replace(default, store_weights={})}, "does not fit"),
    ]:
        with pytest.raises(tl.InputError, match=words):
            model_of(**options)


def test_pretraining_writes_every_policy_and_overwrites_none(town, quick, tmp_path):
    paths = tl.shopping.pretrain_policies(tmp_path, town, **{**quick, "steps": 4})
    assert {path.name for path in paths} == {path.name for path in SHIPPED.glob("*.safetensors")}
    assert {ShoppingPolicy.load(path).settings.mode for path in paths} == set(MODES)
    with pytest.raises(tl.InputError, match="already holds"):
        tl.shopping.pretrain_policies(tmp_path, town)


def test_the_shipped_policies_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 2_000_000


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("mode", MODES)
def test_the_shipped_policies_fit_the_teaching_city(teaching_city, preset, mode):
    policy = tl.shopping.pretrained_policy(mode, preset)
    model = Simulation(teaching_city, preset=preset, mode=mode, policy=policy)
    assert policy.settings == model.settings
    assert "policy" in model.setup.generated
    sizes = np.bincount(model.customers.cluster) / 1500
    assert sizes == pytest.approx(policy.typology.shares, abs=0.001)


def untidy(town):
    """The town with a gap in its log, customers who leave, and a stray date."""
    log = town.transactions
    day, leaver = log["time"].dt.day_of_year, log["customer"].cat.codes % 3 == 0
    log = log[~day.between(10, 24) & ~(leaver & (day > 30))].reset_index(drop=True)
    log.loc[0, "time"] -= np.timedelta64(70, "D")
    return town.replace(transactions=log)


@pytest.mark.parametrize(
    ("name", "as_is", "trips"), [("untidy_log", True, 164), ("encrypted", False, 164)]
)
def test_a_stored_run_goes_on_reading_its_log_as_it_began(town, name, as_is, trips):
    model = Simulation.resume(SAVED / f"shopping_run_{name}.safetensors", untidy(town))
    assert (model.settings.log_as_is, model.curves()["trips"].sum()) == (as_is, trips)
    model.run_model()
    assert model.result().summary["steps"] == 60


def with_bare_dates(town):
    """The town, read from tables in which every fifth trip has lost its time of day."""
    log = town.transactions.astype({"customer": str, "store": str})
    log["time"] = log["time"].mask(log.index % 5 == 0, log["time"].dt.normalize())
    return tl.make_city(customers=town.customers, stores=town.stores, transactions=log)


def test_bare_dates_stop_a_new_run_and_not_a_stored_one(town, model_of):
    city = with_bare_dates(town)
    with pytest.raises(tl.InputError, match="no times of day"):
        model_of(city)
    assert model_of(city.replace(transactions=None), mode="online").running
    model = Simulation.resume(SAVED / "shopping_run_bare_dates.safetensors", city)
    model.run_model()
    assert model.curves()["trips"].sum() == 1422  # as version 0.1.0 goes on
