"""The one place from which every model takes its distances and travel times."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints
from townlab.city.city import City
from townlab.errors import InputError, check_limit
from townlab.spatial.places import Points, Unit, Where
from townlab.spatial.straight import fill_straight
from townlab.spatial.table import Table

Mode = Literal["straight", "walk", "drive"]

MAX_PAIRS = 250_000_000
PAIRS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Travel:
    """Metres and minutes between places. `Travel()` measures straight lines.

    Origins and destinations are rows of x and y, layers of the city, or places with `.ids` and
    `.xy`. A matrix has a row for each origin, and holds inf where there is no route.
    """

    table: Table | None = None
    complete: bool = False

    @classmethod
    def of(cls, city: City, mode: Mode | None = None) -> Self:
        """With no mode, `[distances]` if the city has it, and otherwise straight lines."""
        if mode not in (None, *get_args(Mode)):
            raise InputError(f"travel is {mode!r}. Use 'straight', 'walk' or 'drive'.")
        if mode in ("walk", "drive"):
            raise InputError("Routing on [roads] is not available yet. Use travel='straight'.")
        if mode is None and city.distances is not None and (table := Table.of(city)).values.nnz:
            return cls(table)
        return cls()

    def completed(self) -> Self:
        """The same, but a pair that `[distances]` leaves out is estimated and not out of reach.

        A model of choice needs that, since people do visit such stores. The estimate for a zone
        is no less than its farthest listed pair, as tables often stop at some distance.
        """
        return replace(self, complete=True)

    @property
    def is_straight(self) -> bool:
        return self.table is None

    @property
    def has_metres(self) -> bool:
        return self.table is None or self.table.unit == "metres"

    @property
    def has_minutes(self) -> bool:
        return self.table is not None and self.table.unit == "minutes"

    @property
    def notes(self) -> list[str]:
        """What was assumed."""
        return [] if self.table is None else [self.table.note]

    @property
    def layers_used(self) -> list[str]:
        """The city's layers that were read, for `City.generated_in`."""
        if self.table is None:
            return []
        return ["distances"] + ["population.geometry"] * (self.table.zones is not None)

    def metres(self, origins: Where, destinations: Where) -> Floats:
        """The length of the shortest route."""
        return self.matrix(origins, destinations, "metres")

    def minutes(self, origins: Where, destinations: Where) -> Floats:
        """The time of the quickest route."""
        return self.matrix(origins, destinations, "minutes")

    def matrix(self, origins: Where, destinations: Where, unit: Unit) -> Floats:
        """`metres` or `minutes`, by name."""
        self.check_unit(unit)
        return self._matrix(origins, destinations, 1, np.float64)

    def km(self, origins: Where, destinations: Where) -> NDArray[np.float32]:
        """Kilometres, in single precision. A table in minutes is converted: see `km_notes`."""
        per_km = 1000 * (1 if self.table is None or self.has_metres else self.table.usual_ratio)
        return np.asarray(self._matrix(origins, destinations, per_km, np.float32), np.float32)

    @property
    def km_notes(self) -> list[str]:
        """`notes`, for a model that uses `km`."""
        if self.table is None or self.has_metres:
            return self.notes
        minutes = 1000 * self.table.usual_ratio
        return [*self.notes, f"Each {minutes:.3g} minutes of travel count as 1 km."]

    def nearest(
        self, origins: Where, destinations: Where, unit: Unit = "metres"
    ) -> tuple[Floats, Ints]:
        """For each origin, how far its nearest destination is, and that one's row; or inf, −1."""
        self.check_unit(unit)
        starts, ends = Points.of(origins), Points.of(destinations)
        away, rows = np.full(len(starts), np.inf), np.full(len(starts), -1)
        if not len(ends):
            return away, rows
        if self.table is None:
            away, rows = KDTree(ends.xy).query(starts.xy)
            return away, rows
        step = max(PAIRS_AT_ONCE // len(ends), 1)
        for first in range(0, len(starts), step):
            some = slice(first, first + step)
            values = self.matrix(starts.take(some), ends, unit)
            away[some], rows[some] = values.min(axis=1), values.argmin(axis=1)
        return away, np.where(np.isfinite(away), rows, -1)

    def check_unit(self, unit: Unit) -> None:
        """Refuse a unit that this way of travel does not measure."""
        if unit not in ("metres", "minutes"):
            raise InputError(f"unit is {unit!r}. Use 'metres' or 'minutes'.")
        if unit == "metres" and not self.has_metres:
            raise InputError(
                "[distances] holds minutes, and not metres. Give minutes, or set travel to "
                "straight, walk or drive."
            )
        if unit == "minutes" and not self.has_minutes:
            raise InputError(
                "Minutes need travel times: set travel to walk or drive, or add a [distances] "
                "table in minutes."
            )

    def _matrix(
        self, origins: Where, destinations: Where, per: float, dtype: type[np.floating]
    ) -> Floats:
        starts, ends = Points.of(origins), Points.of(destinations)
        cure = "Ask for fewer origins or destinations at once."
        check_limit(len(starts) * len(ends), MAX_PAIRS, "pairs of places", cure)
        out = np.empty((len(starts), len(ends)), dtype)
        if self.table is None:
            fill_straight(out, starts.xy, ends.xy, 1 / per)
        elif out.size:
            self.table.fill(out, starts, ends, per, self.complete)
        return out
