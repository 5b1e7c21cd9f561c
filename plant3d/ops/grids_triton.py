"""Gridding's kernels. A program takes a block of points and their eight corners."""

import triton.language as tl
from torch import Tensor
from triton import cdiv, jit

from .cells_triton import corner_of
from .launch_triton import launch, program

BLOCK = 64


def spread(points: Tensor, lengths: Tensor, scale: int, count: bool) -> Tensor:
    """(B, S³) sums of weights, or with `count` the number of points that reach each vertex."""
    grid = points.new_zeros(len(points), scale**3)
    _start(_spread, points, lengths, scale, grid, count)
    return grid


def spread_backward(gradient: Tensor, points: Tensor, lengths: Tensor, scale: int) -> Tensor:
    to_points = points.new_empty(points.shape)
    _start(_spread_backward, points, lengths, scale, gradient.contiguous(), to_points)
    return to_points


def _start(kernel: object, points: Tensor, lengths: Tensor, scale: int, *rest: object) -> None:
    batch, size = points.shape[:2]
    arguments = points.contiguous(), lengths.contiguous(), batch * size, size, *rest
    launch(kernel, cdiv(batch * size, BLOCK), *arguments, side=scale, block=BLOCK)


@jit
def _corners(
    points: tl.tensor, lengths: tl.tensor, total: int, size: int, side: tl.constexpr, block: tl.constexpr
) -> tuple:
    point = program() * block + tl.arange(0, block)[:, None]
    real = point % size < tl.load(lengths + point // size, point < total, other=0)
    vertex, counted, x, y, z = corner_of(points, point, tl.arange(0, 8)[None, :], real, side)
    return point // size * (side * side * side) + vertex, counted, x, y, z


@jit
def _spread(
    points: tl.tensor,
    lengths: tl.tensor,
    total: int,
    size: int,
    grid: tl.tensor,
    count: tl.constexpr,
    side: tl.constexpr,
    block: tl.constexpr,
) -> None:
    vertex, counted, x, y, z = _corners(points, lengths, total, size, side, block)
    weight = x * y * z
    if count:
        weight = tl.where(weight > 0, 1.0, 0.0)
    tl.atomic_add(grid + vertex, weight, counted, sem="relaxed")


@jit
def _spread_backward(
    points: tl.tensor,
    lengths: tl.tensor,
    total: int,
    size: int,
    gradient: tl.tensor,
    to_points: tl.tensor,
    side: tl.constexpr,
    block: tl.constexpr,
) -> None:
    vertex, counted, x, y, z = _corners(points, lengths, total, size, side, block)
    incoming = tl.load(gradient + vertex, counted, other=0.0) * (side / 2)
    point, corner = program() * block + tl.arange(0, block), tl.arange(0, 8)[None, :]
    tl.store(
        to_points + 3 * point,
        tl.sum(tl.where(corner & 4 != 0, incoming, -incoming) * y * z, 1),
        point < total,
    )
    tl.store(
        to_points + 3 * point + 1,
        tl.sum(tl.where(corner & 2 != 0, incoming, -incoming) * x * z, 1),
        point < total,
    )
    tl.store(
        to_points + 3 * point + 2,
        tl.sum(tl.where(corner & 1 != 0, incoming, -incoming) * x * y, 1),
        point < total,
    )
