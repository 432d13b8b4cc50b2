"""The areas by which results are listed and drawn, under the pooling rule of `townlab.privacy`."""

from typing import Any, Literal, NamedTuple

import geopandas as gpd
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.city.city import coordinates
from townlab.siting.data.layers import Layers
from townlab.spatial import groups


class Areas(NamedTuple):
    """The areas that hold any demand point."""

    kind: Literal["cells", "rows", "hexagons"]
    ids: NDArray[Any]
    xy: Floats
    of_point: Ints  # the area of each demand point


def cells(layers: Layers, xy: Floats) -> Areas:
    """Grid cells, which is the default."""
    area, used = pd.factorize(layers.grid.cell_of(xy), sort=True)
    return Areas("cells", layers.names(used), layers.grid.centres(used), area)


def rows(population: gpd.GeoDataFrame, population_rows: Ints) -> Areas:
    """The population's own rows, for the setting `points`."""
    area, used = pd.factorize(population_rows, sort=True)
    table = population.iloc[used]
    return Areas("rows", table["id"].to_numpy(), coordinates(table), area)


def hexagons(xy: Floats) -> Areas:
    """Hexagons, for a population that lists individuals or households."""
    return Areas("hexagons", *groups.hexagons(xy))
