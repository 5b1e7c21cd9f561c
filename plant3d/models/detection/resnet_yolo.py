"""YOLOv5's head on the first three stages of a ResNet-18, which can start from ImageNet's weights."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from plant3d.models.blocks.convolutions import convolution
from plant3d.models.blocks.resnet_pyramid import fine_tuning_optimizer, resnet_stages
from plant3d.models.detection.yolov5 import ANCHORS, CrossStage, YoloV5Head, pyramid_pools


class ResNetYolo(YoloV5Head):
    """`width` is the number of channels in each map of the neck."""

    def __init__(self, classes: int = 1, width: int = 80) -> None:
        super().__init__((width,) * 3, ANCHORS, classes, "muon")
        self.backbone = resnet_stages(pretrained=False)
        self.laterals = nn.ModuleList(convolution(channels, width) for channels in (128, 256))
        self.strided = nn.ModuleList(convolution(width, width, 3, 2) for _ in range(3))
        self.after_pools = CrossStage(4 * width, width)
        self.downwards, self.upwards = (
            nn.ModuleList(CrossStage(2 * width, width) for _ in range(2)) for _ in range(2)
        )

    def load_pretrained(self) -> None:
        """Download ImageNet's weights into the backbone."""
        self.backbone.load_state_dict(resnet_stages(pretrained=True).state_dict())

    def features(self, images: Tensor) -> list[Tensor]:
        maps = [
            lateral(found) for lateral, found in zip(self.laterals, self.backbone(images)[1:], strict=True)
        ]
        sides = [self.after_pools(pyramid_pools(self.strided[2](maps[1])))]
        for block in self.downwards:
            sides.append(block(torch.cat([interpolate(sides[-1], scale_factor=2), maps.pop()], dim=1)))
        levels = [sides.pop()]
        for strided, block in zip(self.strided[:2], self.upwards, strict=True):
            levels.append(block(torch.cat([strided(levels[-1]), sides.pop()], dim=1)))
        return levels

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return fine_tuning_optimizer(self, lr)
