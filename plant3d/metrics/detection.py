"""Precision, recall and mean average precision of boxes, pooled over images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from plant3d.geometry.boxes import match_boxes
from plant3d.predictors.detection import Detections

IOUS = np.linspace(0.5, 0.95, 10)
THRESHOLDS = np.linspace(0.02, 0.9, 89)
RECALLS = np.linspace(0, 1, 101)


class MatchedImage(NamedTuple):
    """An image's detections, its ground-truth boxes (M, 4) and classes (M,), and which detections hit one (N, IoUs)."""

    path: Path
    size: tuple[int, int]
    found: Detections
    boxes: np.ndarray
    classes: np.ndarray
    hits: np.ndarray


class DetectionScores(Metric):
    """`detection_scores` over all batches, with boxes above `threshold` reported."""

    full_state_update = False
    found: list[Tensor]
    truth: list[Tensor]

    def __init__(self, threshold: float = 0.5) -> None:
        super().__init__()
        self.threshold = threshold
        for state in ("found", "truth"):
            self.add_state(state, [], dist_reduce_fx="cat")

    def update(
        self, predictions: Sequence[Mapping[str, Tensor]], targets: Sequence[Mapping[str, Tensor]]
    ) -> None:
        """For each image its (N, 4) `boxes` and (N,) `labels`, as in torchvision; predictions have `scores` too."""
        for prediction, target in zip(predictions, targets, strict=True):
            found = Detections(
                *(prediction[name].detach().cpu().numpy() for name in ("boxes", "scores", "labels"))
            )
            found = found.select(np.argsort(-found.scores, kind="stable"))
            hits = true_positives(found, target["boxes"].cpu().numpy(), target["labels"].cpu().numpy())
            rows = np.column_stack([found.scores, found.classes, hits])
            self.found.append(torch.tensor(rows, dtype=torch.float32, device=self.device))
            self.truth.append(target["labels"].to(self.device))

    def compute(self) -> dict[str, Tensor]:
        rows, truth = (dim_zero_cat(state).cpu().numpy() for state in (self.found, self.truth))
        scores = _scores(rows[:, 0], rows[:, 1], rows[:, 2:] > 0, truth, self.threshold)
        return {name: torch.tensor(float(value)) for name, value in scores.items()}


def true_positives(
    found: Detections, boxes: np.ndarray, classes: np.ndarray, ious: Sequence[float] | np.ndarray = IOUS
) -> np.ndarray:
    """(N, IoUs) whether each detection, best first, claims a true box of its class."""
    hits = np.zeros((len(found.scores), len(ious)), bool)
    for kind in np.unique(classes):
        own = found.classes == kind
        hits[own] = match_boxes(found.boxes[own], boxes[classes == kind], ious) >= 0
    return hits


def detection_scores(images: Sequence[MatchedImage], threshold: float) -> dict[str, float]:
    """`precision`, `recall` and `f1` above the threshold, at the first IoU; `map50` and `map` as COCO has them.

    Unlike COCO's, they count every box, and not only an image's best hundred.
    """
    return _scores(*_ranked(images), np.concatenate([image.classes for image in images]), threshold)


def _scores(
    scores: np.ndarray, classes: np.ndarray, hits: np.ndarray, truth: np.ndarray, threshold: float
) -> dict[str, float]:
    order = np.argsort(-scores, kind="stable")
    scores, classes, hits = scores[order], classes[order], hits[order]
    right, reported = hits[scores >= threshold, 0].sum(), (scores >= threshold).sum()
    precisions = [
        _average_precision(hits[classes == kind], (truth == kind).sum()) for kind in np.unique(truth)
    ]
    by_iou = np.mean(precisions, axis=0) if precisions else np.zeros(1)
    return {
        "precision": right / max(reported, 1),
        "recall": right / max(len(truth), 1),
        "f1": 2 * right / max(reported + len(truth), 1),
        "map50": by_iou[0],
        "map": by_iou.mean(),
    }


def best_threshold(sources: Sequence[Sequence[MatchedImage]]) -> float | None:
    """The score above which the sources' mean F1 is highest, so that no large one decides; None if nothing was hit."""
    f1 = np.zeros(len(THRESHOLDS))
    for images in sources:
        scores, _, hits = _ranked(images)
        reported = np.searchsorted(-scores, -THRESHOLDS, "right")
        f1 += np.append(0, hits[:, 0].cumsum())[reported] / (
            reported + sum(len(i.classes) for i in images)
        ).clip(min=1)
    # The middle of a plateau is steadier than its peak.
    return float(np.median(THRESHOLDS[f1 >= 0.99 * f1.max()])) if f1.any() else None


def counting_threshold(images: Sequence[MatchedImage]) -> float | None:
    """The score above which there are as many boxes as objects, so that counts have no bias; None if too few."""
    scores, total = _ranked(images)[0], sum(len(image.classes) for image in images)
    return float(scores[total - 1]) if 0 < total <= len(scores) else None


def _ranked(images: Sequence[MatchedImage]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found = Detections.joined([image.found for image in images])
    order = np.argsort(-found.scores, kind="stable")
    return found.scores[order], found.classes[order], np.concatenate([image.hits for image in images])[order]


def _average_precision(hits: np.ndarray, total: int) -> np.ndarray:
    right = hits.cumsum(axis=0)
    precision = np.vstack([right / np.arange(1, len(hits) + 1)[:, None], np.zeros(hits.shape[1])])
    best_from = np.maximum.accumulate(precision[::-1])[::-1]
    return np.array([best_from[np.searchsorted(n / total, RECALLS), i].mean() for i, n in enumerate(right.T)])
