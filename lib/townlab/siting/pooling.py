"""The places by which results are listed and drawn, under the pooling rule of `townlab.privacy`."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.city.city import coordinates
from townlab.privacy import HEXAGON_AXES, HEXAGON_M, LEAST_PEOPLE, hexagon_of

if TYPE_CHECKING:
    from townlab.siting.problem import Problem


class Areas(NamedTuple):
    """Grid cells; with `points`, the population's own rows; for individuals, hexagons."""

    kind: Literal["cells", "rows", "hexagons"]
    ids: NDArray[Any]
    xy: Floats
    of_point: Ints  # the area of each demand point


def areas_of(problem: "Problem") -> Areas:
    """The finest areas that an output may show."""
    layers, xy = problem.layers, problem.demand_xy
    if layers is None:
        return Areas("rows", problem.demand_ids, xy, np.arange(len(xy)))
    if problem.is_private:
        across, up = hexagon_of(xy).T
        _, first, area = np.unique(up * 2**32 + across, return_index=True, return_inverse=True)
        hexagons = np.column_stack([across, up])[first]
        ids = np.array([f"h{a}_{b}" for a, b in hexagons], dtype=object)
        return Areas("hexagons", ids, hexagons @ HEXAGON_AXES * HEXAGON_M, area)
    if problem.settings.points:
        area, rows = pd.factorize(np.asarray(problem.population_rows), sort=True)
        table = layers.city.need("population", "store siting").iloc[rows]
        return Areas("rows", table["id"].to_numpy(), coordinates(table), area)
    area, cells = pd.factorize(layers.grid.cell_of(xy), sort=True)
    return Areas("cells", layers.names(cells), layers.grid.centres(cells), area)


def too_few(problem: "Problem", points: Ints | Mask | slice, group: Ints, groups: int = 0) -> Mask:
    """The groups of these demand points that hold someone, but too few to report on.

    A group needs five people at five places, since one large household is still one home.
    """
    people = np.bincount(group, problem.people[points], groups)
    if not problem.is_private:
        return np.zeros(len(people), dtype=bool)
    homes = np.bincount(group, problem.is_new_home[points], groups)
    return (people > 0) & (np.minimum(people, homes) < LEAST_PEOPLE)
