"""Before-and-after pictures of completed plants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb

from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.report.colours import ADDED, MEASURED, RAW, TRUTH
from plant3d.report.panels import Panel, draw_panels

KEY = "Green: scanned. Orange: added by the model."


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
    rows = []
    for example in examples:
        both = [(example.added, ADDED), (example.measured, MEASURED)]
        panels = [Panel(example.name, both[1:]), Panel("completed", both), Panel("from above", both, True)]
        rows.append((plant_frame(example.measured), panels + _truth(example)))
    draw_panels(rows, path, f"{KEY} {caption}")


def draw_comparison(
    comparisons: Sequence[tuple[Example, Mapping[str, tuple[np.ndarray, np.ndarray]]]],
    path: Path,
    caption: str,
) -> None:
    """Two rows a scan: what each named model adds to it, and under that the network's raw output."""
    rows = []
    for example, made in comparisons:
        frame, scan = plant_frame(example.measured), (example.measured, MEASURED)
        finished = [Panel(name, [(added, ADDED), scan]) for name, (added, _) in made.items()]
        raw = [Panel("raw", [(points, RAW)]) for _, points in made.values()]
        rows.append((frame, [Panel(example.name.replace(": ", "\n"), [scan]), *finished]))
        rows.append((frame, _truth(example) + raw))
    draw_panels(rows, path, f"{KEY} Blue: the network's raw output.\n{caption}", inches=2.2)


def _truth(example: Example) -> list[Panel]:
    return [] if example.truth is None else [Panel("whole plant", [(example.truth, TRUTH)])]
