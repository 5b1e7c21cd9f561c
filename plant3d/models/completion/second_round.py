"""A second look at a plant, with tokens in the gaps that the first look found."""

import torch
from torch import Tensor, nn

from plant3d.models.blocks.stem_attention import Anchors, Block
from plant3d.models.completion.patch_head import PATCHES_A_TOKEN, PatchHead
from plant3d.models.completion.patches import Patches
from plant3d.ops import gather_points, nearest

SCOUTS = 48
FARTHEST = 0.08  # beyond this from any token, a place is no lonelier
FACTS = 17


class SecondRound(nn.Module):
    """Scouts stand on predicted surface far from the scan, confer with the anchors, and draw patches of their own.

    It starts by changing nothing, so that it can join a network that is already trained.
    """

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.describe = nn.Sequential(
            nn.Linear(width + FACTS, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )
        blocks = [Block(width) for _ in range(depth)]
        for block in blocks:
            for parameter in (*block.attended.parameters(), *block.contract.parameters()):
                nn.init.zeros_(parameter)
        self.blocks = nn.ModuleList(blocks)
        self.head = PatchHead(width, faint=True)

    def forward(
        self, features: Tensor, anchors: Anchors, first: Patches, partial: Tensor
    ) -> tuple[Tensor, Patches]:
        """The anchors' new features (B, T, C), and the scouts' patches."""
        with torch.no_grad():
            gap = nearest(first.centre, partial)[0].sqrt()
            chosen = _loneliest(first, gap)
            patches, parents = first.select(chosen), chosen // PATCHES_A_TOKEN
            scouts = Anchors.at(patches.centre)
            axes, variances = patches.axes @ scouts.axes.mT, patches.spread.square()
            size = variances.sum(dim=-1, keepdim=True)
            plane = 2 * axes.mT @ (axes * (variances / size)[..., None])
            facts = [
                plane.flatten(2),
                10 * scouts.local(gather_points(anchors.position, parents)[:, :, None])[:, :, 0],
                (patches.area[..., None] + 0.1).log(),
                size.log() / 2 + 3.5,
                20 * gap.gather(1, chosen)[..., None],
                6 * patches.centre[..., :2].norm(dim=-1, keepdim=True) - 1,
                4 * patches.centre[..., 2:],
            ]
        described = self.describe(torch.cat([self.norm(gather_points(features, parents)), *facts], dim=-1))
        tokens = torch.cat([features, described], dim=1)
        places = Anchors(*(torch.cat(pair, dim=1) for pair in zip(anchors, scouts, strict=True)))
        for block in self.blocks:
            tokens = block(tokens, places)
        return tokens[:, :-SCOUTS], self.head(tokens[:, -SCOUTS:], scouts, plane)


def _loneliest(patches: Patches, gap: Tensor) -> Tensor:
    """(B, SCOUTS) large patches that are far from the scan and from each other."""
    weight, gap = patches.area.sqrt(), gap.clamp(max=FARTHEST)
    chosen = []
    for _ in range(SCOUTS):
        chosen.append((gap * weight).argmax(dim=1, keepdim=True))
        place = patches.centre.take_along_dim(chosen[-1][..., None], dim=1)
        gap = gap.minimum((patches.centre - place).norm(dim=-1))
    return torch.cat(chosen, dim=1)
