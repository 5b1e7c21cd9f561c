"""Before-and-after pictures of completed plants."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from plant3d.geometry.frames import plant_frame
from plant3d.geometry.sampling import random_subset
from plant3d.io import atomic_path

MEASURED, ADDED, TRUTH = "#1b6b45", "#f08a24", "#6b7280"
DRAWN_POINTS = 20_000


@dataclass(frozen=True)
class Example:
    """(N, 3) clouds of one plant, with z up, in the same coordinates."""

    name: str
    measured: np.ndarray
    added: np.ndarray
    truth: np.ndarray | None = None

    def coloured(self) -> np.ndarray:
        """(N, 6) measured and added points in the plant's frame, with RGB from 0 to 255."""
        frame = plant_frame(self.measured)
        parts = ((self.measured, MEASURED), (self.added, ADDED))
        return np.vstack(
            [np.hstack([frame.apply(p), np.tile(np.multiply(to_rgb(c), 255), (len(p), 1))]) for p, c in parts]
        )


def draw_completions(examples: Sequence[Example], path: Path, caption: str = "") -> None:
    """One row a plant: the scan, its completion from the side and from above, and the truth where known."""
    columns = 4 if any(example.truth is not None for example in examples) else 3
    figure = Figure(figsize=(3.4 * columns, 3.5 * len(examples) + 0.3), layout="constrained")
    rng = np.random.default_rng(0)
    for row, example in zip(figure.subplots(len(examples), columns, squeeze=False), examples, strict=True):
        frame = plant_frame(example.measured)
        measured, added, truth = (
            frame.apply(np.empty((0, 3)) if p is None else p[random_subset(len(p), DRAWN_POINTS, rng)])
            for p in (example.measured, example.added, example.truth)
        )
        low, high = np.quantile(np.vstack([measured, added, truth]), [0.0005, 0.9995], axis=0)
        middle, half = (low + high) / 2, 0.53 * (high - low).max()
        both = [(added, ADDED), (measured, MEASURED)]
        panels = [
            (example.name, 2, both[1:]),
            ("completed", 2, both),
            ("from above", 1, both),
            ("whole plant", 2, [(truth, TRUTH)]),
        ]
        for axes, (title, vertical, layers) in zip(row, panels, strict=False):
            for points, colour in layers:
                axes.scatter(points[:, 0], points[:, vertical], s=1.2, c=colour, linewidths=0)
            axes.set_title(title, fontsize=10, parse_math=False)
            axes.set(
                xlim=middle[0] + half * np.array([-1, 1]), ylim=middle[vertical] + half * np.array([-1, 1])
            )
            axes.set_aspect("equal")
            axes.set_axis_off()
    figure.supxlabel(f"Green: scanned. Orange: added by the model. {caption}", fontsize=9)
    with atomic_path(path, overwrite=True) as temporary:
        figure.savefig(temporary, dpi=120)
