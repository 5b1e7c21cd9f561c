"""Saving a figure, or a sheet of pictures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from plant3d.io import atomic_path


def save_figure(figure: Figure, path: Path, caption: str = "", dpi: float = 100) -> None:
    """The caption goes below, as plain text: a user's `$` starts no formula."""
    if caption:
        figure.supxlabel(caption, fontsize=9, parse_math=False, wrap=True)
    with atomic_path(path, overwrite=True) as temporary:
        figure.savefig(temporary, dpi=dpi)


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
