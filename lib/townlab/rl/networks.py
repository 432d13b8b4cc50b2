"""Small networks that map an observation to one number for each action."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


class Perceptron(nn.Module):
    """Two hidden layers of rectified units."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        # The weights stay unset, since torch would draw them from its global generator.
        layers = [nn.Linear(*size, device="meta") for size in pairwise([inputs, hidden, hidden])]
        layers.append(nn.Linear(hidden, outputs, device="meta"))
        for layer in layers:
            layer.weight = nn.Parameter(torch.zeros(layer.weight.shape))
            layer.bias = nn.Parameter(torch.zeros(layer.bias.shape))
        self.layers = nn.ModuleList(layers)
        # At this size, looking the weights up through modules costs as much as using them.
        self._weights = [(layer.weight, layer.bias) for layer in layers]

    def forward(self, state: Tensor) -> Tensor:
        first, second, last = self._weights
        return linear(linear(linear(state, *first).relu_(), *second).relu_(), *last)


def option_scores(weights: Tensor, options: Tensor) -> Tensor:
    """score[n, k] = Σ_f weights[n, f] · options[n, f, k]: the same weights for every option."""
    return torch.bmm(weights.unsqueeze(1), options).squeeze(1)


class OptionActor(nn.Module):
    """Decides whether to act, and then which of any number of options to take.

    The state gives the odds of acting and a weight for each feature of an option. Action 0 is to
    pass, and action k takes option k − 1. Adding an option leaves the odds of acting as they were.
    """

    def __init__(self, inputs: int, hidden: int, features: int) -> None:
        super().__init__()
        self.body = Perceptron(inputs, hidden, 1 + features)

    def log_odds_and_weights(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The log-odds of acting, as one column, and the weights of the features."""
        odds, weights = self.body.forward(state).tensor_split([1], dim=1)
        return odds, weights

    def forward(self, state: Tensor, options: Tensor, mask: Tensor) -> Tensor:
        """Logits. `mask` is 0 for a real option and very negative for padding."""
        odds, weights = self.log_odds_and_weights(state)
        return torch.cat([-odds, (option_scores(weights, options) + mask).log_softmax(1)], 1)


class OptionCritic(nn.Module):
    """The values of an `OptionActor`'s actions: of passing, plus what each option adds."""

    def __init__(self, inputs: int, hidden: int, features: int) -> None:
        super().__init__()
        self.body = Perceptron(inputs, hidden, 2 + features)

    def forward(self, state: Tensor, options: Tensor, mask: Tensor) -> Tensor:
        passing, acting, weights = self.body.forward(state).tensor_split([1, 2], dim=1)
        return torch.cat([passing, passing + acting + option_scores(weights, options)], 1)
