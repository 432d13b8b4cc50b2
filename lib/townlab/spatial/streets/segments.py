"""From a file's lines to straight segments between numbered vertices.

Lines join where they share a vertex. Lines that only cross do not, as at a bridge. Two faults of
real files are mended: ends that just miss another line, and a file that marks no junctions at all.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from townlab.arrays import Floats, Ints, Mask
from townlab.spatial.streets.index import SegmentIndex

SAME_VERTEX_M = 0.001
GAP_M = 0.5  # the widest gap that is closed
# Some dead ends lie this near another line by coincidence, as at the mouth of a tunnel.
COINCIDENT_SHARE = 0.01
LEAST_CROSSINGS = 20  # fewer may all be bridges


@dataclass(frozen=True, eq=False)
class Segments:
    xy: Floats  # of each vertex
    ends: Ints  # each segment's two vertices, in the direction in which it was drawn
    road: Ints  # each segment's row in the city's roads
    notes: tuple[str, ...] = ()

    @property
    def degree(self) -> Ints:
        """The number of neighbours of each vertex. A segment that is drawn twice counts once."""
        pairs = pd.unique(self.ends.min(axis=1) * len(self.xy) + self.ends.max(axis=1))
        return np.bincount(np.concatenate(np.divmod(pairs, len(self.xy))), minlength=len(self.xy))

    def pieces(self) -> Ints:
        """For each vertex, the number of its connected piece."""
        return _components(self.ends, len(self.xy))

    def merged(self, pairs: Ints) -> tuple[Self, Ints]:
        """With each pair of vertices made one. Also returns the vertex that each one became."""
        cluster = _components(pairs, len(self.xy))
        became = np.unique(cluster, return_index=True)[1][cluster]
        ends = became[self.ends]
        kept = ends[:, 0] != ends[:, 1]
        return replace(self, ends=ends[kept], road=self.road[kept]), became

    def split(self, segment: Ints, vertex: Ints) -> Self:
        """With each of these vertices put into its segment."""
        every, first = np.arange(len(self.ends)), self.xy[self.ends[segment, 0]]
        along = np.hypot(*(self.xy[vertex] - first).T)
        owner = np.r_[every, segment, every]
        order = np.lexsort((np.r_[every * 0 - 1, along, every + np.inf], owner))
        owner, path = owner[order], np.r_[self.ends[:, 0], vertex, self.ends[:, 1]][order]
        kept = (owner[1:] == owner[:-1]) & (self.xy[path[1:]] != self.xy[path[:-1]]).any(axis=1)
        ends = np.column_stack([path[:-1], path[1:]])[kept]
        return replace(self, ends=ends, road=self.road[owner[1:][kept]])

    def noted(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))


def segments_of(shapes: Any) -> Segments:
    """The joined segments of lines and multi-lines. Other shapes are left out."""
    road = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, whole = shapely.get_parts(shapes, return_index=True)
        road = road[whole]
    is_line = shapely.get_dimensions(shapes) == 1
    points, line = shapely.get_coordinates(shapes[is_line], return_index=True)
    vertex, xy = _numbered(points)
    same_line = line[1:] == line[:-1]
    kept = same_line & (vertex[1:] != vertex[:-1])
    ends = np.column_stack([vertex[:-1], vertex[1:]])[kept]
    segments = Segments(xy, ends, road[is_line][line[1:][kept]])
    if not len(ends):
        return segments
    is_end = np.zeros(len(xy), dtype=bool)
    is_end[vertex[np.r_[True, ~same_line] | np.r_[~same_line, True]]] = True
    is_end &= segments.degree > 0
    segments = _with_crossings(segments, int(is_line.sum()))
    return _without_gaps(segments, np.pad(is_end, (0, len(segments.xy) - len(xy))))


def _numbered(points: Floats) -> tuple[Ints, Floats]:
    """A number for each point, the same for equal points, and the x and y of each number."""
    number = pd.factorize(np.ascontiguousarray(points / SAME_VERTEX_M).round().view(complex)[:, 0])[
        0
    ]
    xy = np.empty((number.max(initial=-1) + 1, 2))
    xy[number] = points
    return number, xy


def _components(pairs: Ints, size: int) -> Ints:
    links = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def _with_crossings(segments: Segments, lines: int) -> Segments:
    """Join all lines that cross, if they cross more often than they meet at a vertex."""
    junctions = int((segments.degree > 2).sum())
    if junctions > lines / 3 and lines > 20_000:  # clearly marked, and the search would be slow
        return segments
    shapes = shapely.linestrings(segments.xy[segments.ends])
    one, other = shapely.STRtree(shapes).query(shapes)
    apart = (segments.ends[one][:, :, None] != segments.ends[other][:, None]).all(axis=(1, 2))
    one, other = one[apart & (one < other)], other[apart & (one < other)]
    cross = shapely.crosses(shapes[one], shapes[other])
    one, other = one[cross], other[cross]
    if len(one) < max(LEAST_CROSSINGS, junctions):
        return segments
    crossings = shapely.get_coordinates(shapely.intersection(shapes[one], shapes[other]))
    vertex, xy = _numbered(np.vstack([segments.xy, crossings]))
    new = vertex[len(segments.xy) :]
    joined = replace(segments, xy=xy).split(np.r_[one, other], np.r_[new, new])
    return joined.noted(
        f"Lines in [roads] cross {len(one):,} times with no shared vertex, and meet at only "
        f"{junctions:,} junctions. So every crossing is a junction, even a bridge."
    )


def _without_gaps(segments: Segments, is_end: Mask) -> Segments:
    """Join the ends of lines to other ends nearby, and then to the middles of lines."""
    loose, piece = is_end & (segments.degree == 1), segments.pieces()
    ends = np.flatnonzero(is_end)
    tree = KDTree(segments.xy[ends], balanced_tree=False)
    pairs = ends[tree.query_pairs(GAP_M, output_type="ndarray")]
    is_fault = loose[pairs].any(axis=1).sum() > COINCIDENT_SHARE * loose.sum()
    pairs = pairs[is_fault | (piece[pairs[:, 0]] != piece[pairs[:, 1]])]
    if len(pairs):
        segments, became = segments.merged(pairs)
        loose = np.bincount(became, loose, len(loose)) > 0
        piece = segments.pieces()

    degree = segments.degree
    ends = np.flatnonzero(is_end & (degree > 0) & (loose | (degree == 2)))
    index = SegmentIndex(segments.xy[segments.ends])
    near, share, _ = index.nearest(segments.xy[ends], GAP_M, not_its_own=True)
    ends, near, share = ends[near >= 0], near[near >= 0], share[near >= 0]
    # Where side streets end on the middle of a line, two that end together there are a crossroads.
    is_fault = loose[ends].sum() > COINCIDENT_SHARE * loose.sum()
    joined = is_fault | (piece[ends] != piece[segments.ends[near, 0]])
    ends, near, share = ends[joined], near[joined], share[joined]
    if len(ends):
        vertex = segments.ends[near, share.round().astype(int)]
        at_vertex = np.hypot(*(segments.xy[vertex] - segments.xy[ends]).T) <= GAP_M
        segments = segments.split(near[~at_vertex], ends[~at_vertex])
        segments = segments.merged(np.column_stack([ends, vertex])[at_vertex])[0]
    if gaps := len(pairs) + len(ends):
        note = f"Joined {gaps:,} ends of lines in [roads] to another line within {GAP_M:g} m."
        segments = segments.noted(note)
    return segments
