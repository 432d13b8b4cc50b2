"""How the agents' figure of merit compares with the baselines', in numbers and in words."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from townlab.arrays import Layer, Mask
from townlab.growth.baselines.ranking import rankings, top_cells
from townlab.growth.evaluate.scoring import Scorer
from townlab.growth.inputs import Inputs

# Each baseline's key in a summary, after "figure_of_merit_".
BASELINES = {
    "utility ranking": "utility",
    "XGBoost ranking": "xgboost",
    "momentum": "momentum",
    "nearness": "nearness",
    "nearest to built": "nearest",
    "random": "random",
}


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
        maps = self.inputs.utility_rule(start).values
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


def merits_of(methods: pd.DataFrame) -> dict[str, float]:
    """Each method's figure of merit, from a result's table of methods."""
    return dict(zip(methods["method"], methods["figure_of_merit"], strict=True))


def agents_in(merits: Mapping[str, float]) -> str:
    """The name of the one method that is not a baseline."""
    return next(name for name in merits if name not in BASELINES)


def best_baseline(merits: Mapping[str, float]) -> str:
    """The baseline with the highest figure of merit; the first, if none is defined."""
    return str(pd.Series(merits).drop(agents_in(merits)).fillna(0).idxmax())


def standing(merits: Mapping[str, float]) -> dict[str, Any]:
    """The summary's record of the comparison, from each method's figure of merit."""
    agents, best = agents_in(merits), best_baseline(merits)
    return {
        **{
            f"figure_of_merit_{key}": merits[name]
            for name, key in BASELINES.items()
            if name in merits
        },
        "best_baseline": best,
        "best_baseline_merit": merits[best],
        "ratio_to_best_baseline": merits[agents] / merits[best] if merits[best] > 0 else None,
        "baseline_wins": merits[best] > merits[agents],
    }


def finding(merits: Mapping[str, float]) -> str:
    """One sentence on who wins, for notes, figures and the app alike."""
    agents, best = agents_in(merits), best_baseline(merits)
    ours, theirs = merits[agents], merits[best]
    if pd.isna(ours):
        return "No scored cell converts, in the model or on the map, so there is no figure of merit"
    # As many digits as it takes to tell the two apart.
    digits = next((n for n in range(3, 7) if round(ours, n) != round(theirs, n)), 3)
    us, them = f"{ours:.{digits}f}", f"{theirs:.{digits}f}"
    if theirs > ours:
        return f"A simple rule wins: {best} scores {them}, and the {agents} {us}"
    if theirs == ours:
        return f"The {agents} tie with the best baseline, {best}, at {us}"
    return f"The {agents} score {us}, and the best baseline, {best}, {them}"
