"""The paper's equations. Equation 4, the learning algorithm, is in `townlab.rl.awac`."""

from typing import Any

import numpy as np

from townlab.arrays import Floats, Ints


def store_reward(sales: Floats) -> Floats:
    """Equation 1: R_i(t) = Σ s_i(k), summed over the last 28 slots k, which are one week.

    `sales` is s, the money spent, with a row for each of those slots and a column for each store.
    """
    return np.asarray(sales.sum(axis=0))


def huff_utility(attractiveness: Any, distance_km: Any, distance_decay: float) -> Any:
    """Equation 2: U = A / d^λ. This λ is β of equation 3, and not AWAC's temperature."""
    return attractiveness / distance_km**distance_decay


def store_pull(
    floor_area_m2: Any,
    distance_km: Any,
    attraction: float = 60.0,
    distance_decay: float = 2.0,
    distance_floor_km: float = 0.25,
) -> Any:
    """α ln(1 + S) / d^β, with S in m² and d in km: the first term of equation 3.

    It is equation 2 with A = α ln(1 + S). The floor on d keeps it finite next door to a store.
    """
    distance_km = np.maximum(distance_km, distance_floor_km)
    return huff_utility(attraction * np.log1p(floor_area_m2), distance_km, distance_decay)


def slot_multipliers(rates: Floats) -> Floats:
    """m of equation 3: a cluster's trip rate at a time of day, over the mean of all such rates.

    `rates` is trips per customer. It and the answer have a row for each cluster and a column for
    each of the 28 slots of the week. The mean leaves out the night.
    """
    by_time_of_day = rates.reshape(-1, 7, 4).mean(axis=1)
    return np.tile(by_time_of_day / by_time_of_day[:, :3].mean(), 7)


def cooldown_penalty(slots_since_trip: Any, cooldown_slots: int = 28, penalty: float = 50.0) -> Any:
    """κ · 1{Δτ < τ_cool}: the last term of equation 3."""
    return penalty * (slots_since_trip < cooldown_slots)


def trip_reward(pull: Any, saving: Any, multiplier: Any, penalty: Any) -> Any:
    """Equation 3: R = (α ln(1 + S) / d^β + σ) · m − κ · 1{Δτ < τ_cool}. Staying at home earns 0.

    The saving σ is the store's discount rate times the value of the basket.
    """
    return (pull + saving) * multiplier - penalty


def epsilon_greedy(logits: Floats, allowed: Ints, epsilon: float, uniform: Floats) -> Ints:
    """Each agent's action: with probability ε any of `allowed`, and otherwise the likeliest.

    `logits` is the actor's output, a row for each agent. `uniform` is one random number for each.
    """
    action: Ints = logits.argmax(axis=1)
    explores = uniform < epsilon
    # For those who explore, uniform / ε is itself uniform between 0 and 1.
    action[explores] = allowed[(uniform[explores] / epsilon * len(allowed)).astype(np.int64)]
    return action
