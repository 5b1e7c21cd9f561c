"""YOLOv4 on timm's CSPDarknet53, the wheat paper's leaf detector."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from plant3d.errors import check_settings
from plant3d.models.blocks.convolutions import convolution
from plant3d.models.detection.yolo import OptimizerName, Yolo, box_iou
from plant3d.models.detection.yolov5 import pyramid_pools

ANCHORS = (12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401)
STRETCHES = (1.2, 1.1, 1.05)
MATCHING_IOU, IGNORED_IOU = 0.213, 0.7
AttentionName = Literal["none", "se", "cbam"]
leaky = partial(convolution, activation=partial(nn.LeakyReLU, 0.1))


class YoloV4(Yolo):
    """`width` is the stem's number of channels, and `depth` the most blocks in a stage: 32 and 8 as published.

    The paper does not say where its attention goes. Here it weighs the three maps that the backbone hands on.
    With `identity_attention` its gates run from 0 to 2 and start at 1, so that it can join a trained network.
    """

    momentum = 0.949

    def __init__(
        self,
        classes: int = 1,
        width: int = 32,
        depth: int = 8,
        attention: AttentionName = "none",
        optimizer: OptimizerName = "sgd",
        identity_attention: bool = False,
    ) -> None:
        from timm.models.cspnet import CspNet, model_cfgs

        checks = [
            ("width", width, width >= 2 and width % 2 == 0, "even"),
            ("depth", depth, depth >= 1, "at least 1"),
        ]
        check_settings("model", checks)
        fine, middle, coarse = widths = 8 * width, 16 * width, 32 * width
        super().__init__(widths, ANCHORS, classes, optimizer)
        layout = model_cfgs["cspdarknet53"]
        stages = replace(
            layout.stages,
            out_chs=tuple(channels * width // 32 for channels in layout.stages.out_chs),
            depth=tuple(min(blocks, depth) for blocks in layout.stages.depth),
        )
        layout = replace(layout, stem=replace(layout.stem, out_chs=width), stages=stages, act_layer="mish")
        backbone = CspNet(layout, num_classes=0)
        self.stem, self.stages = backbone.stem, backbone.stages
        self.attention = nn.ModuleList(_attention(attention, w, identity_attention) for w in widths)
        self.before_pools, self.after_pools = (
            _alternating(coarse, middle, 3),
            _alternating(2 * coarse, middle, 3),
        )
        self.narrowing = nn.ModuleList(leaky(w, w // 2) for w in (middle, fine))
        self.laterals = nn.ModuleList(leaky(w, w // 2) for w in (middle, fine))
        self.downwards = nn.ModuleList(_alternating(w, w // 2, 5) for w in (middle, fine))
        self.strided = nn.ModuleList(leaky(w // 2, w, 3, 2) for w in (fine, middle))
        self.upwards = nn.ModuleList(_alternating(w, w // 2, 5) for w in (middle, coarse))
        self.heads = nn.ModuleList(leaky(w // 2, w, 3) for w in widths)

    def features(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        maps = [attend(found) for attend, found in zip(self.attention, maps[-3:], strict=True)]
        sides = [self.after_pools(pyramid_pools(self.before_pools(maps.pop())))]
        for narrow, lateral, block in zip(self.narrowing, self.laterals, self.downwards, strict=True):
            sides.append(
                block(torch.cat([lateral(maps.pop()), interpolate(narrow(sides[-1]), scale_factor=2)], dim=1))
            )
        levels = [sides.pop()]
        for strided, block in zip(self.strided, self.upwards, strict=True):
            levels.append(block(torch.cat([strided(levels[-1]), sides.pop()], dim=1)))
        return [head(level) for head, level in zip(self.heads, levels, strict=True)]

    def decode(self, raw: Tensor, anchors: Tensor, level: int) -> tuple[Tensor, Tensor]:
        """The paper's Eq. 1, with the sigmoid stretched so that it can reach a cell's edge."""
        return STRETCHES[level] * (raw[..., :2].sigmoid() - 0.5) + 0.5, anchors * raw[..., 2:].clamp(
            max=6
        ).exp()

    def match(self, middles: Tensor, sizes: Tensor, level: int) -> tuple[Tensor, Tensor, Tensor]:
        """The best of all nine anchors, and any other that fits well enough, in the box's own cell."""
        shapes = [nn.functional.pad(sides, (2, 0)) for sides in (sizes[:, None, None], self.anchors)]
        fit = box_iou(*shapes)
        chosen = (fit > MATCHING_IOU) | (fit == fit.amax(dim=(1, 2), keepdim=True))
        rows, anchor = chosen[:, level].nonzero().unbind(dim=1)
        return rows, anchor, middles[rows].long()

    def ignored(self, raw: Tensor, targets: Tensor, level: int) -> Tensor:
        images = targets[:, 0].long()
        near = box_iou(self.all_boxes(raw, level)[images], targets[:, None, None, None, 2:]) > IGNORED_IOU
        return torch.zeros_like(raw[..., 4]).index_add_(0, images, near.to(raw.dtype)) > 0


class _DoubledSigmoid(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        return 2 * logits.sigmoid()


def _attention(name: AttentionName, width: int, as_identity: bool) -> nn.Module:
    from timm.layers import create_attn

    if name == "none":
        return nn.Identity()
    module = create_attn(name, width, **{"gate_layer": _DoubledSigmoid} if as_identity else {})
    for key, weights in module.named_parameters():
        if as_identity and ("fc2" in key or ".bn." in key):  # the last layer before each gate
            nn.init.zeros_(weights)
    return module


def _alternating(inputs: int, narrow: int, layers: int) -> nn.Sequential:
    """Convolutions of 1×1 to `narrow` channels, by turns with ones of 3×3 to twice as many."""
    widths = [inputs, *(narrow << layer % 2 for layer in range(layers))]
    return nn.Sequential(
        *(leaky(*pair, 3 if layer % 2 else 1) for layer, pair in enumerate(pairwise(widths)))
    )
