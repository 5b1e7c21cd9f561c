"""Finding crowns in an orthophoto of any size."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from plant3d.errors import check_settings
from plant3d.geometry.boxes import non_max_suppression
from plant3d.io.images import BLANK, Photo, Raster
from plant3d.models.detection.yolo import STRIDES, Yolo
from plant3d.models.detection.yolov5 import YoloV5
from plant3d.models.settings import named

MOST_CANDIDATES = 6000  # in one pass; an untrained network would offer every anchor
TILE, MARGIN, SEAM = 768, 64, 8
PYRAMID = {
    1: (0, 110),
    2: (24, 110),
    4: (24, np.inf),
}  # the crown widths, in its own pixels, that a level reports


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


class Detector(nn.Module):
    """A detection network, with the steps before and after it.

    Attributes:
        classes: The names of the classes, by number.
        tiled: Whether it works through an image at full size, or looks at all of it at once.
        image_size: The side of the images that it trains on.
        threshold: The lowest score that is reported. Validation sets it.
    """

    classes: ClassVar[tuple[str, ...]]
    tiled: ClassVar[bool]
    threshold: Tensor

    def __init__(self, network: str, network_settings: Mapping[str, Any]) -> None:
        super().__init__()
        settings = dict(network_settings)
        self.image_size: int = settings.pop("image_size")
        usable = self.image_size >= 64 and self.image_size % STRIDES[-1] == 0
        check_settings("model", [("image_size", self.image_size, usable, "a multiple of 32, from 64")])
        self.network = self.build(network, settings).to(memory_format=torch.channels_last)
        self.register_buffer("threshold", torch.tensor(0.3))

    def build(self, network: str, settings: dict[str, Any]) -> Yolo:
        raise NotImplementedError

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


class CrownDetector(Detector):
    """Looks at full, half and quarter size, in overlapping tiles, so that no crown width need be given."""

    classes = ("tree",)
    tiled = True

    def build(self, network: str, settings: dict[str, Any]) -> Yolo:
        return named({"yolov5s": YoloV5}, network)(len(self.classes), **settings)

    def find(self, image: Raster, threshold: float) -> Detections:
        parts = [part for shrink in PYRAMID for part in self._tiles(image, shrink, threshold)]
        # A bough lies within its crown, and a crown within a clump: the surer box stays.
        found = Detections.joined(parts).after_nms(0.45, 0.75)
        return found._replace(boxes=found.boxes.clip(0, np.tile(image.size, 2)))

    def _tiles(self, image: Raster, shrink: int, threshold: float) -> Iterator[Detections]:
        (width, height), (narrowest, widest) = image.size, PYRAMID[shrink]
        for top, bottom, own_rows in _spans(-(-height // shrink)):
            band = image.read((0, top * shrink, width, min(bottom * shrink, height)), shrink)
            for left, right, own_columns in _spans(band.shape[1]):
                tile = band[:, left:right]
                if (tile == tile[0, 0]).all():  # the blank corners of an orthophoto
                    continue
                found = self.candidates(tile, threshold)
                boxes = found.boxes + np.tile([left, top], 2)
                middles, widths = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
                low, high = np.transpose([own_columns, own_rows])
                own = (
                    ((middles >= low) & (middles <= high)).all(axis=1)
                    & (widths >= narrowest)
                    & (widths <= widest)
                )
                yield found._replace(boxes=boxes * shrink).select(own).after_nms(0.45)


def _spans(length: int) -> list[tuple[int, int, tuple[int, int]]]:
    """Each tile's start and end along one side, and the stretch in which it reports boxes' middles.

    Those stretches overlap a little, since two tiles never quite agree on where a middle is.
    """
    count = max(1, -(-(length - 2 * MARGIN) // (TILE - 2 * MARGIN)))
    edges = np.linspace(0, length, count + 1).astype(int).tolist()
    return [
        (max(start - MARGIN, 0), min(end + MARGIN, length), (start - SEAM, end + SEAM))
        for start, end in pairwise(edges)
    ]
