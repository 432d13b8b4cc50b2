"""GeoPPO, the pretrained policy and the Gymnasium environment."""

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import townlab as tl
from townlab import InputError
from townlab.rl.checkpoint import save_checkpoint
from townlab.siting import GeoPPO, SitingEnv, make_problem, score, solve
from townlab.siting.pretrained import policy as transfer
from townlab.siting.pretrained import training as pretraining

QUICK = {"stores": 4, "episodes": 80, "batch_episodes": 8, "samples": 8}


def train(trainer):
    while trainer.running:
        trainer.step()
    return trainer


def test_watching_changes_nothing_and_seeds_differ(town):
    problem = make_problem(town, **QUICK)
    watched = GeoPPO(problem, seed=1)
    while watched.running:
        watched.snapshot(), watched.plan(), watched.step()
    plan = solve(problem, "geoppo", seed=1)
    assert watched.history.equals(plan.trainer.history)
    assert watched.plan().best.tolist() == plan.sites.tolist()
    assert not watched.history.equals(train(GeoPPO(problem, seed=2)).history)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_forbidden_cells_get_no_probability_until_the_mask_is_off(town, preset):
    trainer = GeoPPO(make_problem(town, preset=preset, cell_m=1000, **QUICK))
    trainer.step()
    ours = trainer.maps.grid.cell_of(trainer.problem.own.xy)
    snapshot = trainer.snapshot()
    assert np.nansum(snapshot.probabilities) == pytest.approx(1)
    assert np.isnan(snapshot.probabilities.ravel()[ours]).all()
    assert not snapshot.probabilities.flags.writeable
    assert snapshot.score.feasible
    assert snapshot.measures["illegal_share"] == 0
    trainer.change(mask=False)
    trainer.step()
    assert np.isfinite(trainer.snapshot().probabilities).all()
    with pytest.raises(InputError, match="'stores' cannot change"):
        trainer.change(stores=3)


def test_the_curriculum_shrinks_and_the_reward_terms_add_up(town):
    history = train(
        GeoPPO(make_problem(town, preset="paper", curriculum_share=0.4, **QUICK))
    ).history
    assert history["radius_m"].tolist() == [4000, 3500, 3000, 2500] + [2000] * 6
    assert history.filter(like="_reward").sum(axis=1).tolist() == pytest.approx(
        history["reward"].tolist()
    )
    # Coverage is always measured at the true radius, whatever the reward saw.
    assert (history["coverage"] < history["coverage_reward"] / 10 - 0.01)[:3].all()


def test_unmasked_ppo_wastes_picks_and_is_reported_as_infeasible(town):
    result = tl.siting.run(
        town, preset="paper", method="ppo", baselines=False, **{**QUICK, "stores": 30}
    )
    assert result.tables["learning"]["illegal_share"].min() > 0.2
    assert not result.summary["feasible"]
    assert len(result.sites) < 30
    assert any("infeasible" in note for note in result.summary["notes"])


def test_the_best_site_stays_forbidden_after_a_reload(street, layer, tmp_path):
    city = street.replace(stores=layer([(5.5, 0.5)], id=["s"], own=[True]))
    problem = make_problem(city, stores=1, radius_m=1000, cell_m=1000, own_stores_cover=False)
    curve = tl.siting.pretrain(tmp_path / "policy", updates=2, cities=1)
    assert len(curve) == 2
    plan = solve(problem, "pretrained", policy=tmp_path / "policy")
    assert plan.score.covered_people == 150  # the forbidden cell would cover 200
    with pytest.raises(InputError, match="exists"):
        tl.siting.pretrain(tmp_path / "policy")


def test_a_policy_of_another_shape_is_refused(tmp_path):
    save_checkpoint(tmp_path / "other", pretraining.KIND, {"pace": torch.ones(3)}, {})
    with pytest.raises(InputError, match="does not fit"):
        tl.siting.load_policy(tmp_path / "other")
    assert pretraining.SHIPPED.stat().st_size < 2_000_000


def test_sums_over_reach_have_the_right_gradient(scattered):
    problem, policy = scattered(0), tl.siting.TransferPolicy()
    policy.set_problem(problem)
    values = torch.linspace(0, 1, 60, dtype=torch.float64).reshape(30, 2).requires_grad_()
    inputs = values, policy.covers, policy.covered_by
    assert torch.autograd.gradcheck(transfer.sum_over, inputs)


@pytest.mark.filterwarnings("ignore:.*alternative render modes")
@pytest.mark.parametrize(("preset", "channels"), [("default", 7), ("paper", 5)])
def test_the_environment_keeps_gymnasiums_contract(town, preset, channels):
    problem = make_problem(town, preset=preset, cell_m=1000, stores=3)
    env = SitingEnv(problem, render_mode="rgb_array")
    check_env(env)
    seen, _ = env.reset()
    assert seen.shape == (channels, *env.board.grid.shape)
    rewards = [env.step(action)[1] for action in (5, 5)]
    seen, reward, over, _, info = env.step(20)
    assert (rewards[1], over, info["sites"].tolist()) == (-1, True, [5, 20])
    assert seen[env.channels.index("selected")].sum() == 2
    assert not env.action_masks()[5]
    judged = score(problem, info["sites"])
    assert (rewards[0] + reward, info["coverage"]) == pytest.approx(
        (judged.objective, judged.coverage)
    )


@pytest.mark.slow
def test_maskable_ppo_learns_in_the_environment(street):
    from sb3_contrib import MaskablePPO

    env = SitingEnv(make_problem(street, stores=1, radius_m=1000, cell_m=1000))
    model = MaskablePPO("MlpPolicy", env, n_steps=128, learning_rate=0.003, seed=0).learn(1500)
    action, _ = model.predict(env.reset()[0], action_masks=env.action_masks(), deterministic=True)
    assert env.step(action)[4]["coverage"] == pytest.approx(230 / 300)


@pytest.mark.slow
def test_the_papers_network_learns(town):
    problem = make_problem(town, preset="paper", stores=5, episodes=3200)
    before = score(problem, GeoPPO(problem).plan(samples=0).best).objective
    after, best = (solve(problem, method).score.objective for method in ("geoppo", "auto"))
    assert before < 0.8 * best < 0.95 * best < after


@pytest.mark.slow
def test_the_pretrained_policy_beats_greedy_and_its_untrained_self_on_unseen_cities():
    shares = []
    for seed in range(3):
        city = tl.generate_city(seed=seed, land=False, log=False)
        found = tl.siting.run(city, greenfield=True, method="pretrained").summary
        shares.append(
            [found[f"{who}coverage"] / found["bound"] for who in ("", "untrained_", "greedy_")]
        )
    trained, untrained, greedy = np.mean(shares, axis=0)
    assert trained > max(0.985, untrained, greedy)


@pytest.mark.slow
def test_geoppo_on_real_montreal(field_data):
    city = tl.load_city(field_data / "montreal")
    found = tl.siting.run(city, stores=20, radius_m=2000, greenfield=True, method="geoppo").summary
    assert found["coverage"] > max(0.98 * found["bound"], found["greedy_coverage"])


def test_a_stepped_trainer_gives_the_result_of_a_run_and_notes_a_change(town):
    trainer = train(GeoPPO(make_problem(town, **QUICK), seed=1))
    stepped, whole = trainer.result(), tl.siting.run(town, method="geoppo", seed=1, **QUICK)
    assert stepped.tables["methods"].equals(whole.tables["methods"])
    assert stepped.summary["notes"] == whole.summary["notes"]
    assert stepped.summary["settings"] == whole.summary["settings"]
    assert stepped.summary["settings"]["method"] == "geoppo"
    trainer.change(clip=0.5, stores=QUICK["stores"])
    assert any(note.startswith("clip was 0.2 at") for note in trainer.result().summary["notes"])
    with pytest.raises(InputError, match="'stores' cannot change during a run"):
        trainer.change(stores=5)
