"""What a result holds, apart from its figures, which are drawn from this."""

import re
from enum import IntEnum

import numpy as np
import pandas as pd

from townlab.arrays import Mask
from townlab.growth.data.land import SHARE_TARGET
from townlab.growth.settings import GrowthSettings
from townlab.results.result import Result


class Ground(IntEnum):
    """The values of the raster "land": each cell as the run began."""

    OPEN = 0
    HOME = 1
    PROTECTED = 2
    OTHER = 3


def layer_names(kind: str, names: list[str] | tuple[str, ...]) -> dict[str, str]:
    """A raster's name for each group or driver. It becomes a file's name, so it is kept plain."""
    plain = [re.sub(r"\W+", "_", name.lower())[:60] for name in names]
    if len(set(plain)) < len(plain):
        plain = [f"{number}_{name}" for number, name in enumerate(plain, 1)]
    return {name: f"{kind}_{short}" for name, short in zip(names, plain, strict=True)}


class Contents(Result):
    """Views of a result's summary, tables and rasters."""

    @property
    def groups(self) -> list[str]:
        """The income groups, poorest first."""
        return list(self.tables["groups"]["group"])

    @property
    def has_population(self) -> bool:
        """Whether the run had a population map. Without one, every capacity is assumed."""
        return bool(self.summary["preference_target"] != SHARE_TARGET)

    @property
    def own_rules(self) -> dict[str, str]:
        """The names of the user's functions in the run, by setting."""
        used = self.summary["settings"]
        return {
            option.name: used[option.name]
            for option in GrowthSettings.options()
            if option.hook and used.get(option.name, option.default) not in option.choices
        }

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
