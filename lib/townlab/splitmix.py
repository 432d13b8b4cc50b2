"""The random number generator of the compiled kernels: SplitMix64 (Steele, Lea and Flood 2014).

A call to NumPy's generators costs as much as the whole of a kernel's inner loop. Outside the
kernels, townlab uses `numpy.random.Generator`.
"""

import numpy as np

from townlab.compiling import kernel

INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@kernel(inline="always")
def mix(state: np.uint64) -> np.uint64:
    """The 64 random bits that follow a state. This also serves as a hash of the state."""
    bits = state + INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(inline="always")
def draw(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state of a sequence, and 64 random bits."""
    return state + INCREMENT, mix(state)


@kernel(inline="always")
def uniform(bits: np.uint64) -> float:
    """Random bits as a number strictly between 0 and 1."""
    return (float(bits >> np.uint64(12)) + 0.5) / 2.0**52
