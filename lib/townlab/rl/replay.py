"""Experience kept for replay, and the schedule that mixes old experience with new."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Columns = dict[str, NDArray[Any]]


def linear_decay(start: float, end: float, step: int, steps: int) -> float:
    """A value that moves from `start` to `end` over `steps`, and stays there."""
    return start + (end - start) * min(step / steps, 1.0)


class ReplayBuffer:
    """The latest rows of some named columns, whose types the first rows settle."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.clear()

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def clear(self) -> None:
        """Forget every row."""
        self._columns: Columns = {}
        self._added = 0

    def add(self, **columns: NDArray[Any]) -> None:
        """Append rows, over the oldest ones once the buffer is full."""
        count = min(len(next(iter(columns.values()))), self.capacity)
        rows = np.arange(self._added, self._added + count) % self.capacity
        for name, values in columns.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
            self._columns[name][rows] = values[len(values) - count :]
        self._added += count

    def sample(self, count: int, rng: np.random.Generator) -> Columns:
        """Rows drawn with replacement, so a batch is full however few rows there are."""
        rows = rng.integers(len(self), size=count)
        return {name: values.take(rows, axis=0) for name, values in self._columns.items()}

    def state(self) -> Columns:
        """A copy of the contents, for a checkpoint."""
        filled = {name: values[: len(self)].copy() for name, values in self._columns.items()}
        return {**filled, "_added": np.array(self._added)}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `state` gave."""
        self.clear()
        if columns := {name: values for name, values in state.items() if name != "_added"}:
            self.add(**columns)
        self._added = int(state["_added"])
