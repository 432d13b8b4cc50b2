import math
from copy import deepcopy

import pytest
import torch

from townlab.rl.awac import AWAC, Batch, advantage_weights, effective_share, state_value, td_target
from townlab.rl.networks import OptionActor, OptionCritic, Perceptron
from townlab.rl.runtime import initialise


def drawn(network, seed=0):
    initialise(network, torch.Generator().manual_seed(seed))
    return network


def learner(seed=0):
    return AWAC(drawn(Perceptron(2, 16, 2), seed), drawn(Perceptron(2, 16, 2), seed + 1))


def detour(size=1.0):
    """In state 0, action 0 pays 1 and stays; action 1 pays 0 and leads to state 1, which pays 5."""
    state, action = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 0, 1])
    after, reward = torch.tensor([0, 1, 0, 0]), torch.tensor([1.0, 0, 5, 5])
    return Batch((torch.eye(2)[state],), action, size * reward, (torch.eye(2)[after],), 0.5)


def test_equations_by_hand():
    logits = torch.tensor([[0.0, math.log(3)]])
    assert state_value(logits, torch.tensor([[4.0, 8.0]])).item() == pytest.approx(7)
    assert td_target(torch.tensor(1.0), 0.9, torch.tensor(10.0)).item() == pytest.approx(10)
    weights = advantage_weights(torch.tensor([0, 2 * math.log(3)]), 2.0, 3.0)
    assert weights.tolist() == pytest.approx([0.5, 1.5])
    assert effective_share(weights) == pytest.approx(0.8)


@pytest.mark.parametrize("advantages", [[1000.0, -1000, 0], [-1000.0] * 3, [1000.0] * 3])
def test_huge_advantages_give_bounded_weights(advantages):
    weights = advantage_weights(torch.tensor(advantages), 0.01, 3.0)
    assert weights.min() >= 0
    assert weights.mean().item() == pytest.approx(1)
    assert weights[0] / weights[2] <= math.exp(3) * 1.001


def test_huge_rewards_give_finite_losses():
    awac = learner()
    for size in (1000, -1000) * 10:
        losses = awac.update(detour(size), temperature=0.01, learning_rate=0.01)
        assert all(map(math.isfinite, losses))


def test_learns_to_give_up_a_reward_for_a_later_one():
    awac = learner()
    for _ in range(500):
        awac.update(detour(), temperature=0.1, learning_rate=0.01)
    assert awac.actor(torch.eye(2)).softmax(1)[0, 1] > 0.95
    # V(0) = V(1) / 2 and V(1) = 5 + V(0) / 2, so V(0) = 10/3.
    expected = torch.tensor([[1 + 5 / 3, 10 / 3], [20 / 3, 20 / 3]])
    assert torch.allclose(awac.critic(torch.eye(2)), expected, atol=0.1)


def test_cloning_matches_torchs_own_adam_and_finds_the_frequencies():
    awac, state, action = learner(), torch.ones(4, 2), torch.tensor([0, 1, 1, 1])
    twin = deepcopy(awac.actor)
    adam = torch.optim.Adam(twin.parameters(), lr=0.01)
    for _ in range(5):
        awac.imitate((state,), action, learning_rate=0.01)
        adam.zero_grad()
        torch.nn.functional.cross_entropy(twin(state), action).backward()
        adam.step()
    assert torch.allclose(awac.actor(state), twin(state), atol=1e-5)
    for _ in range(150):
        awac.imitate((state,), action, learning_rate=0.01)
    assert awac.actor(state).softmax(1)[0, 1].item() == pytest.approx(0.75, abs=0.01)


def test_a_restored_learner_continues_exactly_even_under_no_grad():
    first, second = learner(0), learner(5)
    options = {"temperature": 1.0, "learning_rate": 0.01}
    for _ in range(3):
        first.update(detour(), **options)
    second.restore(first.tensors())
    with torch.no_grad():
        for _ in range(3):
            assert first.update(detour(), **options) == second.update(detour(), **options)


def test_networks_leave_the_global_generator_alone():
    before = torch.get_rng_state()
    learner()
    assert torch.equal(before, torch.get_rng_state())


def test_options_are_scored_alike_in_any_order_and_number():
    actor, critic = drawn(OptionActor(3, 8, 2)), drawn(OptionCritic(3, 8, 2))
    state, options = torch.ones(1, 3), torch.tensor([[[1.0, 2, 3], [0, -1, 4]]])
    mask = torch.zeros(1, 3)
    for network in (actor, critic):
        turned = network(state, options.flip(2), mask)
        assert torch.allclose(turned[:, [0, 3, 2, 1]], network(state, options, mask))
    three = actor(state, options, mask).softmax(1)[0]
    two = actor(state, options, torch.tensor([[0, 0, -1e9]])).softmax(1)[0]
    assert two[3] == 0
    assert torch.isclose(two[0], three[0])
    assert torch.isclose(two[1] / two[2], three[1] / three[2])
