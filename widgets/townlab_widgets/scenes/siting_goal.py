"""The one number by which a siting scene compares plans: the one that every method maximises."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from townlab.siting.evaluate.scoring import Score
from townlab.siting.problem import Problem

MOST_DECIMALS = 4
TIE = 1e-9  # as a share of the better value


@dataclass(frozen=True)
class Goal:
    """`code` is Python for `value`, given `problem` and `score`. `brief` is its short name."""

    title: str
    brief: str
    value: Callable[[Score], float]
    code: str
    decimals: int
    unit: str = ""  # "%" for a share
    sign: int = 1  # −1 where less is better
    note: str = ""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """The objective in its own unit, unless the search maximises something else."""
        if not problem.settings.has_other_terms and problem.paper_grid is None:
            return cls.reported(problem)

        def reward(score: Score) -> float:
            return problem.value(np.setdiff1d(problem.numbers(score.stores.ids), problem.required))

        rows = "np.setdiff1d(problem.numbers(score.stores.ids), problem.required)"
        where = ", with people at their cells' centres" * (problem.paper_grid is not None)
        note = f"The methods maximise the reward of equation 11{where}, so all are judged by it."
        return cls("Reward", "reward", reward, f"problem.value({rows})", 2, note=note)

    @classmethod
    def reported(cls, problem: Problem) -> Self:
        """The objective in its own unit, without any other terms of the reward."""
        name, parts = problem.settings.objective, (lambda score: score.value, "score.value")
        if problem.measured is None or name == "coverage":
            return cls("Demand covered", "coverage", *parts, 1, "%")
        unit = problem.measured.measure.unit
        if name == "sales":
            note = f"Added sales are {unit}, net of what our own stores lose."
            return cls("Sales added", "added sales", *parts, 0, note=note)
        trip = "mean trip" if name == "distance" else "longest trip"
        decimals, unit = (0, " m") if unit == "m" else (2, " min")
        return cls(f"{trip.capitalize()} to our nearest store", trip, *parts, decimals, unit, -1)

    @property
    def form(self) -> str:
        return f",.{self.decimals}{'%' if self.unit == '%' else 'f'}"

    def text(self, value: float) -> str:
        return format(value, self.form) + self.unit.strip("%") if np.isfinite(value) else "–"

    def rank(self, value: float) -> float:
        """Larger is better. With no store there is no trip, which is worst of all."""
        return self.sign * value if np.isfinite(value) else -np.inf

    def beats(self, one: float, other: float) -> bool:
        return self.rank(one) - TIE * abs(np.nan_to_num(one)) > self.rank(other)

    def telling_apart(self, values: Iterable[float]) -> Self:
        """The same goal, with enough decimals that the best value reads unlike any worse one."""
        values = list(values)
        best, goal = max(values, key=self.rank), self
        worse = [value for value in values if self.beats(best, value)]
        while goal.decimals < MOST_DECIMALS and goal.text(best) in map(goal.text, worse):
            goal = replace(goal, decimals=goal.decimals + 1)
        return goal

    def margin(self, one: float, other: float) -> str:
        """How far apart two values are, with its first digits."""
        apart, unit = abs(one - other), self.unit
        if unit == "%":
            apart, unit = 100 * apart, " points"
        digits = np.format_float_positional(apart, 2, fractional=False, trim="-")
        return (f"{apart:,.0f}" if apart >= 10 else digits) + unit

    def bar_share(self, value: float, among: Iterable[float]) -> float:
        """The length of a value's bar."""
        most = 1 if self.unit == "%" else np.abs(np.nan_to_num(list(among))).max()
        return float(np.nan_to_num(value) / (most or 1))
