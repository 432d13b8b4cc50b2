from copy import deepcopy

import torch

from townlab.rl.adam import Adam
from townlab.rl.ppo import shortened
from townlab.rl.runtime import initialise


def test_clipped_steps_equal_torchs_own_whatever_the_gradients_layout():
    draws = torch.Generator().manual_seed(0)
    ours = torch.nn.Conv2d(3, 4, 3)
    initialise(ours, draws)
    theirs = deepcopy(ours)
    adam, oracle = Adam(ours.parameters()), torch.optim.Adam(theirs.parameters(), lr=0.1)
    for _ in range(5):
        images = torch.rand(2, 6, 6, 3, generator=draws).permute(0, 3, 1, 2)
        gradients = torch.autograd.grad(ours(images).square().sum(), adam.weights)
        assert not gradients[0].is_contiguous()
        adam.step(shortened(gradients, 1.0), 0.1)
        oracle.zero_grad()
        theirs(images).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        oracle.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
