"""Gridding, which spreads points over the vertices of a grid, and the loss built on it."""

import torch
from torch import Tensor

from .batches import as_clouds, as_lengths, length_mask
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
    vertices, weights = _corner_weights(points, lengths, scale)
    grid = _add_up(vertices, weights, scale)
    if average:
        grid = grid / _add_up(vertices, (weights > 0).to(weights.dtype), scale).clamp_min(1)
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
        as_lengths(predicted_lengths, predicted),
        as_lengths(target_lengths, target),
    )
    ratio = target_lengths.to(target.dtype) / predicted_lengths.clamp_min(1)

    # |d| = sign(d) d, and d is a sum of corner weights: so only the vertices that points touch are read.
    vertices, weights = _corner_weights(predicted, predicted_lengths, scale)
    target_vertices, target_weights = _corner_weights(target, target_lengths, scale)
    weights = weights * ratio[:, None]
    difference = _add_up(vertices, weights.detach(), scale).scatter_add_(
        1, target_vertices, -target_weights.detach()
    )
    total = (difference.gather(1, vertices).sign() * weights).sum()
    total = total - (difference.gather(1, target_vertices).sign() * target_weights).sum()
    return total.abs() / difference.numel()


def _check_scale(scale: int) -> None:
    if not 2 <= scale <= 1024:
        raise ValueError(f"scale must be between 2 and 1024 vertices a side, not {scale}")


def _corner_weights(points: Tensor, lengths: Tensor, scale: int) -> tuple[Tensor, Tensor]:
    """Flat vertex indices and trilinear weights, both (B, 8 N)."""
    vertices, on_grid, within = locate(points, scale)
    x, y, z = per_corner(torch.stack([1 - within, within], dim=2))
    counted = on_grid & length_mask(lengths, points.shape[1])[:, None]
    return vertices.flatten(1), ((x * y * z).flatten(1, 3) * counted).flatten(1)


def _add_up(vertices: Tensor, weights: Tensor, scale: int) -> Tensor:
    return weights.new_zeros(weights.shape[0], scale**3).scatter_add_(1, vertices, weights)
