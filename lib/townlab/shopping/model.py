"""The store-choice model as a Mesa model. Its state is arrays; agents are made only on demand."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import geopandas as gpd
from numpy.typing import NDArray

from townlab.city.city import City
from townlab.progress import progress_bar
from townlab.shopping import checkpoints
from townlab.shopping.outcome import conclude
from townlab.shopping.policy import ShoppingPolicy
from townlab.shopping.result import ShoppingResult
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.simulation import Simulation
from townlab.shopping.tables import Stores
from townlab.stepping import MesaModel, space_of


class ShoppingModel(Simulation, MesaModel):
    """Takes the arguments of `run`, and pre-trains if the mode calls for it."""

    _space: Any

    def __init__(
        self,
        city: City,
        *,
        preset: str = "default",
        seed: int = 0,
        progress: bool = False,
        policy: ShoppingPolicy | None = None,
        homes: gpd.GeoDataFrame | None = None,
        scenario: object = None,  # unused, but Mesa's SolaraViz passes one when it resets
        **settings: Any,
    ) -> None:
        chosen = ShoppingSettings.preset(preset, **settings)
        Simulation.__init__(self, city, chosen, seed, policy, homes, progress)
        self._start_mesa()

    def step(self) -> None:
        """One slot of the day. `running` turns false after `settings.steps` of them."""
        super().step()
        self.running = self.market.step < self.settings.steps

    def run_model(self, *, progress: bool = False) -> None:
        """Step until `settings.steps` is reached."""
        left = self.settings.steps - self.market.step
        with progress_bar("Shopping", left, show=progress) as bar:
            for _ in range(left):
                self.step()
                bar.update()

    def result(self, *, progress: bool = False) -> ShoppingResult:
        """Measure the run so far. It can go on afterwards."""
        return conclude(self, progress)

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write a checkpoint for `resume`."""
        checkpoints.write(self, path, overwrite)
        return Path(path)

    @classmethod
    def resume(cls, path: str | Path, city: City, *, homes: gpd.GeoDataFrame | None = None) -> Self:
        """Continue a saved run exactly, given the city that it began with."""
        return checkpoints.read(
            path,
            lambda policy, seed: cls(
                city, seed=seed, policy=policy, homes=homes, **dict(policy.settings)
            ),
        )

    def restore(self, stores: Stores, state: Mapping[str, NDArray[Any]]) -> None:
        super().restore(stores, state)
        self._start_mesa()

    @property
    def agents(self) -> Any:
        """An `AgentSet` of Mesa-Geo agents, whose `kind` is "customer" or "store"."""
        self._make_agents()
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        self._make_agents()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        return list(self.agents_by_type)

    @property
    def space(self) -> Any:
        """A Mesa-Geo `GeoSpace` of all agents, in the city's own CRS."""
        agents = list(self.agents)
        if self._space is None:
            self._space = space_of(agents, self.setup.city.crs)
        return self._space

    def _start_mesa(self) -> None:
        """Mesa's clock and agents begin afresh, so its `time` counts from a reset or a resume."""
        self.__dict__.pop("step", None)  # Mesa wraps the method on the instance
        MesaModel.__init__(self, self.seed)
        self.running = self.market.step < self.settings.steps
        self._stores_made = 0
        self._space = None

    def _make_agents(self) -> None:
        from townlab.shopping.agents import Customer, Store  # Mesa-Geo is slow to import

        if not self._stores_made:
            for row in range(len(self.customers)):
                Customer(self, self.customers, row)
        for row in range(self._stores_made, len(self.stores)):
            Store(self, self.stores, row)
            self._space = None
        self._stores_made = len(self.stores)
