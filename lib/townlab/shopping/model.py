"""The step loop, in which customers and stores act and learn, and `run`."""

from functools import partial
from pathlib import Path
from typing import Any, Self

import geopandas as gpd

from townlab.city.city import City
from townlab.progress import progress_bar
from townlab.shopping.control import checkpoints, editing, inspection, state
from townlab.shopping.data.preparation import prepare
from townlab.shopping.evaluate.history import History
from townlab.shopping.extensions import rules
from townlab.shopping.extensions.policy import ShoppingPolicy
from townlab.shopping.market import NO_TRIPS
from townlab.shopping.report import outcome
from townlab.shopping.report.result import ShoppingResult
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.stores import StoreLearner


def run(
    city: City,
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    policy: ShoppingPolicy | None = None,
    homes: gpd.GeoDataFrame | None = None,
    **settings: Any,
) -> ShoppingResult:
    """Simulate who shops where, and how stores price. `settings` are `ShoppingSettings` fields.

    policy  a trained policy, in place of pre-training. Mode offline then keeps it as it is
    homes   the people to simulate (id, geometry, optionally income), in place of a sample
    """
    simulation = Simulation(
        city, preset=preset, seed=seed, progress=progress, policy=policy, homes=homes, **settings
    )
    state.check_shareable(simulation)
    simulation.run_model(progress=progress)
    return simulation.result(progress=progress)


class Simulation(state.SimulationState):
    """The model, one slot at a time. It takes the arguments of `run`."""

    def __init__(
        self,
        city: City,
        *,
        preset: str = "default",
        seed: int = 0,
        progress: bool = False,
        policy: ShoppingPolicy | None = None,
        homes: gpd.GeoDataFrame | None = None,
        **settings: Any,
    ) -> None:
        if policy and policy.settings.reward == "need" and preset == "default":
            settings = {"reward": "need", **settings}
        self.settings = ShoppingSettings.preset(preset, **settings)
        state.check_arguments(city, self.settings, seed, policy)
        self.seed = int(seed)
        with state.timed(self):
            # Find the clusters in the log, and sample the customers from them.
            typology = policy.typology if policy else None
            self.setup = prepare(city, self.settings, self.seed, typology=typology, homes=homes)

            # The `paper` preset selects Market, Reward, Inputs, EpsilonGreedy and OfflineBuffer.
            model = policy.model if policy else None
            self.market = rules.market(self.setup, self.settings, self.seed, model)
            inputs = rules.inputs(self.market.reward)
            choice_rule = rules.choice_rule(inputs, self.market)
            offline_buffer = rules.offline_buffer(self.setup.evidence, inputs)

            self.customer_learner = rules.learner(inputs, choice_rule, offline_buffer, self.seed)
            self.store_learner = StoreLearner(self.market, self.settings)
            self.history = History()

            if policy:
                checkpoints.start_from(self, policy)
            elif self.settings.mode != "online":
                self.customer_learner.pretrain(self.settings, progress)
            state.mark_start(self)

    def step(self) -> None:
        """One slot: a morning, an afternoon, an evening or a night."""
        market, settings = self.market, self.settings
        customers, stores = self.customer_learner, self.store_learner
        with state.timed(self):  # counts the seconds
            # 1. Stores whose strategy has ended choose a new one.
            stores.set_prices(market, settings)

            # 2. Each customer observes their state, and stays at home or chooses a store.
            #    Those who shop spend, and get their reward (equation 3). Nobody shops at night.
            trips = NO_TRIPS
            if market.is_open:
                choice = customers.choose(market, settings)
                trips = market.serve(choice)
                customers.remember(market, choice, trips)
            self.history.record(market, trips)

            # 3. Stores register their sales, and time moves on.
            market.advance(trips)

            # 4. Both learn by AWAC (equation 4). A store's reward is its sales (equation 1).
            stores.learn(market, settings)
            customers.learn(market.step, settings)

    def run_model(self, *, progress: bool = False) -> None:
        """Step until `settings.steps` is reached."""
        with progress_bar("Shopping", self.settings.steps - self.market.step, show=progress) as bar:
            while self.running:
                self.step()
                bar.update()

    # What a user can do between steps. None of it is in the paper.
    result = outcome.result
    snapshot = inspection.snapshot
    explain = inspection.explain
    curves = inspection.curves
    hexagons = inspection.hexagons
    notes = property(inspection.notes)
    open_store = editing.open_store
    close_store = editing.close_store
    reopen_store = editing.reopen_store
    resize_store = editing.resize_store
    change = editing.change
    reset = state.reset
    policy = checkpoints.policy
    save = checkpoints.save

    @classmethod
    def resume(
        cls,
        path: str | Path,
        city: City,
        *,
        homes: gpd.GeoDataFrame | None = None,
        **functions: Any,
    ) -> Self:
        """Continue a saved run exactly, given the city, homes and functions that it began with."""
        return checkpoints.resume(path, partial(cls, city, homes=homes), city, functions)
