"""What the two Mesa models share. Each wraps a plain simulation, whose state is arrays."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar

import mesa
import mesa_geo
import numpy as np
import shapely
from pyproj import CRS

from townlab.errors import InputError
from townlab.settings import MAX_SEED, check_seed


def seed_of(seed: int | None, rng: Any, scenario: Any) -> int:
    """The simulation's seed, from townlab's `seed` or from Mesa's `rng` or `scenario`."""
    if seed is not None and rng is not None:
        raise InputError("Give seed or rng, and not both.")
    if seed is None:
        rng = getattr(scenario, "rng", None) if rng is None else rng
        if rng is not None and not isinstance(rng, Integral):
            return int(np.random.default_rng(rng).integers(MAX_SEED, endpoint=True))
        seed = int(rng or 0)
    check_seed(seed)
    return int(seed)


class AgentView(mesa_geo.GeoAgent):  # type: ignore[misc]
    """One row of the simulation's arrays, as a Mesa-Geo agent.

    `facts` and properties without a setter are read-only. A user may add attributes of their own.
    """

    ADVICE: ClassVar[str]  # how to change or remove such agents instead

    def __init__(self, model: "MesaAdapter", x: float, y: float, **facts: Any) -> None:
        super().__init__(model, shapely.Point(x, y), model.crs)
        self.__dict__.update(facts)  # plain attributes show in Mesa-Geo's GeoDataFrame
        model.views[self] = frozenset({"geometry", *facts})

    def __setattr__(self, name: str, value: Any) -> None:
        computed = getattr(type(self), name, None)
        # A copy, such as `to_crs` makes, is not among the model's views and may change.
        facts = self.model.views.get(self, ()) if "model" in vars(self) else ()
        if name in facts or (isinstance(computed, property) and computed.fset is None):
            raise InputError(f"A {self._noun}'s {name} cannot be changed. {self.ADVICE}")
        super().__setattr__(name, value)

    def step(self) -> None:
        """Refused: the simulation moves all agents at once."""
        raise InputError(f"A {self._noun} cannot step alone. Call the model's step().")

    def leave(self) -> None:
        """What removing this agent does to the simulation. Unless overridden, it is refused."""
        raise InputError(f"A {self._noun} cannot be removed during a run. {self.ADVICE}")

    @property
    def _noun(self) -> str:
        return type(self).__name__.lower()


class MesaAdapter(mesa.Model):  # type: ignore[misc]
    """A `mesa.Model` that steps a simulation, and passes on any attribute that it lacks itself.

    The simulation needs `seed`, `running`, `step()` and `reset()`. A subclass makes it from
    `seed_of(seed, rng, scenario)`, lists `REPORTERS` and overrides `update_agents`.
    """

    # The data collector's columns, each a function of the model. There is a row before step 1.
    REPORTERS: ClassVar[Mapping[str, Callable[[Any], Any]]]

    datacollector: Any
    _space: Any

    def __init__(self, simulation: Any, crs: CRS) -> None:
        self.simulation, self.crs = simulation, crs
        self._start()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "simulation":
            raise AttributeError(name)
        return getattr(self.simulation, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in dir(self.simulation) if name[0] != "_")]

    @property
    def settings(self) -> Any:
        """The settings in force. `change` changes the live ones."""
        return self.simulation.settings

    def step(self) -> None:
        """One step of the simulation, and one row in `datacollector`."""
        try:
            if len(super().agents) != self._registered:
                raise InputError("An agent was taken out of model.agents. Use agent.remove().")
            self.simulation.step()
            self.running = self.simulation.running
            self.datacollector.collect(self)
        except BaseException:
            # After an exception Mesa schedules no further step, so `run_model` would never end.
            self.schedule_event(self._refuse_to_step, after=1)
            raise

    def reset(self) -> None:
        """Go back to the start, with Mesa's time at 0, new agents and a new `datacollector`."""
        self.simulation.reset()
        del self.step  # Mesa's constructor wraps the method, and must not wrap it twice
        self._start()

    def update_agents(self) -> None:
        """Make any `AgentView` that is missing, and `forget` any that is out of date.

        This runs whenever the agents are asked for, so it must be quick when nothing has changed.
        """

    def forget(self, agent: AgentView) -> None:
        """Drop a view, and leave the simulation as it is."""
        del self.views[agent]
        agent.remove()

    @property
    def agents(self) -> Any:
        """An `AgentSet` of Mesa-Geo agents. They are made when first asked for."""
        self._update()
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        self._update()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        return list(self.agents_by_type)

    @property
    def space(self) -> Any:
        """A Mesa-Geo `GeoSpace` of the agents, in the city's own CRS."""
        self._update()
        if self._space is None:
            self._space = mesa_geo.GeoSpace(self.crs, warn_crs_conversion=False)
            if self.views:
                self._space.add_agents(list(self.views))
        return self._space

    def register_agent(self, agent: Any) -> None:
        super().register_agent(agent)
        self._registered += 1
        if isinstance(agent, AgentView):
            self._space = None

    def deregister_agent(self, agent: Any) -> None:
        if agent in self.views:
            agent.leave()
            del self.views[agent]
        super().deregister_agent(agent)
        self._registered -= 1
        if isinstance(agent, AgentView):
            self._space = None

    def _start(self) -> None:
        self.views: dict[AgentView, frozenset[str]] = {}  # each with its read-only attributes
        self._registered, self._updating = 0, False
        self._space = None
        super().__init__(rng=int(self.simulation.seed))
        self.running = self.simulation.running
        self.datacollector = mesa.DataCollector(dict(self.REPORTERS))
        self.datacollector.collect(self)

    def _update(self) -> None:
        if not self._updating:  # making an agent may ask for the agents
            self._updating = True
            try:
                self.update_agents()
            finally:
                self._updating = False

    def _refuse_to_step(self) -> None:
        self.schedule_event(self._refuse_to_step, after=1)
        raise InputError("This model was stopped in the middle of a step. Call reset().")
