"""Grids of flat views of plants."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from plant3d.geometry.plant.normalisation import Frame
from plant3d.geometry.sampling import random_subset
from plant3d.report.figures import save_figure

DRAWN_POINTS = 20_000


class Panel(NamedTuple):
    """A title, and (N, 3) clouds with a colour each, the last on top; seen from the side or from above."""

    title: str
    layers: Sequence[tuple[np.ndarray, str]]
    from_above: bool = False


def draw_panels(
    rows: Sequence[tuple[Frame, Sequence[Panel]]], path: Path, caption: str, inches: float = 3.4
) -> None:
    """Each row's panels in that row's frame, at one scale."""
    columns = max(len(panels) for _, panels in rows)
    figure = Figure(figsize=(inches * columns, (inches + 0.1) * len(rows) + 0.3), layout="constrained")
    for row, (frame, panels) in zip(figure.subplots(len(rows), columns, squeeze=False), rows, strict=True):
        drawn = [
            [(frame.apply(p[random_subset(len(p), DRAWN_POINTS)]), c) for p, c in v.layers] for v in panels
        ]
        low, high = np.nanquantile(np.vstack([p for v in drawn for p, _ in v]), [0.0005, 0.9995], axis=0)
        limits = (low + high)[:, None] / 2 + 0.53 * (high - low).max() * np.array([-1, 1])
        for axes in row:
            axes.set_axis_off()
        for axes, panel, layers in zip(row, panels, drawn, strict=False):
            vertical = 1 if panel.from_above else 2
            for points, colour in layers:
                axes.scatter(points[:, 0], points[:, vertical], s=0.35 * inches, c=colour, linewidths=0)
            axes.set_title(panel.title, fontsize=min(10, 4 * inches), parse_math=False)
            axes.set(xlim=limits[0], ylim=limits[vertical], aspect="equal")
    save_figure(figure, path, caption, dpi=35 * inches + 1)
