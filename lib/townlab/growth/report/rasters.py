"""A run's maps, by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.city.grid import Raster
from townlab.city.land import NO_CLASS
from townlab.growth.evaluate.scoring import NOT_SCORED
from townlab.growth.report.contents import Ground, layer_names
from townlab.growth.report.record import Record


def rasters(record: Record) -> dict[str, Raster]:
    """Every map of the run as it stands. docs/growth.md lists them."""
    at_start, periods, scorer = record.inputs.at_start, record.periods, record.comparison.scorer
    land, now = at_start.land, periods[-1]
    town, new = periods[0].town, record.new_residential()
    habitable = town.homes | (town.capacity > 0)

    ground = np.where(habitable, Ground.OPEN, Ground.OTHER).astype(np.uint8)
    ground[habitable & town.protected] = Ground.PROTECTED
    ground[town.homes] = Ground.HOME
    ground[land.maps[land.years[-1]] == NO_CLASS] = NOT_SCORED
    marked = {"land": ground}
    if scorer is not None:
        marked["errors"] = scorer.errors(new)

    def where_habitable(values: NDArray[Any]) -> NDArray[np.float32]:
        return np.where(habitable, values, np.float32("nan")).astype(np.float32, copy=False)

    maps: dict[str, NDArray[Any]] = {
        "new_residential": new.astype(np.uint8),
        "capacity": where_habitable(town.capacity),
    }
    if len(record.inputs.years) > 2:
        years = [period.year * period.new_residential() for period in periods]
        maps["converted_by"] = np.max(years, axis=0).astype(np.int32)
    stacks = {
        "residents": np.sum([period.residents() for period in periods], axis=0, dtype=np.int32),
        "attractiveness": where_habitable(at_start.attractiveness),
        "utility": where_habitable(town.utility),
        "attraction": where_habitable(now.attraction),
    }
    for kind, stack in stacks.items():
        maps |= zip(layer_names(kind, record.inputs.fit.groups).values(), stack, strict=True)
    drivers = at_start.drivers
    maps |= zip(layer_names("driver", list(drivers)).values(), drivers.values(), strict=True)
    return {name: Raster(values, land.grid) for name, values in maps.items()} | {
        name: Raster(values, land.grid, NOT_SCORED) for name, values in marked.items()
    }
