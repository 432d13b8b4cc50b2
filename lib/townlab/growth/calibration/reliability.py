"""Scores of probabilities against what happened. Arguments have an entry for each scored cell."""

import numpy as np
import pandas as pd

from townlab.arrays import Layer, Mask
from townlab.growth.evaluate.scoring import ratio

EDGES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
LIKELY = 0.8
CURVE_POINTS = 100


def brier_skill(probability: Layer, built: Mask) -> float:
    """1 − Σ (P − built)² / Σ (share built − built)²: 0 for a flat map, 1 for a perfect one."""
    count = int(np.count_nonzero(built))
    flat = ratio(count * (len(built) - count), len(built))
    return 1 - ratio(np.square(probability - built, dtype=float).sum(), flat)


def reliability(probability: Layer, built: Mask) -> pd.DataFrame:
    """For bands of probability: the cells, their mean probability and the share that converted."""
    band = np.digitize(probability, EDGES[1:-1])
    cells, given, hits = (np.bincount(band, w, len(EDGES) - 1) for w in (None, probability, built))
    table = pd.DataFrame({"low": EDGES[:-1], "high": EDGES[1:], "cells": cells})
    table = table.assign(mean_probability=given / table["cells"], share_built=hits / table["cells"])
    return table[cells > 0].reset_index(drop=True)


def operating_characteristic(probability: Layer, built: Mask) -> tuple[pd.DataFrame, float]:
    """The hits among the cells above each threshold (Pontius's TOC), and the area under the ROC.

    Cells of equal probability enter together, so ties count as half right.
    """
    values, cells = np.unique(probability, return_counts=True)
    found = np.bincount(np.searchsorted(values, probability[built]), minlength=len(values))
    taken, hits = (np.append(0, np.cumsum(counts[::-1])) for counts in (cells, found))
    area = ratio(np.trapezoid(hits.astype(float), taken - hits), hits[-1] * (taken[-1] - hits[-1]))
    # Most hits are among the first few cells, so the points are closer together there.
    kept = np.unique(np.searchsorted(taken, taken[-1] * np.linspace(0, 1, CURVE_POINTS) ** 3))
    return pd.DataFrame({"cells": taken[kept], "hits": hits[kept]}), area


def score_probabilities(maps: dict[str, Layer], built: Mask) -> dict[str, pd.DataFrame]:
    """The tables `probability_scores`, `reliability` and `toc`, with rows for each method."""
    scores, bands, curves = [], [], []
    for method, probability in maps.items():
        curve, area = operating_characteristic(probability, built)
        likely = built[probability >= LIKELY]
        scores.append(
            {
                "method": method,
                "brier_skill": brier_skill(probability, built),
                "auc": area,
                "likely_cells": len(likely),
                "likely_hit_share": ratio(int(likely.sum()), len(likely)),
            }
        )
        bands.append(reliability(probability, built).assign(method=method))
        curves.append(curve.assign(method=method))
    return {
        "probability_scores": pd.DataFrame(scores),
        "reliability": pd.concat(bands, ignore_index=True),
        "toc": pd.concat(curves, ignore_index=True),
    }
