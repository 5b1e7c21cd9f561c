"""Training and scoring the networks that draw boxes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn.functional import interpolate

from plant3d.io.images import Photo, read_image
from plant3d.metrics.detection import (
    MatchedImage,
    best_threshold,
    counting_threshold,
    detection_scores,
    true_positives,
)
from plant3d.models.detection.yolo import STRIDES, OptimizerName
from plant3d.models.detection.yolov4 import AttentionName
from plant3d.models.settings import named, with_defaults
from plant3d.predictors.detection import Detections, Detector
from plant3d.predictors.wheat_detection import NETWORKS
from plant3d.report.boxes import draw_boxes
from plant3d.report.figures import save_sheet
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule

if TYPE_CHECKING:
    from plant3d.datamodules.samples.boxes import Boxed

LOWEST_SCORE = 0.02
SCALES = (0.7, 1.3)


class Detection(Task):
    """What crowns and leaves share. `training` holds the run's settings, and `sizes` the network's."""

    monitor = "val/map50"
    higher_is_better = keeps_outcomes = True
    val_columns = test_columns = ("boxes",)
    grouped_columns = ("f1", "map50")
    curves = (("train/box", "train/objectness"), ("val/map50", "val/map"), ("val/precision", "val/recall"))
    predictor: Detector

    def __init__(self, training: dict[str, Any], sizes: dict[str, Any]) -> None:
        super().__init__(training | sizes)
        self.build(sizes)

    def forward(self, image: np.ndarray) -> Detections:
        """The objects in (rows, columns, 3) bytes."""
        return self.predictor(image)

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        if self.hparams["multi_scale"]:
            side, scale = images.shape[-1], np.random.default_rng(self.global_step).uniform(*SCALES)
            scaled = max(2, round(side * scale / STRIDES[-1])) * STRIDES[-1]
            images = interpolate(images.float(), scaled, mode="bilinear", antialias=scaled < side)
            targets = targets * targets.new_tensor([1, 1, *[scaled / side] * 4])
        return self.predictor.network.losses(images, targets)

    def score(self, scan: "Boxed", columns: tuple[str, ...]) -> tuple[dict[str, float], MatchedImage]:
        found = self.predictor(Photo(scan.image), LOWEST_SCORE)
        hits = true_positives(found, scan.boxes, scan.classes)
        return {"boxes": len(scan.boxes)}, MatchedImage(
            scan.path, scan.image.size, found, scan.boxes, scan.classes, hits
        )

    def calibrate_predictor(self) -> None:
        sources = self.scans.groupby("source").groups.values()
        if threshold := self.choose_threshold(
            [[self.outcomes[number] for number in rows] for rows in sources]
        ):
            self.predictor.threshold.fill_(threshold)

    def choose_threshold(self, sources: list[list[MatchedImage]]) -> float | None:
        return best_threshold(sources)

    def pooled(self, scans: pd.DataFrame) -> dict[str, float]:
        return detection_scores(
            [self.outcomes[number] for number in scans.index], float(self.predictor.threshold)
        )

    def draw_examples(self, path: Path, caption: str) -> None:
        pictures = {}
        for example in self.examples:
            found = example.found.select(example.found.scores >= float(self.predictor.threshold))
            pixels = read_image(example.path, 1200)
            pictures[example.path.name] = draw_boxes(
                pixels, example.size, found.boxes, found.classes, example.boxes
            )
        save_sheet(pictures, path, f"{caption} White boxes are the labels.")


class CitrusDetection(Detection):
    """Finds tree crowns in aerial images.

    Args:
        network: yolov5s.
        lr: The highest learning rate.
        lr_schedule: `decay`, which warms up, holds, and falls to nothing by the last step; `halve`; or `constant`.
        optimizer: `sgd` as published, or `muon`, which needs far fewer steps.
        width: Channels of the first layer: 32 in YOLOv5s.
        image_size: Side of the training views, in pixels.
        multi_scale: Give each batch another size, from 0.7 to 1.3 times `image_size`.
    """

    task = "citrus_detection"

    def __init__(
        self,
        network: str = "yolov5s",
        lr: float = 0.01,
        lr_schedule: Schedule = "decay",
        optimizer: OptimizerName = "sgd",
        width: int = 32,
        image_size: int = 640,
        multi_scale: bool = False,
    ) -> None:
        super().__init__(
            {"network": network, "lr": lr, "lr_schedule": lr_schedule, "multi_scale": multi_scale},
            {"width": width, "image_size": image_size, "optimizer": optimizer},
        )


class WheatDetection(Detection):
    """Finds the unfolded leaves, folded leaves and ears of one potted plant.

    A network setting left at None takes the network's published value. One that it does not use is an error.

    Args:
        network: The paper's yolov4; yolov5s, which learns faster on a CPU; or cascade, the bundled one.
        lr: The highest learning rate.
        lr_schedule: `decay`, which warms up, holds, and falls to nothing by the last step; `halve`; or `constant`.
        optimizer: `sgd` as published, or `muon`, which needs far fewer steps.
        width: Channels of the first layer.
        depth: yolov4: the most blocks in a stage of the backbone.
        attention: yolov4: `se` or `cbam` weighs the backbone's maps.
        image_size: Side to which photos are scaled, in pixels.
        multi_scale: Give each batch another size, from 0.7 to 1.3 times `image_size`.
    """

    task = "wheat_detection"

    def __init__(
        self,
        network: str = "yolov4",
        lr: float = 0.0013,
        lr_schedule: Schedule = "decay",
        optimizer: OptimizerName | None = None,
        width: int | None = None,
        depth: int | None = None,
        attention: AttentionName | None = None,
        image_size: int = 512,
        multi_scale: bool = False,
    ) -> None:
        given = {"optimizer": optimizer, "width": width, "depth": depth, "attention": attention}
        super().__init__(
            {"network": network, "lr": lr, "lr_schedule": lr_schedule, "multi_scale": multi_scale},
            with_defaults(named(NETWORKS, network), network, given, fixed=["classes"])
            | {"image_size": image_size},
        )

    def on_fit_start(self) -> None:
        super().on_fit_start()
        data = getattr(self.trainer, "datamodule", None)
        # Crowns are about as round as the published anchors; leaves are not.
        if self.fresh and hasattr(data, "box_sizes"):
            self.predictor.network.fit_anchors(data.box_sizes())  # type: ignore[union-attr]

    def choose_threshold(self, sources: list[list[MatchedImage]]) -> float | None:
        return counting_threshold(list(self.outcomes.values())) or best_threshold(sources)
