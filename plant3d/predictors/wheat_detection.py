"""Finding the leaves and ears in a photo of one plant."""

import numpy as np
from PIL import Image

from plant3d.errors import InputError
from plant3d.io.images import MOST_PHOTO_PIXELS, Raster
from plant3d.predictors.detection import Detections, Detector

SAME_ORGAN = 0.55  # leaves overlap far more than crowns do
SURE_SHARE = 0.35
FILL, WORTH_ZOOMING, MOST_LOOKS = 0.82, 0.8, 3


class LeafDetector(Detector):
    """Looks at the whole photo, and then closer if the plant is small in it."""

    task, objects = "wheat_detection", "leaves"

    def find(self, image: Raster, threshold: float) -> Detections:
        if image.size[0] * image.size[1] > MOST_PHOTO_PIXELS:
            raise InputError(
                f"The photo has over {MOST_PHOTO_PIXELS:,.0f} pixels. Give one of a single plant."
            )
        view = np.array([0, 0, *image.size])
        found = self._look(image, view, min(threshold, 0.05))
        for _ in range(MOST_LOOKS - 1):
            sure = found.boxes[found.scores >= SURE_SHARE * found.scores.max(initial=0)]
            if not len(sure):
                break
            low, high = sure[:, :2].min(axis=0), sure[:, 2:].max(axis=0)
            # However small the plant, enlarging a photo much only shows the network blur.
            side = max((high - low).max() / FILL, 0.4 * min(self.image_size, max(image.size)))
            if side > WORTH_ZOOMING * (view[2:] - view[:2]).max():
                break
            view = (np.tile(low + high, 2) / 2 + side * np.array([-0.5, -0.5, 0.5, 0.5])).clip(
                0, np.tile(image.size, 2)
            )
            view = view.round().astype(int)
            found = self._look(image, view, min(threshold, 0.05))
        return found.select(found.scores >= threshold)

    def _look(self, image: Raster, view: np.ndarray, threshold: float) -> Detections:
        sides = view[2:] - view[:2]
        size = (sides * self.image_size / sides.max()).round().clip(min=1).astype(int)
        pixels = image.read(tuple(view.tolist()), max(1, int(sides.max()) // (2 * self.image_size)))
        scaled = Image.fromarray(pixels).resize(tuple(size.tolist()), Image.Resampling.BICUBIC)
        found = self.candidates(np.asarray(scaled), threshold).after_nms(SAME_ORGAN)
        return found._replace(boxes=found.boxes * np.tile(sides / size, 2) + np.tile(view[:2], 2))
