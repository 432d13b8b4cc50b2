"""Compiled loops. tests/spatial compares their results with shapely's and networkx's."""

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.compiling import kernel


@kernel(inline="always")
def _squared_to_box(box: Floats, x: float, y: float) -> float:
    across, up = max(box[0] - x, 0.0, x - box[2]), max(box[1] - y, 0.0, y - box[3])
    return float(across * across + up * up)


@kernel()
def nearest_segments(
    boxes: Floats, lines: Floats, xy: Floats, within_m: float, not_its_own: bool
) -> tuple[Ints, Floats, Floats]:
    """For each point: the nearest row of `lines` or −1, the share along it, and the distance.

    `boxes` is a binary tree in which box k holds boxes 2k and 2k + 1. Its second half are the boxes
    of the lines.
    """
    found, share = np.full(len(xy), -1), np.zeros(len(xy))
    squared, leaves = np.full(len(xy), within_m**2), len(boxes) // 2
    stack = np.empty(128, np.int64)
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        stack[0], waiting = 1, 1
        while waiting:
            waiting -= 1
            box = stack[waiting]
            if boxes[box, 0] == np.inf or _squared_to_box(boxes[box], x, y) > squared[point]:
                continue
            if box < leaves:  # the nearer half is searched first
                left = _squared_to_box(boxes[2 * box], x, y)
                nearer = 2 * box + (_squared_to_box(boxes[2 * box + 1], x, y) < left)
                stack[waiting], stack[waiting + 1] = nearer ^ 1, nearer
                waiting += 2
            else:
                row = box - leaves
                px, py = x - lines[row, 0], y - lines[row, 1]
                dx, dy = lines[row, 2] - lines[row, 0], lines[row, 3] - lines[row, 1]
                if not_its_own and ((px == 0 and py == 0) or (px == dx and py == dy)):
                    continue
                along = min(max((px * dx + py * dy) / (dx * dx + dy * dy), 0.0), 1.0)
                away = (px - along * dx) ** 2 + (py - along * dy) ** 2
                # In a tie a vertex wins, so a junction under a bridge stays on its own streets.
                if away < squared[point] or (away == squared[point] and along % 1 == 0):
                    found[point], share[point], squared[point] = row, along, away
    return found, share, np.sqrt(squared)


@kernel()
def has_cheaper_way(starts: Ints, ends: Ints, costs: Floats) -> Mask:
    """The edges that cost more than a path of two other edges."""
    beaten, edge_to = np.zeros(len(ends), np.bool_), np.full(len(starts) - 1, -1)
    for node in range(len(starts) - 1):
        for edge in range(starts[node], starts[node + 1]):
            edge_to[ends[edge]] = edge
        for first in range(starts[node], starts[node + 1]):
            for second in range(starts[ends[first]], starts[ends[first] + 1]):
                direct = edge_to[ends[second]]
                if direct >= starts[node] and costs[first] + costs[second] < costs[direct]:
                    beaten[direct] = True
    return beaten


@kernel()
def mark_above(starts: Ints, above: Ints, core: int, nodes: Ints) -> Mask:
    """The core, these nodes, and all that their edges lead up to."""
    marked = np.zeros(len(starts) - 1, np.bool_)
    marked[:core] = True
    for node in nodes:
        marked[node] = True
    for node in range(len(marked) - 1, core - 1, -1):
        if marked[node]:
            for edge in range(starts[node], starts[node + 1]):
                marked[above[edge]] = True
    return marked


@kernel(fastmath={"nnan", "nsz"})
def relax(values: Floats, rows: Ints, starts: Ints, above: Ints, costs: Floats, row: Ints) -> None:
    """For each of the nodes `rows` in turn, lower its values through its edges from above.

    `values` has a column for each source, and `row` says which row of it is a node's.
    """
    for node in rows:
        here = row[node]
        for edge in range(starts[node], starts[node + 1]):
            there, cost = row[above[edge]], costs[edge]
            for source in range(values.shape[1]):
                values[here, source] = min(values[here, source], values[there, source] + cost)


@kernel(fastmath={"nnan", "nsz"})
def through_either_end(values: Floats, rows: Ints, costs: Floats) -> Floats:
    """For each place, the lesser of two rows of `values`, each with its cost added."""
    out = np.empty((len(rows), values.shape[1]))
    for place in range(len(rows)):
        first, second = rows[place, 0], rows[place, 1]
        to_first, to_second = costs[place, 0], costs[place, 1]
        for k in range(values.shape[1]):
            out[place, k] = min(values[first, k] + to_first, values[second, k] + to_second)
    return out
