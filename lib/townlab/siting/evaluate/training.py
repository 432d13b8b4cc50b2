"""The record of a learner's training: a row for each update, and snapshots to draw."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from types import MappingProxyType

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.city.grid import Grid
from townlab.siting._kernels import Covering, covered_weight
from townlab.siting.environment import UNPLACED, Environment, StateMaps
from townlab.siting.evaluate.scoring import Score, score
from townlab.siting.problem import Problem
from townlab.siting.solvers.covering import ungrouped


@dataclass(frozen=True, eq=False)
class TrainingSnapshot:
    """The policy at one moment of training. Its arrays are read-only."""

    update: int
    updates: int
    radius_m: float  # the curriculum's radius for the next update; `score` uses the true one
    probabilities: Floats  # of picking each cell, as a mean over the steps; NaN with no action
    grid: Grid  # of `probabilities`
    sites: Ints  # the plan of likeliest picks
    score: Score
    measures: Mapping[str, float]  # the latest row of `history`


class TrainingLog:
    """Rewards are as earned in training. `coverage` is the scorer's, at the true radius."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.seconds = problem, 0.0
        self.rows: list[dict[str, float]] = []
        self.best_picks: Ints = np.empty(0, dtype=np.int64)  # in the latest batch
        self._first: tuple[float, float] | None = None

    def add(self, played: Environment, losses: Mapping[str, float], began: float) -> None:
        """Record one update, which started when `perf_counter()` was `began`."""
        placed, returns = played.sites != UNPLACED, float(played.returns.mean())
        terms = {self.problem.objective.name: float(played.tracker.earned.mean())}
        for name in ("demand", "competition"):
            rewards = self.problem.site_rewards[name][played.sites]
            terms[name] = float((rewards * placed).sum(axis=1).mean())
        terms["spacing"] = round(returns - sum(terms.values()), 9)
        update = len(self.rows) + 1
        self.rows.append(
            {
                "update": update,
                "episodes": update * len(played.sites),
                played.problem.settings.radius_name: played.problem.radius,
                **self._mean_value(played),
                "reward": returns,
                **{f"{name}_reward": value for name, value in terms.items()},
                "illegal_share": float(1 - placed.mean()),
                **losses,
            }
        )
        self.best_picks = played.best_picks()
        self.seconds += perf_counter() - began

    def snapshot(
        self, updates: int, radius_m: float, maps: StateMaps, probabilities: Floats, picks: Ints
    ) -> TrainingSnapshot:
        """`probabilities` has a number for each action, and these are summed by cell."""
        grid, cells = maps.grid, maps.action_cells[: len(probabilities)]
        image = np.full(grid.shape, np.nan)
        image.flat[cells] = np.bincount(cells, probabilities, grid.size)[cells]
        sites = self.problem.with_required(picks)
        sites.flags.writeable = image.flags.writeable = False
        judged, measures = score(self.problem, sites), self.rows[-1] if self.rows else {}
        return TrainingSnapshot(
            len(self.rows),
            updates,
            radius_m,
            image,
            grid,
            sites,
            judged,
            MappingProxyType(measures),
        )

    def _mean_value(self, played: Environment) -> dict[str, float]:
        """The episodes' mean coverage, or their mean in another objective's own measure."""
        if (measured := self.problem.measured) is None:
            plans = (picks[picks != UNPLACED] for picks in played.sites)
            return {"coverage": float(np.mean([self._coverage(picks) for picks in plans]))}
        # Training sees groups of demand. The scorer's value for the first episode sets the level.
        if self._first is None:
            picks = played.sites[0][played.sites[0] != UNPLACED]
            value = score(self.problem, self.problem.with_required(picks)).value
            self._first = value, float(played.tracker.earned[0])
        (value, earned), (key, _, per_reward) = self._first, measured.measure
        return {key: value + per_reward * float(played.tracker.earned.mean() - earned)}

    def _coverage(self, picks: Ints) -> float:
        """The scorer's coverage, by a quicker way if the problem is small enough for that."""
        if (covering := self._ungrouped) is None:
            return score(self.problem, self.problem.with_required(picks)).coverage
        added = covered_weight(covering.covers, covering.weight, picks)
        return self._coverage_before + added / self.problem.settings.coverage_weight

    @cached_property
    def _ungrouped(self) -> Covering | None:
        return ungrouped(self.problem, self.problem.allowed)

    @cached_property
    def _coverage_before(self) -> float:
        return score(self.problem, self.problem.required).coverage
