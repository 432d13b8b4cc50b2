"""The places by which results are listed and drawn, under the pooling rule of `townlab.privacy`."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.city.city import City, coordinates
from townlab.privacy import HEXAGON_AXES, HEXAGON_M, LEAST_PEOPLE, hexagon_centres, hexagon_of
from townlab.siting.distances import within

if TYPE_CHECKING:
    from townlab.siting.problem import Problem

SMALL_SHARE = 0.25  # census blocks have a few per cent of such rows, and households most


class Areas(NamedTuple):
    """Grid cells; with `points`, the population's own rows; for individuals, hexagons."""

    kind: Literal["cells", "rows", "hexagons"]
    ids: NDArray[Any]
    xy: Floats
    of_point: Ints  # the area of each demand point


def lists_individuals(city: City) -> bool:
    """Whether a quarter or more of the population's peopled rows hold fewer than five people.

    A zone with a fraction of a person, such as a cell of a modelled raster, is nobody's home.
    """
    population = city.need("population", "store siting")
    counts = population["count"].to_numpy()
    is_small = (counts < LEAST_PEOPLE) & ((counts % 1 == 0) | (population.area.to_numpy() == 0))
    return bool(is_small[counts > 0].mean() >= SMALL_SHARE)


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


def shareable_outline(problem: "Problem", city: City) -> shapely.Geometry:
    """The boundary. One that was drawn round the homes has homes for corners, so it is widened."""
    if not problem.is_private:
        return city.boundary
    homes = shapely.get_coordinates(city.need("population", "store siting").geometry.to_numpy())
    if not within(shapely.get_coordinates(city.boundary), homes, 1.0, "Add a [boundary].").nnz:
        return city.boundary
    edge = shapely.get_coordinates(shapely.segmentize(city.boundary, HEXAGON_M / 5))
    centres = shapely.points(np.unique(hexagon_centres(edge), axis=0))
    return shapely.union_all(
        [city.boundary, *shapely.buffer(centres, 0.8 * HEXAGON_M, quad_segs=4)]
    )


def too_few(problem: "Problem", points: Ints | Mask | slice, group: Ints, groups: int = 0) -> Mask:
    """The groups of these demand points that hold someone, but too few to report on.

    A group needs five people at five places, since one large household is still one home.
    """
    people = np.bincount(group, problem.people[points], groups)
    if not problem.is_private:
        return np.zeros(len(people), dtype=bool)
    homes = np.bincount(group, problem.is_new_home[points], groups)
    return (people > 0) & (np.minimum(people, homes) < LEAST_PEOPLE)
