"""Shortest paths between many places: SciPy's Dijkstra on a contracted graph.

Most vertices of a street map are bends, dead ends and small junctions. Such a vertex is removed,
and each path through it becomes a shortcut between its neighbours. That is repeated until only a
small core is left. A search then goes up from its source to the core and across it by Dijkstra's
algorithm, and one pass in the reverse order of removal brings the distances down to the targets.
The distances are exact.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from townlab.arrays import Floats, Ints, Mask
from townlab.spatial.streets import _kernels

MOST_EDGES = 32  # in and out, of a vertex that is removed. More would add too many shortcuts
LEAST_REMOVED = 0.01  # contraction stops when a round removes less than this share

type Graph = Any  # a scipy.sparse.csr_array of costs, from the row's vertex to the column's


class Links(NamedTuple):
    """For each place, the two ends of its segment, and the cost between the place and each."""

    vertex: Ints
    cost: Floats

    def take(self, rows: Ints) -> "Links":
        return Links(self.vertex[rows], self.cost[rows])


def graph_of(start: Ints, end: Ints, cost: Floats, size: int) -> Graph:
    """Of two edges between the same vertices, the cheaper is kept."""
    key = start.astype(np.int64) * size + end
    order = np.argsort(key)
    first = np.flatnonzero(np.diff(key[order], prepend=-1))
    least = np.minimum.reduceat(cost[order], first) if len(first) else cost
    starts = np.r_[0, np.bincount(start[order[first]], minlength=size).cumsum()]
    entries = least, end[order[first]].astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array(entries, shape=(size, size))


def with_sources(graph: Graph, sources: Links) -> tuple[Graph, Ints]:
    """The graph with one more vertex for each source, and the numbers of those vertices."""
    count, size = len(sources.vertex), graph.shape[0]
    starts = np.r_[graph.indptr, graph.nnz + 2 * np.arange(1, count + 1)].astype(np.int32)
    ends = np.r_[graph.indices, sources.vertex.ravel()].astype(np.int32)
    entries = np.r_[graph.data, sources.cost.ravel()], ends, starts
    return sparse.csr_array(entries, shape=(size + count,) * 2), size + np.arange(count)


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Vertices are renumbered by `rank`: the core first, and last those that were removed first."""

    rank: Ints
    core: int
    up: Graph  # each vertex's edges to those of lower rank, and the core's edges
    down: Graph  # likewise, its edges from them

    @classmethod
    def of(cls, graph: Graph) -> Self:
        size, left = graph.shape[0], np.arange(graph.shape[0])
        rng, removed = np.random.default_rng(0), []
        ups: list[Graph] = []
        downs: list[Graph] = []
        while True:
            reverse = graph.T.tocsr()
            chosen = _removable(graph, reverse, rng)
            if is_core := chosen.sum() <= LEAST_REMOVED * len(left):
                chosen[:] = True
            leaving, arriving = graph[chosen], reverse[chosen]
            removed.append(left[chosen])
            for edges, kept in (leaving, ups), (arriving, downs):
                entries = edges.data, left[edges.indices], edges.indptr
                kept.append(sparse.csr_array(entries, shape=(edges.shape[0], size)))
            if is_core:
                break
            graph, left = _with_shortcuts(graph, chosen, arriving, leaving), left[~chosen]
        rank = np.argsort(np.concatenate(removed[::-1]))
        up, down = (sparse.vstack(edges[::-1], format="csr") for edges in (ups, downs))
        for edges in up, down:
            edges.indices, edges.indptr = (
                rank[edges.indices].astype(np.int32),
                edges.indptr.astype(np.int32),
            )
            edges.has_sorted_indices = False
        return cls(rank, len(left), up, down)

    def reversed(self) -> Self:
        """The same with every edge turned round."""
        return type(self)(self.rank, self.core, self.down, self.up)

    def costs(self, sources: Links, targets: Links, limit: float = np.inf) -> Floats:
        """Targets × sources. A cost above `limit` may be too high, or inf."""
        starts, ends = self.rank[sources.vertex], self.rank[targets.vertex]
        up, down = self.up, self.down
        searched = _kernels.mark_above(up.indptr, up.indices, self.core, starts.ravel())
        needed = _kernels.mark_above(down.indptr, down.indices, self.core, ends.ravel())
        column, row = searched.cumsum() - 1, needed.cumsum() - 1

        edges = up[searched]
        entries = edges.data, column[edges.indices], edges.indptr
        graph = sparse.csr_array(entries, shape=(edges.shape[0],) * 2)
        graph, first = with_sources(graph, Links(column[starts], sources.cost))
        found = dijkstra(graph, indices=first, limit=limit)

        values = np.full((row[-1] + 1, len(starts)), np.inf)
        values[row[searched & needed]] = found.T[column[searched & needed]]
        below = np.flatnonzero(needed)[self.core :]
        _kernels.relax(values, below, down.indptr, down.indices, down.data, row)
        return _kernels.through_either_end(values, row[ends], targets.cost)


def _removable(graph: Graph, reverse: Graph, rng: np.random.Generator) -> Mask:
    """Vertices with few edges, no two of which are neighbours."""
    leaving, arriving = np.diff(graph.indptr), np.diff(reverse.indptr)
    priority = (leaving + arriving).astype(np.int64) * len(leaving) + rng.permutation(len(leaving))
    start, end = np.arange(len(leaving)).repeat(leaving), graph.indices
    chosen: Mask = leaving + arriving <= MOST_EDGES
    chosen[np.where(priority[start] > priority[end], start, end)] = False
    return chosen


def _with_shortcuts(graph: Graph, removed: Mask, arriving: Graph, leaving: Graph) -> Graph:
    """The graph without these vertices, in which each path through one has become an edge."""
    vertex = np.arange(arriving.shape[0]).repeat(np.diff(arriving.indptr))
    first, second = pairs_in_ranges(leaving.indptr[vertex], leaving.indptr[vertex + 1])
    edges = graph.tocoo()
    start = np.r_[edges.row, arriving.indices[first]]
    end = np.r_[edges.col, leaving.indices[second]]
    cost = np.r_[edges.data, arriving.data[first] + leaving.data[second]]
    kept, number = ~removed[start] & ~removed[end] & (start != end), (~removed).cumsum() - 1
    graph = graph_of(number[start[kept]], number[end[kept]], cost[kept], int((~removed).sum()))
    # In a grid of streets, most shortcuts are on no shortest path.
    graph.data[_kernels.has_cheaper_way(graph.indptr, graph.indices, graph.data)] = 0
    graph.eliminate_zeros()
    return graph


def pairs_in_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Each k with every number from `starts[k]` to just before `stops[k]`."""
    counts = stops - starts
    which = np.arange(len(counts)).repeat(counts)
    return which, np.arange(len(which)) + (stops - counts.cumsum())[which]
