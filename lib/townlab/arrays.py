"""Short names for the kinds of array that all the models pass around, and three aids."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Layer = NDArray[np.float32]  # a map, or a stack of maps
type Cells = Ints  # cell numbers, row by row


def frozen[T: NDArray[Any]](array: T) -> T:
    """The same array, now read-only, so that it can be shared with a snapshot."""
    array.flags.writeable = False
    return array


def read_only[T: NDArray[Any]](array: T) -> T:
    """A view that a user's function cannot write to. The array itself stays as it is."""
    return frozen(array.view())


def blocks(rows: int, width: int) -> Iterator[slice]:
    """A wide table's rows, a few at a time, so that the work stays in the processor's cache."""
    step = max(100_000 // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))
