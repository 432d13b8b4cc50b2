"""An integer programme on variables from 0 to 1, solved by HiGHS."""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from townlab.arrays import Floats
from townlab.siting.data.places import Sparse
from townlab.threads import in_threads

SCALE = 1e6  # HiGHS's tolerances are absolute, so the rewards are scaled to add up to this
NO_HEURISTICS = {
    f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")
}


class Rows(NamedTuple):
    """low ≤ matrix · x ≤ high. A matrix with too few columns is for the first variables."""

    matrix: Sparse
    low: ArrayLike = -math.inf
    high: ArrayLike = math.inf


class Solution(NamedTuple):
    x: Floats | None  # the best that was found
    bound: float  # on the sum of rewards; −inf if no x meets the constraints
    proved: bool
    timed_out: bool


def maximise(
    rewards: Floats,
    constraints: Sequence[Rows],
    integers: int,
    *,
    start: Floats | None = None,
    limit_s: float = math.inf,
    max_nodes: int | None = None,
    options: Mapping[str, Any] = {},
) -> Solution:
    """The x with the largest rewards · x. The first `integers` variables are 0 or 1."""
    scale = SCALE / max(np.abs(rewards).sum(), 1e-12)
    highs = highspy.Highs()
    # Restarts took most of the time on cities.
    usual = {"output_flag": False, "mip_rel_gap": 0.0, "mip_allow_restart": False}
    nodes = {} if max_nodes is None else {"mip_max_nodes": max_nodes}
    for name, value in {**usual, **nodes, "time_limit": limit_s, **options}.items():
        highs.setOptionValue(name, value)
    highs.passModel(_model(rewards * scale, constraints, integers))
    if start is not None:
        solution = highspy.HighsSolution()
        solution.col_value = start.astype(float).tolist()
        highs.setSolution(solution)
    _run(highs)

    status, info, statuses = highs.getModelStatus(), highs.getInfo(), highspy.HighsModelStatus
    if status == statuses.kInfeasible:
        return Solution(None, -math.inf, True, False)
    is_found = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
    x = np.asarray(highs.getSolution().col_value) if is_found else None
    proved = status == statuses.kOptimal
    has_bound = proved or (
        integers and (info.mip_node_count > 0 or info.simplex_iteration_count > 0)
    )
    bound = info.mip_dual_bound if integers else info.objective_function_value
    return Solution(
        x, bound / scale if has_bound else math.inf, proved, status == statuses.kTimeLimit
    )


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


def _model(rewards: Floats, constraints: Sequence[Rows], integers: int) -> highspy.HighsLp:
    count, parts = (
        len(rewards),
        [sparse.csr_array(rows.matrix, dtype=float) for rows in constraints],
    )
    for part in parts:
        part.resize(part.shape[0], count)
    matrix, model = sparse.vstack(parts).tocsc(), highspy.HighsLp()
    model.num_row_, model.num_col_ = matrix.shape
    model.sense_ = highspy.ObjSense.kMaximize
    model.col_cost_ = rewards.astype(float)
    model.col_lower_, model.col_upper_ = np.zeros(count), np.ones(count)
    model.row_lower_, model.row_upper_ = (
        np.concatenate([np.full(rows.matrix.shape[0], rows[end], float) for rows in constraints])
        for end in (1, 2)
    )
    model.a_matrix_.start_, model.a_matrix_.index_ = matrix.indptr, matrix.indices
    model.a_matrix_.value_ = matrix.data
    if integers:
        kinds = highspy.HighsVarType
        model.integrality_ = [kinds.kInteger] * integers + [kinds.kContinuous] * (count - integers)
    return model
