"""A problem's constraints, as arrays for the compiled searches and as rows for HiGHS."""

import math

import numpy as np
from scipy import sparse

from townlab.siting._kernels import Links
from townlab.siting.data.places import Sparse
from townlab.siting.objectives.programme import Rows
from townlab.siting.problem import Problem
from townlab.siting.solvers._kernels import Rules


def rules_of(problem: Problem) -> Rules:
    """Sites are the candidates and then, if some are to close, our existing stores."""
    budget, s, allowed, conflicts = (
        problem.budget,
        problem.settings,
        problem.allowed,
        problem.conflicts,
    )
    new, old = len(problem.candidates), len(problem.own) * bool(s.close)
    if s.close:  # a store that closes frees the sites around it
        near = problem.too_near(problem.candidates.xy, problem.own.xy)
        conflicts = sparse.block_array([[conflicts, near], [near.T, None]], format="csr")
        allowed = np.r_[problem.without(problem.own.ids).allowed, np.ones(old, dtype=bool)]
    most = s.stores - len(problem.required)
    return Rules(
        allowed=allowed,
        kind=np.repeat([0, 1], [new, old]),
        most=np.array(
            [most if budget is None else min(most, budget.most(allowed[:new])), old - s.close]
        ),
        must_fill=np.array([budget is None, True]),
        cost=np.r_[np.zeros(new) if budget is None else budget.costs, np.zeros(old)],
        budget=math.inf if budget is None else budget.left,
        conflicts=Links.of(conflicts),
    )


def rule_rows(rules: Rules) -> list[Rows]:
    """On a variable for each site. Every site must be allowed."""
    kinds = np.array([rules.kind == kind for kind in range(len(rules.most))])
    rows = [
        Rows(kinds, rules.most * rules.must_fill, rules.most),
        spacing_rows(rules.conflicts.matrix(len(rules.kind))),
    ]
    if math.isfinite(rules.budget):
        unit = max(rules.budget, 1e-300) / 1e4  # so that HiGHS's tolerance is a tiny part of it
        rows.append(Rows(rules.cost[None] / unit, high=rules.budget / unit))
    return rows


def spacing_rows(conflicts: Sparse) -> Rows:
    """x_j + x_k ≤ 1 for sites within the minimum spacing."""
    one, other = sparse.triu(conflicts).nonzero()
    each = sparse.eye_array(conflicts.shape[0], format="csr")
    return Rows(each[one] + each[other], high=1)
