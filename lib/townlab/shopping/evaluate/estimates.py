"""The estimated reward's coefficients as tables, and notes on what it had to assume."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from townlab.shopping.estimation import attraction, baskets, when, where
from townlab.shopping.extensions.habit_market import EstimatedReward
from townlab.shopping.settings import ShoppingSettings

Z_95 = 1.96


def estimates(reward: EstimatedReward, has_spend: bool) -> pd.DataFrame:
    """The coefficients that can be read one at a time, with 95% intervals."""
    model, fitted = reward.model, reward.model.attraction
    names = [*attraction.TERMS, *(f"brand {name}" for name in fitted.brands)]
    errors = np.sqrt(np.diag(fitted.covariance))
    stated = fitted.exponents(reward.settings)
    rows: list[tuple[Any, ...]] = []
    for number, (name, value) in enumerate(zip(names, fitted.coefficients, strict=True)):
        if not np.isnan(value) and errors[number]:
            rows.append((name, value, errors[number]))
        elif number != attraction.KM and np.isnan(value) and reward.geography.is_located:
            rows.append((name, stated[number], np.nan))
    (discount, featured), (discount_error, featured_error) = (
        model.prices.coefficients,
        model.prices.errors,
    )
    if np.isnan(discount) or reward.settings.price_response is not None:
        discount, discount_error = reward.price_response, np.nan
    rows.append(("discount", discount, discount_error))
    if not np.isnan(featured):
        rows.append(("featured", featured, featured_error))
    if model.baskets is not None:
        rows.append(
            ("same store again today", model.where.coefficients[-1], model.where.errors[-1])
        )
        if has_spend:
            of_wait = (
                each[baskets.LOG_WAIT]
                for each in (model.baskets.coefficients, model.baskets.errors)
            )
            rows.append(("ln basket, by ln wait", *of_wait))
    table = pd.DataFrame(rows, columns=["term", "estimate", "standard_error"])
    margin = Z_95 * table["standard_error"]
    return table.assign(
        low=table["estimate"] - margin,
        high=table["estimate"] + margin,
        source=np.where(margin.isna(), "assumed", "estimated"),
    )


def coefficients(reward: EstimatedReward) -> pd.DataFrame:
    """Those of the weights of the stores' sources, and those of timing."""
    model = reward.model
    names = [f"{source}: {term}" for source, term in product(where.SOURCES, where.STATE)]
    parts: list[tuple[Any, ...]] = [
        ("which store", names, model.where.coefficients[:-1], model.where.errors[:-1])
    ]
    if model.when is not None:
        fits = ("first trip of a day", "further trips"), model.when.coefficients, model.when.errors
        parts += [(part, list(when.NAMES), *values) for part, *values in zip(*fits, strict=True)]
    columns = "part", "term", "estimate", "standard_error"
    tables = [pd.DataFrame(dict(zip(columns, part, strict=True))) for part in parts]
    return pd.concat(tables, ignore_index=True)


def assumptions(reward: EstimatedReward, settings: ShoppingSettings) -> Iterator[str]:
    """`settings` are those in force."""
    model, changed = reward.model, settings.differences(ShoppingSettings())
    exponents = {
        "distance_decay": (attraction.LOG_KM, "distance", settings.distance_decay),
        "size_exponent": (attraction.LOG_AREA, "floor area", settings.size_exponent),
    }
    for name, (number, variable, value) in exponents.items():
        if not np.isnan(model.attraction.coefficients[number]):
            if name in changed:
                yield f"{name} has no effect, since the exponent of {variable} is estimated."
        elif reward.geography.is_located:
            yield f"No log gives Huff's exponent of {variable}. It is assumed: {name}={value:g}."
    if model.baskets is None:
        yield (
            "With no log, habit is assumed: a store's probability is (the customer's trips to it + "
            f"{where.ASSUMED_PRIOR_TRIPS:g} × its share in Huff's model) / (all their trips + "
            f"{where.ASSUMED_PRIOR_TRIPS:g})."
        )
    yield from _on_prices(reward, settings)
    if unused := sorted(
        changed.keys() & {"trip_cost", "shortlist", "discount_factor", "curiosity"}
    ):
        yield f"These have no effect under the estimated reward: {', '.join(unused)}. See `reward`."


def _on_prices(reward: EstimatedReward, settings: ShoppingSettings) -> Iterator[str]:
    fitted, error = reward.model.prices.coefficients[0], reward.model.prices.errors[0]
    response = reward.price_response
    effect = f"10% off multiplies a store's odds by {np.exp(0.1 * response):.2f}"
    if np.isnan(fitted) or settings.price_response is not None:
        yield f"The response to prices is assumed (price_response={response:g}): {effect}."
        return
    low, high = fitted - Z_95 * error, fitted + Z_95 * error
    used = "It is below 0, so 0 is used" if fitted < 0 else f"So {effect}"
    yield (
        f"The response to discounts is estimated from the promotions: {fitted:.2f} (95%: {low:.2f} "
        f"to {high:.2f}). {used}. This is causal only if discounts did not follow demand."
    )
