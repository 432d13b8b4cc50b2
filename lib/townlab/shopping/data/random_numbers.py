"""Random numbers that depend on a seed, a step and an agent, and not on earlier draws.

A customer's numbers are then the same whatever anyone else does and whichever stores are open. Two
runs on one seed differ only where a plan makes them differ (common random numbers).
"""

from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.shopping import _kernels

type Keys = NDArray[np.uint64]


class Use(IntEnum):
    """What a number is drawn for. Each use has numbers of its own."""

    LAST_TRIP, WHETHER, WHERE, EXPLORE, SPEND, PRICE, CLUSTER = range(7)
    SAMPLE, WEIGHTS, STORE_WEIGHTS, PRETRAIN, REPLAY, STORE_REPLAY, CURIOSITY = range(7, 14)
    DRAWN_HOME = 14  # where in its hexagon an app draws a home
    SETTLING_TIME, SETTLING_STORE, RESETTLE = range(15, 18)


def keys_of(ids: NDArray[Any]) -> Keys:
    """A hash of each id, so that an agent's random numbers do not depend on its row."""
    return np.asarray(pd.util.hash_array(np.asarray(ids, dtype=object), categorize=False))


def stream(seed: int, use: Use, step: int = 0) -> int:
    """A different whole number for each seed, use and step."""
    return (use >> 4 << 62) + (seed << 30) + (use % 16 << 26) + step


def uniforms_for(keys: Keys, seed: int, use: Use, step: int = 0) -> Floats:
    """For each agent, a number strictly between 0 and 1."""
    return _kernels.uniforms(stream(seed, use, step), keys)


def draw_columns(odds: Floats, keys: Keys, options: Keys, seed: int, use: Use, step: int) -> Ints:
    """For each agent one of the same `options`, with a probability in proportion to its odds."""
    with np.errstate(divide="ignore"):
        scores = np.log(odds, dtype=np.float32, order="C")
    columns = np.tile(np.arange(len(options), dtype=np.int32), (len(keys), 1))
    return _kernels.draw_options(stream(seed, use, step), keys, scores, columns, options)


def generator(seed: int, use: Use, step: int = 0) -> np.random.Generator:
    """An ordinary generator, for draws that belong to no single agent."""
    return np.random.default_rng(stream(seed, use, step))


def spaced_sample(rows: int, count: int, seed: int, step: int) -> Ints:
    """Up to `count` evenly spaced rows from a random start, so that each is equally likely."""
    count = min(count, rows)
    start = hash((stream(seed, Use.REPLAY, step), rows)) % rows
    return (start + np.arange(count) * rows // count) % rows
