"""Pictures of boxes on images."""

import numpy as np
from PIL import Image, ImageDraw

CLASS_COLOURS = ("#ff2fa0", "#00c8ff", "#ffb000")  # none is a plant's


def draw_boxes(
    pixels: np.ndarray,
    size: tuple[int, int],
    boxes: np.ndarray,
    classes: np.ndarray,
    truth: np.ndarray | None = None,
) -> Image.Image:
    """The picture with (N, 4) boxes, coloured by class, that were found on an image of `size` pixels."""
    picture = Image.fromarray(pixels)
    pen, scale = ImageDraw.Draw(picture), np.tile(np.divide(picture.size, size), 2)
    for box in () if truth is None else truth * scale:
        pen.rectangle(box.tolist(), outline="white")
    for box, kind in zip(boxes * scale, classes, strict=True):
        thick = 1 + (box[2:] - box[:2]).max() // 40
        pen.rectangle(
            box.tolist(), outline=CLASS_COLOURS[kind], width=int(min(thick, 1 + max(picture.size) // 500))
        )
    return picture
