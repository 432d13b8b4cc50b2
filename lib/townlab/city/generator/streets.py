"""Side streets, junctions and bridges, so that the roads form one network that can be routed on."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask

SIDE_STREET = "residential"

type Lines = NDArray[np.object_]


def street_network(roads: gpd.GeoDataFrame, side_streets: Lines) -> gpd.GeoDataFrame:
    """The roads and the side streets, with a shared vertex wherever two of them cross.

    A motorway passes over side streets. Those have a weight of 0, so they add nothing to the siting
    paper's road layer.
    """

    def table(lines: Lines) -> gpd.GeoDataFrame:
        columns = {"class": [SIDE_STREET] * len(lines), "weight": np.zeros(len(lines))}
        return gpd.GeoDataFrame(columns, geometry=lines, crs=roads.crs)

    network = pd.concat([roads, table(side_streets)], ignore_index=True)
    is_motorway = (network["class"] == "motorway").to_numpy()
    lines = _with_junctions(network.geometry.to_numpy(), len(roads), is_motorway)
    bridges = table(_bridges(lines[~is_motorway]))
    network = pd.concat([network.set_geometry(lines, crs=roads.crs), bridges], ignore_index=True)
    return network.astype({"class": "str"})


def _with_junctions(lines: Lines, roads: int, is_motorway: Mask) -> Lines:
    """The first `roads` lines are roads. The others already share vertices with each other."""
    xy, line = shapely.get_coordinates(lines, return_index=True)
    first = np.flatnonzero(line[1:] == line[:-1])  # the first vertex of each segment
    segments, owner = shapely.linestrings(np.stack([xy[first], xy[first + 1]], 1)), line[first]
    one, other = shapely.STRtree(segments).query(segments[owner < roads])
    meet = (owner[one] < owner[other]) & ~(is_motorway[owner[one]] & (owner[other] >= roads))
    one, other = first[one[meet]], first[other[meet]]

    # Two segments a + s·u and b + t·v cross where s and t are both from 0 to 1.
    u, v, apart = xy[one + 1] - xy[one], xy[other + 1] - xy[other], xy[other] - xy[one]
    with np.errstate(divide="ignore", invalid="ignore"):
        s, t = _cross(apart, v) / _cross(u, v), _cross(apart, u) / _cross(u, v)
    meet = (s >= 0) & (s <= 1) & (t >= 0) & (t <= 1)
    junctions = (xy[one[meet]] + s[meet, None] * u[meet]).round(2)
    order = np.argsort(np.r_[np.arange(len(xy)), (one + s)[meet], (other + t)[meet]], kind="stable")
    owners = np.r_[line, line[one[meet]], line[other[meet]]][order]
    joined = shapely.linestrings(np.vstack([xy, junctions, junctions])[order], indices=owners)
    return np.asarray(shapely.remove_repeated_points(joined))


def _cross(a: Floats, b: Floats) -> Floats:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def _bridges(lines: Lines) -> Lines:
    """The shortest line from each separate piece, such as an island, to the largest piece."""
    xy, line = shapely.get_coordinates(lines, return_index=True)
    if not len(xy):
        return np.empty(0, dtype=object)
    vertex: Ints = pd.factorize(xy.view(complex)[:, 0])[0] + len(lines)
    links = sparse.coo_array((np.ones(len(xy)), (line, vertex)), shape=(vertex.max() + 1,) * 2)
    piece = connected_components(links, directed=False)[1][line]
    is_main = piece == np.bincount(piece).argmax()
    metres, nearest = KDTree(xy[is_main]).query(xy[~is_main])
    best = pd.Series(metres).groupby(piece[~is_main]).idxmin().to_numpy(dtype=int)
    ends = np.stack([xy[~is_main][best], xy[is_main][nearest[best]]], axis=1)
    return np.asarray(shapely.linestrings(ends))
