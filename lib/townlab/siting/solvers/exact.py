"""Maximal covering as an integer programme for HiGHS, and a quick bound that needs no solver.

maximise    Σ weight_i · y_i + Σ bonus_j · x_j          equations 6 and 11
such that   y_i ≤ Σ x_j over the sites that cover i     equation 8
            Σ x_j = the number of stores
            x_j + x_k ≤ 1 for sites within the minimum spacing
            x_j is 0 or 1, and 0 ≤ y_i ≤ 1
"""

import math
import threading
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints, Mask
from townlab.siting._kernels import Covering
from townlab.siting.data.grouping import merge_alike
from townlab.siting.data.places import Sparse
from townlab.siting.solvers.timer import Timer
from townlab.threads import in_threads

SCALE = 1e6  # HiGHS's tolerances are absolute, so the rewards are scaled to add up to this
LARGE_PAIRS, FULL_STEP = 1_000_000, 10


class Answer(NamedTuple):
    """The picks of a search, and what it proved."""

    sites: Ints  # the best plan known, which is the starting one if HiGHS found no better
    bound: float  # no plan among the given sites is worth more; −inf if there is no plan
    proved: bool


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
    costs = np.concatenate([covering.bonus[sites], weight])
    scale = SCALE / max(np.abs(costs).sum(), 1e-12)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    highs.setOptionValue("mip_allow_restart", False)  # restarts took most of the time on cities
    for heuristic in ("rins", "rens", "root_reduced_cost"):
        highs.setOptionValue(f"mip_heuristic_run_{heuristic}", heuristics)
    highs.passModel(_model(covering, sites, covered_by, costs * scale))
    if len(start) == covering.picks:
        chosen = np.isin(sites, start).astype(float)
        solution = highspy.HighsSolution()
        solution.col_value = np.concatenate([chosen, np.minimum(covered_by @ chosen, 1)]).tolist()
        highs.setSolution(solution)
    if max_nodes is not None:
        highs.setOptionValue("mip_max_nodes", max_nodes)
    highs.setOptionValue("time_limit", timer.left_s)
    _run(highs)

    status, info = highs.getModelStatus(), highs.getInfo()
    if status == highspy.HighsModelStatus.kTimeLimit:
        timer.note_hit()
    if status == highspy.HighsModelStatus.kInfeasible:
        return Answer(start, -math.inf, True)
    if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        start = sites[np.asarray(highs.getSolution().col_value)[: len(sites)] > 0.5]
    proved = status == highspy.HighsModelStatus.kOptimal
    has_bound = proved or info.mip_node_count > 0 or info.simplex_iteration_count > 0
    return Answer(start, info.mip_dual_bound / scale if has_bound else math.inf, proved)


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


def _run(highs: highspy.Highs) -> None:
    """Solve in another thread, so that Ctrl-C reaches this one.

    HiGHS asks whether to stop only between its linear programmes, so an interruption does not wait
    for it.
    """
    stop = threading.Event()
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))

    def work(solver: highspy.Highs) -> None:
        solver.run()
        solver.resetGlobalScheduler(False)  # HiGHS's own workers must not outlive this thread

    try:
        list(in_threads(work, [highs]))
    finally:
        stop.set()


def _merged_points(covering: Covering, sites: Ints) -> tuple[Sparse, Floats]:
    """Demand points × sites. Points that the same sites cover become one, weights summed."""
    reach = covering.covers.matrix(len(covering.weight))[sites]
    points, weight = merge_alike(reach.astype(bool), covering.weight)
    return reach.T.tocsr()[points], weight


def _model(covering: Covering, sites: Ints, covered_by: Sparse, costs: Floats) -> highspy.HighsLp:
    points = covered_by.shape[0]
    conflicts = covering.conflicts.matrix(len(covering.bonus))[sites][:, sites]
    one, other = sparse.triu(conflicts).nonzero()
    each = sparse.eye_array(len(sites), format="csr")
    rows = sparse.block_array(
        [
            [sparse.csr_array(np.ones((1, len(sites)))), None],
            [-covered_by, sparse.eye_array(points)],
            [each[one] + each[other], None],
        ],
        format="csc",
    )
    model = highspy.HighsLp()
    model.num_row_, model.num_col_ = rows.shape
    model.sense_ = highspy.ObjSense.kMaximize
    model.col_cost_ = costs.astype(float)
    model.col_lower_, model.col_upper_ = np.zeros(len(costs)), np.ones(len(costs))
    model.row_lower_ = np.r_[covering.picks, np.full(points + len(one), -np.inf)]
    model.row_upper_ = np.r_[covering.picks, np.zeros(points), np.ones(len(one))]
    model.a_matrix_.start_, model.a_matrix_.index_ = rows.indptr, rows.indices
    model.a_matrix_.value_ = rows.data
    kinds = highspy.HighsVarType
    model.integrality_ = [kinds.kInteger] * len(sites) + [kinds.kContinuous] * points
    return model
