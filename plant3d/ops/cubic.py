"""Cubic feature sampling, which reads a feature map at the corners around each point."""

from typing import Any

import torch
from torch import Tensor

from .batches import as_clouds, check_same_batch
from .cells import locate
from .dispatch import operator, use_triton


def cubic_feature_sampling(points: Tensor, features: Tensor) -> Tensor:
    """Concatenate the features at the eight corners of each point's cell (the corn paper's Eq. 4).

    Args:
        points: (B, N, 3), on a grid laid out as by `gridding`. Corners off the grid give zeros.
        features: (B, C, S, S, S). Channels-last memory is read without a copy.

    Returns:
        (B, N, 8 C) in the features' type, corner after corner. Gradients reach the features only.
    """
    (points,) = as_clouds(points=points.detach())
    if features.ndim != 5 or not features.shape[2] == features.shape[3] == features.shape[4] >= 1:
        raise ValueError(
            f"features must have shape (batch, channels, side, side, side), not {tuple(features.shape)}"
        )
    check_same_batch("features", features, points)
    batch, channels, side = features.shape[:3]
    rows = features.permute(0, 2, 3, 4, 1)
    if use_triton(points, features):
        return _cubic_feature_sampling(points, rows)

    vertices, on_grid, _ = locate(points, side)
    vertices = vertices + torch.arange(batch, device=points.device)[:, None, None] * side**3
    # Widened so that the gradients of the many points around one vertex add up in float32.
    rows = rows.flatten(0, 3).to(torch.promote_types(rows.dtype, torch.float32))
    corners = rows.index_select(0, vertices.mT.flatten()).to(features.dtype)
    return corners.masked_fill_(~on_grid.mT.reshape(-1, 1), 0).view(batch, points.shape[1], 8 * channels)


@operator(lambda points, rows: rows.new_empty(*points.shape[:2], 8 * rows.shape[4]))
def _cubic_feature_sampling(points: Tensor, rows: Tensor) -> Tensor:
    from . import cubic_triton

    return cubic_triton.sample(points, rows)


@operator(
    lambda gradient, points, side: gradient.new_empty(
        points.shape[0], side, side, side, gradient.shape[2] // 8
    )
)
def _cubic_feature_sampling_backward(gradient: Tensor, points: Tensor, side: int) -> Tensor:
    from . import cubic_triton

    return cubic_triton.sample_backward(gradient, points, side)


def _save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.side = inputs[1].shape[1]


def _gradients(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
    return None, _cubic_feature_sampling_backward(gradient, *ctx.saved_tensors, ctx.side)


torch.library.register_autograd(_cubic_feature_sampling, _gradients, setup_context=_save)
