"""What a growth run returns."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from townlab.arrays import Mask
from townlab.figures import Figure
from townlab.growth.layers import layer_names
from townlab.results.result import Result

AGENTS = "agents"


class GrowthResult(Result):
    """New residential cells, who settles in them, and how well that matches the real map."""

    MODEL = "growth"
    TITLE = "Residential growth"
    HEADLINES = ("start", "end", "new_cells", "newcomers", "unplaced", "figure_of_merit")
    REPORTED = ("methods", "groups", "refusals", "rounds", "preferences", "calibration")

    @property
    def groups(self) -> list[str]:
        """The income groups, poorest first."""
        return list(self.tables["groups"]["group"])

    def new_residential(self) -> Mask:
        """The cells that converted."""
        return np.asarray(self.rasters["new_residential"].values > 0)

    def new_residents(self) -> pd.DataFrame:
        """A row for each cell and group that gained people: cell, x, y, group and residents."""
        parts = []
        for group, layer in layer_names("residents", self.groups).items():
            raster = self.rasters[layer]
            cells = np.flatnonzero(raster.values)
            x, y = raster.grid.centres(cells).T
            residents = raster.values.ravel()[cells]
            columns = {"cell": cells, "x": x, "y": y, "group": group, "residents": residents}
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    def figures(self) -> dict[str, Callable[[], Figure]]:
        from townlab.growth import charts, maps

        scored = "errors" in self.rasters
        wanted = [
            (maps.errors, scored),
            (maps.growth, True),
            (maps.probability, "probability" in self.rasters),
            (charts.accuracy, scored),
            (charts.preferences, True),
            (charts.effects, True),
            (maps.attractiveness, True),
            (maps.capacity, True),
            (maps.residents, True),
            (charts.passes, True),
            (charts.learning, self.summary["rounds"] > 1),
        ]
        return {draw.__name__: partial(draw, self) for draw, applies in wanted if applies}
