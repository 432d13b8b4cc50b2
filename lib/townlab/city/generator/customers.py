"""Customers' homes, drawn from a city's population."""

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from townlab.arrays import Floats
from townlab.city.city import City, coordinates
from townlab.city.generator.limits import MAX_CUSTOMERS, check_count
from townlab.city.generator.sampling import draw_rows, ids, point_layer
from townlab.errors import InputError


def draw_customers(city: City, count: int, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """A `customers` layer in which every resident is as likely as any other.

    A home lies anywhere inside its population polygon, or at its population point, and has that
    row's income where the population gives one.
    """
    population = city.need("population", "drawing customers")
    check_count("customers", count, 1, MAX_CUSTOMERS)
    if not population["count"].sum() > 0:
        raise InputError(f"{city.name}'s population counts nobody. Check its count column.")
    rows = draw_rows(population["count"].to_numpy(), count, rng)
    xy = coordinates(population)[rows]
    shapes = population.geometry.to_numpy()
    is_polygon = shapely.area(shapes)[rows] > 0
    if is_polygon.any():
        drawn, which = np.unique(rows[is_polygon], return_inverse=True)
        xy[is_polygon] = _points_in(shapes[drawn], which, rng)
    columns = {"id": ids("C", count)}
    if "income" in population:
        columns["income"] = population["income"].to_numpy()[rows]
    return point_layer(xy, city.crs, columns)


def _points_in(
    polygons: NDArray[np.object_], which: NDArray[np.int64], rng: np.random.Generator
) -> Floats:
    """A uniform random point in each of `polygons[which]`: a triangle, then a point in that."""
    triangles, owner = shapely.get_parts(
        shapely.constrained_delaunay_triangles(polygons), return_index=True
    )
    area = shapely.area(triangles)
    # Polygon n's triangles take up the interval from n to n + 1 of this cumulative sum.
    scale = np.cumsum(area / np.bincount(owner, area)[owner])
    picked = np.searchsorted(scale[:-1], which + rng.random(len(which)))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[picked, :3]
    return np.asarray((rng.dirichlet(np.ones(3), len(which))[:, :, None] * corners).sum(axis=1))
