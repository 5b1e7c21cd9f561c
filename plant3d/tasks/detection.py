"""Training and scoring the networks that draw boxes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from plant3d.datamodules.samples.boxes import Boxed
from plant3d.io.images import Photo, read_image
from plant3d.metrics.detection import (
    DetectionScores,
    MatchedImage,
    best_threshold,
    detection_scores,
    true_positives,
)
from plant3d.models.detection.yolo import STRIDES
from plant3d.models.registry import Network, Settings
from plant3d.predictors.detection import Detections, Detector
from plant3d.report.boxes import draw_boxes
from plant3d.report.figures import save_sheet
from plant3d.tasks.base import Task

LOWEST_SCORE, BATCH_NMS_IOU = 0.02, 0.5
SCALES = (0.7, 1.3)


class Detection(Task[Detector]):
    """What crowns and leaves share."""

    monitor = "val/map50"
    higher_is_better = keeps_outcomes = True
    val_columns = test_columns = ("boxes",)
    grouped_columns = ("f1", "map50")
    curves = (("train/box", "train/objectness"), ("val/map50", "val/map"), ("val/precision", "val/recall"))

    def __init__(self, network: Network, training: Settings, network_settings: Mapping[str, Any]) -> None:
        super().__init__(network, training, network_settings)
        self.batch_scores = DetectionScores()

    def forward(self, images: Tensor | np.ndarray) -> Any:
        """The network's output for a (B, 3, H, W) tensor up to 255; or the `Detections` in (rows, columns, 3) bytes."""
        return self.predictor.network(images) if isinstance(images, Tensor) else self.predictor(images)

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Any:
        """A batch of images gives each one's `Detections`, not the network's raw maps."""
        images = batch[0] if isinstance(batch, list | tuple) else batch
        if isinstance(images, Tensor):
            return self._detect(images, float(self.predictor.threshold))
        return super().predict_step(batch)

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """`targets` are (N, 6): image, class and the four edges. (B, N, 5) will do too, padded with a class of -1."""
        targets = _numbered(targets)
        if self.training and self.hparams["multi_scale"]:
            side, scale = images.shape[-1], np.random.default_rng(self.global_step).uniform(*SCALES)
            scaled = max(2, round(side * scale / STRIDES[-1])) * STRIDES[-1]
            images = interpolate(images.float(), scaled, mode="bilinear", antialias=scaled < side)
            targets = targets * targets.new_tensor([1, 1, *[scaled / side] * 4])
        return self.predictor.network.losses(images, targets)

    def score(self, scan: Boxed, columns: tuple[str, ...]) -> tuple[dict[str, float], MatchedImage]:
        found = self.predictor(Photo(scan.image), LOWEST_SCORE)
        hits = true_positives(found, scan.boxes, scan.classes)
        return {"boxes": len(scan.boxes)}, MatchedImage(
            scan.path, scan.image.size, found, scan.boxes, scan.classes, hits
        )

    def score_batch(self, images: Tensor, targets: Tensor) -> None:
        targets, names = _numbered(targets), ("boxes", "scores", "labels")
        found = [
            dict(zip(names, map(torch.from_numpy, one), strict=True))
            for one in self._detect(images, LOWEST_SCORE)
        ]
        truth = [targets[targets[:, 0] == number] for number in range(len(images))]
        self.batch_scores.threshold = float(self.predictor.threshold)
        self.batch_scores.update(found, [{"boxes": own[:, 2:], "labels": own[:, 1].long()} for own in truth])

    def predict_scan(self, scan: Boxed) -> Detections:
        return self.predictor(Photo(scan.image))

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

    def _detect(self, images: Tensor, threshold: float) -> list[Detections]:
        pixels = images.clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()
        return [self.predictor.candidates(image, threshold).after_nms(BATCH_NMS_IOU) for image in pixels]


def _numbered(targets: Tensor) -> Tensor:
    if targets.ndim == 2:
        return targets.float()
    images, rows = (targets[..., 0] >= 0).nonzero(as_tuple=True)
    return torch.column_stack([images, targets[images, rows]]).float()
