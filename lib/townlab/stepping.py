"""What the two Mesa models share."""

from collections.abc import Iterable
from typing import Any

import mesa

from townlab.errors import InputError


class MesaModel(mesa.Model):  # type: ignore[misc]
    """A `mesa.Model` that will not go on from half a step."""

    def __init__(self, seed: int) -> None:
        super().__init__(rng=int(seed))  # Mesa fails on NumPy's whole numbers
        self._in_a_step = False

    def _advance_time(self, until: float) -> None:
        # After an exception in a step Mesa schedules no other, so `step` would do nothing for ever.
        if self._in_a_step:
            raise InputError("This model was stopped in the middle of a step. Make a new one.")
        self._in_a_step = True
        super()._advance_time(until)
        self._in_a_step = False


def space_of(agents: Iterable[Any], crs: Any) -> Any:
    """A Mesa-Geo `GeoSpace` of the agents, in the city's own CRS."""
    from mesa_geo import GeoSpace  # slow to import

    space = GeoSpace(crs, warn_crs_conversion=False)
    if listed := list(agents):
        space.add_agents(listed)
    return space
