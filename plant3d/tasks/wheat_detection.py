"""Training and scoring the detectors of leaves and ears."""

from typing import Any

from plant3d.datamodules.detection import DetectionDataModule
from plant3d.metrics.detection import MatchedImage, best_threshold, counting_threshold
from plant3d.models.detection.yolo import Yolo
from plant3d.models.registry import Network, uncompiled
from plant3d.tasks.detection import Detection
from plant3d.tasks.schedules import Schedule


class WheatDetection(Detection):
    """Finds the unfolded leaves, folded leaves and ears of one potted plant.

    A network's settings are the parameters of its constructor, such as `width`. One left out takes its published
    value, and one that the network does not have is an error.

    Args:
        network: The paper's yolov4; yolov5s, which learns faster on a CPU; cascade, the bundled one; or your own.
        lr: The highest learning rate.
        lr_schedule: `decay`, which warms up, holds, and falls to nothing by the last step; `halve`; or `constant`.
        image_size: Side to which photos are scaled, in pixels.
        multi_scale: Give each batch another size, from 0.7 to 1.3 times `image_size`.
    """

    task = "wheat_detection"

    def __init__(
        self,
        network: Network = "yolov4",
        lr: float = 0.0013,
        lr_schedule: Schedule = "decay",
        image_size: int = 512,
        multi_scale: bool = False,
        **network_settings: Any,
    ) -> None:
        training = {"lr": lr, "lr_schedule": lr_schedule, "multi_scale": multi_scale}
        super().__init__(network, training, network_settings | {"image_size": image_size})

    def on_fit_start(self) -> None:
        super().on_fit_start()
        network, data = uncompiled(self.predictor.network), self.plant_data
        # Crowns are about as round as the published anchors; leaves are not.
        if self.fresh and isinstance(network, Yolo) and isinstance(data, DetectionDataModule):
            network.fit_anchors(data.box_sizes())

    def choose_threshold(self, sources: list[list[MatchedImage]]) -> float | None:
        return counting_threshold(list(self.outcomes.values())) or best_threshold(sources)
