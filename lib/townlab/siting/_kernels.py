"""The inner loops, compiled by numba. They only add up weights that `equations` gives."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from townlab import splitmix
from townlab.arrays import Floats, Ints, Mask
from townlab.compiling import kernel

JUMP_SHARE = 0.15  # of annealing's swaps go to any candidate, and the others to a near one
TRIES = 12  # sites tried each time a store is removed, which spreads the cost of removing it


class Links(NamedTuple):
    """A sparse table: row r is linked to `items[starts[r] : starts[r + 1]]`."""

    starts: NDArray[np.uint32]  # unsigned, so that numba does not test for negative indices
    items: NDArray[np.uint32]

    @classmethod
    def of(cls, matrix: Any) -> "Links":
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32))

    def matrix(self, columns: int) -> Any:
        """The same table for SciPy."""
        ones = np.ones(len(self.items), dtype=np.float32)
        parts = ones, self.items.view(np.int32), self.starts.view(np.int32)
        return sparse.csr_array(parts, shape=(len(self.starts) - 1, columns))


class Covering(NamedTuple):
    """Equation 11 summed over a plan, with existing and required stores already counted.

    value = Σ weight of covered points + Σ bonus of chosen sites + Σ reward of chosen pairs
    """

    picks: int
    weight: Floats  # the reward for covering each demand point; 0 if it is covered already
    bonus: Floats  # the other terms of the reward, for each site
    allowed: Mask
    covers: Links  # site → demand points
    covered_by: Links  # demand point → sites
    conflicts: Links  # site → sites within the minimum spacing
    partners: Links  # site → sites with which it has a spacing reward
    pair_reward: Floats  # for each of `partners.items`


@kernel(inline="always")
def linked(links: Links, row: int) -> NDArray[np.uint32]:
    """What one row is linked to."""
    return links.items[links.starts[row] : links.starts[row + 1]]


# Coverage


@kernel()
def weight_in_reach(covers: Links, weight: Floats) -> Floats:
    """For each site, the summed weight of the points that it covers."""
    total = np.zeros(len(covers.starts) - 1)
    for site in range(len(total)):
        for point in linked(covers, site):
            total[site] += weight[point]
    return total


@kernel()
def covered_weight(covers: Links, weight: Floats, sites: Ints) -> float:
    """The summed weight of the points that any of the sites covers."""
    covered, total = np.zeros(len(weight), dtype=np.bool_), 0.0
    for site in sites:
        for point in linked(covers, site):
            total += 0.0 if covered[point] else weight[point]
            covered[point] = True
    return total


@kernel()
def cover(
    covers: Links,
    covered_by: Links,
    weight: Floats,
    episodes: Ints,
    sites: Ints,
    covered: Mask,
    gains: Floats,
) -> Floats:
    """Open a site in each episode, update `covered` and `gains`, and return the weight added."""
    added = np.zeros(len(sites))
    for k, episode in enumerate(episodes):
        for point in linked(covers, sites[k]):
            if not covered[episode, point]:
                covered[episode, point] = True
                amount = weight[point]
                added[k] += amount
                for other in linked(covered_by, point):
                    gains[episode, other] -= amount
    return added


@kernel()
def value_of(covering: Covering, sites: Ints) -> float:
    """The value of distinct sites."""
    covered = np.zeros(len(covering.weight), dtype=np.bool_)
    chosen = np.zeros(len(covering.bonus), dtype=np.bool_)
    total = 0.0
    for site in sites:
        total += covering.bonus[site]
        for point in linked(covering.covers, site):
            total += 0.0 if covered[point] else covering.weight[point]
            covered[point] = True
        for k in range(covering.partners.starts[site], covering.partners.starts[site + 1]):
            total += covering.pair_reward[k] * chosen[covering.partners.items[k]]
        chosen[site] = True
    return total


# Annealing


@kernel(fastmath=True)
def swap(
    covering: Covering,
    sites: Ints,
    best: Ints,
    neighbours: NDArray[np.uint32],
    removals: int,
    temperature: float,
    seed: int,
) -> None:
    """Move `sites` in place by Metropolis's rule, and keep the best plan seen in `best`."""
    stores_over = np.zeros(len(covering.weight), dtype=np.int32)
    open_weight = covering.weight.copy()  # 0 where a store covers the point
    blocked = (~covering.allowed).astype(np.int32)
    bonus = covering.bonus.copy()
    for site in sites:
        _change(covering, site, 1, stores_over, open_weight, blocked, bonus)
    value, best_value = value_of(covering, sites), value_of(covering, best)
    state = np.uint64(seed)
    for removal in range(removals):
        slot = removal % len(sites)
        site = sites[slot]
        _change(covering, site, -1, stores_over, open_weight, blocked, bonus)
        gain = _gain(covering, site, open_weight, bonus)
        value -= gain
        for _ in range(TRIES):
            state, bits = splitmix.draw(state)
            where = splitmix.uniform(bits)
            if where < JUMP_SHARE:
                other = int(where / JUMP_SHARE * len(bonus))
            else:
                rank = (where - JUMP_SHARE) / (1 - JUMP_SHARE) * neighbours.shape[1]
                other = int(neighbours[site, int(rank)])
            if blocked[other]:
                continue
            loss = gain - _gain(covering, other, open_weight, bonus)
            if loss > 10 * temperature:  # its probability would be under 1 in 20,000
                continue
            state, bits = splitmix.draw(state)
            if loss <= 0 or splitmix.uniform(bits) < np.exp(-loss / temperature):
                site, gain = other, gain - loss
        _change(covering, site, 1, stores_over, open_weight, blocked, bonus)
        sites[slot] = site
        value += gain
        if value > best_value + 1e-9:
            best_value = value
            best[:] = sites


@kernel(inline="always")
def _gain(covering: Covering, site: int, open_weight: Floats, bonus: Floats) -> float:
    starts, items = covering.covers
    total = bonus[site]
    for k in range(starts[site], starts[site + 1]):
        total += open_weight[items[k]]
    return float(total)


@kernel(inline="always")
def _change(
    covering: Covering,
    site: int,
    by: int,
    stores_over: NDArray[np.int32],
    open_weight: Floats,
    blocked: NDArray[np.int32],
    bonus: Floats,
) -> None:
    """Open a store (`by` = 1) or close it (−1)."""
    for point in linked(covering.covers, site):
        stores_over[point] += by
        open_weight[point] = covering.weight[point] * (stores_over[point] == 0)
    for k in range(covering.partners.starts[site], covering.partners.starts[site + 1]):
        bonus[covering.partners.items[k]] += by * covering.pair_reward[k]
    for other in linked(covering.conflicts, site):
        blocked[other] += by
    blocked[site] += by


# The evolutionary methods


@kernel()
def nearest_legal(allowed: Mask, conflicts: Links, site_xy: Floats, wanted_xy: Floats) -> Ints:
    """The nearest legal candidate to each place in turn, until none is legal."""
    legal = allowed.copy()
    sites = np.full(len(wanted_xy), -1)
    for store in range(len(wanted_xy)):
        x, y, nearest = wanted_xy[store, 0], wanted_xy[store, 1], np.inf
        for site in range(len(site_xy)):
            squared = (site_xy[site, 0] - x) ** 2 + (site_xy[site, 1] - y) ** 2
            if squared < nearest and legal[site]:
                sites[store], nearest = site, squared
        if sites[store] < 0:
            return sites[:store]
        legal[sites[store]] = False
        for other in linked(conflicts, sites[store]):
            legal[other] = False
    return sites


# Distances


@kernel()
def scan(index: Any, from_xy: Floats, metres: float, found: Ints) -> Ints:
    """Count a `PointIndex`'s points near each place, and list them if `found` has room."""
    counts, total = np.zeros(len(from_xy), dtype=np.int64), 0
    for place in range(len(from_xy)):
        x, y, before = from_xy[place, 0], from_xy[place, 1], total
        first = np.searchsorted(index.north, y - metres)
        for band in range(first, np.searchsorted(index.south, y + metres, side="right")):
            away = max(index.south[band] - y, y - index.north[band], 0.0)
            half_chord = math.sqrt(max(metres**2 - away**2, 0.0))
            start = band * index.band_size
            end = min(start + index.band_size, len(index.x))
            for k in range(start + np.searchsorted(index.x[start:end], x - half_chord), end):
                if index.x[k] > x + half_chord:
                    break
                if (index.x[k] - x) ** 2 + (index.y[k] - y) ** 2 <= metres**2:
                    if total < len(found):
                        found[total] = index.rows[k]
                    total += 1
        counts[place] = total - before
    return counts
