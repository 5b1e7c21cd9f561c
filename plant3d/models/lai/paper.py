"""The citrus paper's three estimators: from a tree's image, from its cloud, and from both."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from plant3d.errors import check_settings
from plant3d.models.lai.base import LaiNetwork, Normalisation, Trees
from plant3d.models.lai.vovnet import OWN_BACKBONE, ImageEncoder

ActivationName = Literal["selu", "relu"]
POOLED_LENGTH = 16


class PointEncoder(nn.Sequential):
    """PCNet up to its last layer: (B, N, 6) points, read as one row of numbers, to (B, 8 × width) features."""

    def __init__(self, width: int, activation: ActivationName) -> None:
        layers: list[nn.Module] = [nn.Flatten(), nn.Unflatten(1, (1, -1))]
        for inputs, outputs in pairwise((1, 10, width // 2, width, 2 * width)):
            layers += [nn.Conv1d(inputs, outputs, 3, 2), nn.SELU() if activation == "selu" else nn.ReLU()]
        layers += [nn.MaxPool1d(2), nn.AdaptiveAvgPool1d(POOLED_LENGTH), nn.Flatten()]
        super().__init__(*layers, *_dense(32 * width, 16 * width, 8 * width))


class _Published(LaiNetwork):
    output: nn.Linear

    def __init__(self, width: int, image_size: int = 32, input_points: int = 64) -> None:
        super().__init__()
        checks = [
            ("width", width, width >= 4, "at least 4"),
            ("image_size", image_size, image_size >= 32, "at least 32"),
            ("input_points", input_points, input_points >= 64, "at least 64"),
        ]
        check_settings("model", checks)
        self.image_size, self.input_points = image_size, input_points

    def adapt(self, trees: Trees, lai: Tensor, fresh: bool) -> None:
        if fresh:  # at the paper's lowest rate, just reaching the mean would take thousands of steps
            nn.init.constant_(self.output.bias, float(lai.mean()))


class VoVNet(_Published):
    inputs = ("image",)

    def __init__(self, width: int = 64, image_size: int = 224, backbone: str = OWN_BACKBONE) -> None:
        super().__init__(width, image_size)
        self.image = ImageEncoder(width, backbone)
        self.output = nn.Linear(8 * width, 1)

    def forward(self, trees: Trees) -> Tensor:
        return self.output(self.image(trees["image"]))[:, 0]


class PCNet(_Published):
    inputs = ("points",)

    def __init__(
        self,
        width: int = 64,
        input_points: int = 2048,
        activation: ActivationName = "selu",
        normalisation: Normalisation = "minmax",
    ) -> None:
        super().__init__(width, input_points=input_points)
        self.normalisation = normalisation
        self.points = PointEncoder(width, activation)
        self.output = nn.Linear(8 * width, 1)

    def forward(self, trees: Trees) -> Tensor:
        return self.output(self.points(trees["points"]))[:, 0]


class VPNet(_Published):
    inputs = ("image", "points")

    def __init__(
        self,
        width: int = 64,
        image_size: int = 224,
        backbone: str = OWN_BACKBONE,
        input_points: int = 2048,
        activation: ActivationName = "selu",
        normalisation: Normalisation = "minmax",
    ) -> None:
        super().__init__(width, image_size, input_points)
        self.normalisation = normalisation
        self.image, self.points = ImageEncoder(width, backbone), PointEncoder(width, activation)
        self.fusion = nn.Sequential(*_dense(16 * width, 32 * width, 16 * width, 8 * width, 10))
        self.output = nn.Linear(10, 1)  # linear, since a ReLU here can die

    def forward(self, trees: Trees) -> Tensor:
        both = torch.cat([self.image(trees["image"]), self.points(trees["points"])], dim=1)
        return self.output(self.fusion(both))[:, 0]


def _dense(*widths: int) -> list[nn.Module]:
    return [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
