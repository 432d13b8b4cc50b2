"""The length of the trip from each demand point to each site, however far apart they are."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import check_limit
from townlab.siting.data.geography import Geography
from townlab.siting.data.places import Places

MAX_HELD_PAIRS, DOUBLE_PAIRS = 150_000_000, 10_000_000
PAIRS_AT_ONCE = 6_000_000
ALL = slice(None)

type Points = Ints | slice  # some of the demand points


class Trips:
    """Sites are the candidates, followed by our existing stores, which a plan may close.

    `measure(places, demand_xy)` gives places × points. Straight lines are measured again whenever
    they are needed. Other routes are slow to find, so they are found once and held.
    """

    def __init__(
        self,
        geography: Geography,
        measure: Callable[[Places, Floats], Floats] = lambda places, xy: places.distances(xy),
    ) -> None:
        self._measure, self._xy = measure, geography.demand_xy
        self._candidates, self._own = geography.candidates, geography.own
        self.is_straight = geography.is_straight

    def to(self, places: Places) -> Floats:
        """Places × demand points."""
        return self._measure(places, self._xy) if len(places) else np.empty((0, len(self._xy)))

    def each(self, places: Places) -> Iterator[Floats]:
        """The rows of `to`, without holding them all."""
        step = PAIRS_AT_ONCE // len(self._xy) + 1
        for first in range(0, len(places), step):
            yield from self.to(places.take(np.arange(len(places))[first : first + step]))

    def among(self, points: Points = ALL) -> Callable[[Ints], Floats]:
        """A function that gives some sites × these points."""
        if not self.is_straight:
            return lambda sites: np.ascontiguousarray(self._held[sites][:, points])
        xy, site_xy = self._xy[points], np.vstack([self._candidates.xy, self._own.xy])
        return lambda sites: self._measure(Places(sites, site_xy[sites]), xy)

    def reach_any(self) -> Mask:
        """The demand points with a route to any candidate."""
        if not self.has_gaps:
            return np.ones(len(self._xy), dtype=bool)
        return np.asarray(np.isfinite(self._held[: len(self._candidates)]).any(axis=0))

    @cached_property
    def longest(self) -> float:
        """No trip to a site is longer, unless it has no route."""
        if self.is_straight:
            xy = np.vstack([self._xy, self._candidates.xy, self._own.xy])
            return float(np.ceil(np.hypot(*np.ptp(xy, axis=0))))
        return float(self._held.max(where=np.isfinite(self._held), initial=0))

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any trip to a site has no route."""
        return not self.is_straight and bool(np.isinf(self._held).any())

    @cached_property
    def _held(self) -> Floats:
        count = len(self._candidates) + len(self._own)
        pairs, cure = count * len(self._xy), "Use a larger cell_m, or fewer candidates."
        check_limit(pairs, MAX_HELD_PAIRS, "routes from a demand point to a site", cure)
        held = np.empty((count, len(self._xy)), np.float64 if pairs <= DOUBLE_PAIRS else np.float32)
        for row, trips in enumerate(chain(self.each(self._candidates), self.each(self._own))):
            held[row] = trips
        return held
