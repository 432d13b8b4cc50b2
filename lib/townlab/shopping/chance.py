"""Random numbers that belong to a seed, a step and an agent, rather than to a sequence.

A customer's luck is then the same whatever anyone else does and whichever stores are open. Two
runs on one seed differ only where the plan makes them differ (common random numbers).
"""

from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray

type Keys = NDArray[np.uint64]


class Use(IntEnum):
    """What a number is drawn for. Each use has numbers of its own."""

    LAST_TRIP, WHETHER, WHERE, EXPLORE, SPEND, PRICE, CLUSTER = range(7)
    SAMPLE, WEIGHTS, STORE_WEIGHTS, PRETRAIN, REPLAY, STORE_REPLAY, CURIOSITY = range(7, 14)


def keys_of(ids: NDArray[Any]) -> Keys:
    """A number for each id, so that luck follows the agent and not its row."""
    return np.asarray(pd.util.hash_array(np.asarray(ids, dtype=object), categorize=False))


def moment(seed: int, use: Use, step: int = 0) -> int:
    """One number for a seed, a use and a step."""
    return (seed << 30) + (use << 26) + step


def generator(seed: int, use: Use, step: int = 0) -> np.random.Generator:
    """An ordinary generator, for draws that belong to no single agent."""
    return np.random.default_rng(moment(seed, use, step))


@njit(cache=True, nogil=True)
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(cache=True, nogil=True)
def _fraction(bits: np.uint64) -> float:
    return (float(_scramble(bits) >> np.uint64(12)) + 0.5) / 2.0**52


@njit(cache=True, nogil=True)
def uniforms(when: int, keys: Keys) -> NDArray[np.float64]:
    """For each agent, a number strictly between 0 and 1."""
    salt = _scramble(np.uint64(when))
    numbers = np.empty(len(keys))
    for row in range(len(keys)):
        numbers[row] = _fraction(keys[row] ^ salt)
    return numbers


@njit(cache=True, nogil=True)
def draw_options(
    when: int, keys: Keys, scores: NDArray[np.float32], options: NDArray[np.int32], names: Keys
) -> NDArray[np.int32]:
    """For each agent one of its options, with a chance in proportion to exp(score).

    Each score gets Gumbel noise that belongs to the agent and the option's name, and the highest
    wins. A new option can therefore only take choices for itself, and never reshuffles the rest.
    """
    salt = _scramble(np.uint64(when))
    chosen = np.empty(len(keys), np.int32)
    for row in range(len(keys)):
        agent, best = _scramble(keys[row] ^ salt), -np.inf
        for column in range(scores.shape[1]):
            luck = _fraction(agent ^ names[options[row, column]])
            # The noise is under 1 / (1 − luck), which spares most losers both logarithms.
            if scores[row, column] + 1 / (1 - luck) > best:
                noisy = scores[row, column] - np.log(-np.log(luck))
                if noisy > best:
                    best, chosen[row] = noisy, options[row, column]
    return chosen
