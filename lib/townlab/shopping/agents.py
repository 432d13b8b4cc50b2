"""Customers and stores as Mesa-Geo agents, made on demand: a run without them pays nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mesa_geo
import shapely
from numpy.typing import NDArray

from townlab.shopping.market import STRATEGIES
from townlab.shopping.tables import ATTRIBUTES, Agents

if TYPE_CHECKING:
    from townlab.shopping.model import ShoppingModel


class Row(mesa_geo.GeoAgent):  # type: ignore[misc]
    """Holds a row number, and reads everything else from the model's arrays."""

    def __init__(self, model: "ShoppingModel", table: Agents, row: int) -> None:
        super().__init__(model, shapely.Point(table.xy[row]), model.setup.city.crs)
        # These never change, and as plain attributes they show in Mesa-Geo's GeoDataFrame.
        self.row, self.id, self.kind = row, table.ids[row], type(self).__name__.lower()


def column(read: Callable[["ShoppingModel"], NDArray[Any]]) -> property:
    """The agent's own entry in one of the model's arrays."""
    return property(lambda agent: read(agent.model).item(agent.row))


def attribute(name: str) -> property:
    """One of the paper's five attributes of a customer."""
    return column(lambda model: model.customers.attributes[:, ATTRIBUTES.index(name)])


class Customer(Row):
    cluster = column(lambda model: model.customers.cluster)
    income, trips_per_week, nearest_km, weekend_share, evening_share = map(attribute, ATTRIBUTES)

    @property
    def slots_since_trip(self) -> int:
        return int(self.model.market.since(self.row))

    @property
    def reward(self) -> float:
        return self._last_trip("reward") or 0.0

    @property
    def store(self) -> str | None:
        row = self._last_trip("store")
        return None if row is None else str(self.model.stores.ids[row])

    def _last_trip(self, name: str) -> Any:
        """A field of the trip made in the last step, or None."""
        trips = self.model.history.latest
        place = trips.customer.searchsorted(self.row)
        went = place < len(trips.customer) and trips.customer[place] == self.row
        return getattr(trips, name).item(place) if went else None


class Store(Row):
    floor_area_m2 = column(lambda model: model.stores.floor_area_m2)
    own = column(lambda model: model.stores.own)
    open = column(lambda model: model.stores.open)
    discount = column(lambda model: model.market.discount)
    reward = weekly_sales = column(lambda model: model.market.weekly_sales)  # equation 1

    @property
    def promotion(self) -> str:
        return STRATEGIES[int(self.model.market.promotion[self.row])]
