"""YOLOv5s in its v6 layout, the citrus paper's crown detector."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from plant3d.errors import check_settings
from plant3d.models.blocks.convolutions import convolution
from plant3d.models.detection.yolo import OptimizerName, Yolo

ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
MOST_SIDE_RATIO = 4


class CrossStage(nn.Module):
    """The C3 block: half the channels pass through bottlenecks, and half go around them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = True) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.through, self.around = convolution(inputs, half), convolution(inputs, half)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(convolution(half, half), convolution(half, half, 3)) for _ in range(depth)
        )
        self.join = convolution(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        deep = self.through(features)
        for bottleneck in self.bottlenecks:
            deep = deep + bottleneck(deep) if self.residual else bottleneck(deep)
        return self.join(torch.cat([deep, self.around(features)], dim=1))


def pyramid_pools(features: Tensor) -> Tensor:
    """The features beside their maxima over 5, 9 and 13 cells, which three chained pools of 5 give."""
    pooled = [features]
    for _ in range(3):
        pooled.append(max_pool2d(pooled[-1], 5, 1, 2))
    return torch.cat(pooled, dim=1)


class YoloV5Head(Yolo):
    """YOLOv5's rules for decoding and matching, on any feature maps."""

    momentum = 0.937

    def decode(self, raw: Tensor, anchors: Tensor, level: int) -> tuple[Tensor, Tensor]:
        doubled = 2 * raw.sigmoid()
        return doubled[..., :2] - 0.5, anchors * doubled[..., 2:].square()

    def match(self, middles: Tensor, sizes: Tensor, level: int) -> tuple[Tensor, Tensor, Tensor]:
        """Every anchor of about the box's size, in the box's cell and the two nearest."""
        ratios = sizes[:, None] / self.anchors[level]
        rows, anchor = (ratios.maximum(1 / ratios).amax(dim=-1) < MOST_SIDE_RATIO).nonzero().unbind(dim=1)
        own = middles[rows].long()
        step = torch.where(middles[rows] - own < 0.5, -1, 1)
        cells = torch.cat(
            [own + step * axis for axis in (0, *torch.eye(2, dtype=own.dtype, device=own.device))]
        )
        return rows.repeat(3), anchor.repeat(3), cells


class YoloV5(YoloV5Head):
    """`width` is the stem's number of channels: 32 in YOLOv5s."""

    def __init__(self, classes: int = 1, width: int = 32, optimizer: OptimizerName = "sgd") -> None:
        check_settings("model", [("width", width, width >= 2, "at least 2")])
        fine, middle, coarse = 4 * width, 8 * width, 16 * width
        super().__init__((fine, middle, coarse), ANCHORS, classes, optimizer)
        self.stem = convolution(3, width, 6, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(
                convolution(width << i, 2 * width << i, 3, 2),
                CrossStage(2 * width << i, 2 * width << i, depth),
            )
            for i, depth in enumerate((1, 2, 3, 1))
        )
        self.before_pools, self.after_pools = convolution(coarse, middle), convolution(2 * coarse, coarse)
        self.laterals = nn.ModuleList(convolution(2 * w, w) for w in (middle, fine))
        self.downwards = nn.ModuleList(CrossStage(2 * w, w, residual=False) for w in (middle, fine))
        self.strided = nn.ModuleList(convolution(w, w, 3, 2) for w in (fine, middle))
        self.upwards = nn.ModuleList(CrossStage(w, w, residual=False) for w in (middle, coarse))

    def features(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        current, sides = self.after_pools(pyramid_pools(self.before_pools(maps.pop()))), []
        for lateral, block in zip(self.laterals, self.downwards, strict=True):
            sides.append(lateral(current))
            current = block(torch.cat([interpolate(sides[-1], scale_factor=2), maps.pop()], dim=1))
        levels = [current]
        for strided, block in zip(self.strided, self.upwards, strict=True):
            levels.append(block(torch.cat([strided(levels[-1]), sides.pop()], dim=1)))
        return levels
