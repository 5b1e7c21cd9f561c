"""Training and scoring the detectors of tree crowns."""

from typing import Any

from plant3d.errors import InputError
from plant3d.models.detection.centernet import CenterNet
from plant3d.models.registry import Network
from plant3d.tasks.detection import Detection
from plant3d.tasks.schedules import Schedule


class CitrusDetection(Detection):
    """Finds tree crowns in aerial images.

    A network's settings are the parameters of its constructor, such as `width`. One left out takes its published
    value, and one that the network does not have is an error.

    Args:
        network: yolov5s; centernet, which is bundled; or your own backbone or detector.
        lr: The highest learning rate.
        lr_schedule: `decay`, which warms up, holds, and falls to nothing by the last step; `halve`; or `constant`.
        image_size: Side of the training views, in pixels.
        multi_scale: Give each batch another size, from 0.7 to 1.3 times `image_size`.
        pretrained_backbone: centernet: start from ImageNet's weights, which are downloaded.
    """

    task = "citrus_detection"

    def __init__(
        self,
        network: Network = "yolov5s",
        lr: float = 0.01,
        lr_schedule: Schedule = "decay",
        image_size: int = 640,
        multi_scale: bool = False,
        pretrained_backbone: bool = False,
        **network_settings: Any,
    ) -> None:
        training = {
            "lr": lr,
            "lr_schedule": lr_schedule,
            "multi_scale": multi_scale,
            "pretrained_backbone": pretrained_backbone,
        }
        super().__init__(network, training, network_settings | {"image_size": image_size})

    def on_fit_start(self) -> None:
        super().on_fit_start()
        if self.fresh and self.hparams["pretrained_backbone"]:
            if not isinstance(network := self.predictor.network, CenterNet):
                raise InputError(
                    "Only centernet has a pretrained backbone. Leave out --model.pretrained_backbone."
                )
            network.load_pretrained()
