"""Customers and stores learning together, one slot at a time."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import fields, replace
from itertools import count
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from townlab.arrays import frozen
from townlab.city.city import City
from townlab.errors import InputError
from townlab.progress import progress_bar
from townlab.rl.awac import Losses
from townlab.rl.replay import Columns
from townlab.rl.runtime import torch_threads
from townlab.settings import check_seed
from townlab.shopping.clock import IS_OPEN, WEEK
from townlab.shopping.hexagons import hexagon_map
from townlab.shopping.history import History
from townlab.shopping.landscape import Landscape
from townlab.shopping.learning import Shoppers, curiosity, epsilon, offline_share
from townlab.shopping.market import Market
from townlab.shopping.policy import ShoppingPolicy, nested, part
from townlab.shopping.pooling import check_enough
from townlab.shopping.pricing import Managers
from townlab.shopping.setting_up import prepare
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.snapshot import Snapshot, decision_table
from townlab.shopping.tables import Customers, Stores

CLONING = 0.999  # the effective sample share from which AWAC's weights are as good as equal


class Simulation:
    """All of the model but its Mesa face. Use it through `ShoppingModel`."""

    market: Market

    def __init__(
        self,
        city: City,
        settings: ShoppingSettings,
        seed: int,
        policy: ShoppingPolicy | None,
        homes: gpd.GeoDataFrame | None,
        progress: bool,
    ) -> None:
        _check(city, settings, seed, policy)
        self.settings, self.seed, self.seconds = settings, int(seed), 0.0
        with self.working():
            typology = None if policy is None else policy.typology
            self.setup = setup = prepare(city, settings, seed, typology=typology, homes=homes)
            landscape = Landscape(
                setup.customers, setup.stores, setup.typology, setup.travel, settings
            )
            self.market, self.history = Market(landscape, seed), History()
            self.shoppers = Shoppers(landscape, setup.evidence, seed)
            self.managers = Managers(self.market)
            self.updates: list[tuple[float, ...]] = []  # step and losses; pre-training is step 0
            if policy is not None:
                policy.check(settings, setup.stores)
                policy.teach(self.shoppers.awac, self.managers.awac)
                if policy.generated:
                    self.setup = replace(setup, generated=(*setup.generated, "policy"))
            elif settings.mode != "online":
                with progress_bar(
                    "Learning from the log", settings.pretrain_updates, show=progress
                ) as bar:
                    self.updates = [(0, *each) for each in self.shoppers.pretrain(tick=bar.update)]
            self.begin_here()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Count the time spent, and keep torch on one thread so that results repeat."""
        began = time.perf_counter()
        with torch_threads(1):
            yield
        self.seconds += time.perf_counter() - began

    @property
    def landscape(self) -> Landscape:
        return self.market.landscape

    @property
    def customers(self) -> Customers:
        return self.landscape.customers

    @property
    def stores(self) -> Stores:
        return self.landscape.stores

    def step(self) -> None:
        """One slot: stores set prices, customers decide and shop, and both learn."""
        market, settings = self.market, self.settings
        with self.working():
            self.managers.set_prices(market, settings)
            trips = (
                self.shoppers.act(market, settings)
                if IS_OPEN[market.slot]
                else market.advance(None)
            )
            self.history.record(market, trips)
            self.history.record_coarse(market, trips)
            self.managers.learn(market, settings)
            if market.step % settings.learn_every == 0 and (
                losses := self.shoppers.learn(settings, market.step)
            ):
                self.updates.append((market.step, *losses))

    def snapshot(self) -> Snapshot:
        """An immutable view of the present, which later steps leave as it is."""
        market = self.market
        return Snapshot(
            step=market.step,
            customers=self.customers,
            stores=self.stores,
            trips=self.history.latest,
            promotion=frozen(market.promotion.copy()),
            discount=frozen(market.discount.copy()),
            weekly_sales=frozen(market.weekly_sales),
            offline_share=offline_share(self.settings, market.step),
            epsilon=epsilon(self.settings, market.step),
            losses=Losses(*self.updates[-1][1:]) if self.updates else None,
        )

    def explain(self, customer: int | str, *, exact: bool = True) -> pd.DataFrame:
        """A customer's next decision, at today's prices: probabilities and the reward's terms.

        Its distances give the home away. Unless `exact`, they start from its hexagon's centre.
        """
        row, market = self.customers.row(customer), copy(self.market)
        view = self.shoppers.view if exact else self.shoppers.view.coarse
        market.landscape = view.landscape
        market.step += int(not IS_OPEN[market.slot])
        chance = epsilon(self.settings, market.step)
        chances = view.chances(self.shoppers.awac.actor, market, np.array([row]), chance)[0]
        curious = curiosity(self.settings, market.step)
        tried = np.append(0, view.pull_shares(np.array([row])))
        chances = (1 - curious) * chances + curious * tried
        possible = view.barred == 0
        stores = view.candidates[row, possible]
        return decision_table(market, row, stores, chances[np.append(True, possible)])

    def curves(self, start: int = 0) -> pd.DataFrame:
        """One row a step from `start`: reward by cluster, trips, sales and stores' strategies."""
        return self.history.steps_table(self.landscape, start)

    def hexagons(self, weeks: int = 4) -> gpd.GeoDataFrame:
        """The leading store and its margin by hexagon, over the last weeks."""
        city, visits = self.setup.city, self.history.tally(self.landscape, weeks * WEEK).visits
        width_m = self.settings.hexagon_m
        return hexagon_map(
            self.customers.xy, visits, self.stores.ids, width_m, city.boundary, city.crs
        )

    def open_store(
        self,
        x: float,
        y: float,
        floor_area_m2: float | None = None,
        *,
        name: str | None = None,
        own: bool = True,
    ) -> str:
        """Open a store, by default of the median size, and return its id. x and y: city's CRS."""
        if self.settings.inputs == "paper":
            raise InputError(
                "With the paper's inputs the policy has one output for each store that it was "
                "trained on, so it cannot choose a new one. Use inputs='store_aware'."
            )
        stores, boundary = self.stores, self.setup.city.boundary
        west, south, east, north = np.add(boundary.bounds, [-1e5, -1e5, 1e5, 1e5])
        if not (west <= x <= east and south <= y <= north):
            raise InputError(f"({x}, {y}) is far from the city. Give x and y in the city's CRS.")
        name = name or next(f"new {n}" for n in count(1) if f"new {n}" not in stores.ids)
        if str(name) in stores.ids:
            raise InputError(f"There is already a store {name!r}. Choose another name.")
        area = (
            np.median(stores.floor_area_m2[stores.open]) if floor_area_m2 is None else floor_area_m2
        )
        self._move_to(stores.with_store(str(name), x, y, _checked_area(area), own))
        return str(name)

    def close_store(self, store: int | str) -> None:
        """Close a store, given by its id or row. Its past sales stay in the record."""
        stores = self.stores.changed(self.stores.row(store), open=False)
        if not stores.open.any():
            raise InputError("That is the last open store. Open another before closing it.")
        self._move_to(stores)

    def reopen_store(self, store: int | str) -> None:
        """Open a closed store again."""
        self._move_to(self.stores.changed(self.stores.row(store), open=True))

    def resize_store(self, store: int | str, floor_area_m2: float) -> None:
        """Give a store another floor area."""
        area = _checked_area(floor_area_m2)
        self._move_to(self.stores.changed(self.stores.row(store), floor_area_m2=area))

    def change(self, **changes: Any) -> None:
        """Change live settings. The others need a new model."""
        self.settings = self.settings.replace_live(**changes)

    def policy(self) -> ShoppingPolicy:
        """A copy of what has been learned, to save or to give to another run."""
        self.check_shareable()
        return ShoppingPolicy(
            self.settings,
            self.setup.typology,
            self.shoppers.awac.weights(),
            self.managers.awac.weights(),
            tuple(self.stores.ids),
            self.setup.city.name,
            generated=bool(self.setup.all_generated),
        )

    def check_shareable(self) -> None:
        """Refuse to give out figures about a handful of customers, simulated or in the log."""
        logged = self.customers if self.setup.evidence is None else self.setup.evidence.customers
        check_enough(min(len(self.customers), len(logged)))

    @property
    def effective_sample_share(self) -> float:
        """How evenly the customers' last 100 updates weighed their batches. At 1, AWAC clones."""
        shares = [Losses(*update[1:]).effective_share for update in self.updates[-100:]]
        return float(np.mean(shares)) if shares else np.nan

    @property
    def notes(self) -> list[str]:
        """What this run has assumed or left out so far."""
        notes, evidence = list(self.setup.notes), self.setup.evidence
        if evidence is not None and (beyond := self.shoppers.log_view.unlisted(evidence.training)):
            notes.append(
                f"In the log, {beyond:,} trips beyond the shortlist count as trips to its last "
                "store."
            )
        if self.settings.mode != "online" and (share := self.effective_sample_share) >= CLONING:
            notes.append(
                f"AWAC is in effect behaviour cloning here. Its effective sample share is "
                f"{share:.4f}: the reward hardly changes which decisions it copies."
            )
        return notes

    def begin_here(self) -> None:
        """Make the present the point that `reset` goes back to."""
        self._start = self.settings, self.stores, self.state()

    def reset(self) -> None:
        """Go back to where this model began: learners, stores and settings included."""
        self.settings, stores, state = self._start
        self.restore(stores, state)

    def state(self) -> Columns:
        """A copy of everything that steps change."""
        learners = {"shoppers": self.shoppers.awac, "managers": self.managers.awac}
        return nested(
            **{
                name: {key: tensor.numpy().copy() for key, tensor in learner.tensors().items()}
                for name, learner in learners.items()
            },
            **{name: each.state() for name, each in self._parts().items()},
            log={"updates": np.array(self.updates)},
        )

    def restore(self, stores: Stores, state: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `state` gave, among the stores of that time."""
        landscape = (
            self.landscape if stores is self.stores else replace(self.landscape, stores=stores)
        )
        self.market = Market(landscape, self.seed)
        unit, self.managers = self.managers.unit, Managers(self.market)
        self.managers.unit = unit
        self.shoppers.move_to(landscape)
        for name, learner in (("shoppers", self.shoppers), ("managers", self.managers)):
            learner.awac.restore({k: torch.tensor(v) for k, v in part(state, name).items()})
        for name, each in self._parts().items():
            each.restore(part(state, name))
        self.updates = [tuple(row) for row in state["log/updates"].tolist()]

    def _parts(self) -> dict[str, Any]:
        return {
            "market": self.market,
            "history": self.history,
            "decisions": self.managers,
            "shopper_replay": self.shoppers.replay,
            "manager_replay": self.managers.replay,
        }

    def _move_to(self, stores: Stores) -> None:
        names = [column.name for column in fields(Stores)]
        if all(np.array_equal(getattr(stores, name), getattr(self.stores, name)) for name in names):
            return  # a change that changes nothing has exactly no effect
        with self.working():
            landscape = replace(self.landscape, stores=stores)
            self.shoppers.move_to(landscape)
            self.market.move_to(landscape)
            self.managers.move_to(self.market)


def _checked_area(floor_area_m2: Any) -> float:
    if not 1 <= floor_area_m2 <= 1e7:
        raise InputError(f"floor_area_m2 must be from 1 to 10,000,000, not {floor_area_m2}.")
    return float(floor_area_m2)


def _check(
    city: City, settings: ShoppingSettings, seed: int, policy: ShoppingPolicy | None
) -> None:
    check_seed(seed)
    if policy is not None:
        policy.check(settings)
    needs_log = settings.mode == "hybrid" or (settings.mode == "offline" and policy is None)
    if needs_log and city.transactions is None and not settings.synthetic_log:
        frozen_policy = "" if policy is None else " Mode offline keeps the given policy as it is."
        raise InputError(
            f"{city.name} has no transactions, and {settings.mode} mode learns from a log of "
            "purchases. Add a [transactions] table to its city.toml, use --mode online, or "
            f"generate a log with --synthetic-log (synthetic_log=True in Python).{frozen_policy}"
        )
