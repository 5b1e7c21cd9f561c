"""A user's own detection network."""

import torch
from torch import Tensor, nn

from plant3d.errors import InputError
from plant3d.models.adapter import Adapter
from plant3d.models.blocks.convolutions import standardised
from plant3d.models.detection.yolo import STRIDES
from plant3d.models.detection.yolov5 import ANCHORS, YoloV5Head
from plant3d.models.registry import network_name

TRIAL_SIDE = 64


class OwnDetector(Adapter, YoloV5Head):
    """Any module from (B, 3, H, W) images of about unit spread to its maps at the strides 8, 16 and 32.

    YOLOv5's heads, anchors and loss are put on them.
    """

    def __init__(self, module: nn.Module, classes: int) -> None:
        training = module.training
        with torch.no_grad():
            device = next(module.parameters(), torch.empty(0)).device
            maps = module.eval()(torch.zeros(1, 3, TRIAL_SIDE, TRIAL_SIDE, device=device))
        module.train(training)
        maps = list(maps.values() if isinstance(maps, dict) else maps)
        if [getattr(found, "shape", ())[2:] for found in maps] != [(TRIAL_SIDE // s,) * 2 for s in STRIDES]:
            raise InputError(
                f"The network {network_name(module)} must return three maps, at the strides 8, 16 and 32, "
                "or have the methods `detections` and `losses`."
            )
        super().__init__([found.shape[1] for found in maps], ANCHORS, classes, "sgd")
        self.module = module

    def features(self, images: Tensor) -> list[Tensor]:
        maps = self.module(images)
        return list(maps.values() if isinstance(maps, dict) else maps)

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return self.own_losses(standardised(images), targets) or super().losses(images, targets)


class OwnWholeDetector(Adapter, nn.Module):
    """A module with its own `detections(images)` and `losses(images, targets)`, as `Yolo` describes them."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, images: Tensor) -> object:
        return self.module(images.float())

    def detections(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.module.detections(images.float())  # type: ignore[operator]

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        if (own := self.own_losses(images.float(), targets)) is None:
            raise InputError(
                f"The network {network_name(self.module)} finds its own boxes, so it needs `losses` too."
            )
        return own
