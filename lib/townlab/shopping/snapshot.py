"""Views of a running model for drawing: the whole market, and one shopper's next decision."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from townlab.arrays import Floats, Ints
from townlab.rl.awac import Losses
from townlab.shopping.clock import DAY, DAY_OF_WEEK, DAYS, IS_OPEN, SLOTS, WEEK
from townlab.shopping.market import Market, Trips
from townlab.shopping.reward import trip_reward
from townlab.shopping.tables import Customers, Stores


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """The market after `step` steps. The arrays are read-only, and most are shared."""

    step: int
    customers: Customers
    stores: Stores
    trips: Trips  # of the last step
    promotion: Ints  # each store's, as a place in `STRATEGIES`
    discount: Floats
    weekly_sales: Floats
    offline_share: float
    epsilon: float | None
    losses: Losses | None  # of the customers' last update

    @property
    def mean_reward(self) -> float:
        """The last step's reward per customer."""
        return float(self.trips.reward.sum()) / len(self.customers)

    @property
    def when(self) -> str:
        """The last step in words, such as "Week 3, Friday evening"."""
        last = max(self.step - 1, 0)
        return f"Week {last // WEEK + 1}, {DAYS[DAY_OF_WEEK[last % WEEK]]} {SLOTS[last % DAY]}"

    def __repr__(self) -> str:
        return f"Snapshot({self.when}: {len(self.trips.customer):,} trips)"


def decision_table(market: Market, customer: int, stores: Ints, chances: Floats) -> pd.DataFrame:
    """Staying at home, and then each store from the likeliest, with the terms of the reward.

    `chances` holds that of staying and then each store's. The saving is on the mean basket.
    """
    landscape, slot = market.landscape, market.slot
    assert IS_OPEN[slot]
    basket = landscape.typology.baskets[landscape.customers.cluster[customer], slot % DAY].mean()
    timing = landscape.timing(customer, slot, market.since(customer))
    pull, saving = landscape.pull[customer, stores], market.discount[stores] * basket
    trips = pd.DataFrame(
        {
            "store": landscape.stores.ids[stores],
            "probability": chances[1:],
            "distance_km": landscape.km[customer, stores],
            "floor_area_m2": landscape.stores.floor_area_m2[stores],
            "discount": market.discount[stores],
            "pull": pull,
            "saving": saving,
            **{name: np.full(len(stores), term) for name, term in timing._asdict().items()},
            "reward": trip_reward(pull, saving, *timing),
        }
    ).sort_values(["probability", "pull"], ascending=False)
    stay = pd.DataFrame({"store": ["stay at home"], "probability": chances[0], "reward": 0.0})
    return pd.concat([stay, trips], ignore_index=True)[trips.columns]
