"""Sending units of demand to stores with capacities, as an integer programme.

minimise    Σ cost_uj · y_uj + Σ fallback_u · (1 − Σ_j y_uj)
such that   Σ_j y_uj ≤ 1, or = 1 for a unit with no fallback
            Σ_u load_uj · y_uj ≤ capacity_j · x_j, and y_uj ≤ x_j
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints
from townlab.siting.objectives._kernels import NO_ROUTE, Loads, assign_in_order
from townlab.siting.objectives.programme import Rows, maximise

MAX_NODES = 100
MANY_PAIRS, CHOICES = 5000, 8  # among many pairs, whole units first try only their best few stores


class Pairs(NamedTuple):
    """The variables y: each pair of a unit and a site that is better than the unit's fallback."""

    units: Ints
    sites: Ints
    rewards: Floats  # the plan's cost is `offset` less the sum of these
    offset: float
    once: Rows
    filled: Rows  # each site's load as a share of its capacity, which is at most 1

    @classmethod
    def of(cls, loads: Loads) -> "Pairs":
        units, sites = np.nonzero(loads.cost < loads.fallback[:, None])
        must, pairs = loads.fallback >= NO_ROUTE, np.arange(len(units))
        base = np.where(must, 0, loads.fallback)
        once = sparse.csr_array((np.ones(len(units)), (units, pairs)), (len(base), len(units)))
        shares = (loads.load[units, sites] / np.maximum(loads.capacity[sites], 1e-300)).clip(
            max=1e6
        )
        filled = sparse.csr_array((shares, (sites, pairs)), (len(loads.capacity), len(units)))
        rewards = base[units] - loads.cost[units, sites]
        return cls(
            units, sites, rewards, float(base.sum()), Rows(once, must, 1), Rows(filled, high=1)
        )


def quick_assignment(loads: Loads, sites: Ints, divide: bool = False) -> tuple[Ints, float]:
    """The units that would lose most at their second choice choose first."""
    options = np.column_stack([loads.cost[:, sites], loads.unserved, loads.unserved])
    first, second = np.partition(options, 1, axis=1)[:, :2].T
    return assign_in_order(loads, sites, np.argsort(first - second, kind="stable"), divide)


def as_parts(place: Ints, stores: int) -> Floats:
    """Units × stores, from each unit's store or −1."""
    return np.asarray(place[:, None] == np.arange(stores), dtype=float)


def cost_of(loads: Loads, parts: Floats) -> tuple[bool, float]:
    """Whether an assignment leaves out a unit that has no fallback, and its cost."""
    left = 1 - parts.sum(axis=1)
    is_short = bool((left[loads.fallback >= NO_ROUTE] > 1e-6).any())
    return is_short, float((parts * loads.cost).sum() + left @ loads.unserved)


def best_assignment(loads: Loads, is_whole: bool) -> Floats:
    """Units × stores: the part of each unit that goes to each of `loads`' sites, all open.

    If the stores cannot take every unit that has no fallback, some of those are left out.
    """
    stores = len(loads.capacity)
    found = as_parts(quick_assignment(loads, np.arange(stores))[0], stores)
    cheapest = np.minimum(loads.cost.min(axis=1, initial=NO_ROUTE), loads.unserved).sum()
    if cost_of(loads, found)[1] <= cheapest * (1 + 1e-12):  # no capacity binds
        return found
    # Where the stores are too small anyway, the best way to leave people out matters little.
    tries = [(loads, 0.0), (loads._replace(fallback=loads.unserved), 0.01)]
    if is_whole and loads.cost.size > MANY_PAIRS:
        last = np.sort(loads.cost, axis=1)[:, min(CHOICES, stores) - 1, None]
        near = loads._replace(cost=np.where(loads.cost <= last, loads.cost, NO_ROUTE))
        tries = [(near, 0.001), (loads, 0.01), tries[1]]
    for each, gap in tries:
        pairs = Pairs.of(each)
        integers = len(pairs.units) * is_whole
        rows, options = (pairs.once, pairs.filled), {"mip_rel_gap": gap}
        x = maximise(pairs.rewards, rows, integers, max_nodes=MAX_NODES, options=options).x
        if x is not None:
            parts = np.zeros_like(found)
            parts[pairs.units, pairs.sites] = x.round() if is_whole else x * (x > 1e-9)
            return min(parts, found, key=lambda each: cost_of(loads, each))
    return found
