"""Changing the stores and the live settings of a simulation."""

from dataclasses import fields
from itertools import count
from typing import Any

import numpy as np

from townlab.errors import InputError
from townlab.shopping.control.state import DECISIONS, SimulationState, timed, use_stores
from townlab.shopping.data.tables import Stores
from townlab.shopping.market import NORMAL
from townlab.shopping.stores import first_decisions


def open_store(
    self: SimulationState,
    x: float,
    y: float,
    floor_area_m2: float | None = None,
    *,
    name: str | None = None,
    own: bool = True,
) -> str:
    """Open a store, by default of the median size, and return its id. x and y: city's CRS."""
    if not self.customer_learner.inputs.scores_stores:
        raise InputError(
            f"With inputs={self.settings.inputs!r} the policy has one output for each store that "
            "it was trained on, so it cannot choose a new one. Use inputs='store_aware', or a "
            "function that returns a column with a value for each store."
        )
    if not self.geography.is_located:
        raise InputError(
            f"{self.setup.city.name} gives no places for its homes or its stores, so nothing says "
            "who would go to a new store. Give x and y under [customers] and [stores]."
        )
    stores, boundary = self.stores, self.setup.city.boundary
    west, south, east, north = np.add(boundary.bounds, [-1e5, -1e5, 1e5, 1e5])
    if not (west <= x <= east and south <= y <= north):
        raise InputError(f"({x}, {y}) is far from the city. Give x and y in the city's CRS.")
    name = name or next(f"new {n}" for n in count(1) if f"new {n}" not in stores.ids)
    if str(name) in stores.ids:
        raise InputError(f"There is already a store {name!r}. Choose another name.")
    area = np.median(stores.floor_area_m2[stores.open]) if floor_area_m2 is None else floor_area_m2
    _continue_with(self, stores.with_store(str(name), x, y, _checked_area(area), own))
    return str(name)


def close_store(self: SimulationState, store: int | str) -> None:
    """Close a store, given by its id or row. Its past sales stay in the record."""
    stores = self.stores.changed(self.stores.row(store), open=False)
    if not stores.open.any():
        raise InputError("That is the last open store. Open another before closing it.")
    _continue_with(self, stores)


def reopen_store(self: SimulationState, store: int | str) -> None:
    """Open a closed store again."""
    _continue_with(self, self.stores.changed(self.stores.row(store), open=True))


def resize_store(self: SimulationState, store: int | str, floor_area_m2: float) -> None:
    """Give a store another floor area."""
    area = _checked_area(floor_area_m2)
    _continue_with(self, self.stores.changed(self.stores.row(store), floor_area_m2=area))


def change(self: SimulationState, **changes: Any) -> None:
    """Change live settings. The others need a new model."""
    self.settings = self.settings.replace_live(**changes)


def _continue_with(simulation: SimulationState, stores: Stores) -> None:
    """New stores start with normal prices and no sales. Closed ones drop their promotions."""
    before = simulation.stores
    if all(
        np.array_equal(getattr(stores, c.name), getattr(before, c.name)) for c in fields(Stores)
    ):
        return  # so that the replay buffer is kept, and the run goes on exactly as it would have
    market, learner = simulation.market, simulation.store_learner
    added = (0, len(stores) - len(before))
    with timed(simulation):
        use_stores(simulation, stores)
        simulation.customer_learner.replay.clear()  # its actions referred to the old stores

        market.promotion = np.pad(market.promotion, added) * stores.open
        market.discount = np.pad(market.discount, added) * stores.open
        market.sales = np.pad(market.sales, ((0, 0), added))

        for name in DECISIONS:
            old = getattr(learner, name)
            setattr(learner, name, np.pad(old, (added, (0, 0))[: old.ndim]))
        new = slice(len(before), None)
        learner.free_at[new] = first_decisions(stores.keys[new], market.step, simulation.settings)
        learner.strategy[~stores.open], learner.weight[~stores.open] = NORMAL, 0


def _checked_area(floor_area_m2: Any) -> float:
    if not 1 <= floor_area_m2 <= 1e7:
        raise InputError(f"floor_area_m2 must be from 1 to 10,000,000, not {floor_area_m2}.")
    return float(floor_area_m2)
