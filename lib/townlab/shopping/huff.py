"""Huff's model: the chance of a store is in proportion to a product of powers of its variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from townlab.arrays import Floats, Ints, Mask, blocks
from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.shopping.tables import Agents
from townlab.shopping.travel import Travel

type Method = Literal["likelihood", "log_centred"]

VARIABLES = ("distance_km", "floor_area_m2")


@dataclass(frozen=True, eq=False)
class HuffFit:
    """Exponents and their standard errors, by variable. Distance's exponent is negative."""

    exponents: pd.Series
    standard_errors: pd.Series
    method: Method

    def table(self) -> pd.DataFrame:
        """One row a variable."""
        columns = {"exponent": self.exponents, "standard_error": self.standard_errors}
        return pd.DataFrame(columns).rename_axis("variable").reset_index()

    def __repr__(self) -> str:
        return f"Huff model by {self.method}\n{self.table().to_string(index=False)}"


def huff_chances(variables: Floats, exponents: Floats) -> Floats:
    """P_i = Π_v x_iv^e_v / Σ_j Π_v x_jv^e_v, from equation 2. Axes: origin, store, variable."""
    return np.asarray(softmax(np.log(variables) @ exponents, axis=-1))


def fit_huff(
    data: City | pd.DataFrame,
    variables: Sequence[str] = VARIABLES,
    *,
    method: Method = "likelihood",
    origin: str = "origin",
    trips: str = "trips",
    offset: float = 0.1,
    distance_floor_km: float = 0.25,
) -> HuffFit:
    """Fit the exponents to a city's log, or to a table with a row for each origin and store.

    A table needs rows for the stores that were not chosen, too. Of a city, the stores that its
    log names are the choices, and the variables are `distance_km` and `floor_area_m2`.

    `likelihood` is the multinomial logit. Its standard errors are clustered by origin, because a
    loyal customer's trips are far from independent. `log_centred` is least squares without an
    intercept on the centred logarithms (Nakanishi and Cooper), with `offset` added to all trips.
    A variable that is the same for all stores has an exponent of 0 and an infinite error.
    """
    if method not in ("likelihood", "log_centred"):
        raise InputError(f"There is no method {method!r}. Choose 'likelihood' or 'log_centred'.")
    if isinstance(data, City):
        counts, values, present = _from_city(data, variables, distance_floor_km)
    else:
        counts, values, present = _from_table(data, variables, origin, trips)
    if not counts.any():
        raise InputError("There are no trips to fit a Huff model to.")
    logs = _centred_logs(values, present)
    if method == "likelihood":
        exponents, errors = by_likelihood(counts, logs, present)
    elif offset < 0 or (counts[present] + offset == 0).any():
        raise InputError("A store with no trips has no logarithm. Give a positive `offset`.")
    else:
        shares = _centred_logs(np.where(present, counts + offset, 1)[..., None], present)
        exponents, errors = by_least_squares(shares[present][:, 0], logs[present], len(counts))
    errors[[np.ptp(variable) < 1e-9 for variable in logs.T]] = np.inf
    return HuffFit(pd.Series(exponents, variables), pd.Series(errors, variables), method)


def by_likelihood(counts: Floats, logs: Floats, present: Mask) -> tuple[Floats, Floats]:
    """Newton's method on the log-likelihood, which is concave. Exponents, and their errors."""
    exponents = np.zeros(logs.shape[2])
    now = _likelihood(counts, logs, present, exponents)
    for _ in range(50):
        likelihood, scores, information = now
        inverse = np.linalg.pinv(information, rcond=1e-12)
        move = inverse @ scores.sum(axis=0)
        if np.abs(move).max() < 1e-8:
            break
        # A full step can overshoot. The sum's own rounding must not pass for that.
        least = likelihood - 1e-12 * abs(likelihood)
        while (now := _likelihood(counts, logs, present, exponents + move))[0] < least:
            move = move / 2
        exponents = exponents + move
    origins = np.count_nonzero(counts.any(axis=1))
    if origins <= len(exponents):  # too few to cluster by
        return exponents, np.sqrt(np.diag(inverse))
    return exponents, np.sqrt(((scores @ inverse) ** 2).sum(axis=0) * origins / (origins - 1))


def _likelihood(
    counts: Floats, logs: Floats, present: Mask, exponents: Floats
) -> tuple[float, Floats, Floats]:
    """The log-likelihood, each origin's part of its slope, and its curvature (the information)."""
    total, scores = 0.0, np.empty((len(counts), len(exponents)))
    information = np.zeros((len(exponents), len(exponents)))
    for rows in blocks(*counts.shape):
        trips, values = counts[rows], logs[rows]
        log_chances = log_softmax(np.where(present[rows], values @ exponents, -1e9), axis=1)
        chances = np.exp(log_chances)
        apart = values - chances[:, None] @ values
        expected = trips.sum(axis=1, keepdims=True) * chances
        total += float((trips * log_chances).sum())
        scores[rows] = (trips[:, None] @ apart)[:, 0]
        information += np.tensordot(apart * expected[..., None], apart, ([0, 1], [0, 1]))
    return total, scores, information


def by_least_squares(shares: Floats, logs: Floats, origins: int) -> tuple[Floats, Floats]:
    """Exponents and their errors. Centring has used up a degree of freedom for each origin."""
    inverse = np.linalg.pinv(logs.T @ logs, rcond=1e-12)
    exponents = inverse @ logs.T @ shares
    freedom = max(len(shares) - origins - len(exponents), 1)
    variance = ((shares - logs @ exponents) ** 2).sum() / freedom
    return exponents, np.sqrt(variance * np.diag(inverse))


def huff_variables(km: Floats, floor_area_m2: Floats, distance_floor_km: float) -> Floats:
    """`VARIABLES`, by origin and store."""
    return np.stack(np.broadcast_arrays(np.maximum(km, distance_floor_km), floor_area_m2), axis=-1)


def count_visits(customer: Ints, store: Ints, customers: int, stores: int) -> Floats:
    """Trips by customer and store."""
    pair = customer.astype(np.int64) * stores + store
    return np.bincount(pair, minlength=customers * stores).reshape(-1, stores).astype(float)


def _centred_logs(values: Floats, present: Mask) -> Floats:
    """Logarithms less their origin's mean, written over the values."""
    for rows in blocks(*present.shape):
        logs, mask = np.log(values[rows]), present[rows, :, None]
        logs -= (logs * mask).sum(axis=1, keepdims=True) / mask.sum(axis=1, keepdims=True)
        values[rows] = np.where(mask & (np.abs(logs) >= 1e-12), logs, 0)  # rounding is no variation
    return values


def _from_city(
    city: City, variables: Sequence[str], floor_km: float
) -> tuple[Floats, Floats, Mask]:
    log, people, stores = (
        city.need(layer, "fitting a Huff model")
        for layer in ("transactions", "customers", "stores")
    )
    if not variables or not set(variables) <= set(VARIABLES):
        raise InputError(f"A city's variables are {some(VARIABLES)}. For others, pass a table.")
    visited, store = np.unique(log["store"].cat.codes.to_numpy(), return_inverse=True)
    stores = stores.iloc[visited]
    places = (
        Agents(part["id"].to_numpy(object, True), coordinates(part)) for part in (people, stores)
    )
    values = huff_variables(
        Travel.of(city).km(*places), stores["floor_area_m2"].to_numpy(), floor_km
    )
    counts = count_visits(log["customer"].cat.codes.to_numpy(), store, len(people), len(stores))
    wanted = [VARIABLES.index(name) for name in variables]
    return counts, values.take(wanted, axis=2), np.ones(counts.shape, dtype=bool)


def _from_table(
    table: pd.DataFrame, variables: Sequence[str], origin: str, trips: str
) -> tuple[Floats, Floats, Mask]:
    if missing := [name for name in (origin, trips, *variables) if name not in table]:
        raise InputError(f"The table has no column {some(missing)}. It has {some(table, 12)}.")
    numbers = table[[trips, *variables]].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    good = (
        np.isfinite(numbers).all(axis=1) & (numbers[:, 0] >= 0) & (numbers[:, 1:] > 0).all(axis=1)
    )
    if table.empty or len(bad := table.index[~good | table[origin].isna()]):
        place = "The table is empty" if table.empty else f"Mend or drop the rows {some(bad)}"
        raise InputError(f"{place}: each needs an origin, trips from 0 and variables above 0.")
    row, column = pd.factorize(table[origin])[0], table.groupby(origin).cumcount().to_numpy()
    shape = row.max() + 1, column.max() + 1
    counts, present = np.zeros(shape), np.zeros(shape, dtype=bool)
    values = np.ones((*shape, len(variables)))
    counts[row, column], values[row, column], present[row, column] = (
        numbers[:, 0],
        numbers[:, 1:],
        True,
    )
    return counts, values, present
