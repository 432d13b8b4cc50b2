from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import townlab as tl
from townlab.shopping._kernels import draw_options, largest_columns, uniforms
from townlab.shopping.control.state import state_of
from townlab.shopping.customers import epsilon
from townlab.shopping.data.random_numbers import keys_of
from townlab.shopping.learning import offline_share
from townlab.shopping.market import EVERYDAY_LOW, HIGH_LOW, NO_TRIPS

PRESETS = pytest.mark.parametrize("preset", ["default", "paper"])


def same_state(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def test_draws_follow_the_softmax_and_are_independent_between_steps():
    keys = keys_of(np.arange(30_000).astype(str))
    scores = np.tile(np.log([0.7, 0.29, 0.01], dtype=np.float32), (len(keys), 1))
    options = np.tile(np.array([2, 0, 1], np.int32), (len(keys), 1))
    chosen = draw_options(5, keys, scores, options, keys[:3])
    assert np.bincount(chosen) / len(keys) == pytest.approx([0.29, 0.01, 0.7], abs=0.008)
    assert abs(np.corrcoef(uniforms(1, keys), uniforms(2, keys))[0, 1]) < 0.02


@PRESETS
def test_replicates_differ_and_repeat_even_in_threads(model_of, preset):
    def state(seed):
        return state_of(model_of(stepped=30, preset=preset, seed=seed))

    alone = [state(seed) for seed in range(3)]
    with ThreadPoolExecutor(3) as threads:
        assert all(map(same_state, alone, threads.map(state, range(3))))
    assert len({each["market/last_trip"].tobytes() for each in alone}) == 3


@PRESETS
def test_reset_repeats_exactly(model_of, preset):
    model = model_of(stepped=5, preset=preset)
    before = state_of(model)
    model.close_store("S0")
    model.change(temperature=0.01, pricing="random")
    model.step()
    model.reset()
    for _ in range(5):
        model.step()
    assert same_state(before, state_of(model))
    assert model.market.step == 5
    assert model.settings == model_of(preset=preset).settings


def test_stepping_with_looks_in_between_equals_a_run(town, quick, model_of):
    model = model_of(stepped=31)
    model.result(), model.explain(3), model.hexagons(), model.snapshot()
    model.run_model()
    whole = tl.shopping.run(town, baselines=False, reward="need", **quick)
    assert_frame_equal(model.result().tables["trips"], whole.tables["trips"], check_exact=True)
    assert not model.running


@PRESETS
def test_hybrid_starts_as_offline_and_only_offline_stays_so(model_of, preset):
    models = [model_of(preset=preset, mode=mode) for mode in ("offline", "hybrid")]

    def unchanged(model, start):
        return all(
            torch.equal(start[name], now) for name, now in model.policy().customer_weights.items()
        )

    start = models[0].policy().customer_weights
    assert unchanged(models[1], start)
    for model in models:
        model.run_model()
    assert [unchanged(model, start) for model in models] == [True, False]


def test_schedules():
    paper = tl.shopping.ShoppingSettings.preset("paper")
    steps = 0, 2000, 9000
    assert [offline_share(paper, step) for step in steps] == pytest.approx([1, 0.55, 0.1])
    assert [epsilon(paper, step) for step in steps] == pytest.approx([0.2, 0.105, 0.01])
    assert offline_share(paper.replace(mode="online"), 0) == 0


def test_a_snapshot_never_changes(model_of):
    model = model_of(stepped=3, mode="online", pricing="random")
    snapshot = model.snapshot()
    before = snapshot.trips.store.copy(), snapshot.weekly_sales.copy()
    model.close_store(0)
    model.run_model()
    assert all(map(np.array_equal, before, (snapshot.trips.store, snapshot.weekly_sales)))
    assert snapshot.stores.open.all()
    assert snapshot.when == "Week 1, Monday evening"
    with pytest.raises(ValueError, match="read-only"):
        snapshot.trips.spend[0] = 0
    with pytest.raises(FrozenInstanceError):
        snapshot.step = 0


@pytest.mark.parametrize("inputs", ["store_aware", "paper"])
@pytest.mark.parametrize("exploration", ["sample", "epsilon"])
def test_explain_gives_the_probabilities_that_the_model_acts_on(model_of, inputs, exploration):
    model = model_of(inputs=inputs, exploration=exploration, mode="online", rivals=True)
    model.close_store("S1")
    model.market.discount[0] = 0.3
    table, choices = model.explain("who-007"), []
    for model.market.seed in range(600):
        choices.append(model.customer_learner.choose(model.market, model.settings)[7])
    names = np.append(model.stores.ids, "stay at home")  # STAY is the last
    made = pd.Series(names[choices]).value_counts(normalize=True)
    assert "S1" not in {*made.index, *table["store"]}
    assert made.reindex(table["store"], fill_value=0).tolist() == pytest.approx(
        table["probability"].tolist(), abs=0.06
    )
    terms = table[1:].eval("(pull + saving) * multiplier * need - cost")
    assert terms.tolist() == pytest.approx(table["reward"][1:].tolist(), rel=1e-5)


def test_a_new_store_only_takes_trips_for_itself(town, model_of):
    options = {"mode": "offline", "pricing": "normal", "steps": 200}
    before, after = model_of(**options), model_of(**options)
    name = after.open_store(*town.boundary.exterior.coords[0], 1.0)  # nobody's best store
    for model in (before, after):
        model.run_model()
    old, new = (model.result().tables["trips"].astype({"store": str}) for model in (before, after))
    assert_frame_equal(old[["customer", "step", "spend"]], new[["customer", "step", "spend"]])
    assert set(new["store"][old["store"] != new["store"]]) == {name}


def test_a_change_that_changes_nothing_has_no_effect(model_of):
    model = model_of(stepped=10)
    model.resize_store("S0", 1000)
    model.reopen_store("S1")
    model.run_model()
    assert same_state(state_of(model), state_of(model_of(stepped=60)))


@PRESETS
def test_a_closed_store_gets_no_trips_until_it_reopens(model_of, preset):
    model = model_of(stepped=10, preset=preset, steps=90)
    model.close_store("S2")
    for _ in range(40):
        model.step()
        assert 2 not in model.snapshot().trips.store
    model.reopen_store("S2")
    model.run_model()
    assert model.result().tables["trips"].query("step >= 50")["store"].eq("S2").any()
    assert np.isfinite(model.customer_learner.updates).all()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda model: model.close_store("S9"), "not among the stores"),
        (lambda model: model.explain(60), "not among the customers"),
        (lambda model: [model.close_store(row) for row in range(4)], "last open store"),
        (lambda model: model.resize_store(0, float("nan")), "floor_area_m2"),
        (lambda model: model.open_store(-73.6, 45.5), "city's CRS"),
        (lambda model: model.open_store(*model.stores.xy[0], name="S1"), "already"),
        (lambda model: model.change(customers=5), "cannot change"),
        (lambda model: model.result(), "no step yet"),
    ],
)
def test_mistakes_are_explained(model_of, mistake, words):
    with pytest.raises(tl.InputError, match=words):
        mistake(model_of(mode="online"))


def test_the_papers_policy_cannot_see_a_new_store(model_of):
    model = model_of(preset="paper", mode="online")
    with pytest.raises(tl.InputError, match="store_aware"):
        model.open_store(*model.stores.xy[0])


def prices(model, steps):
    """Run the stores alone, and return each step's promotions and discounts."""
    shown = []
    for _ in range(steps):
        model.store_learner.set_prices(model.market, model.settings)
        shown.append((model.market.promotion, model.market.discount))
        model.market.advance(NO_TRIPS)
    return np.array(shown).transpose(1, 0, 2)


@pytest.mark.parametrize(
    ("preset", "expected"),
    [("default", [7 / 12, 1 / 3, 1 / 12]), ("paper", [85 / 225, 112 / 225, 28 / 225])],
)
def test_random_pricing_gives_the_shares_that_the_locks_imply(
    make_town, model_of, preset, expected
):
    city = make_town([(0, 0)], [(n, 0) for n in range(400)])
    promotion, discount = prices(
        model_of(city, preset=preset, mode="online", pricing="random"), 896
    )
    settled = promotion[112:].astype(int).ravel()
    assert np.bincount(settled) / len(settled) == pytest.approx(expected, abs=0.03)
    assert discount[promotion == EVERYDAY_LOW] == pytest.approx(0.1)
    assert np.unique(discount[promotion == HIGH_LOW]) == pytest.approx([0.3])


def test_a_decision_makes_one_transition_rewarded_over_its_span(make_town, model_of):
    model = model_of(make_town([(0, 0)], [(0, 0)]), mode="online")
    market, stores = model.market, model.store_learner
    stores.free_at[:] = 0
    for market.step in range(113):
        market.sales[:] = 2 * stores.sales_unit / 28
        stores.set_prices(market, model.settings)
        stores.learn(market, model.settings)
    kept = stores.replay.state()
    assert (kept["reward"], kept["discount"]) == (pytest.approx([1.0]), pytest.approx([0.5]))


def test_live_settings_apply_at_once(model_of):
    model = model_of(preset="paper", mode="online")
    model.change(epsilon_start=1.0, epsilon_end=1.0, pricing="random", everyday_discount=0.5)
    model.run_model()
    assert 0.5 in model.snapshot().discount
    assert model.curves()["trips"].sum() / 45 / 60 == pytest.approx(4 / 5, abs=0.03)


def test_the_shortlist_is_that_of_a_stable_sort():
    pull = np.random.default_rng(0).choice([0, 1e-30, 0.5, 7, 1e9], (50, 40)).astype(np.float32)
    assert np.array_equal(largest_columns(pull, 30), np.argsort(-pull, kind="stable")[:, :30])
