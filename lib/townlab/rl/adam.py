"""Adam as one fused call.

torch's optimiser class takes longer over a step than networks this small do, and a second to
import its compiler.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """For each weight, running means of its gradient and of that squared, and a count of steps."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = list(weights)
        self.state = {
            "mean": [torch.zeros_like(weight) for weight in self.weights],
            "square": [torch.zeros_like(weight) for weight in self.weights],
            "count": [weight.new_zeros(()) for weight in self.weights],
        }

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Move the first weights, one for each gradient given."""
        weights, mean, square, count = (
            kept[: len(gradients)] for kept in (self.weights, *self.state.values())
        )
        # The fused kernel pairs numbers by their place in memory, whatever a tensor's layout.
        laid_out = [gradient.contiguous() for gradient in gradients]
        adam(
            *(weights, laid_out, mean, square, [], count),
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            fused=True,
            amsgrad=False,
            weight_decay=0.0,
            maximize=False,
        )
