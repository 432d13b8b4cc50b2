"""Roth-Erev learning: a rewarded option gains attraction, and old attraction decays.

Equation numbers are those of Gao and others, doi:10.1007/s11707-024-1121-2. Equations 9 to 11
are the earlier rule that the paper starts from; 12 to 14 are its own.
"""

import numpy as np
from numpy.typing import ArrayLike

from townlab.arrays import Floats


def classic_update(attraction: Floats, chosen: int, reward: float, retention: float) -> Floats:
    """One learner's attractions after it tried one of N options (equations 9 and 10).

    The chosen option:  A ← retention · A + (1 − retention) · R
    Every other one:    A ← retention · A + retention · R / (N − 1)
    """
    gain = np.full(len(attraction), retention * reward / max(len(attraction) - 1, 1))
    gain[chosen] = (1 - retention) * reward
    return np.asarray(retention * attraction + gain)


def neighbourhood_reward(chosen_nearby: ArrayLike, available_nearby: ArrayLike) -> Floats:
    """R = 100 · newly chosen neighbours / available neighbours, in percent (equation 11)."""
    return 100 * uptake(chosen_nearby, available_nearby)


def uptake(choosers: ArrayLike, capacity: ArrayLike) -> Floats:
    """Choosers over capacity, and zero where there is no capacity."""
    choosers, capacity = np.broadcast_arrays(choosers, capacity)
    share = np.zeros(choosers.shape, np.float32)
    np.divide(choosers, capacity, out=share, where=capacity > 0, dtype=np.float32)
    return share


def extended_update(
    attraction: Floats,
    own_uptake: Floats,
    neighbour_uptake: Floats,
    *,
    retention: float,
    own_weight: float,
    neighbour_weight: float,
) -> Floats:
    """Learn from one's own option and from those around it (equations 12 and 13).

    A ← retention · A + δ · n / N + φ · n_around / N_around, where we read n as the residents
    who settled and N as the capacity.
    Equation 13 is the case of an option that nobody chose.
    """
    reward = own_weight * own_uptake + neighbour_weight * neighbour_uptake
    return np.asarray(retention * attraction + reward)


def hybrid_utility(utility: Floats, attraction: Floats, learning_weight: float) -> Floats:
    """U = α · utility + β · A, with α + β = 1 (equation 14).

    The paper adds A as it is. A has no natural unit, so in every preset townlab first scales it
    to the range of the utility. Only the ratio of δ to φ then matters.
    """
    low, high, most = float(utility.min()), float(utility.max()), float(attraction.max())
    span = high - low or 1.0  # if all utilities are equal, use a range of 1
    scaled = low + attraction * (span / most if most > 0 else 0.0)
    return (1 - learning_weight) * utility + learning_weight * scaled
