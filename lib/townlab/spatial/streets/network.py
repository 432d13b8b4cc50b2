"""A street network for one way of travel, and the routes on it.

A route has three parts: the straight leg from its origin to the nearest place along a street, the
way along the streets, and the leg to its destination. From a place to itself there is no distance.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components, dijkstra

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError
from townlab.spatial.places import SAME_PLACE_M, Unit, in_box, z_order
from townlab.spatial.streets.hierarchy import (
    Graph,
    Hierarchy,
    Links,
    graph_of,
    pairs_in_ranges,
    with_sources,
)
from townlab.spatial.streets.index import SegmentIndex
from townlab.spatial.streets.segments import segments_of
from townlab.spatial.streets.speeds import OFF_STREET_KMH, WALK_KMH, Way, speeds_of

# A piece this long, with this share of all the length, is a network of its own, as on an island.
OWN_NETWORK_M, OWN_NETWORK_SHARE = 25_000.0, 0.02
MOTORWAY_NEARER_M = (
    300.0  # a place joins a motorway only if all other streets are this much farther
)
MOST_AWAY_M = 500_000.0
SOURCES_AT_ONCE, VALUES_AT_ONCE = 128, 16_000_000


class Joined(NamedTuple):
    """Places, and where they join the network."""

    xy: Floats
    segment: Ints
    along_m: Floats  # from the segment's first end
    leg_m: Floats

    def take(self, rows: Any) -> "Joined":
        return Joined(*(column[rows] for column in self))


class Streets:
    """Places join only the main network, within which every vertex can reach every other.

    A stray fragment is not part of it, nor is a one-way street that has no way in or out.
    """

    def __init__(self, roads: gpd.GeoDataFrame, way: Way) -> None:
        segments, speeds = segments_of(roads.geometry.to_numpy()), speeds_of(roads, way)
        usable = speeds.kmh[segments.road] > 0
        if not usable.any():
            raise InputError(
                f"[roads] has no line on which one may {way}. Routing needs the streets' centre "
                "lines, and not polygons. Check the file and its class, or use straight lines."
            )
        self.way, self.xy, self.notes = way, segments.xy, [speeds.note, *segments.notes]
        ends, road = segments.ends[usable], segments.road[usable]

        # A segment may be drawn twice, or once for each direction. Each direction takes the best.
        segment, keys = pd.factorize(ends.min(axis=1) * len(self.xy) + ends.max(axis=1))
        self.ends = np.column_stack(np.divmod(keys, len(self.xy)))
        self.length_m = np.hypot(*(self.xy[self.ends[:, 1]] - self.xy[self.ends[:, 0]]).T)
        self.kmh = np.zeros((len(keys), 2))  # towards its first end, and towards its second
        drawn = (ends[:, 0] < ends[:, 1]).astype(int)
        np.maximum.at(self.kmh, (segment, drawn), speeds.kmh[road])
        np.maximum.at(self.kmh, (segment, 1 - drawn), (speeds.kmh * ~speeds.oneway)[road])
        self.is_motorway: Mask = np.bincount(segment, ~speeds.is_motorway[road]) == 0

        self._graphs: dict[tuple[Unit, bool], Graph] = {}
        self._hierarchies: dict[Unit, Hierarchy] = {}
        self._joined = lru_cache(maxsize=6)(self._join)  # models ask about the same places often
        piece = connected_components(self.graph("metres"), connection="strong")[1][self.ends]
        is_within = piece[:, 0] == piece[:, 1]
        lengths = np.bincount(piece[:, 0], self.length_m * is_within)
        least_m = max(OWN_NETWORK_M, OWN_NETWORK_SHARE * self.length_m.sum())
        is_network = lengths >= least_m
        is_network[lengths.argmax()] = True
        self.networks, self.is_main = int(is_network.sum()), is_within & is_network[piece[:, 0]]

    # Joining places to the network

    def join(self, xy: Floats) -> Joined:
        """Where each place joins the main network."""
        return self._joined(np.ascontiguousarray(xy, float).tobytes())

    def _join(self, data: bytes) -> Joined:
        xy = np.frombuffer(data).reshape(-1, 2)
        (rows, index), (fast_rows, fast_index) = self._indexes
        near, share, leg_m = index.nearest(xy)
        segment = np.append(rows, -1)[near]
        far = np.flatnonzero(leg_m > MOTORWAY_NEARER_M)
        other = fast_index.nearest(xy[far])
        better = other.metres + MOTORWAY_NEARER_M < leg_m[far]
        segment[far[better]] = fast_rows[other.segment[better]]
        share[far[better]], leg_m[far[better]] = other.share[better], other.metres[better]
        if (leg_m > MOST_AWAY_M).any():
            raise InputError(
                f"A place is {leg_m.max() / 1000:,.0f} km from the nearest street. Give x and y in "
                "the city's CRS, and not longitude and latitude."
            )
        return Joined(xy, segment, share * self.length_m[segment], leg_m)

    @cached_property
    def _indexes(self) -> list[tuple[Ints, SegmentIndex]]:
        """Of the main network's streets, and of its motorways."""
        kinds = (np.flatnonzero(self.is_main & (self.is_motorway == is_fast)) for is_fast in (0, 1))
        return [(rows, SegmentIndex(self.xy[self.ends[rows]])) for rows in kinds]

    def on_street(self, xy: Floats) -> Floats:
        """The place along a street of the main network that each place joins."""
        _, segment, along_m, _ = self.join(xy)
        first, second = self.xy[self.ends[segment]].transpose(1, 0, 2)
        return np.asarray(first + (second - first) * (along_m / self.length_m[segment])[:, None])

    def is_beside_a_fragment(self, places: Joined) -> Mask:
        """Whether a street outside the main network is nearer than the one that a place joins."""
        index = SegmentIndex(self.xy[self.ends[~self.is_main & ~self.is_motorway]])
        return index.nearest(places.xy).metres < places.leg_m - SAME_PLACE_M

    # Costs, in metres or minutes

    def farthest_m(self, cost: float, unit: Unit) -> float:
        """No trip of this cost ends farther away in a straight line."""
        return cost if unit == "metres" else cost * self._fastest_kmh / 0.06

    @cached_property
    def _fastest_kmh(self) -> float:
        return max(float(self.kmh.max()), OFF_STREET_KMH * (self.way == "drive"))

    def _cost(self, segment: Ints, towards: Ints | int, metres: Floats, unit: Unit) -> Floats:
        """The cost of going so far along a segment, towards its end 0 or 1. inf if forbidden."""
        kmh = self.kmh[segment, towards]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(kmh > 0, metres if unit == "metres" else metres * 0.06 / kmh, np.inf)

    def _part(self, segment: Ints, towards: Ints | int, metres: Floats, unit: Unit) -> Floats:
        """`_cost`, but a place that rounding has put just past a junction may go back to it."""
        cost, short = self._cost(segment, towards, metres, unit), metres <= SAME_PLACE_M
        other_way = self._cost(segment, 1 - towards, metres, unit)
        return np.where(short & np.isinf(cost), other_way, cost)

    def off_street(self, metres: Floats, unit: Unit) -> Floats:
        """The cost of going so far where there is no street."""
        kmh = WALK_KMH if self.way == "walk" else OFF_STREET_KMH
        return metres if unit == "metres" else metres * 0.06 / kmh

    def _links(self, places: Joined, unit: Unit, leaving: bool) -> Links:
        """The cost from each place to the ends of its segment or, if not `leaving`, from them."""
        metres = places.along_m, self.length_m[places.segment] - places.along_m
        costs = [
            self._part(places.segment, end if leaving else 1 - end, metres[end], unit)
            for end in (0, 1)
        ]
        return Links(
            self.ends[places.segment],
            (np.array(costs) + self.off_street(places.leg_m, unit)).T.copy(),
        )

    def _on_one_segment(
        self, sources: Joined, targets: Joined, unit: Unit, outward: bool
    ) -> tuple[Ints, Ints, Floats]:
        """The pairs that share a segment, as rows of both, and the cost directly along it."""
        shared = np.flatnonzero(np.isin(targets.segment, sources.segment))
        order = np.argsort(sources.segment, kind="stable")
        sides = (
            np.searchsorted(sources.segment[order], targets.segment[shared], side)
            for side in ("left", "right")
        )
        target, source = pairs_in_ranges(*sides)
        one, other = sources.take(order[source]), targets.take(shared[target])
        ahead_m = (other.along_m - one.along_m) * (1 if outward else -1)
        cost = self._part(one.segment, (ahead_m > 0).astype(int), np.abs(ahead_m), unit)
        cost = cost + self.off_street(one.leg_m + other.leg_m, unit)
        cost[np.hypot(*(one.xy - other.xy).T) < 1e-3] = 0
        return order[source], shared[target], cost

    def graph(self, unit: Unit, outward: bool = True) -> Graph:
        """The cost of each segment in each direction. If not `outward`, edges are turned round."""
        if (unit, outward) not in self._graphs:
            segment, towards = np.nonzero(self.kmh)
            start, end = self.ends[segment, 1 - towards], self.ends[segment, towards]
            cost = self._cost(segment, towards, self.length_m[segment], unit)
            start, end = (start, end) if outward else (end, start)
            self._graphs[unit, outward] = graph_of(start, end, cost, len(self.xy))
        return self._graphs[unit, outward]

    # Routes

    def nearest(self, from_xy: Floats, to_xy: Floats, unit: Unit) -> tuple[Floats, Ints]:
        """For each origin, the cost to its nearest destination and that one's row; or inf, −1."""
        origins = self.join(from_xy)
        links = self._links(origins, unit, leaving=True)
        return self._nearest(self.join(to_xy), origins, links, unit, outward=False)

    def _nearest(
        self,
        sources: Joined,
        targets: Joined,
        links: Links,
        unit: Unit,
        outward: bool,
        limit: float = np.inf,
    ) -> tuple[Floats, Ints]:
        """One search from all the sources at once."""
        graph, first = with_sources(self.graph(unit, outward), self._links(sources, unit, outward))
        options = {"min_only": True, "return_predecessors": True, "limit": limit}
        found, _, source_of = dijkstra(graph, indices=first, **options)
        by_first, by_second = (found[links.vertex] + links.cost).T
        cost = np.minimum(by_first, by_second)
        row = source_of[np.where(by_first <= by_second, *links.vertex.T)] - first[0]
        source, target, direct = self._on_one_segment(sources, targets, unit, outward)
        np.minimum.at(cost, target, direct)
        best = np.flatnonzero(direct == cost[target])[::-1]
        row[target[best]] = source[best]
        return cost, np.where(np.isfinite(cost), row, -1)

    def blocks(
        self, from_xy: Floats, to_xy: Floats, unit: Unit, limit: float = np.inf
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """The matrix in parts: some origins' rows, some destinations' rows, and their costs.

        Searches start from the side with fewer places. A pair that costs more than `limit` may be
        left out or too high.
        """
        outward = len(from_xy) < len(to_xy)
        sources, targets = map(self.join, (from_xy, to_xy) if outward else (to_xy, from_xy))
        starts, ends = self._links(sources, unit, outward), self._links(targets, unit, not outward)
        if unit not in self._hierarchies:
            self._hierarchies[unit] = Hierarchy.of(self.graph(unit))
        hierarchy = self._hierarchies[unit] if outward else self._hierarchies[unit].reversed()
        step = np.clip(VALUES_AT_ONCE // max(len(self.xy), len(targets.xy)), 4, SOURCES_AT_ONCE)
        order = z_order(sources.xy)
        near: Ints = np.arange(len(targets.xy))
        for rows in np.split(order, np.arange(step, len(order), step)):
            some, near_targets, near_ends = sources.take(rows), targets, ends
            if np.isfinite(limit):
                near = in_box(targets.xy, some.xy, self.farthest_m(limit, unit))
                found = self._nearest(
                    some, targets.take(near), ends.take(near), unit, outward, limit
                )
                near = near[found[0] <= limit]
                near_targets, near_ends = targets.take(near), ends.take(near)
            costs = hierarchy.costs(starts.take(rows), near_ends, limit)
            source, target, direct = self._on_one_segment(some, near_targets, unit, outward)
            costs[target, source] = np.minimum(costs[target, source], direct)
            yield (rows, near, costs.T) if outward else (near, rows, costs)
