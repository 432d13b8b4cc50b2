"""The one place from which every model takes its distances and travel times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, Ints
from townlab.city.city import City
from townlab.errors import InputError, check_limit
from townlab.spatial.places import Points, Unit, Where
from townlab.spatial.straight import fill_straight, straight_blocks
from townlab.spatial.table import Table

if TYPE_CHECKING:
    from townlab.spatial.streets.network import Streets

Mode = Literal["straight", "walk", "drive"]

MAX_PAIRS, MAX_PAIRS_WITHIN = 250_000_000, 50_000_000
PAIRS_AT_ONCE = 4_000_000
TOLERANCE = 1e-6  # rounding must not push a place on the limit outside it
NO_ROUTE_DETOUR = 2.0  # times the straight line, between networks that no street joins


@dataclass(frozen=True, eq=False, repr=False)
class Travel:
    """Metres and minutes between places. `Travel()` measures straight lines.

    Origins and destinations are rows of x and y, GeoDataFrames, or places with `.ids` and
    `.xy`. A matrix has a row for each origin, and holds inf where there is no route.
    """

    table: Table | None = None
    streets: "Streets | None" = None
    street_notes: tuple[str, ...] = ()
    complete: bool = False
    crs: CRS | None = None

    @classmethod
    def of(cls, city: City, mode: Mode | None = None) -> Self:
        """With no mode, `[distances]` if the city has it, and otherwise straight lines."""
        if mode not in (None, *get_args(Mode)):
            raise InputError(f"travel is {mode!r}. Use 'straight', 'walk' or 'drive'.")
        if mode == "walk" or mode == "drive":
            from townlab.spatial.streets import cache, fitness  # these import numba

            streets = cache.streets_of(city.need("roads", f"travel={mode!r}"), mode)
            notes = tuple(fitness.checked_notes(streets, city))
            return cls(streets=streets, street_notes=notes, crs=city.crs)
        if mode is None and city.distances is not None and (table := Table.of(city)).values.nnz:
            return cls(table, crs=city.crs)
        return cls(crs=city.crs)

    def completed(self) -> Self:
        """The same, but a pair with no route is estimated, and is not out of reach.

        A model of choice needs that, since people do visit such stores. A zone's estimate is no
        less than its farthest pair in `[distances]`, as tables often stop at some distance.
        """
        return replace(self, complete=True)

    @property
    def is_straight(self) -> bool:
        return self.table is None and self.streets is None

    @property
    def has_metres(self) -> bool:
        return self.table is None or self.table.unit == "metres"

    @property
    def has_minutes(self) -> bool:
        return self.streets is not None or not self.has_metres

    @property
    def notes(self) -> list[str]:
        """What was assumed."""
        notes = list(self.street_notes) if self.table is None else [self.table.note]
        if self.complete and self.streets is not None and self.streets.networks > 1:
            notes.append(
                f"A trip with no route counts as {NO_ROUTE_DETOUR:g} times the straight line."
            )
        return notes

    @property
    def layers_used(self) -> list[str]:
        """The city's layers that were read, for `City.generated_in`."""
        if self.table is None:
            return ["roads"] * (self.streets is not None)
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
        return self._matrix(origins, destinations, unit, 1, np.float64)

    def km(self, origins: Where, destinations: Where) -> NDArray[np.float32]:
        """Kilometres, in single precision. A table in minutes is converted: see `km_notes`."""
        per_km = 1000 * (1 if self.table is None or self.has_metres else self.table.usual_ratio)
        return np.asarray(
            self._matrix(origins, destinations, "metres", per_km, np.float32), np.float32
        )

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
        starts, ends = Points.of(origins, self.crs), Points.of(destinations, self.crs)
        away, rows = np.full(len(starts), np.inf), np.full(len(starts), -1)
        if not len(starts) or not len(ends):
            return away, rows
        if self.is_straight:
            away, rows = KDTree(ends.xy).query(starts.xy)
            return away, rows
        if self.streets is not None:
            away, rows = self.streets.nearest(starts.xy, ends.xy, unit)
            if not self.complete:
                return away, rows
        unknown = np.flatnonzero(rows < 0)
        for some, values in self._by_rows(starts.take(unknown), ends, unit):
            away[unknown[some]], rows[unknown[some]] = values.min(axis=1), values.argmin(axis=1)
        return away, np.where(np.isfinite(away), rows, -1)

    def within(
        self, origins: Where, destinations: Where, limit: float, unit: Unit = "metres"
    ) -> Any:
        """The pairs at most `limit` apart, as a SciPy sparse array. It stores a 0 as an entry."""
        starts, ends = Points.of(origins, self.crs), Points.of(destinations, self.crs)
        count, none = 0, np.empty(0, np.int32)
        found: list[tuple[Floats, Ints, Ints]] = [(np.empty(0), none, none)]
        for rows, columns, values in self.blocks(starts, ends, limit, unit):
            row, column = np.nonzero(values <= limit + TOLERANCE)
            count += len(row)
            check_limit(count, MAX_PAIRS_WITHIN, "pairs in reach", "Use a smaller limit.")
            places = rows[row].astype(np.int32), columns[column].astype(np.int32)
            found.append((values[row, column], *places))
        values, rows, columns = map(np.concatenate, zip(*found, strict=True))
        del found
        return sparse.csr_array((values, (rows, columns)), shape=(len(starts), len(ends)))

    def blocks(
        self, origins: Where, destinations: Where, limit: float, unit: Unit = "metres"
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """A matrix of any size in small parts: rows of origins, rows of destinations, and values.

        Each pair at most `limit` apart is in one part. Other pairs may be left out, or too high.
        """
        self.check_unit(unit)
        if not limit >= 0:
            raise InputError(f"The limit is {limit} {unit}. Give 0 or more.")
        starts, ends = Points.of(origins, self.crs), Points.of(destinations, self.crs)
        if not len(starts) or not len(ends):
            return
        if self.streets is not None:
            yield from self.streets.blocks(starts.xy, ends.xy, unit, limit + TOLERANCE)
        elif self.table is not None:
            for rows, values in self._by_rows(starts, ends, unit):
                yield rows, np.arange(len(ends)), values
        else:
            yield from straight_blocks(starts.xy, ends.xy, limit + TOLERANCE)

    def _by_rows(self, starts: Points, ends: Points, unit: Unit) -> Iterator[tuple[Ints, Floats]]:
        step = max(PAIRS_AT_ONCE // len(ends), 1)
        for first in range(0, len(starts), step):
            rows = np.arange(first, min(first + step, len(starts)))
            yield rows, self.matrix(starts.take(rows), ends, unit)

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
        self, origins: Where, destinations: Where, unit: Unit, per: float, dtype: type[np.floating]
    ) -> Floats:
        starts, ends = Points.of(origins, self.crs), Points.of(destinations, self.crs)
        cure = "Ask for fewer origins or destinations at once."
        check_limit(len(starts) * len(ends), MAX_PAIRS, "pairs of places", cure)
        out = np.empty((len(starts), len(ends)), dtype)
        if self.is_straight or not out.size:
            fill_straight(out, starts.xy, ends.xy, 1 / per)
        elif self.table is not None:
            self.table.fill(out, starts, ends, per, self.complete)
        elif (streets := self.streets) is not None:
            for rows, columns, values in streets.blocks(starts.xy, ends.xy, unit):
                if self.complete and streets.networks > 1:
                    metres = NO_ROUTE_DETOUR * cdist(starts.xy[rows], ends.xy[columns])
                    np.copyto(values, streets.off_street(metres, unit), where=np.isinf(values))
                out[np.ix_(rows, columns)] = values / per
        return out

    def __repr__(self) -> str:
        if self.table is not None:
            return f"Travel([distances] in {self.table.unit})"
        return f"Travel({'straight' if self.streets is None else self.streets.way})"
