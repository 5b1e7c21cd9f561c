"""Learning curves."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plant3d.report.figures import save_figure

COLOURS = 10  # after which matplotlib's repeat


def draw_curves(
    metrics: pd.DataFrame, panels: Sequence[Sequence[str]], path: Path, caption: str = ""
) -> None:
    """Plot each list of columns in one panel, against `step`."""
    figure = Figure(figsize=(4 * len(panels), 3.4 + 0.17 * max(map(len, panels))), layout="constrained")
    for axes, names in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for number, name in enumerate(metrics.columns.intersection(list(names))):
            rows = metrics.dropna(subset=name)
            axes.plot(rows["step"], rows[name], ".-" if number < COLOURS else ".--", label=name)
        axes.set_xlabel("step")
        if axes.lines:
            legend = axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2), frameon=False, fontsize=8)
            for text in legend.get_texts():
                text.set_parse_math(False)
    save_figure(figure, path, caption)
