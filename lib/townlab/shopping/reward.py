"""What a trip is worth to a customer. Every function takes numbers or arrays.

Both rewards have the form (pull + saving) · multiplier · need − cost. In the paper's, need is 1
and the cost is a penalty during the cool-down. In the need-based one, need grows with the time
since the last trip, and every trip costs some effort. Staying at home is worth 0.
"""

from typing import Any

import numpy as np


def store_pull(
    floor_area_m2: Any,
    distance_km: Any,
    attraction: float = 60.0,
    distance_decay: float = 2.0,
    distance_floor_km: float = 0.25,
) -> Any:
    """α ln(1 + S) / d^β, with S in m² and d in km: the gravity term of equation 3."""
    distance_km = np.maximum(distance_km, distance_floor_km)
    return attraction * np.log1p(floor_area_m2) / distance_km**distance_decay


def cooldown_penalty(slots_since_trip: Any, cooldown_slots: int = 28, penalty: float = 50.0) -> Any:
    """κ · 1{Δτ < τ_cool}: the last term of equation 3."""
    return penalty * (slots_since_trip < cooldown_slots)


def need(slots_since_trip: Any, usual_gap_slots: Any) -> Any:
    """(1 − exp(−Δτ / gap)) / (1 − 1/e): 0 after a trip, 1 at the usual gap, and 1.58 at most.

    Need levels off, so waiting has a price. With a cost of 0.42 of the pull and no preference
    among slots, the best routine is to shop at exactly the usual gap.
    """
    return (1 - np.exp(-slots_since_trip / usual_gap_slots)) / (1 - 1 / np.e)


def trip_reward(pull: Any, saving: Any, multiplier: Any, need: Any, cost: Any) -> Any:
    """(pull + σ) · m · need − cost, which is equation 3 when need is 1. σ = discount × basket."""
    return (pull + saving) * multiplier * need - cost


def slot_multipliers(rates: Any) -> Any:
    """The paper's m: a cluster's trips in each time of day, over the mean of all clusters' times.

    `rates` holds trips per customer by cluster and slot of the week, and so does the answer.
    """
    by_time = rates.reshape(-1, 7, 4).mean(axis=1)
    return np.tile(by_time / by_time[:, :3].mean(), 7)


def slot_and_day_multipliers(rates: Any) -> Any:
    """The need-based m: a cluster's liking for the time of day, times its liking for the day.

    Each liking has a mean of one within the cluster, since frequency enters through need.
    """
    table = rates.reshape(-1, 7, 4)
    shares = table / table.sum(axis=(1, 2), keepdims=True)
    return (3 * shares.sum(axis=1, keepdims=True) * 7 * shares.sum(axis=2, keepdims=True)).reshape(
        rates.shape
    )
