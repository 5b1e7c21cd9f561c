"""The layers that turn tokens into patches."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from plant3d.models.blocks.stem_attention import Anchors
from plant3d.models.completion.patches import Patches

PATCHES_A_TOKEN = 4
THINNEST = 0.002  # of the plant's size; scans are no sharper


class PatchHead(nn.Module):
    """From each token's features to patches of missing surface, at its rim or far beyond."""

    FIELDS = (9, 9, 3, 1, 1)

    def __init__(self, width: int, faint: bool = False) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.output = nn.Linear(2 * width, PATCHES_A_TOKEN * sum(self.FIELDS))
        nn.init.normal_(self.output.weight, std=0.01)
        free, in_plane, *_, area = (
            self.output.bias.data.zero_().view(PATCHES_A_TOKEN, -1).split(self.FIELDS, dim=1)
        )
        free.normal_(0, 0.1)
        in_plane.normal_(0, 1)
        area.fill_(-2 * faint)

    def forward(self, features: Tensor, anchors: Anchors, plane: Tensor) -> Patches:
        """Features are (B, T, C); `plane` (B, T, 3, 3) projects onto the measured surface near each anchor."""
        raw = self.output(self.layers(features)).unflatten(-1, (PATCHES_A_TOKEN, -1))
        free, in_plane, spread, reach, area = raw.split(self.FIELDS, dim=-1)
        rows = (*features.shape[:2], -1, 3)
        # Part of every vector lies in the measured surface, so that carrying a leaf straight on is easy to learn.
        vectors = (free.reshape(rows) + in_plane.reshape(rows) @ plane) @ anchors.axes
        offset, along, across = vectors.unflatten(2, (-1, 3)).unbind(3)
        along = normalize(along, dim=-1, eps=1e-4)
        normal = normalize(torch.cross(along, across, dim=-1), dim=-1, eps=1e-4)
        fields = (
            2 * softplus(area[..., 0]),
            anchors.position[:, :, None] + 0.04 * offset * (0.5 * reach).clamp(max=3).exp(),
            torch.stack([along, torch.cross(normal, along, dim=-1), normal], dim=-2),
            THINNEST + 0.02 * spread.clamp(max=4).exp(),
        )
        return Patches(*(field.flatten(1, 2) for field in fields))
