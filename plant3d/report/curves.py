"""Learning curves."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plant3d.report.figures import save_figure


def draw_curves(
    metrics: pd.DataFrame, panels: Sequence[Sequence[str]], path: Path, caption: str = ""
) -> None:
    """Plot each list of columns in one panel, against `step`."""
    figure = Figure(figsize=(4 * len(panels), 3.4), layout="constrained")
    for axes, names in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name in metrics.columns.intersection(list(names)):
            rows = metrics.dropna(subset=name)
            axes.plot(rows["step"], rows[name], marker=".", label=name)
        axes.set_xlabel("step")
        if axes.lines:
            for text in axes.legend(frameon=False, fontsize=8).get_texts():
                text.set_parse_math(False)
    save_figure(figure, path, caption)
