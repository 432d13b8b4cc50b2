"""`auto` and `exact` for every built-in objective but plain coverage.

A search may see groups of demand. Its multipliers are then passed on to the groups' members, and
one pass over all sites and points gives a bound that holds for the points themselves.
"""

import math
from functools import cache

import numpy as np
from scipy import sparse

from townlab.arrays import Floats, Ints
from townlab.errors import InputError
from townlab.siting import equations
from townlab.siting._kernels import Links
from townlab.siting.objectives._kernels import Table, gains_at, plan_value
from townlab.siting.objectives.capacitated import Capacitated
from townlab.siting.objectives.reach import Reach
from townlab.siting.objectives.tabled import Tabled
from townlab.siting.objectives.worst import Worst
from townlab.siting.problem import Problem
from townlab.siting.settings import SitingSettings
from townlab.siting.solvers import _kernels, capacity, centre
from townlab.siting.solvers._bound_kernels import choose, odds_relaxed
from townlab.siting.solvers._kernels import Rules
from townlab.siting.solvers.branching import BRANCHING_WORK, COLD, TableSearch, multiplier_at
from townlab.siting.solvers.exact import Answer
from townlab.siting.solvers.timer import Timer

# Pairs of a site and an ungrouped point.
PROOF_PAIRS, REFINED_PAIRS, EXACT_PAIRS = 1_500_000, 3_000_000, 40_000_000
REFINING_WORK = 1.5e8


def search(
    problem: Problem,
    objective: Tabled | Capacitated,
    rules: Rules,
    start: Ints,
    rng: np.random.Generator,
    timer: Timer,
) -> Answer:
    """The best picks found from `start`, and a bound, by the search that suits the objective."""
    s = problem.settings
    if isinstance(objective, Worst):
        return centre.search(objective, rules, start, s, rng, timer)
    if isinstance(objective, Capacitated):
        # The best plan with no capacities is often a better start than greedy's.
        free = TableSearch(objective.base.seen, rules, start, rng, timer.for_stage(0.1))
        starts = [start, free.run(0 if s.swaps == 0 else None, 0).sites]
        answer, parts = capacity.search(objective, rules, starts, s, rng, timer)
        if not objective.closing:  # the scorer's own assignment could be worse
            objective.remember(problem.candidates.take(problem.with_required(answer.sites)), parts)
        return answer
    terms, bonus = problem.site_rewards, np.zeros(len(objective.sites))
    each = equations.reward(0, terms["demand"], terms["competition"], terms["spacing"])
    bonus[: len(each)] = each
    return search_table(objective, rules, bonus, start, s, rng, timer)


@cache
def warm_up() -> None:
    """Compile or load numba's kernels, so that no time limit is spent on that."""
    table = Table(np.eye(2), np.ones(2), np.zeros(2), False)
    kinds = np.zeros(2, dtype=np.int64), np.array([1, 0]), np.ones(2, dtype=bool)
    rules = Rules(kinds[2], *kinds, np.zeros(2), math.inf, Links.of(sparse.csr_array((2, 2))))
    TableSearch(table, rules, np.array([0]), np.random.default_rng(0), Timer()).run()


def search_table(
    objective: Tabled,
    rules: Rules,
    bonus: Floats,
    start: Ints,
    s: SitingSettings,
    rng: np.random.Generator,
    timer: Timer,
) -> Answer:
    """Search the objective's table. If that is of groups, bound and refine on the points."""

    def with_bonus(table: Table, sites: Ints) -> Table:
        return table._replace(bonus=bonus[sites], step=0.0 if bonus.any() else table.step)

    table, is_exact = with_bonus(objective.seen, objective.sites), s.method == "exact"
    branching = math.inf if timer.limit_s is not None else BRANCHING_WORK
    branching = branching if s.prove or is_exact else 0
    if objective.grouping is None:
        stage = timer.for_stage(1.0 if is_exact else 0.9)  # the plan has still to be scored
        return TableSearch(table, rules, start, rng, stage).run(s.swaps, branching)

    on_groups = TableSearch(table, rules, start, rng, timer.for_stage(0.4))
    plans = on_groups.run(s.swaps, 0).sites, start
    values = [plan_value(with_bonus(_rows(objective, p), p), np.arange(len(p))) for p in plans]
    value, best = max(values), plans[int(np.argmax(values))]
    timer.record(best, 0.5)
    if not branching:  # the bound on the points takes longer than the whole search
        return Answer(best, math.inf, False)
    # The search dropped sites as it went, and the bound must hold for those too.
    again = TableSearch(table, rules, best, rng, timer.for_stage(0.3))
    again.multiplier = on_groups.multiplier
    again.relax_widely()
    by_site, multiplier = _bound_by_site(objective, rules, bonus, best, again.multiplier)
    found = Answer(best, max(float(by_site.max()), value), bool(by_site.max() <= value), value)
    timer.record(best, 0.8)
    if found.proved or timer.is_up():
        return found

    def on_points(whole: Table, sites: Ints) -> TableSearch:
        arrays = with_bonus(whole, sites), rules.take(sites), np.searchsorted(sites, best)
        return TableSearch(*arrays, rng, timer.for_stage(1.0 if is_exact else 0.8))

    # Only a site whose bound is above the plan's value can be in a better plan.
    by_site[best] = np.inf
    possible = np.argsort(-by_site, kind="stable")[: (by_site > value).sum()]
    most = EXACT_PAIRS if is_exact else PROOF_PAIRS * (3 if s.close else 1)
    sites = np.sort(possible)
    if (whole := objective.whole(sites, most)) is not None:
        last = on_points(whole, sites)
        if not isinstance(objective, Reach):  # whose points have been merged
            last.multiplier = multiplier
        answer = last.run(0, branching)
        return answer._replace(sites=sites[answer.sites], bound=min(answer.bound, found.bound))
    if is_exact:
        raise InputError(
            f"{len(sites):,} sites could be in the best plan, and their pairs with the demand "
            f"points are over the limit of {most:,} for exact. Use auto, or a larger cell_m."
        )
    sites = np.sort(possible[: REFINED_PAIRS // len(objective.points)])
    if not objective.is_odds or len(sites) <= len(best):  # groups change distances very little
        return found
    last = on_points(_rows(objective, sites), sites)
    last.anneal(last.best, REFINING_WORK, hot=COLD)
    return found._replace(sites=sites[last.answer.sites], value=last.value)


def _rows(objective: Tabled, sites: Ints) -> Table:
    """Some sites, on all of the objective's points."""
    table = Tabled.whole(objective, sites)
    assert table is not None
    return table


def _bound_by_site(
    objective: Tabled, rules: Rules, bonus: Floats, plan: Ints, by_group: Floats
) -> tuple[Floats, Floats]:
    """For each site, a value that no plan with a store there exceeds; and the points' multipliers.

    A point's multiplier differs from the plan's own as much as its group's does.
    """
    grouping, points = objective.grouping, objective.points
    assert grouping is not None
    group = np.zeros(len(objective.weight), dtype=np.int64)
    group[grouping.points] = np.arange(len(by_group)).repeat(grouping.sizes)
    group, table = group[points], _rows(objective, plan)
    own = multiplier_at(table, np.arange(len(plan)))
    usual = multiplier_at(objective.seen, plan)[group]
    if isinstance(objective, Reach):  # its values are 0 or 1, and do not change smoothly
        multiplier = by_group[group]
    elif objective.is_odds:
        multiplier = np.minimum((own + 1e-20) * by_group[group] / (usual + 1e-20), 1)
    else:
        multiplier = np.maximum(own + by_group[group] - usual, 0)

    def relaxed(values: Floats) -> Floats:
        values = np.ascontiguousarray(values, dtype=float)
        if objective.is_odds:
            everywhere = np.ones(len(values), dtype=bool)
            return odds_relaxed(values, table.weight, ones, multiplier, everywhere)
        return np.asarray(gains_at(table._replace(values=values), multiplier[None])[0])

    ones, sites, value = np.ones(len(points)), np.flatnonzero(rules.allowed), bonus.copy()
    value[sites] += np.concatenate([relaxed(rows) for rows in objective.rows(sites, points)])
    total, _, to_open, _ = choose(rules, _kernels.new_tally(rules), value, rules.allowed)
    return np.where(rules.allowed, table.weight @ multiplier + total - to_open, -np.inf), multiplier
