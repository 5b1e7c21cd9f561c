"""Gridding, which spreads points over the vertices of a grid, and the loss built on it."""

from typing import Any

import torch
from torch import Tensor

from .batches import as_clouds, as_lengths, length_mask, nonempty_lengths
from .cells import locate, per_corner
from .dispatch import operator, use_triton


def gridding(points: Tensor, scale: int, lengths: Tensor | None = None, average: bool = False) -> Tensor:
    """Give each point's trilinear weights to the eight corners of its cell (the corn paper's Eqs. 1 and 2).

    Args:
        points: (B, N, 3). The grid covers -1 to 1 - 2/scale; weight that falls off it is dropped, and so
            are non-finite points.
        scale: Vertices along each side, S.
        lengths: (B,) real points in each sample.
        average: Divide each vertex by the number of points that reach it, as Eq. 1 does. GRNet only sums.

    Returns:
        (B, S, S, S), indexed x, y, z, differentiable in the points.
    """
    (points,) = as_clouds(points=points)
    _check_scale(scale)
    lengths = as_lengths(lengths, points)
    spread = _gridding if use_triton(points) else _gridding_torch
    grid = spread(points, lengths, scale, False)
    if average:
        grid = grid / spread(points.detach(), lengths, scale, True).clamp_min(1)
    return grid.view(-1, scale, scale, scale)


def gridding_loss(
    predicted: Tensor,
    target: Tensor,
    scale: int = 128,
    predicted_lengths: Tensor | None = None,
    target_lengths: Tensor | None = None,
) -> Tensor:
    """The corn paper's Eq. 8: the mean absolute difference between two clouds' grids, over the batch too.

    The grids are sums, as in `gridding`. The predicted one is multiplied by the ratio of the point counts,
    so that a sparser cloud of the right shape can score zero.

    Args:
        predicted: (B, N, 3), within -1…1.
        target: (B, M, 3).
        scale: Vertices along each side of the grids.
        predicted_lengths: (B,) real points in each predicted sample.
        target_lengths: (B,) real points in each target.
    """
    predicted, target = as_clouds(predicted=predicted, target=target)
    _check_scale(scale)
    predicted_lengths, target_lengths = (
        nonempty_lengths(predicted_lengths, predicted),
        nonempty_lengths(target_lengths, target),
    )
    ratio = target_lengths.to(target.dtype) / predicted_lengths.clamp_min(1)

    vertices, weights = _corner_weights(predicted, predicted_lengths, scale)
    target_vertices, target_weights = _corner_weights(target, target_lengths, scale)
    vertices = torch.cat([vertices, target_vertices], dim=1)
    weights = torch.cat([weights * ratio[:, None], -target_weights], dim=1)

    # |d| = sign(d) d, and d is a sum of corner weights: so only the vertices that points touch are read.
    return (_signs_of_sums(vertices, weights.detach(), scale) * weights).sum().abs() / (
        len(target) * scale**3
    )


def _signs_of_sums(vertices: Tensor, weights: Tensor, scale: int) -> Tensor:
    """For each of (B, K) weights, the sign of the sum at its vertex."""
    # A CPU reuses one grid for every sample, since clearing fresh memory would take most of its time.
    step = 1 if weights.device.type == "cpu" else len(weights)
    grid, signs = weights.new_zeros(step, scale**3), []
    for where, what in zip(vertices.split(step), weights.split(step), strict=True):
        signs.append(grid.scatter_add_(1, where, what).gather(1, where).sign())
        grid.scatter_(1, where, 0)
    return torch.cat(signs)


def _check_scale(scale: int) -> None:
    if not 2 <= scale <= 1024:
        raise ValueError(f"scale must be between 2 and 1024 vertices a side, not {scale}")


def _corner_weights(points: Tensor, lengths: Tensor, scale: int) -> tuple[Tensor, Tensor]:
    """Flat vertex indices and trilinear weights, both (B, 8 N)."""
    vertices, on_grid, within = locate(points, scale)
    x, y, z = per_corner(torch.stack([1 - within, within], dim=2))
    counted = on_grid & length_mask(lengths, points.shape[1])[:, None]
    return vertices.flatten(1), ((x * y * z).flatten(1, 3) * counted).flatten(1)


def _gridding_torch(points: Tensor, lengths: Tensor, scale: int, count: bool) -> Tensor:
    """(B, S³) sums of weights, or with `count` the number of points that reach each vertex."""
    vertices, weights = _corner_weights(points, lengths, scale)
    weights = (weights > 0).to(weights.dtype) if count else weights
    return weights.new_zeros(len(weights), scale**3).scatter_add_(1, vertices, weights)


@operator(lambda points, lengths, scale, count: points.new_empty(points.shape[0], scale**3))
def _gridding(points: Tensor, lengths: Tensor, scale: int, count: bool) -> Tensor:
    from . import grids_triton

    return grids_triton.spread(points, lengths, scale, count)


@operator(lambda gradient, points, lengths, scale: points.new_empty(points.shape))
def _gridding_backward(gradient: Tensor, points: Tensor, lengths: Tensor, scale: int) -> Tensor:
    from . import grids_triton

    return grids_triton.spread_backward(gradient, points, lengths, scale)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.scale = inputs[2]


def _gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return _gridding_backward(gradient, *ctx.saved_tensors, ctx.scale), None, None, None


torch.library.register_autograd(_gridding, _gradients, setup_context=_save)
