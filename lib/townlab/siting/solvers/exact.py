"""Maximal covering as an integer programme for HiGHS, and a quick bound that needs no solver.

maximise    Σ weight_i · y_i + Σ bonus_j · x_j          equations 6 and 11
such that   y_i ≤ Σ x_j over the sites that cover i     equation 8
            Σ x_j = the number of stores
            x_j + x_k ≤ 1 for sites within the minimum spacing
            x_j is 0 or 1, and 0 ≤ y_i ≤ 1
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints, Mask
from townlab.siting._kernels import Covering
from townlab.siting.data.grouping import merge_alike
from townlab.siting.data.places import Sparse
from townlab.siting.objectives.programme import NO_HEURISTICS, Rows, maximise
from townlab.siting.solvers.rules import spacing_rows
from townlab.siting.solvers.timer import Timer

LARGE_PAIRS, FULL_STEP = 1_000_000, 10


class Answer(NamedTuple):
    """The picks of a search, and what it proved."""

    sites: Ints  # the best plan known, which is the starting one if HiGHS found no better
    bound: float  # no plan among the given sites is worth more; −inf if there is no plan
    proved: bool
    value: float | None = None  # of `sites`, on the scale of `bound`; if unset, the reward added


def solve_programme(
    covering: Covering,
    among: Mask,
    start: Ints,
    timer: Timer,
    max_nodes: int | None = None,
    *,
    heuristics: bool = True,
) -> Answer:
    """Choose the best of the sites marked in `among`, starting from the plan `start`.

    `heuristics` turns on HiGHS's own search for plans, which wastes time if `start` is very good.
    """
    if timer.is_up():
        return Answer(start, math.inf, False)
    sites = np.flatnonzero(among)
    covered_by, weight = _merged_points(covering, sites)
    rows = [
        Rows(np.ones((1, len(sites))), covering.picks, covering.picks),
        Rows(sparse.hstack([-covered_by, sparse.eye_array(len(weight))]), high=0),
        spacing_rows(covering.conflicts.matrix(len(covering.bonus))[sites][:, sites]),
    ]
    chosen = np.isin(sites, start).astype(float)
    found = maximise(
        np.concatenate([covering.bonus[sites], weight]),
        rows,
        len(sites),
        start=np.r_[chosen, np.minimum(covered_by @ chosen, 1)]
        if len(start) == covering.picks
        else None,
        limit_s=timer.left_s,
        max_nodes=max_nodes,
        options={} if heuristics else NO_HEURISTICS,
    )
    if found.timed_out:
        timer.note_hit()
    best = start if found.x is None else sites[found.x[: len(sites)] > 0.5]
    return Answer(best, found.bound, found.proved)


def lagrangian_bound(
    covering: Covering, target: float, steps: int, timer: Timer, shares: Sparse | None = None
) -> Floats:
    """For each site, a value that no plan with a store there can exceed.

    Relax equation 8 with a multiplier λ_i for each demand point. A site's relaxed value is its
    bonus plus the multipliers of the points in its reach. No plan exceeds Σ (weight_i − λ_i) plus
    the largest relaxed values, one for each store. Subgradient steps lower λ_i where several of
    those sites cover point i, and raise it where none does. `target` is the value of a good plan,
    which sets the size of the steps.

    Where each point stands for a group, `shares` holds the part of it that each site covers, and
    a site gets that part of the multiplier. The bound then holds for the groups' members too.
    """
    weight, picks = covering.weight, covering.picks
    covers = covering.covers.matrix(len(weight)).astype(float) if shares is None else shares
    weight = weight * (covering.allowed @ covers > 0)
    bonus = np.where(covering.allowed, covering.bonus, -np.inf)
    multiplier, direction = weight / 2, np.zeros(len(weight))
    # Two bounds come at once: with every multiplier at 0, and with each at its point's weight.
    alone = covers @ weight + bonus
    best_alone = np.sort(alone)[-picks:]
    by_site = best_alone.sum() - np.maximum(best_alone[0] - alone, 0)
    by_site = np.minimum(by_site, weight.sum() + np.sort(bonus)[-picks:].sum())
    lowest = by_site.max()
    is_large = covers.nnz > LARGE_PAIRS
    kept_covers, kept_bonus = covers, bonus
    for step, step_size in enumerate(np.geomspace(1.5, 0.01, steps)):
        if step % FULL_STEP == 0 or step == steps - 1:
            kept_covers, kept_bonus = covers, bonus
        relaxed = kept_covers @ multiplier + kept_bonus
        chosen = np.argpartition(-relaxed, picks - 1)[:picks]
        bound = (weight - multiplier).sum() + relaxed[chosen].sum()
        excess = kept_covers[chosen].sum(axis=0) - 1.0
        if kept_covers is covers:
            by_site = np.minimum(by_site, bound - np.maximum(relaxed[chosen].min() - relaxed, 0))
            lowest = min(lowest, bound)
            if is_large:  # the next steps look at the best tenth of the sites only
                kept = np.sort(np.argsort(-relaxed)[: max(len(bonus) // 10, 10 * picks)])
                kept_covers, kept_bonus = covers[kept], bonus[kept]
        direction = 0.7 * direction + 0.3 * excess  # momentum damps oscillation
        direction[
            ((multiplier >= weight) & (direction < 0)) | ((multiplier <= 0) & (direction > 0))
        ] = 0
        length = (weight * direction**2).sum()
        if lowest <= target + 1e-9 or length == 0 or timer.is_up():
            break
        multiplier = np.clip(
            multiplier - step_size * (bound - target) / length * weight * direction, 0, weight
        )
    return np.asarray(by_site)


def _merged_points(covering: Covering, sites: Ints) -> tuple[Sparse, Floats]:
    """Demand points × sites. Points that the same sites cover become one, weights summed."""
    reach = covering.covers.matrix(len(covering.weight))[sites]
    points, weight = merge_alike(reach.astype(bool), covering.weight)
    return reach.T.tocsr()[points], weight
