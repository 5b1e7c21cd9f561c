"""The trunk that our networks for single plants share."""

import torch
from torch import Tensor, nn

from plant3d.errors import check_settings
from plant3d.models.blocks.stem_attention import HEAD_WIDTH, NEIGHBOURS, Anchors, Block, LocalShape
from plant3d.models.muon import Muon, muon_groups
from plant3d.ops import farthest_point_sample, gather_points


class AnchorNetwork(nn.Module):
    """A transformer on anchors spread over a plant. A subclass adds heads, whose last layers are called `output`."""

    def __init__(self, width: int, depth: int, tokens: int, input_points: int) -> None:
        super().__init__()
        checks = [
            ("width", width, width > 0 and width % HEAD_WIDTH == 0, f"a multiple of {HEAD_WIDTH}"),
            ("depth", depth, depth > 0, "at least 1"),
            ("tokens", tokens, 0 < tokens <= input_points, "from 1 to input_points"),
            ("input_points", input_points, input_points >= NEIGHBOURS, f"at least {NEIGHBOURS}"),
        ]
        check_settings("model", checks)
        self.tokens, self.input_points = tokens, input_points
        self.shape = LocalShape(width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def encode(self, points: Tensor) -> tuple[Tensor, Anchors, Tensor, Tensor]:
        """(B, N, 3) to the anchors' features (B, T, C), themselves, their planes (B, T, 3, 3) and indices (B, T)."""
        index = farthest_point_sample(points, self.tokens)
        anchors = Anchors.at(gather_points(points, index))
        features, plane = self.shape(anchors, points)
        for block in self.blocks:
            features = block(features, anchors)
        return features, anchors, plane, index

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return Muon(muon_groups(self, thinnest=HEAD_WIDTH + 1), lr)


def full_precision(like: Tensor) -> torch.autocast:
    """These networks subtract squared positions, which half precision would ruin."""
    return torch.autocast("cpu" if like.is_meta else like.device.type, enabled=False)
