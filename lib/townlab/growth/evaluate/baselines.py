"""The rules of `growth.baselines`, applied to one run and scored beside its agents."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from townlab.arrays import Layer, Mask
from townlab.growth.baselines.ranking import rankings, top_cells
from townlab.growth.evaluate.scoring import Scorer
from townlab.growth.inputs import Inputs


class Comparison:
    """The agents and the baselines on one run's land. A result and the app both score with this."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        own = ", ".join(inputs.settings.hooks.values())
        self.agents = f"agents ({own})" if own else "agents"  # their name in tables and figures
        land, start, end = inputs.city.need("land", "scoring"), inputs.years[0], inputs.years[-1]
        self.scorer = Scorer.between(land, start, end) if end in land.maps else None

    @cached_property
    def rankings(self) -> dict[str, Layer]:
        """Each baseline's score for every cell. They see the levers, as the agents do."""
        start, fit = self.inputs.at_start, self.inputs.fit
        # The blend has one map, from which the groups' tastes depart by zero on average.
        maps = self.inputs.utility(fit.start)[1].values
        weights = self.inputs.demand.mix if len(maps) > 1 else None
        utility = np.average(maps, axis=0, weights=weights).astype(np.float32)
        others = fit.baselines if start is fit.at_start else rankings(start.land, fit.classifier)
        return {"utility ranking": utility, **others}

    def predictions(self, new: Mask) -> dict[str, Mask]:
        """The agents' new cells, and as many from each baseline, on the same land."""
        rng = np.random.default_rng([self.inputs.seed, 1])
        allowed = self.inputs.at_start.sites & ~self.inputs.protected
        return {self.agents: new} | {
            name: top_cells(score, allowed, int(new.sum()), rng)
            for name, score in self.rankings.items()
        }

    def merits(self, predictions: Mapping[str, Mask]) -> dict[str, float]:
        """Each method's figure of merit. Empty if the end year has no map."""
        if self.scorer is None:
            return {}
        return {
            method: self.scorer.agreement(cells)["figure_of_merit"]
            for method, cells in predictions.items()
        }
