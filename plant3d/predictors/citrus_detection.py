"""Finding crowns in an orthophoto of any size."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from plant3d.geometry.boxes import box_areas, overlaps
from plant3d.io.images import MapImage, Raster
from plant3d.predictors.detection import Detections, Detector

TILE, MARGIN, SEAM = 768, 64, 8
# For each level's shrink, the crown widths that it reports, in its own pixels.
PYRAMID = {1: (0, 90), 2: (10, 90), 4: (12, 90), 8: (16, np.inf)}
FINEST_M = 0.06  # on finer pixels a bough looks like a crown
FAINTEST = 0.1
CONSENSUS, SAME_CROWN = 0.4, 0.5
PEERS, LIKE_PEERS, ODDNESS = 150, 0.2, 0.6  # the second is the logarithm of a ratio of widths


class CrownDetector(Detector):
    """Looks at four sizes, in overlapping tiles, so that no crown width need be given."""

    task, objects = "citrus_detection", "crowns"

    def find(self, image: Raster, threshold: float) -> Detections:
        pixel_m = image.pixel_m if isinstance(image, MapImage) else None
        finest = max(1, round(FINEST_M / pixel_m)) if pixel_m else 1
        faintest = min(threshold, FAINTEST)
        parts = [part for level in PYRAMID for part in self._tiles(image, level, finest * level, faintest)]
        found = rescored(Detections.joined(parts))
        # A bough lies within its crown, and a crown within a clump: the surer box stays.
        found = found.select(found.scores >= threshold).after_nms(0.45, 0.75)
        return found._replace(boxes=found.boxes.clip(0, np.tile(image.size, 2)))

    def _tiles(self, image: Raster, level: int, shrink: int, threshold: float) -> Iterator[Detections]:
        (width, height), (narrowest, widest) = image.size, PYRAMID[level]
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


def rescored(found: Detections) -> Detections:
    """A box is surer if another level sees it too, and if it is as wide as the sure ones around it."""
    if len(found.scores) < 2:
        return found
    one, other, iou, _ = overlaps(found.boxes, found.boxes)
    same, second = (iou > SAME_CROWN) & (one != other), np.zeros(len(found.scores))
    np.maximum.at(second, one[same], found.scores[other[same]])
    scores = found.scores + CONSENSUS * (np.minimum(second, found.scores) - found.scores / 2)
    middles, widths = found.boxes[:, :2] + found.boxes[:, 2:], np.log(box_areas(found.boxes)) / 2
    near = KDTree(middles).query(middles, min(PEERS, len(middles)))[1]
    # By area, or many stones would outvote a few large crowns.
    usual = np.average(widths[near], axis=1, weights=(scores**4 * box_areas(found.boxes))[near])
    return found._replace(
        scores=(scores * (1.1 - ODDNESS * (np.abs(widths - usual) - LIKE_PEERS).clip(0, 1.5))).clip(max=1)
    )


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
