"""Where and how torch runs, without leaving a trace on the caller's own torch code."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from townlab.errors import InputError


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Small networks run fastest on one thread, and sum in the same order on every machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def load_optimiser() -> None:
    """torch's first optimiser takes a second to import its compiler. That is no part of a run."""
    torch.optim.Adam([torch.zeros(0)])


def find_device(name: str) -> torch.device:
    """The torch device called `name`, such as "cpu" or "cuda"."""
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {name!r} cannot be used ({reason}). Use 'cpu'.") from None


def initialise(network: torch.nn.Module, generator: torch.Generator) -> None:
    """Draw first weights from a learner's own generator, since threads share the global one."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            bound = layer.weight[0].numel() ** -0.5  # torch's own default range
            for parameter in layer.parameters():
                torch.nn.init.uniform_(parameter, -bound, bound, generator=generator)
