"""What the detectors of crowns and of leaves share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from plant3d.errors import check_settings
from plant3d.geometry.boxes import non_max_suppression
from plant3d.io.datasets.box_labels import ORGAN_CLASSES
from plant3d.io.images import BLANK, Photo, Raster
from plant3d.models.adapter import adapted
from plant3d.models.detection.centernet import CenterNet
from plant3d.models.detection.own import OwnDetector, OwnWholeDetector
from plant3d.models.detection.yolo import STRIDES, Yolo
from plant3d.models.registry import REGISTRIES, Network, uncompiled
from plant3d.predictors.base import Predictor

MOST_CANDIDATES = 6000  # in one pass; an untrained network would offer every anchor
Objects = Literal["crowns", "leaves"]


@dataclass(frozen=True)
class ImagePreparation:
    """What is looked for, and the side of the images that a network trains on."""

    objects: Objects = "crowns"
    image_size: int = 640

    @property
    def classes(self) -> tuple[str, ...]:
        return ("tree",) if self.objects == "crowns" else ORGAN_CLASSES

    @property
    def tiled(self) -> bool:
        """Whether an image is worked through at full size, or looked at all at once."""
        return self.objects == "crowns"


class Detections(NamedTuple):
    """Boxes (N, 4) as xmin, ymin, xmax and ymax in pixels, their scores (N,) and their classes' numbers (N,)."""

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows], self.classes[rows])

    def after_nms(self, most_iou: float, most_inside: float = 1.0) -> Self:
        """One box for each object, whatever its class, best first."""
        rows, boxes = non_max_suppression(self.boxes, self.scores, most_iou, most_inside)
        return self.select(rows)._replace(boxes=boxes)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        empty = np.empty((0, 4)), np.empty(0), np.empty(0, int)
        return cls._make(np.concatenate(column) for column in zip(empty, *parts, strict=True))


class Detector(Predictor):
    """A detection network, with the steps before and after it.

    Attributes:
        classes: The names of the classes, by number.
        threshold: The lowest score that is reported. Validation sets it.
    """

    task: ClassVar[str]
    objects: ClassVar[Objects]
    network: Yolo | CenterNet | OwnWholeDetector
    preparation: ImagePreparation
    threshold: Tensor

    def __init__(self, network: Network, network_settings: Mapping[str, Any]) -> None:
        super().__init__()
        settings = dict(network_settings)
        self.image_size: int = settings.pop("image_size")
        usable = self.image_size >= 64 and self.image_size % STRIDES[-1] == 0
        check_settings("model", [("image_size", self.image_size, usable, "a multiple of 32, from 64")])
        self.preparation = ImagePreparation(self.objects, self.image_size)
        self.classes = self.preparation.classes
        built = REGISTRIES[self.task].build(
            network, settings, classes=len(self.classes), image_size=self.image_size
        )
        kind: Any = CenterNet if isinstance(uncompiled(built), CenterNet) else Yolo
        self.network = adapted(built, kind, self._adapter).to(memory_format=torch.channels_last)
        self.register_buffer("threshold", torch.tensor(0.3))

    def _adapter(self, module: nn.Module) -> Any:
        return (
            OwnWholeDetector(module)
            if hasattr(module, "detections")
            else OwnDetector(module, len(self.classes))
        )

    def find(self, image: Raster, threshold: float) -> Detections:
        raise NotImplementedError

    @torch.inference_mode()
    def forward(self, image: Raster | np.ndarray, threshold: float | None = None) -> Detections:
        """The objects in an opened image or a (rows, columns, 3) array of bytes, best first."""
        raster = Photo(image) if isinstance(image, np.ndarray) else image
        return self.find(raster, float(self.threshold) if threshold is None else threshold)

    def candidates(self, pixels: np.ndarray, threshold: float) -> Detections:
        """One pass of the network over (rows, columns, 3) bytes."""
        rows, columns = pixels.shape[:2]
        padding = (0, -rows % STRIDES[-1]), (0, -columns % STRIDES[-1]), (0, 0)
        padded = torch.from_numpy(np.pad(pixels, padding, constant_values=BLANK)).to(self.threshold.device)
        boxes, scores, classes = (part[0] for part in self.network.detections(padded.permute(2, 0, 1)[None]))
        chosen = (scores >= threshold).nonzero()[:, 0]
        chosen = chosen[scores[chosen].argsort(descending=True)[:MOST_CANDIDATES]]
        found = Detections(*(part[chosen].cpu().numpy() for part in (boxes, scores, classes)))
        found = found._replace(boxes=found.boxes.astype(float).clip(0, [columns, rows] * 2))
        return found.select((found.boxes[:, 2:] - found.boxes[:, :2] >= 1).all(axis=1))
