"""What a growth run returns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from townlab.arrays import Mask
from townlab.figures import Figure
from townlab.growth.drivers import SHARE_TARGET
from townlab.growth.layers import layer_names
from townlab.results.report import Overview
from townlab.results.result import Result


class GrowthResult(Result):
    """New residential cells, who settles in them, and how well that matches the real map."""

    MODEL = "growth"
    TITLE = "Residential growth"
    HEADLINES = (
        "start",
        "end",
        "new_cells",
        "newcomers",
        "unplaced",
        "figure_of_merit",
        "best_baseline",
        "best_baseline_merit",
    )
    REPORTED = ("methods", "groups", "refusals", "rounds", "preferences", "calibration")

    @property
    def groups(self) -> list[str]:
        """The income groups, poorest first."""
        return list(self.tables["groups"]["group"])

    @property
    def has_population(self) -> bool:
        """Whether the run had a population map. Without one, every capacity is assumed."""
        return bool(self.summary["preference_target"] != SHARE_TARGET)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read what `save` wrote."""
        result = super().load(folder)
        # Version 0.1.0 did not record what its counts of people stand for.
        nominal = not result.has_population and result.summary["demand"] == "cells"
        result.summary.setdefault("nominal_people", nominal)
        result.summary.setdefault("count_unit", "nominal people" if nominal else "people")
        return result

    def new_residential(self) -> Mask:
        """The cells that converted."""
        return np.asarray(self.rasters["new_residential"].values > 0)

    def new_residents(self) -> pd.DataFrame:
        """A row for each cell and group that gained people: cell, x, y, group, residents, unit."""
        parts = []
        for group, layer in layer_names("residents", self.groups).items():
            raster = self.rasters[layer]
            cells = np.flatnonzero(raster.values)
            x, y = raster.grid.centres(cells).T
            residents = raster.values.ravel()[cells]
            columns = {"cell": cells, "x": x, "y": y, "group": group, "residents": residents}
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True).assign(unit=self.summary["count_unit"])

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

    def _overview(self) -> Overview:
        overview = super()._overview()
        hidden = ("newcomers", "unplaced") if self.summary["nominal_people"] else ()
        shown = {key: value for key, value in overview.headlines.items() if key not in hidden}
        return replace(overview, headlines=shown)
