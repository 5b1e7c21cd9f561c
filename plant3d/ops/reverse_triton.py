"""Gridding reverse's kernel. A thread takes one cell; the backward pass recomputes it."""

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, jit

from .launch_triton import launch, program

BLOCK = 256


def reverse(grid: Tensor, cells: Tensor | None, least: float, points: Tensor, mask: Tensor) -> None:
    """Fill (B, K, 3) `points` and the (B, K) `mask`."""
    _start(grid, cells, least, points, mask.view(torch.uint8), None)


def reverse_backward(gradient: Tensor, grid: Tensor, cells: Tensor | None, least: float) -> Tensor:
    to_grid = grid.new_zeros(grid.shape)
    _start(grid, cells, least, gradient.contiguous(), None, to_grid)
    return to_grid


def _start(
    grid: Tensor,
    cells: Tensor | None,
    least: float,
    points: Tensor,
    mask: Tensor | None,
    to_grid: Tensor | None,
) -> None:
    batch, count = points.shape[:2]
    cells = None if cells is None else cells.contiguous()
    arguments = grid.contiguous(), cells, points, mask, to_grid, batch * count, count, least
    launch(_reverse, cdiv(batch * count, BLOCK), *arguments, side=grid.shape[1], block=BLOCK)


@jit
def _reverse(
    grid: tl.tensor,
    cells: tl.tensor,
    points: tl.tensor,
    mask: tl.tensor,
    to_grid: tl.tensor,
    total: int,
    count: int,
    least: float,
    side: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Writes `points` and `mask`; or, given `to_grid`, reads the points' gradient from `points`."""
    item = program() * block + tl.arange(0, block)
    inside = item < total
    cell = item % count if cells is None else tl.load(cells + item, inside, other=0)
    exists = inside & (cell >= 0) & (cell < (side - 1) * (side - 1) * (side - 1))
    number = cell.to(tl.int32)
    x, y, z = number // ((side - 1) * (side - 1)), number // (side - 1) % (side - 1), number % (side - 1)
    lowest = item // count * (side * side * side) + ((x * side + y) * side + z)

    weight = tl.zeros((block,), tl.float32)
    up_x, up_y, up_z = weight, weight, weight
    for corner in tl.static_range(8):
        value = tl.load(grid + lowest + _step(corner, side), exists, other=0.0)
        weight += value
        up_x += value * (corner // 4)
        up_y += value * (corner // 2 % 2)
        up_z += value * (corner % 2)
    occupied = exists & (weight >= least)
    weight = tl.where(occupied, weight, 1.0)
    up_x, up_y, up_z = up_x / weight, up_y / weight, up_z / weight

    if to_grid is None:
        tl.store(points + 3 * item, tl.where(occupied, (x + up_x) * (2 / side) - 1, 0.0), inside)
        tl.store(points + 3 * item + 1, tl.where(occupied, (y + up_y) * (2 / side) - 1, 0.0), inside)
        tl.store(points + 3 * item + 2, tl.where(occupied, (z + up_z) * (2 / side) - 1, 0.0), inside)
        tl.store(mask + item, occupied.to(tl.uint8), inside)
    else:
        to_x = tl.load(points + 3 * item, occupied, other=0.0)
        to_y = tl.load(points + 3 * item + 1, occupied, other=0.0)
        to_z = tl.load(points + 3 * item + 2, occupied, other=0.0)
        moved = (to_x != 0) | (to_y != 0) | (to_z != 0)
        for corner in tl.static_range(8):
            pull = to_x * (corner // 4 - up_x) + to_y * (corner // 2 % 2 - up_y) + to_z * (corner % 2 - up_z)
            tl.atomic_add(
                to_grid + lowest + _step(corner, side), pull * (2 / side) / weight, moved, sem="relaxed"
            )


@jit
def _step(corner: tl.constexpr, side: tl.constexpr) -> tl.tensor:
    return (corner // 4 * side + corner // 2 % 2) * side + corner % 2
