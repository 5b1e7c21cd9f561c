"""Pictures of what is made of wheat's descriptions and photos."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from plant3d.report.colours import ADDED, TRUTH
from plant3d.report.figures import save_figure

ROWS = {
    "photo": "photo",
    "truth": "true cloud",
    "from_photo": "cloud from the photo",
    "image": "image from the text",
    "from_text": "cloud from the text",
}


def draw_gallery(examples: Sequence[Any], path: Path, caption: str, clouds: bool = True) -> None:
    """A column for each example, under its `text`, and a row for each of its pictures and clouds."""
    rows = ROWS if clouds else {name: ROWS[name] for name in ("photo", "image")}
    figure = Figure(figsize=(0.4 + 2.1 * max(len(examples), 2), 2.1 * len(rows) + 1), layout="constrained")
    grid = figure.subplots(len(rows), len(examples), squeeze=False)
    for column, example in zip(grid.T, examples, strict=True):
        column[0].set_title(textwrap.fill(example.text, 34), fontsize=7, parse_math=False)
        for axes, name in zip(column, rows, strict=True):
            axes.set(xticks=[], yticks=[])
            if (shown := getattr(example, name)) is not None and shown.ndim == 3:
                axes.imshow(shown)
            elif shown is not None:
                axes.scatter(
                    shown[:, 0], shown[:, 2], s=1.5, linewidths=0, color=TRUTH if name == "truth" else ADDED
                )
                axes.set(xlim=(-0.6, 0.6), ylim=(-0.1, 1.1), aspect="equal")
    for axes, label in zip(grid[:, 0], rows.values(), strict=True):
        axes.set_ylabel(label, fontsize=9)
    save_figure(figure, path, caption)
