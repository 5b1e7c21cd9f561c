"""Cubic feature sampling's kernel. A program copies whole channel rows for a block of corners."""

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, jit, next_power_of_2

from .cells_triton import corner_of
from .launch_triton import launch, program

ELEMENTS = 2048


def sample(points: Tensor, features: Tensor) -> Tensor:
    """(B, N, 3) and channels-last (B, S, S, S, C) to (B, N, 8 C)."""
    sampled = features.new_empty(*points.shape[:2], 8 * features.shape[4])
    _start(points, features.contiguous(), sampled, backward=False)
    return sampled


def sample_backward(gradient: Tensor, points: Tensor, side: int) -> Tensor:
    # Thousands of points can share a vertex, which is too many to add up in half precision.
    to_features = gradient.new_zeros(
        len(points), side, side, side, gradient.shape[2] // 8, dtype=torch.float32
    )
    _start(points, to_features, gradient.contiguous(), backward=True)
    return to_features.to(gradient.dtype)


def _start(points: Tensor, features: Tensor, sampled: Tensor, backward: bool) -> None:
    (batch, size, _), (side, channels) = points.shape, features.shape[3:]
    width = min(max(next_power_of_2(channels), 8), 128)
    block = ELEMENTS // width
    arguments = points.contiguous(), features, sampled, batch * size, size, channels
    launch(_copy, cdiv(8 * batch * size, block), *arguments, backward, side=side, block=block, width=width)


@jit
def _copy(
    points: tl.tensor,
    features: tl.tensor,
    sampled: tl.tensor,
    total: int,
    size: int,
    channels: tl.constexpr,
    backward: tl.constexpr,
    side: tl.constexpr,
    block: tl.constexpr,
    width: tl.constexpr,
) -> None:
    row = program() * block + tl.arange(0, block)[:, None]
    point = row // 8
    vertex, on_grid, _, _, _ = corner_of(points, point, (row % 8).to(tl.int32), point < total, side)
    source = features + (point // size * (side * side * side) + vertex) * channels
    for first in range(0, channels, width):
        channel = first + tl.arange(0, width)[None, :]
        counted = on_grid & (channel < channels)
        if backward:
            incoming = tl.load(sampled + row * channels + channel, counted, other=0.0)
            tl.atomic_add(source + channel, incoming.to(tl.float32), counted, sem="relaxed")
        else:
            values = tl.load(source + channel, counted, other=0.0)
            tl.store(sampled + row * channels + channel, values, (point < total) & (channel < channels))
