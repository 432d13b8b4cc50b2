"""How the agents' figure of merit compares with the baselines', in numbers and in words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

# Each baseline's key in a summary, after "figure_of_merit_".
BASELINES = {
    "utility ranking": "utility",
    "XGBoost ranking": "xgboost",
    "momentum": "momentum",
    "nearness": "nearness",
    "nearest to built": "nearest",
    "random": "random",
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
