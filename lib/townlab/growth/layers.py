"""A run's maps, by name."""

import re
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from townlab.city.grid import Raster
from townlab.city.land import NO_CLASS
from townlab.growth.scoring import NOT_SCORED

if TYPE_CHECKING:
    from townlab.growth.model import GrowthModel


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


def rasters(model: "GrowthModel") -> dict[str, Raster]:
    """Every map of the run as it stands. docs/growth.md lists them."""
    land, now = model.at_start.land, model.snapshot()
    outcomes = (*model.earlier, now)
    town, new = outcomes[0].town, model.new_residential()
    habitable = town.homes | (town.capacity > 0)

    ground = np.where(habitable, Ground.OPEN, Ground.OTHER).astype(np.uint8)
    ground[habitable & town.protected] = Ground.PROTECTED
    ground[town.homes] = Ground.HOME
    ground[land.maps[land.years[-1]] == NO_CLASS] = NOT_SCORED
    marked = {"land": ground}
    if model.scorer is not None:
        marked["errors"] = model.scorer.errors(new)

    def where_habitable(values: NDArray[Any]) -> NDArray[np.float32]:
        return np.where(habitable, values, np.float32("nan")).astype(np.float32, copy=False)

    maps: dict[str, NDArray[Any]] = {
        "new_residential": new.astype(np.uint8),
        "capacity": where_habitable(town.capacity),
    }
    if len(model.years) > 2:
        years = [outcome.year * outcome.new_residential() for outcome in outcomes]
        maps["converted_by"] = np.max(years, axis=0).astype(np.int32)
    stacks = {
        "residents": np.sum([outcome.residents() for outcome in outcomes], axis=0, dtype=np.int32),
        "attractiveness": where_habitable(model.at_start.attractiveness),
        "utility": where_habitable(town.utility),
        "attraction": where_habitable(now.attraction),
    }
    for kind, stack in stacks.items():
        maps |= zip(layer_names(kind, model.groups).values(), stack, strict=True)
    drivers = model.at_start.drivers
    maps |= zip(layer_names("driver", list(drivers)).values(), drivers.values(), strict=True)
    return {name: Raster(values, land.grid) for name, values in maps.items()} | {
        name: Raster(values, land.grid, NOT_SCORED) for name, values in marked.items()
    }
