"""Cuts clouds into compact tiles with bounding boxes, so that a search can skip most of them."""

from typing import NamedTuple

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, jit

from .launch_triton import launch, program

TILE = 32
INFINITY = tl.constexpr(float("inf"))


class Tiles(NamedTuple):
    """T tiles a sample. Padding and non-finite points lie at infinity and have row -1."""

    points: Tensor  # (B, T, TILE, 4) x, y, z, and the bits of the int32 row where it stood in its cloud
    boxes: Tensor  # (B, 6, T) lowest and highest corner


def cut(cloud: Tensor, lengths: Tensor, sort: bool) -> Tiles:
    """Tile a contiguous (B, N, 3) cloud along a Morton curve, or without `sort` in the order it comes."""
    batch, size = cloud.shape[:2]
    lengths, order, count = lengths.contiguous(), None, cdiv(size, TILE)
    if sort:
        codes = cloud.new_empty(batch, size, dtype=torch.int32)
        launch(_morton_codes, batch, cloud, lengths, codes, size, block=2048, num_warps=8)
        order = codes.argsort(1)
    tiles = Tiles(cloud.new_empty(batch, count, TILE, 4), cloud.new_empty(batch, 6, count))
    launch(_pack, batch * count, cloud, lengths, order, *tiles, size, count, tile=TILE, num_warps=1)
    return tiles


@jit
def _read(cloud: tl.tensor, row: tl.tensor, length: tl.tensor) -> tuple:
    first = cloud + 3 * row.to(tl.int64)
    x = tl.load(first, row < length, other=INFINITY)
    y = tl.load(first + 1, row < length, other=INFINITY)
    z = tl.load(first + 2, row < length, other=INFINITY)
    return x, y, z, (tl.abs(x) < INFINITY) & (tl.abs(y) < INFINITY) & (tl.abs(z) < INFINITY)


@jit
def unpack(points: tl.tensor) -> tuple:
    """x, y, z and row of the packed points at these addresses."""
    return (
        tl.load(points),
        tl.load(points + 1),
        tl.load(points + 2),
        tl.load(points.to(tl.pointer_type(tl.int32)) + 3),
    )


@jit
def extent(values: tl.tensor, real: tl.tensor) -> tuple:
    """The lowest and highest real value."""
    return tl.min(tl.where(real, values, INFINITY), 0), tl.max(tl.where(real, values, -INFINITY), 0)


@jit
def _interleaved(share: tl.tensor) -> tl.tensor:
    """A share of 0…1 as ten bits, each followed by two zeros."""
    bits = tl.where((share > 0) & (share <= 1), share * 1023, 0.0).to(tl.int32)
    bits = (bits | bits << 16) & 0x030000FF
    bits = (bits | bits << 8) & 0x0300F00F
    bits = (bits | bits << 4) & 0x030C30C3
    return (bits | bits << 2) & 0x09249249


@jit
def _morton_codes(
    cloud: tl.tensor, lengths: tl.tensor, codes: tl.tensor, size: int, block: tl.constexpr
) -> None:
    cloud += program() * size * 3
    length = tl.load(lengths + program())
    low, high = INFINITY, -INFINITY
    for start in range(0, size, block):
        x, y, z, real = _read(cloud, start + tl.arange(0, block), length)
        low = tl.minimum(low, extent(tl.minimum(tl.minimum(x, y), z), real)[0])
        high = tl.maximum(high, extent(tl.maximum(tl.maximum(x, y), z), real)[1])
    scale = 1 / tl.maximum(high - low, 1e-30)
    for start in range(0, size, block):
        row = start + tl.arange(0, block)
        x, y, z, real = _read(cloud, row, length)
        code = (
            _interleaved((x - low) * scale) << 2
            | _interleaved((y - low) * scale) << 1
            | _interleaved((z - low) * scale)
        )
        tl.store(codes + program() * size + row, tl.where(real, code, 1 << 30), row < size)


@jit
def _pack(
    cloud: tl.tensor,
    lengths: tl.tensor,
    order: tl.tensor,
    points: tl.tensor,
    boxes: tl.tensor,
    size: int,
    count: int,
    tile: tl.constexpr,
) -> None:
    sample, number, lane = program() // count, program() % count, tl.arange(0, tile)
    row = number * tile + lane
    if order is not None:
        row = tl.load(order + sample * size + row, row < size, other=size)
    x, y, z, real = _read(cloud + sample * size * 3, row, tl.load(lengths + sample))
    points += (program() * tile + lane) * 4
    tl.store(points.to(tl.pointer_type(tl.int32)) + 3, tl.where(real, row, -1).to(tl.int32))
    for axis in tl.static_range(3):
        values = x if axis == 0 else y if axis == 1 else z
        tl.store(points + axis, tl.where(real, values, INFINITY))
        low, high = extent(values, real)
        tl.store(boxes + (sample * 6 + axis) * count + number, low)
        tl.store(boxes + (sample * 6 + axis + 3) * count + number, high)
