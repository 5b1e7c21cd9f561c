"""From a token's features to patches of missing surface."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from plant3d.models.completion.patches import Patches
from plant3d.models.completion.stem_attention import Anchors

THINNEST = 0.002  # of the plant's size; scans are no sharper


class PatchHead(nn.Module):
    """Gives each token `count` patches' worth of raw numbers."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.output = nn.Linear(2 * width, count * 25)
        nn.init.normal_(self.output.weight, std=0.01)
        self.start = self.output.bias.data.view(count, 25).zero_()

    def read(
        self, features: Tensor, anchors: Anchors, plane: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Three vectors (B, T, K, 3, 3), three factors (B, T, K, 3), three steps (B, T, K, 3) and an area (B, T, K).

        `plane` (B, T, 3, 3) projects onto the measured surface near each anchor. Part of every vector goes
        through it, so that carrying a leaf straight on is easy to learn.
        """
        raw = self.output(self.layers(features)).unflatten(-1, (-1, 25))
        free, in_plane, factors, steps, area = raw.split([9, 9, 3, 3, 1], dim=-1)
        rows = (*features.shape[:2], -1, 3)
        vectors = (free.reshape(rows) + in_plane.reshape(rows) @ plane) @ anchors.axes
        return vectors.unflatten(2, (-1, 3)), factors.clamp(max=4).exp(), steps, softplus(area[..., 0])


class SketchHead(PatchHead):
    """Two patches somewhere around each measured anchor."""

    def __init__(self, width: int) -> None:
        super().__init__(width, count=2)
        self.start[:, :9].normal_(0, 0.1)
        self.start[:, 9:18].normal_(0, 1)

    def forward(self, features: Tensor, anchors: Anchors, plane: Tensor) -> Patches:
        vectors, factors, steps, area = self.read(features, anchors, plane)
        # Exponential reach lets a token draw both its own rim and the far end of a lost leaf.
        offset = 0.04 * vectors[..., 0, :] * (0.5 * steps[..., :1]).clamp(max=3).exp()
        return _patches(4 * area, anchors.position[:, :, None] + offset, vectors[..., 1:, :], 0.02 * factors)


class FineHead(PatchHead):
    """Three patches that start as a copy of the query's own, split three ways."""

    def __init__(self, width: int) -> None:
        super().__init__(width, count=3)
        self.start[:, 21:24].normal_(0, 0.7)

    def forward(self, features: Tensor, anchors: Anchors, plane: Tensor, source: Patches) -> Patches:
        vectors, factors, steps, area = self.read(features, anchors, plane)
        offset = 0.012 * vectors[..., 0, :] + (steps * source.spread[:, :, None]) @ source.axes
        return _patches(
            area * (0.5 * source.area[..., None] + 0.01),
            source.centre[:, :, None] + offset,
            source.axes[:, :, None, :2] + 0.5 * vectors[..., 1:, :],
            0.6 * source.spread[:, :, None] * factors,
        )


def _patches(area: Tensor, centre: Tensor, directions: Tensor, spread: Tensor) -> Patches:
    first = normalize(directions[..., 0, :], dim=-1, eps=1e-4)
    third = normalize(torch.cross(first, directions[..., 1, :], dim=-1), dim=-1, eps=1e-4)
    axes = torch.stack([first, torch.cross(third, first, dim=-1), third], dim=-2)
    return Patches(*(field.flatten(1, 2) for field in (area, centre, axes, THINNEST + spread)))
