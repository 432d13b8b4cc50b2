"""A boundary for a city that gives none.

New stores may go anywhere inside it, so it leaves out where the data shows that nobody lives.
"""

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.city.city import coordinates
from townlab.city.grid import Grid
from townlab.city.individuals import lists_homes
from townlab.city.land import NO_CLASS, Land
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE, hexagon_centres

MOST_JOINED, MOST_TRIANGULATED, MOST_CELLS = 20_000, 50_000, 9_000_000  # each takes about a second
FINEST_M = 25.0
FEWEST_HOMES = 200  # with fewer, pooling would leave little of the outline
LONE_M = 10.0  # a point with no land between it and others keeps this much around it
SPECK_M2 = 40_000
NEIGHBOURS = 4  # the distance to the last of them is a point's spacing
WIDEST_GAP, WIDEST_BRIDGE = 3.0, 2.0  # in spacings
RANDOM_GAP = 20  # triangles; randomly placed points leave holes of up to about this size


def around_people(population: gpd.GeoDataFrame) -> shapely.Geometry:
    """The zones where anyone lives, and the land between the points where anyone does."""
    peopled = population["count"].to_numpy() > 0
    peopled |= not peopled.any()
    if lists_homes(population):
        return around_homes(population[peopled])
    is_zone, parts = population.area.to_numpy() > 0, []
    if (zones := peopled & is_zone).any():
        parts.append(_joined(population[zones]))
    if (points := peopled & ~is_zone).any():
        xy = _thinned(coordinates(population[points]))
        land, is_corner = _between(xy, coordinates(population[~peopled]))
        lone = shapely.buffer(shapely.points(xy[~is_corner]), LONE_M, cap_style="square")
        parts += [land, shapely.union_all(lone)]
    return shapely.union_all(parts) if len(parts) > 1 else parts[0]


def around_homes(homes: gpd.GeoDataFrame) -> shapely.Geometry:
    """The land between homes. Results show the outline, so none of its corners may be a home.

    Each corner is the mean of five homes, rounded to a fifth of a hexagon. Someone who knew four of
    those homes could therefore place the fifth only to within a hexagon.
    """
    from scipy.spatial import KDTree

    xy = np.unique(coordinates(homes).view(complex)).view(float).reshape(-1, 2)
    if len(xy) < FEWEST_HOMES:
        return _hull(hexagon_centres(xy)).buffer(HEXAGON_M, quad_segs=2)
    tree, step_m = KDTree(xy, balanced_tree=False), HEXAGON_M / LEAST_PEOPLE

    def pooled(corners: Floats) -> Floats:
        means = xy[tree.query(corners, LEAST_PEOPLE)[1]].mean(axis=1)
        return np.asarray(np.round(means / step_m) * step_m)

    land = _valid(shapely.transform(_between(_thinned(xy), xy[:0])[0], pooled))
    return land if land.area else _hull(pooled(xy)).buffer(step_m, quad_segs=2)


def around_places(frame: gpd.GeoDataFrame) -> shapely.Geometry:
    """The hull of stores, sites or roads, for a city with no data on where people live."""
    hull = _hull(shapely.get_coordinates(frame.geometry.to_numpy()))
    return hull if hull.area > 0 else hull.buffer(1)


def around_land(land: Land) -> shapely.Geometry:
    """The edge of the first map's data, without small holes or isolated cells."""
    mapped = land.maps[land.years[0]] != NO_CLASS
    outline = _traced(mapped, land.grid, speck=mapped.size // 1000)
    return _valid(outline.simplify(land.grid.cell_width_m))


def _valid(shape: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def _hull(xy: Floats) -> shapely.Geometry:
    # One line through the points has their hull, and is far quicker to make than many points.
    return shapely.convex_hull(shapely.linestrings(np.vstack([xy, xy[:1]])))


def _joined(zones: gpd.GeoDataFrame) -> shapely.Geometry:
    """Zones as one shape. The union of very many would take minutes, so they are traced."""
    from scipy import ndimage

    if len(zones) <= MOST_JOINED:
        return shapely.union_all(zones.geometry.to_numpy())
    west, south, east, north = zones.total_bounds
    least_m = np.sqrt((east - west) * (north - south) / MOST_CELLS)
    cell_m = FINEST_M * 2 ** max(np.ceil(np.log2(least_m / FINEST_M)), 0)
    grid = Grid.covering((west, south, east, north), cell_m, zones.crs)
    land = _under(zones.geometry.to_numpy(), grid)
    if cell_m == FINEST_M:  # the streets between blocks are land
        land |= ndimage.binary_closing(land, np.ones((2, 2)))
    return _traced(land, grid, speck=int(SPECK_M2 / cell_m**2))


def _under(polygons: NDArray[np.object_], grid: Grid) -> Mask:
    """The cells whose centre is in any polygon, by winding numbers: far quicker than one by one."""
    _, xy, (ring_starts, *_) = shapely.to_ragged_array(shapely.orient_polygons(polygons))
    x, y = ((xy - [grid.west, grid.north]) * [1, -1] / grid.cell_width_m - 0.5).T
    rows = np.ceil(y).astype(int)
    crossed = np.diff(rows)  # each edge crosses this many rows of centres, up or down
    crossed[ring_starts[1:-1] - 1] = 0
    edge = np.repeat(np.arange(len(crossed)), abs(crossed))
    nth = np.arange(len(edge)) - (abs(crossed).cumsum() - abs(crossed))[edge]
    row = np.minimum(rows[edge], rows[edge + 1]) + nth
    at = x[edge] + (row - y[edge]) * (x[edge + 1] - x[edge]) / (y[edge + 1] - y[edge])
    turns = np.zeros(np.add(grid.shape, [0, 1]), np.int32)
    np.add.at(turns, (row, np.ceil(at).astype(int)), np.sign(crossed[edge]))
    return np.asarray(turns.cumsum(axis=1, dtype=np.int32)[:, :-1] != 0)


def _traced(cells: Mask, grid: Grid, speck: int) -> shapely.Geometry:
    """The outline of the cells, without islands or holes of fewer than `speck` cells."""
    from rasterio import features

    kept = cells.astype(np.uint8)
    if 1 < speck < kept.size and (sieved := features.sieve(kept, speck)).any():
        kept = sieved
    parts = features.shapes(kept, kept > 0, transform=grid.transform)
    return shapely.MultiPolygon([shapely.geometry.shape(part) for part, _ in parts])


def _thinned(xy: Floats) -> Floats:
    """One point from each cell of the finest grid that leaves few enough."""
    cell_m = FINEST_M
    while True:
        xy = xy[np.unique(np.floor(xy / cell_m) @ [1, 2**26], return_index=True)[1]]
        if len(xy) <= MOST_TRIANGULATED:
            return xy
        cell_m *= 2


def _between(xy: Floats, nobody: Floats) -> tuple[shapely.Geometry, Mask]:
    """The land between points, and which of them are its corners: an alpha shape.

    The points are joined into triangles. One is left out if the empty circle through its corners is
    much wider than the points there are apart, or if its centre is nearest to `nobody`.
    """
    from scipy.spatial import Delaunay, KDTree

    is_corner = np.zeros(len(xy), bool)
    if _hull(xy).area < 1:
        return shapely.Polygon(), is_corner
    mesh, tree = Delaunay(xy - xy[0]), KDTree(xy)
    corners = xy[mesh.simplices]
    metres, nearest = tree.query(xy, min(NEIGHBOURS + 1, len(xy)))
    # A point on a shore has neighbours on one side only, so its own spacing is too wide.
    spacing = np.maximum(metres[nearest, -1].min(axis=1), metres[:, -1] / 1.6)
    shapes = shapely.polygons(corners)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    with np.errstate(divide="ignore"):  # three points in a line
        diameter = sides.prod(axis=1) / (2 * shapely.area(shapes))
    spacings = diameter / np.median(spacing[mesh.simplices], axis=1)
    is_gap = spacings > WIDEST_GAP
    if len(nobody):
        centres = corners.mean(axis=1)
        is_gap |= KDTree(nobody).query(centres)[0] < tree.query(centres)[0]
    is_gap &= ~_is_random_gap(is_gap, mesh.neighbors)
    # A triangle that only just passed may be a bridge from one shore to the other.
    shore = np.append(mesh.simplices[is_gap], mesh.convex_hull)
    is_on_shore = np.isin(mesh.simplices, shore).all(axis=1)
    is_land = ~is_gap & ~(is_on_shore & (spacings > WIDEST_BRIDGE))
    is_corner[mesh.simplices[is_land]] = True
    land = shapely.coverage_union_all(shapes[is_land])
    return _valid(land), is_corner


def _is_random_gap(is_gap: Mask, neighbours: Ints) -> Mask:
    """The triangles of small gaps that are surrounded by land, unlike a river or a bay."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    one, side = np.nonzero(is_gap[:, None] & is_gap[neighbours] & (neighbours >= 0))
    links = coo_array((np.ones(len(one)), (one, neighbours[one, side])), (len(is_gap),) * 2)
    gap = connected_components(links, directed=False)[1]
    is_open = np.bincount(gap, (neighbours < 0).any(axis=1)) > 0
    return np.asarray(((np.bincount(gap) <= RANDOM_GAP) & ~is_open)[gap])
