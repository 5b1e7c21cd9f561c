"""Exact nearest neighbours on the CPU: a k-d tree, searched by sixteen nearby queries at once.

Both clouds are put in trees. Each leaf of the queries' tree walks the other tree as one SIMD packet, which
shares the cost of the walk and keeps it cheap even when the clouds are far apart.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .lanes import WIDTH, bits, compiled, load, spread, squared_length, store, where

# Below this depth nodes are halved by count, which bounds the stack whatever the coordinates.
_DEEPEST_SPLIT = 64
_STACK = 2 * _DEEPEST_SPLIT
_START, _STOP, _CHILD, _DEPTH = range(4)


class Tree(NamedTuple):
    """The finite points of a cloud, in leaf order. A node's children are `child` and `child + 1`."""

    points: np.ndarray  # (N, 3)
    rows: np.ndarray  # (N,) where each point stood in the cloud
    nodes: np.ndarray  # (nodes, 4) start, stop, child (0 for a leaf), depth
    boxes: np.ndarray  # (nodes, 6) lowest and highest corner
    first_rows: np.ndarray  # (nodes,) the lowest row in each node, which prunes ties


def build(cloud: np.ndarray) -> Tree:
    """The tree of a contiguous (N, 3) cloud."""
    size, most = len(cloud), 2 * len(cloud) + 1
    tree = Tree(
        np.empty_like(cloud),
        np.empty(size, np.int32),
        np.empty((most, 4), np.int32),
        np.empty((most, 6), cloud.dtype),
        np.empty(most, np.int32),
    )
    used = _split(cloud, *tree, np.empty(size, np.int32))
    return tree._replace(nodes=tree.nodes[:used])


def search(queries: Tree, tree: Tree, distances: np.ndarray, indices: np.ndarray) -> None:
    """Fill the queries' rows of (N, k) `distances` and `indices`, nearest first, ties to the lowest index."""
    if len(queries.nodes) and len(tree.nodes):
        packet, lists = np.empty((3, WIDTH), distances.dtype), (distances.shape[1], WIDTH)
        scratch = (
            packet,
            np.empty(lists, distances.dtype),
            np.empty(lists, np.int32),
            np.empty(_STACK, np.int32),
        )
        _search(*queries[:3], *tree, distances, indices, *scratch)


@compiled
def _split(cloud: Any, points: Any, rows: Any, nodes: Any, boxes: Any, first_rows: Any, spare: Any) -> int:
    size = 0
    for row in range(len(cloud)):
        rows[size] = row
        size += (abs(cloud[row, 0]) < np.inf) & (abs(cloud[row, 1]) < np.inf) & (abs(cloud[row, 2]) < np.inf)
    nodes[0, _START], nodes[0, _STOP], nodes[0, _DEPTH] = 0, size, 0
    node, used = 0, 1 if size else 0
    while node < used:
        start, stop, depth = nodes[node, _START], nodes[node, _STOP], nodes[node, _DEPTH]
        first_rows[node] = rows[start]  # partitions are stable, so rows ascend within a node
        axis = _bound(cloud, rows, start, stop, boxes, node)
        if stop - start <= WIDTH:
            nodes[node, _CHILD] = 0
            for i in range(start, stop):
                for axis in range(3):
                    points[i, axis] = cloud[rows[i], axis]
        else:
            middle = start
            if depth < _DEEPEST_SPLIT:
                plane = boxes[node, axis] / 2 + boxes[node, axis + 3] / 2
                middle = _partition(cloud, rows, spare, start, stop, axis, plane)
            if not start < middle < stop:
                middle = (start + stop) // 2
            nodes[node, _CHILD] = used
            nodes[used, _START], nodes[used, _STOP] = start, middle
            nodes[used + 1, _START], nodes[used + 1, _STOP] = middle, stop
            nodes[used, _DEPTH] = nodes[used + 1, _DEPTH] = depth + 1
            used += 2
        node += 1
    return used


@compiled
def _bound(cloud: Any, rows: Any, start: int, stop: int, boxes: Any, node: int) -> int:
    """Store the node's tight box and return its longest axis."""
    x0 = x1 = cloud[rows[start], 0]
    y0 = y1 = cloud[rows[start], 1]
    z0 = z1 = cloud[rows[start], 2]
    for i in range(start, stop):
        row = np.uint32(rows[np.uint32(i)])  # unsigned indices spare Numba's wrap-around test
        x, y, z = cloud[row, 0], cloud[row, 1], cloud[row, 2]
        x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
        x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
    boxes[node, 0], boxes[node, 1], boxes[node, 2] = x0, y0, z0
    boxes[node, 3], boxes[node, 4], boxes[node, 5] = x1, y1, z1
    if x1 - x0 >= y1 - y0 and x1 - x0 >= z1 - z0:
        return 0
    return 1 if y1 - y0 >= z1 - z0 else 2


@compiled
def _partition(cloud: Any, rows: Any, spare: Any, start: int, stop: int, axis: int, plane: float) -> int:
    """Move the rows below the plane to the front, stably and without branches; return where they end."""
    below, above = start, 0
    for i in range(start, stop):
        row = rows[np.uint32(i)]
        low = cloud[np.uint32(row), np.uint32(axis)] < plane
        rows[np.uint32(below)] = spare[np.uint32(above)] = row
        below += low
        above += 1 - low
    for i in range(above):
        rows[np.uint32(below + i)] = spare[i]
    return below


@compiled
def _closer(distance: Any, row: Any, limit: Any, limit_row: Any) -> Any:
    return (distance < limit) | ((distance == limit) & (row < limit_row))


@compiled
def _gap(position: Any, low: float, high: float) -> Any:
    inside = where(position < spread(low), spread(low), position)
    return position - where(spread(high) < inside, spread(high), inside)


@compiled
def _box_distance(x: Any, y: Any, z: Any, boxes: Any, node: int) -> Any:
    return squared_length(
        _gap(x, boxes[node, 0], boxes[node, 3]),
        _gap(y, boxes[node, 1], boxes[node, 4]),
        _gap(z, boxes[node, 2], boxes[node, 5]),
    )


@compiled
def _search(
    queries: Any,
    query_rows: Any,
    query_nodes: Any,
    points: Any,
    rows: Any,
    nodes: Any,
    boxes: Any,
    first_rows: Any,
    distances: Any,
    indices: Any,
    packet: Any,
    found: Any,
    found_rows: Any,
    stack: Any,
) -> None:
    # The packet's rows are x, y and z. Each lane's column of `found` is its sorted list of neighbours so far.
    k = distances.shape[1]
    last = (k - 1) * WIDTH
    for leaf in range(len(query_nodes)):
        if query_nodes[leaf, _CHILD]:
            continue
        first, count = query_nodes[leaf, _START], query_nodes[leaf, _STOP] - query_nodes[leaf, _START]
        for lane in range(WIDTH):
            for axis in range(3):
                packet[axis, lane] = queries[first + lane % count, axis]
        found[:], found_rows[:] = np.inf, 0
        x, y, z = load(packet, 0), load(packet, WIDTH), load(packet, 2 * WIDTH)
        limit, limit_row = load(found, last), load(found_rows, last)

        stack[0], top = 0, 1
        while top:
            top -= 1
            node = np.uint32(stack[top])
            if not bits(
                _closer(_box_distance(x, y, z, boxes, node), spread(first_rows[node]), limit, limit_row)
            ):
                continue
            child = nodes[node, _CHILD]
            if child:
                left, right = _box_distance(x, y, z, boxes, child), _box_distance(x, y, z, boxes, child + 1)
                right_first = bits(right < left) & 1
                stack[top], stack[top + 1] = child + 1 - right_first, child + right_first
                top += 2
                continue
            for signed in range(nodes[node, _START], nodes[node, _STOP]):
                i = np.uint32(signed)
                row = rows[i]
                distance = squared_length(
                    x - spread(points[i, 0]), y - spread(points[i, 1]), z - spread(points[i, 2])
                )
                closer = _closer(distance, spread(row), limit, limit_row)
                if k == 1:
                    limit, limit_row = where(closer, distance, limit), where(closer, spread(row), limit_row)
                elif bits(closer):
                    _insert(found, found_rows, last, closer, distance, spread(row))
                    limit, limit_row = load(found, last), load(found_rows, last)

        store(found, last, limit)
        store(found_rows, last, limit_row)
        for lane in range(count):
            query = np.uint32(query_rows[first + lane])
            for slot in range(k):
                distances[query, slot], indices[query, slot] = found[slot, lane], found_rows[slot, lane]


@partial(compiled, inline="always")
def _insert(found: Any, found_rows: Any, slot: int, waiting: Any, distance: Any, row: Any) -> None:
    """Put a neighbour in its place in the lists of the lanes that are `waiting`, dropping their last, at `slot`."""
    here, here_row = load(found, slot), load(found_rows, slot)
    while slot and bits(waiting):
        before, before_row = load(found, slot - WIDTH), load(found_rows, slot - WIDTH)
        passes = _closer(distance, row, before, before_row)
        store(found, slot, where(passes, before, where(waiting, distance, here)))
        store(found_rows, slot, where(passes, before_row, where(waiting, row, here_row)))
        slot, waiting, here, here_row = slot - WIDTH, passes, before, before_row
    store(found, slot, where(waiting, distance, here))
    store(found_rows, slot, where(waiting, row, here_row))
