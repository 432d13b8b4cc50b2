"""The base of the built-in objectives that have a unit of their own."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places


class Measure(NamedTuple):
    """The number that an objective is reported by."""

    key: str  # in the summary and the tables
    unit: str
    per_reward: float  # its change for one unit of reward; negative where smaller is better


class Measured:
    """What the scorer and the report ask of such an objective, beyond `Objective`.

    `kept` holds the rows of our existing stores that are open whatever the plan is. With
    `closing` there are none: those stores are sites instead, numbered after the candidates.
    """

    name: str

    def __init__(
        self, geography: Geography, *, kept: Ints | None = None, closing: bool = False
    ) -> None:
        self.geography, self.closing = geography, closing
        self.kept = np.arange(0 if closing else len(geography.serving)) if kept is None else kept
        self.sites = np.arange(len(geography.candidates) + closing * len(geography.own))
        self._latest: tuple[Places, Floats] | None = None

    def keeping(self, kept: Ints | None = None) -> Self:
        """The objective with only these existing stores open; or, with none given, `closing`."""
        raise NotImplementedError

    @property
    def measure(self) -> Measure:
        raise NotImplementedError

    @property
    def notes(self) -> list[str]:
        """What was assumed or left out."""
        return []

    @property
    def layers_used(self) -> list[str]:
        return []

    def measures(self, stores: Places) -> dict[str, float]:
        """The `measure` first, and then other numbers that describe the plan."""
        raise NotImplementedError

    def faults(self, stores: Places) -> list[str]:
        """The objective's own rules that these new stores break."""
        return []

    def by_point(self, stores: Places) -> Floats:
        """What to map for each demand point, with these new stores open."""
        raise NotImplementedError

    def by_store(self, stores: Places) -> dict[str, Floats]:
        """Columns for the table of new stores."""
        raise NotImplementedError

    def remembered(self, stores: Places, find: Callable[[], Floats]) -> Floats:
        """The scorer asks several things of one plan, and its trips are slow to find."""
        if (latest := self._latest) is None or latest[0] is not stores:
            self._latest = latest = stores, find()
        return latest[1]

    @property
    def no_stores(self) -> Places:
        return self.geography.candidates.take(np.arange(0))

    @property
    def required(self) -> Places:
        return self.geography.candidates.take(self.geography.required)
