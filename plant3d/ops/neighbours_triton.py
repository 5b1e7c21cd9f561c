"""Exact nearest neighbours on a GPU: a warp takes a tile of queries and visits the nearest tiles first.

Queries lie along the last axis of every block, one a thread, so reductions over candidates need no
communication. Distances come from coordinate differences, never from `tl.dot`, which would round to TF32.
"""

import triton.language as tl
from torch import Tensor
from triton import cdiv, jit, next_power_of_2

from .launch_triton import launch, program
from .tiles_triton import INFINITY, TILE, Tiles, extent, unpack

# Tiles whose boxes a warp ranks at once.
GROUP = 256
NO_ROW = tl.constexpr(2**31 - 1)


def search(queries: Tiles, tiles: Tiles, distances: Tensor, indices: Tensor) -> None:
    """Fill the real queries' rows of (B, N, k) `distances` and `indices`."""
    (batch, size, k), query_count, count = distances.shape, queries.points.shape[1], tiles.points.shape[1]
    arguments = queries.points, *tiles, distances, indices, size, query_count, count, k
    launch(
        _search,
        batch * query_count,
        *arguments,
        slots=next_power_of_2(k),
        tile=TILE,
        group=GROUP,
        num_warps=1,
    )


def search_backward(
    gradient: Tensor, query: Tensor, points: Tensor, distances: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor]:
    to_query, to_points = query.new_zeros(query.shape), points.new_zeros(points.shape)
    inputs = (tensor.contiguous() for tensor in (gradient, query, points, distances, indices))
    sizes = indices.numel(), query.shape[1], points.shape[1], indices.shape[2]
    launch(_search_backward, cdiv(indices.numel(), 64), *inputs, to_query, to_points, *sizes, block=64)
    return to_query, to_points


@jit
def _box_gap(box: tl.tensor, count: int, inside: tl.tensor, lows: tl.tuple, highs: tl.tuple) -> tl.tensor:
    """The squared distance from stored boxes to the box between `lows` and `highs`."""
    total = 0.0
    for axis in tl.static_range(3):
        low = tl.load(box + axis * count, inside, other=INFINITY)
        high = tl.load(box + (axis + 3) * count, inside, other=-INFINITY)
        gap = tl.maximum(tl.maximum(low - highs[axis], lows[axis] - high), 0.0)
        total += gap * gap
    return total


@jit
def _first(distances: tl.tensor, rows: tl.tensor) -> tuple:
    """Each query's least distance, and the lowest row that has it."""
    least = tl.min(distances, 0)
    return least, tl.min(tl.where(distances == least[None, :], rows, NO_ROW), 0)


@jit
def _closer(distance: tl.tensor, row: tl.tensor, limit: tl.tensor, limit_row: tl.tensor) -> tl.tensor:
    return (distance < limit) | ((distance == limit) & (row < limit_row))


@jit
def _anywhere(mask: tl.tensor) -> tl.tensor:
    return tl.max(mask.to(tl.int32), 0) > 0


@jit
def _merge(
    table: tl.tensor,
    rows: tl.tensor,
    best: tl.tensor,
    best_rows: tl.tensor,
    limit: tl.tensor,
    limit_row: tl.tensor,
) -> tuple:
    """Swap a tile's candidates for the worst of each query's unsorted best, while any is closer."""
    distance, row = _first(table, rows)
    closer = _closer(distance, row, limit, limit_row)
    if best.shape[0] == 1:
        limit, limit_row = tl.where(closer, distance, limit), tl.where(closer, row, limit_row)
        best, best_rows = limit[None, :], limit_row[None, :]
    else:
        while _anywhere(closer):
            worst = closer[None, :] & (best_rows == limit_row[None, :])
            best, best_rows = (
                tl.where(worst, distance[None, :], best),
                tl.where(worst, row[None, :], best_rows),
            )
            limit = tl.max(best, 0)
            limit_row = tl.max(tl.where(best == limit[None, :], best_rows, -NO_ROW), 0)
            table = tl.where(rows == row[None, :], INFINITY, table)
            distance, row = _first(table, rows)
            closer = _closer(distance, row, limit, limit_row)
    return best, best_rows, limit, limit_row


@jit(do_not_specialize=["size", "query_count", "count", "k"])
def _search(
    queries: tl.tensor,
    points: tl.tensor,
    boxes: tl.tensor,
    distances: tl.tensor,
    indices: tl.tensor,
    size: int,
    query_count: int,
    count: int,
    k: int,
    slots: tl.constexpr,
    tile: tl.constexpr,
    group: tl.constexpr,
) -> None:
    sample, lane = program() // query_count, tl.arange(0, tile)
    x, y, z, query_row = unpack(queries + (program() * tile + lane) * 4)
    real = query_row >= 0
    x, y, z = tl.where(real, x, 0.0), tl.where(real, y, 0.0), tl.where(real, z, 0.0)
    x_low, x_high = extent(x, real)
    y_low, y_high = extent(y, real)
    z_low, z_high = extent(z, real)
    boxes += sample * 6 * count

    # Free slots have distinct negative rows. Unused slots and queries hold -1, which nothing can beat.
    slot = tl.arange(0, slots)[:, None]
    best = tl.where((slot < k) & real[None, :], INFINITY, -1.0)
    best_rows = tl.broadcast_to(-1 - slot, (slots, tile))
    limit, limit_row = tl.where(real, INFINITY, -1.0), tl.full((tile,), -1, tl.int32)
    for start in range(0, count, group):
        number = start + tl.arange(0, group)
        gaps = _box_gap(
            boxes + number, count, number < count, (x_low, y_low, z_low), (x_high, y_high, z_high)
        )
        gap = tl.min(gaps, 0)
        while (gap < INFINITY) & (gap <= tl.max(limit, 0)):
            nearest = tl.min(tl.where(gaps == gap, number, NO_ROW), 0)
            if _anywhere(_box_gap(boxes + nearest, count, nearest < count, (x, y, z), (x, y, z)) <= limit):
                # Loaded in one dimension: a 2D load would make Triton spread the candidates over the threads.
                xs, ys, zs, rows = unpack(points + ((sample * count + nearest) * tile + lane) * 4)
                dx, dy, dz = x[None, :] - xs[:, None], y[None, :] - ys[:, None], z[None, :] - zs[:, None]
                best, best_rows, limit, limit_row = _merge(
                    dx * dx + dy * dy + dz * dz, rows[:, None], best, best_rows, limit, limit_row
                )
            gaps = tl.where(number == nearest, INFINITY, gaps)
            gap = tl.min(gaps, 0)

    best = tl.where(best < 0, INFINITY, best)
    for rank in range(k):
        distance, row = _first(best, best_rows)
        place = (sample * size + query_row) * k + rank
        tl.store(distances + place, distance, real)
        tl.store(indices + place, tl.where(distance < INFINITY, row, 0), real)
        best = tl.where(best_rows == row[None, :], INFINITY, best)


@jit
def _search_backward(
    gradient: tl.tensor,
    query: tl.tensor,
    points: tl.tensor,
    distances: tl.tensor,
    indices: tl.tensor,
    to_query: tl.tensor,
    to_points: tl.tensor,
    total: int,
    size: int,
    point_count: int,
    k: tl.constexpr,
    block: tl.constexpr,
) -> None:
    pair, axis = program() * block + tl.arange(0, block)[:, None], tl.arange(0, 4)[None, :]
    distance = tl.load(distances + pair, pair < total, other=0.0)
    counted = (distance > 0) & (distance < INFINITY) & (axis < 3)
    source = pair // k * 3 + axis
    target = (pair // k // size * point_count + tl.load(indices + pair, pair < total, other=0)) * 3 + axis
    offset = tl.load(query + source, counted, other=0.0) - tl.load(points + target, counted, other=0.0)
    pull = offset * (2 * tl.load(gradient + pair, pair < total, other=0.0))
    tl.atomic_add(to_query + source, pull, counted, sem="relaxed")
    tl.atomic_add(to_points + target, -pull, counted, sem="relaxed")
