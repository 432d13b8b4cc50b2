"""Customers and stores as columns of arrays. They never change: a change makes a new table."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, frozen
from townlab.errors import InputError, some
from townlab.shopping.data.calendar import WEEK
from townlab.shopping.data.random_numbers import Keys, keys_of

ATTRIBUTES = ("income", "trips_per_week", "nearest_km", "weekend_share", "evening_share")
# The columns of the attributes that only a log can give.
HABIT_COLUMNS = [ATTRIBUTES.index(n) for n in ("trips_per_week", "weekend_share", "evening_share")]


@dataclass(frozen=True, eq=False)
class Agents:
    """Things with an id and a place, in the city's CRS."""

    ids: NDArray[np.object_]
    xy: Floats

    def __post_init__(self) -> None:
        for column in fields(self):
            frozen(getattr(self, column.name))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def keys(self) -> Keys:
        """A hash of each id, from which the agent's random numbers are made."""
        return keys_of(self.ids)

    @property
    def is_located(self) -> bool:
        """False if the city gives no places for them. `xy` is then NaN."""
        return not np.isnan(self.xy[:1]).any()

    def take(self, rows: NDArray[Any]) -> Self:
        """A table of the given rows."""
        return replace(self, **{c.name: getattr(self, c.name)[rows] for c in fields(self)})

    def row(self, which: int | str) -> int:
        """The row of an id, which is text, or a row number once it is checked."""
        if isinstance(which, str):
            if len(found := np.flatnonzero(self.ids == which)):
                return int(found[0])
        elif 0 <= which < len(self):
            return int(which)
        raise InputError(
            f"{which!r} is not among the {type(self).__name__.lower()}. Give a row number "
            f"under {len(self):,}, or an id as text, such as {some(self.ids[:3])}."
        )


@dataclass(frozen=True, eq=False)
class Customers(Agents):
    """Homes, the paper's five attributes (in the order of `ATTRIBUTES`) and clusters."""

    attributes: Floats
    cluster: Ints

    def attribute(self, name: str) -> Floats:
        """One of `ATTRIBUTES`, for each customer."""
        return self.attributes[:, ATTRIBUTES.index(name)]

    @property
    def income(self) -> Floats:
        return self.attribute("income")

    @property
    def trips_per_week(self) -> Floats:
        return self.attribute("trips_per_week")

    @cached_property
    def usual_gap(self) -> Floats:
        """Slots from one trip to the next, on average."""
        return WEEK / self.trips_per_week

    def table(self) -> pd.DataFrame:
        """One row a customer, without homes."""
        attributes = dict(zip(ATTRIBUTES, self.attributes.T, strict=True))
        return pd.DataFrame({"customer": self.ids, "cluster": self.cluster, **attributes})


@dataclass(frozen=True, eq=False)
class Stores(Agents):
    """A closed store keeps its row, so row numbers hold for a whole run."""

    floor_area_m2: Floats
    own: NDArray[np.bool_]
    open: NDArray[np.bool_]

    @property
    def chain(self) -> Self:
        """Our open stores or, if there is none, all open ones."""
        ours = self.open & self.own
        return self.take(ours if ours.any() else self.open)

    def changed(self, row: int, **values: Any) -> Self:
        """A copy in which one store has new values."""
        columns = {name: getattr(self, name).copy() for name in values}
        for name, value in values.items():
            columns[name][row] = value
        return replace(self, **columns)

    def with_store(self, name: str, x: float, y: float, floor_area_m2: float, own: bool) -> Self:
        """A copy with one more store."""
        return type(self)(
            np.append(self.ids, np.array([name], dtype=object)),
            np.vstack([self.xy, [x, y]]),
            np.append(self.floor_area_m2, floor_area_m2),
            np.append(self.own, own),
            np.append(self.open, True),
        )

    def table(self) -> pd.DataFrame:
        """One row a store."""
        x, y = self.xy.T
        facts = {"floor_area_m2": self.floor_area_m2, "own": self.own, "open": self.open}
        return pd.DataFrame({"store": self.ids, "x": x, "y": y, **facts})
