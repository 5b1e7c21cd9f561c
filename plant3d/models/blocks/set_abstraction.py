"""The levels of a PointNet++: down to fewer points, down to one vector, and back up."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from plant3d.models.blocks.mlp import max_pool, point_mlp
from plant3d.models.blocks.neighbourhoods import (
    interpolate_features,
    neighbour_indices,
    relative_to,
    spread_subset,
)
from plant3d.ops import gather_points


class GlobalAbstraction(nn.Module):
    """Pools a set of points with `channels` features into one vector, through an MLP of `widths`."""

    def __init__(
        self, channels: int, widths: Sequence[int], *, batch_norm: bool = True, activate_last: bool = True
    ) -> None:
        super().__init__()
        self.mlp = point_mlp(3 + channels, *widths, batch_norm=batch_norm, activate_last=activate_last)

    def forward(self, points: Tensor, features: Tensor) -> Tensor:
        """(..., N, 3) and (..., N, channels) to (..., widths[-1])."""
        return max_pool(self.mlp(torch.cat([points, features], dim=-1)))


class SetAbstraction(nn.Module):
    """Pools the `neighbours` nearest points, within `radius` if given, round `centres` farthest points."""

    def __init__(
        self,
        channels: int,
        widths: Sequence[int],
        *,
        centres: int,
        neighbours: int,
        radius: float | None = None,
        batch_norm: bool = True,
        activate_last: bool = True,
    ) -> None:
        super().__init__()
        self.centres, self.neighbours, self.radius = centres, neighbours, radius
        self.pool = GlobalAbstraction(channels, widths, batch_norm=batch_norm, activate_last=activate_last)

    def forward(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, 3) and (B, N, channels) to (B, centres, 3) and (B, centres, widths[-1])."""
        centres = spread_subset(points, self.centres)
        indices = neighbour_indices(centres, points, self.neighbours, self.radius)
        return centres, self.pool(relative_to(centres, points, indices), gather_points(features, indices))


class FeaturePropagation(nn.Module):
    """Carries a coarse level's features to a finer level and mixes them with that level's own."""

    def __init__(self, channels: int, coarse_channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.mlp = point_mlp(channels + coarse_channels, *widths, batch_norm=True, activate_last=True)

    def forward(self, points: Tensor, features: Tensor, coarse: Tensor, coarse_features: Tensor) -> Tensor:
        """(B, N, 3), (B, N, channels), (B, M, 3) and (B, M, coarse_channels) to (B, N, widths[-1])."""
        return self.mlp(torch.cat([features, interpolate_features(points, coarse, coarse_features)], dim=-1))
