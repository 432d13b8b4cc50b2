"""Weights for the blend's parts, from a hindcast of the period before the start year.

The parts are made from the maps up to that period's start, so it is as new to them as the future.
Momentum works in some cities and misleads in others, and only such a test can tell.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from townlab.arrays import Floats, Layer
from townlab.growth.data.training import Past
from townlab.growth.extensions.utility import hit_share, logistic_slopes

TOLERANCE = 0.1  # a mix that finds this share fewer cells than the best has 1 / e of its weight
PRIOR_PATCHES = 100  # the usual blend counts as much as a hindcast of so many new patches


@dataclass(frozen=True, eq=False)
class Hindcast:
    """Log-odds for a unit of each part, and how each mix of the parts scored."""

    for_choice: dict[str, float]  # aims at the best cells, and so at the figure of merit
    for_probability: dict[str, float]  # aims at every cell
    table: pd.DataFrame  # mix, figure_of_merit, weight


def weigh(
    parts: Mapping[str, Layer], usual: Mapping[str, float], past: Past, patches: int
) -> Hindcast:
    """Average the usual blend, each part alone and each halfway mix, by how well they predicted.

    One period is a small sample of periods, so close contenders share the weight. The cells of a
    patch convert together, so a hindcast of few patches stays near the usual blend.
    """
    names, columns = list(parts), np.column_stack(list(parts.values()))

    def calibrated(slopes: Floats) -> Floats:
        return np.asarray(
            slopes * logistic_slopes((columns * slopes).sum(axis=1)[:, None], past.converted)
        )

    usual_slopes = np.array([usual[name] for name in names])
    blend = calibrated(usual_slopes)
    mixes = {"blend": blend}
    for name, alone in zip(names, map(calibrated, np.eye(len(names))), strict=True):
        mixes |= {name: alone, f"blend and {name}": calibrated(blend + alone)}
    hits = np.array([hit_share((columns * mix).sum(axis=1), past) for mix in mixes.values()])
    weights = softmax(hits / (hits.max() or 1) / TOLERANCE)
    for_choice = np.average(list(mixes.values()), axis=0, weights=weights)
    trust = patches / (patches + PRIOR_PATCHES)
    for_choice = trust * for_choice + (1 - trust) * usual_slopes
    for_probability = (calibrated(for_choice) + logistic_slopes(columns, past.converted)) / 2
    table = pd.DataFrame(
        {"mix": list(mixes), "figure_of_merit": hits / (2 - hits), "weight": weights}
    )
    by_name = (dict(zip(names, b.tolist(), strict=True)) for b in (for_choice, for_probability))
    return Hindcast(next(by_name), next(by_name), table)
