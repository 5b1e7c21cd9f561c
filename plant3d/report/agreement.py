"""Estimated against measured leaf area index."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from plant3d.report.colours import MEASURED, TRUTH
from plant3d.report.figures import save_figure


def draw_agreement(tables: Mapping[str, pd.DataFrame], path: Path, caption: str) -> None:
    """A panel for each table of `reading` and `lai`, with the line on which they agree."""
    columns = min(len(tables), 3)
    rows = -(-len(tables) // columns)
    figure = Figure(figsize=(1 + 3.6 * columns, 0.5 + 3.6 * rows), layout="constrained")
    readings = np.concatenate([table["reading"] for table in tables.values()])
    limits = readings.min() - 0.4, readings.max() + 0.4
    for number, (title, table) in enumerate(tables.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(limits, limits, color=TRUTH, linewidth=1)
        axes.scatter(table["reading"], table["lai"].clip(*limits), s=16, color=MEASURED)
        axes.set(xlabel="known LAI", ylabel="estimated LAI", aspect="equal")
        axes.set_title(title, fontsize=10, parse_math=False)
    save_figure(figure, path, caption)
