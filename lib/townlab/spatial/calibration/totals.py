"""Stores' weekly sales as observations, and how well each is predicted from the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from townlab.arrays import Floats, Ints
from townlab.spatial.calibration.market import Market
from townlab.spatial.calibration.posterior import Linear, Posterior
from townlab.spatial.calibration.priors import State
from townlab.spatial.huff import Huff

CALIBRATED = "calibrated Huff"
LEAST_DEMAND = 1e-9  # of all demand: a store that nobody reaches still has a logarithm


def log_sums(market: Market, state: State, shares: Floats, flows: Floats) -> tuple[Floats, Floats]:
    """The logarithms of sums of sales, and their slopes but for each store's effect on itself.

    `flows` has a column for each sum, which holds what each origin spends in it. Since
    ∂ ln P_ij / ∂u_ik = [j = k] − P_ik, a slope is a mean over the customers behind the sum.
    """
    sums = np.maximum(flows.sum(axis=0, dtype=float), LEAST_DEMAND * market.demand.sum())
    usual = np.einsum("ij,ij->i", shares, market.distances.impedance(state.decay))
    by_decay = state.distance_decay * (usual @ flows)
    slopes = np.column_stack([by_decay, sums, -(flows.T @ shares)]) / sums[:, None]
    return np.log(sums) + state.log_scale, slopes


@dataclass(frozen=True, eq=False)
class Totals:
    """ln sales_j = ln(scale × Σ_i demand_i × P_ij) + noise, for each store with known sales."""

    market: Market
    rows: Ints
    sales: Floats
    noise_sd: float = 1.0  # by which the observations are divided

    @classmethod
    def of(cls, market: Market) -> Self:
        sales = market.stores["sales"].to_numpy(float)
        rows = np.flatnonzero((sales > 0) & (market.is_open > 0))
        return cls(market, rows, sales[rows])

    def __call__(self, state: State) -> Linear:
        market, rows = self.market, self.rows
        shares = market.shares(state.decay, state.distance_decay, state.log_attraction)
        flows = shares[:, rows] * market.demand.astype(np.float32)[:, None]
        predicted, slopes = log_sums(market, state, shares, flows)
        away = np.einsum("ij,ij->j", flows, market.distances.impedance(state.decay)[:, rows])
        slopes[:, 0] -= state.distance_decay * away / np.exp(predicted - state.log_scale)
        slopes[np.arange(len(rows)), 2 + rows] += 1
        return Linear((np.log(self.sales) - predicted) / self.noise_sd, slopes / self.noise_sd)


def left_out(totals: Totals, posterior: Posterior) -> pd.DataFrame:
    """Each store's sales as predicted without them, by the fit and by four simple rules.

    Every rule is scaled so that it is right for the sum of the other stores.
    """
    market, rows, sales = totals.market, totals.rows, totals.sales
    stores, km = market.stores, np.where(market.is_open, market.distances.km, np.inf)
    error, sd = posterior.left_out()
    table = {"id": stores["id"].to_numpy()[rows], "sales": sales}
    table[CALIBRATED] = sales * np.exp(-error)
    table["low"], table["high"] = (table[CALIBRATED] * np.exp(z * sd) for z in (-1.96, 1.96))
    rules = {
        "assumed Huff": market.demand @ Huff().shares(km, Huff().attraction(stores)),
        "nearest store": np.bincount(km.argmin(axis=1), market.demand, len(stores)),
        "floor area": stores["floor_area_m2"].to_numpy(),
        "mean of the others": np.ones(len(stores)),
    }
    for name, sizes in rules.items():
        size = sizes[rows]
        table[name] = size * (sales.sum() - sales) / np.maximum(size.sum() - size, 1e-9)
    return pd.DataFrame(table)


def errors_of(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each method in `left_out`'s table, its absolute error as a share of a store's sales."""
    methods = predictions.drop(columns=["id", "sales", "low", "high"])
    error = (methods.div(predictions["sales"], axis=0) - 1).abs()
    table = pd.DataFrame({"median_error": error.median(), "mean_error": error.mean()})
    return table.rename_axis("method").reset_index()
