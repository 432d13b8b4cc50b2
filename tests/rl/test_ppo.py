import math

import numpy as np
import pytest
import torch

from townlab.rl import ppo


class Table(torch.nn.Module):
    """The same logits and value in every state."""

    def __init__(self, logits):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.tensor(logits))
        self.value = torch.nn.Parameter(torch.zeros(1))

    def forward(self, seen):
        return self.logits.expand(len(seen["x"]), -1), self.value.expand(len(seen["x"]))


@torch.no_grad()
def pull_arms(network, payouts, legal, episodes, rng):
    seen, legal = {"x": torch.zeros(episodes)}, torch.tensor(legal).expand(episodes, -1)
    logits, values = network(seen)
    chances = ppo.masked_log_probabilities(logits, legal)
    actions = ppo.sample_actions(chances, rng)
    taken = chances[torch.arange(episodes), actions]
    columns = legal, actions, taken, values.clone(), torch.tensor(payouts)[actions]
    return ppo.Rollout({"x": seen["x"][None]}, *(column[None] for column in columns))


def test_advantages_by_hand():
    rewards, values = torch.tensor([[1.0], [2.0]]), torch.tensor([[0.5], [1.0]])
    # δ = 1 + 0.9 × 1 − 0.5 = 1.4, and then 2 − 1 = 1.
    assert ppo.advantages(rewards, values, 0.9, 0.5)[:, 0].tolist() == pytest.approx([1.85, 1.0])


def test_advantages_agree_with_stable_baselines():
    from gymnasium.spaces import Discrete
    from stable_baselines3.common.buffers import RolloutBuffer

    rewards, values = np.random.default_rng(0).normal(size=(2, 7, 3)).astype(np.float32)
    theirs = RolloutBuffer(7, Discrete(2), Discrete(2), "cpu", 0.8, 0.95, n_envs=3)
    theirs.rewards, theirs.values = rewards, values
    theirs.compute_returns_and_advantage(torch.zeros(3), np.ones(3))
    ours = ppo.advantages(torch.tensor(rewards), torch.tensor(values), 0.95, 0.8)
    np.testing.assert_allclose(ours, theirs.advantages, atol=1e-5)


def test_clipping_removes_only_the_reward_for_going_far():
    ratio, advantage = torch.tensor([1.5, 0.5, 1.5, 0.5]), torch.tensor([1.0, 1.0, -1.0, -1.0])
    assert ppo.clipped_objective(ratio, advantage, 0.2).tolist() == pytest.approx(
        [1.2, 0.5, -1.5, -0.8]
    )


def test_a_mask_removes_probability_entropy_and_gradient():
    logits = torch.tensor([[1000.0, 0.0, 0.0]], requires_grad=True)
    chances = ppo.masked_log_probabilities(logits, torch.tensor([[False, True, True]]))
    assert ppo.probabilities(chances)[0].tolist() == pytest.approx([0, 0.5, 0.5])
    assert ppo.entropy(chances).item() == pytest.approx(math.log(2))
    chances[0, 1].backward()
    assert logits.grad[0].tolist() == pytest.approx([0, 0.5, -0.5])


def test_no_legal_action_gives_no_nan():
    chances = ppo.masked_log_probabilities(torch.zeros(1, 3), torch.zeros(1, 3, dtype=torch.bool))
    assert chances.isfinite().all()
    assert ppo.entropy(chances).isfinite().all()


def test_samples_follow_the_probabilities():
    chances = torch.tensor([0.0, 0.25, 0.75, 0.0]).log().expand(20_000, -1)
    counts = np.bincount(ppo.sample_actions(chances, np.random.default_rng(0)), minlength=4)
    assert counts[0] == counts[3] == 0
    assert counts[1] / 20_000 == pytest.approx(0.25, abs=0.01)


def test_it_learns_the_best_legal_arm():
    network, rng = Table([0.0, 0.0, 0.0]), np.random.default_rng(0)
    learner = ppo.PPO(network, rng, learning_rate=0.1)
    for _ in range(40):
        rollout = pull_arms(network, [9.0, 0.0, 1.0], [False, True, True], 32, rng)
        assert (rollout.actions != 0).all()
        learner.update(rollout)
    assert network.logits[1:].softmax(0)[1] > 0.95
    assert network.value.item() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("episodes", [1, 65])
def test_odd_batches_and_huge_advantages_stay_finite(episodes):
    network, rng = Table([0.0, 0.0]), np.random.default_rng(0)
    learner = ppo.PPO(network, rng, batch_size=64, learning_rate=0.01)
    losses = learner.update(pull_arms(network, [1000.0, -1000.0], [True, True], episodes, rng))
    assert np.isfinite(list(losses.values())).all()
    assert network.logits.abs().max() < 0.1


def test_risk_seeking_counts_only_the_best_episodes():
    returns = torch.tensor([0.0, 1, 2, 2, 6])
    assert ppo.risk_seeking(returns[None], returns, 0.5, 0.0).tolist() == [[0, 0, 0, 0, 1]]
    assert ppo.risk_seeking(returns[None], returns, 0.5, 0.5).tolist() == [[0, 0, 0.5, 0.5, 1.5]]
