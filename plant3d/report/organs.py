"""Pictures of plants coloured by organ."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgba_array

from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.report.colours import LEAVES, TRUTH
from plant3d.report.panels import Panel, draw_panels


@dataclass(frozen=True)
class LabelledExample:
    """An (N, 3) plant with z up, and its predicted and true (N,) organs."""

    name: str
    xyz: np.ndarray
    organ: np.ndarray
    truth: np.ndarray

    def coloured(self) -> np.ndarray:
        """(N, 6) points in the plant's frame, with RGB from 0 to 255."""
        colours = to_rgba_array([_colour(organ) for organ in range(self.organ.max() + 1)])[:, :3] * 255
        return np.hstack([plant_frame(self.xyz).apply(self.xyz), colours[self.organ]])


def draw_labels(examples: Sequence[LabelledExample], path: Path, caption: str = "") -> None:
    """One row a plant: the model's labels from the side and from above, and the data set's."""
    rows = []
    for example in examples:
        made, true = (
            [(example.xyz[labels == organ], _colour(organ)) for organ in np.unique(labels)]
            for labels in (example.organ, example.truth)
        )
        panels = [
            Panel(example.name, made),
            Panel("from above", made, True),
            Panel("the data set's labels", true),
        ]
        rows.append((plant_frame(example.xyz), panels))
    draw_panels(rows, path, f"Grey: stem. A colour a leaf. {caption}")


def _colour(organ: int) -> str:
    return LEAVES[(organ - 1) % len(LEAVES)] if organ > 0 else TRUTH
