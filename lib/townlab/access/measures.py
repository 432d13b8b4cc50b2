"""Three measures of access, for each place where people live."""

from collections.abc import Iterator

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.spatial.places import Points, Unit
from townlab.spatial.travel import TOLERANCE, Travel


class Catchments:
    """The homes within reach of each store. The pairs are never all held in memory."""

    def __init__(
        self, travel: Travel, homes: Points, stores: Points, limit: float, unit: Unit
    ) -> None:
        self.travel, self.homes, self.stores = travel, homes, stores
        self.limit, self.unit = limit, unit

    def _blocks(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        for homes, stores, away in self.travel.blocks(
            self.homes, self.stores, self.limit, self.unit
        ):
            yield homes, stores, (away <= self.limit + TOLERANCE).astype(float)

    def sum_for_stores(self, at_homes: Floats) -> Floats:
        """For each store, the sum over the homes in its reach."""
        total = np.zeros(len(self.stores))
        for homes, stores, near in self._blocks():
            total[stores] += at_homes[homes] @ near
        return total

    def sum_for_homes(self, at_stores: Floats) -> Floats:
        """For each home, the sums over the stores in its reach. `at_stores` has several columns."""
        total = np.zeros((len(self.homes), at_stores.shape[1]))
        for homes, stores, near in self._blocks():
            total[homes] += near @ at_stores[stores]
        return total


def supply_ratio(supply: Floats, people_in_reach: Floats) -> Floats:
    """R_j = S_j / Σ P_i over the homes i in reach of store j; 0 if there is nobody.

    This is the first step of the two-step floating catchment area method (2SFCA). The second step
    is A_i = Σ R_j over the stores j in reach of home i: the supply for each person who lives there.
    """
    return supply / np.where(people_in_reach > 0, people_in_reach, np.inf)


def nearest_store(travel: Travel, homes: Points, stores: Points) -> dict[str, Floats]:
    """Metres to the nearest store and, if there are times, minutes to the quickest to reach.

    They are NaN where there is no route. With a table of times, the metres are straight lines.
    """
    away = {"nearest_m": (travel if travel.has_metres else Travel()).nearest(homes, stores)[0]}
    if travel.has_minutes:
        away["nearest_minutes"] = travel.nearest(homes, stores, "minutes")[0]
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in away.items()}


def measure(
    catchments: Catchments, people: Floats, floor_area_m2: Floats | None, is_open: Floats
) -> list[dict[str, Floats]]:
    """Every measure at each home, once for each row of `is_open`, which marks a set of stores."""
    in_reach, one_each = catchments.sum_for_stores(people), np.ones(len(catchments.stores))
    summed = {
        "stores_in_reach": one_each,
        "stores_per_1000": 1000 * supply_ratio(one_each, in_reach),
    }
    if floor_area_m2 is not None:
        summed["m2_per_1000"] = 1000 * supply_ratio(floor_area_m2, in_reach)
    columns = np.column_stack([values * stores for stores in is_open for values in summed.values()])
    sums = catchments.sum_for_homes(columns).T.reshape(len(is_open), len(summed), -1)
    return [
        nearest_store(catchments.travel, catchments.homes, catchments.stores.take(stores > 0))
        | {"share_in_reach": (totals[0] > 0).astype(float)}
        | dict(zip(summed, totals, strict=True))
        for stores, totals in zip(is_open, sums, strict=True)
    ]
