"""Finding crowns in an orthophoto of any size."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from plant3d.io.images import Raster
from plant3d.predictors.detection import Detections, Detector

TILE, MARGIN, SEAM = 768, 64, 8
PYRAMID = {
    1: (0, 110),
    2: (24, 110),
    4: (24, np.inf),
}  # the crown widths, in its own pixels, that a level reports


class CrownDetector(Detector):
    """Looks at full, half and quarter size, in overlapping tiles, so that no crown width need be given."""

    task, objects = "citrus_detection", "crowns"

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
