"""What an analysis returns: a finding, a table and a figure."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from townlab import figures
from townlab.figures import Figure
from townlab.results.report import as_text
from townlab.siting.evaluate.plan import Plan
from townlab.siting.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """`plans` holds the plan behind each row of `table`, or of `runs` where there are seeds."""

    problem: Problem
    finding: str
    table: pd.DataFrame
    plans: tuple[Plan, ...]
    draw: Callable[[], Figure]
    runs: pd.DataFrame | None = None

    @property
    def generated(self) -> list[str]:
        """The layers behind this analysis that are not real."""
        layers, methods = self.problem.layers, {plan.method for plan in self.plans}
        return layers.city.generated_in(self.problem.layers_used(methods)) if layers else []

    def plot(self) -> Figure:
        """The figure, titled with the finding."""
        return figures.headline(self.draw(), self.finding, self.generated)

    def __repr__(self) -> str:
        lines = [self.finding, as_text(self.table).to_string(index=False)]
        if self.generated:
            lines.append(f"Generated data: {', '.join(self.generated)}")
        return "\n".join(lines)
