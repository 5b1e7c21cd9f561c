"""Saving a figure."""

from pathlib import Path

from matplotlib.figure import Figure

from plant3d.io import atomic_path


def save_figure(figure: Figure, path: Path, caption: str = "", dpi: float = 100) -> None:
    """The caption goes below, as plain text: a user's `$` starts no formula."""
    if caption:
        figure.supxlabel(caption, fontsize=9, parse_math=False, wrap=True)
    with atomic_path(path, overwrite=True) as temporary:
        figure.savefig(temporary, dpi=dpi)
