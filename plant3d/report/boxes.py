"""Pictures of boxes on images."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from plant3d.report.figures import save_figure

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


def save_sheet(
    pictures: Mapping[str, Image.Image | np.ndarray],
    path: Path,
    caption: str,
    columns: int = 3,
    inches: float = 4,
) -> None:
    """The pictures in a grid, each under its title."""
    rows = max(1, -(-len(pictures) // columns))
    figure = Figure(figsize=(inches * columns, (inches + 0.2) * rows + 0.3), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, (title, picture) in zip(grid, pictures.items(), strict=False):
        axes.imshow(picture)
        axes.set_title(title, fontsize=8, parse_math=False)
    save_figure(figure, path, caption)
