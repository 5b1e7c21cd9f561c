"""Cubic feature sampling, which reads a feature map at the corners around each point."""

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

    vertices, on_grid, _ = locate(points, side)
    vertices = vertices + torch.arange(batch, device=points.device)[:, None, None] * side**3
    corners = rows.flatten(0, 3).index_select(0, vertices.mT.flatten())
    return corners.where(on_grid.mT.reshape(-1, 1), 0).view(batch, points.shape[1], 8 * channels)
