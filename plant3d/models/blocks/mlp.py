"""MLPs applied to every point alike."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn


class PointBatchNorm(nn.BatchNorm1d):
    """Batch normalisation of (..., C) over all the leading axes."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, -2)).view_as(features)


def point_mlp(
    *widths: int,
    batch_norm: bool = False,
    activate_last: bool = False,
    activation: Callable[[], nn.Module] = nn.ReLU,
) -> nn.Sequential:
    """Layers from (..., widths[0]) to (..., widths[-1]); the last is linear unless `activate_last`."""
    layers = nn.Sequential()
    for depth, (before, after) in enumerate(pairwise(widths), start=1):
        layers.append(nn.Linear(before, after))
        if activate_last or depth < len(widths) - 1:
            if batch_norm:
                layers.append(PointBatchNorm(after))
            layers.append(activation())
    return layers


class ResidualMLP(nn.Module):
    """Two layers beside a linear shortcut: (..., channels) to (..., out_channels)."""

    def __init__(self, channels: int, hidden: int, out_channels: int) -> None:
        super().__init__()
        self.mlp = point_mlp(channels, hidden, out_channels)
        self.shortcut = nn.Linear(channels, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.mlp(features) + self.shortcut(features)


def max_pool(features: Tensor) -> Tensor:
    """Each channel's largest value in a set: (..., N, C) to (..., C)."""
    # Unlike amax, max keeps only indices for the backward pass.
    return features.max(dim=-2).values


def append_global(features: Tensor, vector: Tensor) -> Tensor:
    """Gives every point its cloud's vector: (B, N, C) and (B, G) to (B, N, C + G)."""
    return torch.cat([features, vector[:, None].expand(-1, features.shape[1], -1)], dim=-1)
