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
OUTLIER_FACTOR, OUTLIER_DEVIATIONS = 10, 6  # an outlier is beyond both; the second is in MADs


def assumed_sales(market: Market) -> Floats:
    """The demand that each store takes under `Huff()`."""
    huff = Huff()
    attraction = np.log(huff.attraction(market.stores))
    return np.asarray(market.demand @ market.shares(huff.decay, huff.distance_decay, attraction))


@dataclass(frozen=True, eq=False)
class Totals:
    """ln sales_j = ln(scale × Σ_i demand_i × P_ij) + noise, for each store with known sales."""

    market: Market
    rows: Ints
    sales: Floats
    noise_sd: float = 1.0  # by which the observations are divided

    @classmethod
    def of(cls, market: Market) -> Self:
        """Without the stores whose sales are so far from any others' that they must be wrong."""
        sales = market.stores["sales"].to_numpy(float)
        rows = np.flatnonzero((sales > 0) & market.is_open)
        if len(rows) > 2:
            ratios = np.log(sales[rows] / np.maximum(assumed_sales(market)[rows], 1e-9))
            off = np.abs(ratios - np.median(ratios))
            rows = rows[off <= max(np.log(OUTLIER_FACTOR), OUTLIER_DEVIATIONS * np.median(off))]
        return cls(market, rows, sales[rows])

    def __call__(self, state: State) -> Linear:
        """Since ∂ ln P_ij / ∂u_ik = [j = k] − P_ik, each slope is a mean over j's customers."""
        market, rows = self.market, self.rows
        shares = market.shares(state.decay, state.distance_decay, state.log_attraction)
        flows = shares[:, rows] * market.demand.astype(np.float32)[:, None]
        captured = np.maximum(flows.sum(axis=0, dtype=float), LEAST_DEMAND * market.demand.sum())
        away = market.distances.impedance(state.decay)
        nearer = np.einsum("ij,ij->i", shares, away)[:, None] - away[:, rows]
        by_decay = state.distance_decay * np.einsum("ij,ij->j", flows, nearer) / captured
        by_store = -(flows.T @ shares) / captured[:, None]
        by_store[np.arange(len(rows)), rows] += 1
        slopes = np.column_stack([by_decay, np.ones(len(rows)), by_store])
        residuals = np.log(self.sales / captured) - state.log_scale
        return Linear(residuals / self.noise_sd, slopes / self.noise_sd)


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
        "assumed Huff": assumed_sales(market),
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
