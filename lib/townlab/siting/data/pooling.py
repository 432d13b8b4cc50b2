"""The areas by which results are listed and drawn, under the pooling rule of `townlab.privacy`."""

from typing import Any, Literal, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.city.city import coordinates
from townlab.privacy import HEXAGON_AXES, HEXAGON_M, hexagon_of
from townlab.siting.data.layers import Layers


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
    across, up = hexagon_of(xy).T
    _, first, area = np.unique(up * 2**32 + across, return_index=True, return_inverse=True)
    used = np.column_stack([across, up])[first]
    ids = np.array([f"h{a}_{b}" for a, b in used], dtype=object)
    return Areas("hexagons", ids, used @ HEXAGON_AXES * HEXAGON_M, area)
