"""Our own completer: it predicts only what is missing, as thin patches of surface."""

import torch
from torch import Tensor

from plant3d.errors import check_settings
from plant3d.geometry.sampling import voxel_downsample
from plant3d.models.blocks.anchor_network import AnchorNetwork, full_precision
from plant3d.models.completion.base import CompletionNetwork, Proposal
from plant3d.models.completion.patch_head import PatchHead
from plant3d.models.completion.patches import SLIGHT_GAPS, VOXEL, Patches, missing_surface
from plant3d.models.completion.second_round import SecondRound
from plant3d.models.completion.sheets import sheet_points

FIRST_ROUND_WEIGHT = 0.3
TYPICAL_GAP = 500  # voxels; keeps the loss below about 10


class LeafCompleter(AnchorNetwork, CompletionNetwork):
    """A transformer on anchors spread over the measured plant, unchanged by a turn about the stem.

    It is trained by the likelihood of the missing points, so that a patch's area and thickness say how sure
    the network is, and a whole plant gets no patches.

    Args:
        width: Channels of a token; a multiple of 32.
        depth: Attention blocks.
        tokens: Anchors on the measured plant.
        second_depth: Attention blocks of the second round; 0 for none.
        second_from: The training step at which the second round joins, for good.
    """

    def __init__(
        self,
        width: int = 128,
        depth: int = 8,
        tokens: int = 160,
        second_depth: int = 3,
        second_from: int = 0,
        input_points: int = 2048,
        target_points: int = 4096,
    ) -> None:
        super().__init__(width, depth, tokens, input_points)
        checks = [
            ("target_points", target_points, target_points > 0, "at least 1"),
            ("second_depth", second_depth, second_depth >= 0, "0 or more"),
        ]
        check_settings("model", checks)
        self.target_points, self.second_from = target_points, second_from
        self.head = PatchHead(width)
        self.second = SecondRound(width, second_depth) if second_depth else None
        self.second_joined = second_from <= 0

    def rounds(self, partial: Tensor) -> list[Patches]:
        """(B, N, 3) to each round's idea of the surface that each plant lacks."""
        features, anchors, plane, _ = self.encode(partial)
        first = self.head(features, anchors, plane)
        if self.second is None or not self.second_joined:
            return [first]
        features, scouted = self.second(features, anchors, first, partial)
        both = zip(self.head(features, anchors, plane), scouted, strict=True)
        return [first, Patches(*(torch.cat(pair, dim=1) for pair in both))]

    def patches(self, partial: Tensor) -> Patches:
        return self.rounds(partial)[-1]

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        self.second_joined |= step >= self.second_from
        with full_precision(partial):
            missing = missing_surface(partial, complete)
            terms = [
                patches.leave_one_out_nll(*missing).mean() / TYPICAL_GAP
                for patches in self.rounds(partial.float())
            ]
        return {"loss": terms[-1].lerp(terms[0], FIRST_ROUND_WEIGHT)}

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.second_joined, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.second_joined = bool(state)

    def forward(self, partial: Tensor) -> Tensor:
        """The input and the patches' centres, faint ones too; `propose` gives the finished surface."""
        with full_precision(partial):
            return torch.cat([partial, self.patches(partial).centre], dim=1)

    def propose(self, partial: Tensor) -> Proposal:
        """Added points only, drawn from the mean of two passes: on the plant, and on its mirror image.

        A plant that lacks next to nothing gets only the first.
        """
        with full_precision(partial):
            patches = self.patches(partial[None])
            if patches.area.sum() > SLIGHT_GAPS * voxel_downsample(partial.cpu().numpy(), VOXEL).sum():
                # Reversing the points gives the second pass other anchors too.
                mirror = partial.new_tensor([1, -1, 1])
                area, centre, axes, spread = self.patches(partial.flip(0)[None] * mirror)
                both = zip(patches, (area, centre * mirror, axes * mirror, spread), strict=True)
                patches = Patches(*(torch.cat(pair, dim=1) for pair in both))
                patches = patches._replace(area=patches.area / 2)
            return sheet_points(patches, partial)
