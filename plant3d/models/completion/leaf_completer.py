"""Our own completer: it predicts only what is missing, as thin patches of surface."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from plant3d.errors import check_settings
from plant3d.models.blocks.anchor_network import AnchorNetwork, full_precision
from plant3d.models.blocks.stem_attention import Anchors
from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.completion.patches import Patches, missing_surface
from plant3d.models.completion.sheets import sheet_points

PATCHES_A_TOKEN = 4
THINNEST = 0.002  # of the plant's size; scans are no sharper
TYPICAL_GAP = 500  # voxels; keeps the loss below about 10


class PatchHead(nn.Module):
    """From each token's features to patches of missing surface, at its rim or far beyond."""

    FIELDS = (9, 9, 3, 1, 1)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.output = nn.Linear(2 * width, PATCHES_A_TOKEN * sum(self.FIELDS))
        nn.init.normal_(self.output.weight, std=0.01)
        free, in_plane, *_ = self.output.bias.data.zero_().view(PATCHES_A_TOKEN, -1).split(self.FIELDS, dim=1)
        free.normal_(0, 0.1)
        in_plane.normal_(0, 1)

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


class LeafCompleter(AnchorNetwork, CompletionNetwork):
    """A transformer on anchors spread over the measured plant, unchanged by a turn about the stem.

    It is trained by the likelihood of the missing points, so that a patch's area and thickness say how sure
    the network is, and a whole plant gets no patches.

    Args:
        width: Channels of a token; a multiple of 32.
        depth: Attention blocks.
        tokens: Anchors on the measured plant.
    """

    def __init__(
        self,
        width: int = 128,
        depth: int = 8,
        tokens: int = 160,
        input_points: int = 2048,
        target_points: int = 4096,
    ) -> None:
        super().__init__(width, depth, tokens, input_points)
        check_settings("model", [("target_points", target_points, target_points > 0, "at least 1")])
        self.target_points = target_points
        self.head = PatchHead(width)

    def patches(self, partial: Tensor) -> Patches:
        """(B, N, 3) to the surface that each plant lacks."""
        features, anchors, plane, _ = self.encode(partial)
        return self.head(features, anchors, plane)

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        with full_precision(partial):
            surprise = self.patches(partial.float()).surprise(*missing_surface(partial, complete))
        return {"loss": surprise.mean() / TYPICAL_GAP}

    def forward(self, partial: Tensor) -> Tensor:
        """The input and the patches' centres, faint ones too; `propose` gives the finished surface."""
        with full_precision(partial):
            return torch.cat([partial, self.patches(partial).centre], dim=1)

    def propose(self, partial: Tensor) -> tuple[Tensor, Tensor]:
        """Added points only, drawn from the mean of two opinions: on the plant, and on its mirror image."""
        mirror = partial.new_tensor([[[1, 1, 1]], [[1, -1, 1]]])
        with full_precision(partial):
            # Reversing the points gives the second opinion other anchors too.
            area, centre, axes, spread = self.patches(torch.stack([partial, partial.flip(0)]) * mirror)
            both = (area / 2, centre * mirror, axes * mirror[:, None], spread)
            return sheet_points(Patches(*(field.flatten(0, 1)[None] for field in both)), partial)
