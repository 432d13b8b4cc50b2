"""Compiled loops and other fast paths. tests/shopping compares each with its plain definition."""

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.compiling import kernel
from townlab.splitmix import mix, uniform


@kernel()
def uniforms(stream: int, keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    """For each agent's key, a number strictly between 0 and 1."""
    salt = mix(np.uint64(stream))
    numbers = np.empty(len(keys))
    for row in range(len(keys)):
        numbers[row] = uniform(mix(keys[row] ^ salt))
    return numbers


@kernel()
def draw_options(
    stream: int,
    keys: NDArray[np.uint64],
    scores: Floats,
    options: Ints,
    option_keys: NDArray[np.uint64],
) -> NDArray[np.int32]:
    """For each agent one of its options, with a probability in proportion to exp(score).

    This is the Gumbel-max method: add Gumbel noise to each score, and take the highest. The noise
    depends on the keys of the agent and the option, so a new option changes only the choices that
    go to it.
    """
    salt = mix(np.uint64(stream))
    chosen = np.empty(len(keys), np.int32)
    for row in range(len(keys)):
        agent, best = mix(keys[row] ^ salt), -np.inf
        for column in range(scores.shape[1]):
            draw = uniform(mix(agent ^ option_keys[options[row, column]]))
            # The noise is under 1 / (1 − draw), so most options need no logarithms.
            if scores[row, column] + 1 / (1 - draw) > best:
                noisy = scores[row, column] - np.log(-np.log(draw))
                if noisy > best:
                    best, chosen[row] = noisy, options[row, column]
    return chosen


@kernel()
def gumbel_noise(
    stream: int, keys: NDArray[np.uint64], option_keys: NDArray[np.uint64]
) -> NDArray[np.float64]:
    """The noise that `draw_options` adds for one option of each agent."""
    salt = mix(np.uint64(stream))
    noise = np.empty(len(keys))
    for row in range(len(keys)):
        noise[row] = -np.log(-np.log(uniform(mix(mix(keys[row] ^ salt) ^ option_keys[row]))))
    return noise


def largest_columns(values: Floats, count: int) -> Ints:
    """`np.argsort(-values, kind="stable")[:, :count]`, for float32 values that are not negative."""
    # Such a number's bits sort as it does. With the column packed in behind them, a plain sort
    # gives the same order in a fraction of the time.
    keys = (-values.view(np.int32).astype(np.int64) << 32) + np.arange(values.shape[1])
    return np.sort(keys, axis=1)[:, :count] & 0xFFFFFFFF


@kernel()
def best_cycles(
    worth: Floats, need: Floats, cost: Floats, slots: Ints
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """For each row, where a trip in slot j after a wait w earns worth[j] · need[w] − cost[w].

    Dinkelbach's method: subtract the best known rate from every step, find a cycle whose sum is
    still positive, take its rate, and repeat until there is none.
    Never shopping earns 0.
    """
    period, count = worth.shape[1], len(slots)
    gain, waits = np.zeros(len(worth)), np.zeros(worth.shape, np.int32)
    profit, wait = np.empty((count, count)), np.empty((count, count), np.int32)
    for row in range(len(worth)):
        while True:
            for end in range(count):
                for start in range(count):
                    profit[end, start] = -np.inf
                    shortest = (slots[end] - slots[start] - 1 + period) % period + 1
                    for w in range(shortest, need.shape[1], period):
                        net = worth[row, slots[end]] * need[row, w] - cost[row, w] - gain[row] * w
                        if net > profit[end, start]:
                            profit[end, start], wait[end, start] = net, w
            first, before = _profitable_cycle(profit, 1e-9 * worth[row].max())
            if first < 0:
                break
            total, steps, end = 0.0, 0, first
            waits[row] = 0
            while steps == 0 or end != first:
                start = before[end]
                total, steps = total + profit[end, start], steps + wait[end, start]
                waits[row, slots[start]], end = wait[end, start], start
            gain[row] += total / steps
        longest = waits[row].max()
        for slot in range(period):
            if waits[row, slot] == 0:
                waits[row, slot] = -longest
    return gain, waits


@kernel()
def _profitable_cycle(profit: Floats, tolerance: float) -> tuple[int, NDArray[np.int64]]:
    """Bellman-Ford: a node on a cycle of positive profit (or −1), and each node's predecessor."""
    count = len(profit)
    value, before = np.zeros(count), np.zeros(count, np.int64)
    for _ in range(count + 1):
        improved = -1
        for end in range(count):
            for start in range(count):
                if value[start] + profit[end, start] > value[end] + tolerance:
                    value[end], before[end] = value[start] + profit[end, start], start
                    improved = end
        if improved < 0:
            return -1, before
    for _ in range(count):  # far enough back to be on the cycle itself
        improved = before[improved]
    return improved, before
