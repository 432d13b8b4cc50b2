"""Residents as Mesa-Geo agents, made on demand so that a run without them pays nothing."""

from typing import TYPE_CHECKING

import mesa_geo
import numpy as np
import shapely

from townlab.growth.market import NO_CHOICES

if TYPE_CHECKING:
    from townlab.growth.model import GrowthModel


class Resident(mesa_geo.GeoAgent):  # type: ignore[misc]
    """A housed newcomer, at the centre of their cell."""

    def __init__(self, model: "GrowthModel", group: str, cell: int, settled_in_pass: int) -> None:
        grid = model.fit.land.grid
        super().__init__(model, shapely.Point(*grid.centres([cell])), grid.crs)
        self.group, self.home_cell, self.settled_in_pass = group, cell, settled_in_pass


def views(model: "GrowthModel", most: int) -> list[Resident]:
    """At most so many of the round's housed residents, spread evenly over the passes."""
    passes = (NO_CHOICES, *model.snapshot().settled)
    groups = np.concatenate([housed.group for housed in passes])
    cells = np.concatenate([housed.cell for housed in passes])
    rows = np.linspace(0, len(cells) - 1, min(most, len(cells))).astype(int)
    numbers = np.searchsorted(np.cumsum([len(housed.cell) for housed in passes]), rows, "right")
    return [
        Resident(model, model.groups[groups[row]], int(cells[row]), int(number))
        for row, number in zip(rows, numbers, strict=True)
    ]
