"""The report of an orchard survey."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from plant3d.report.pages import picture_data, table_data, write_report

MAP_UNITS = 10_000


def write_orchard_page(
    path: Path,
    *,
    title: str,
    notes: Sequence[str],
    tables: Mapping[str, pd.DataFrame | None],
    traits: Sequence[str],
    outlines: np.ndarray,
    size: np.ndarray,
    picture: np.ndarray | None,
) -> None:
    """The crowns' `outlines` (N,) lie on a map of `size` (2,), with y downwards, which the `picture` fills."""
    scale = MAP_UNITS / size.max()
    simplified = shapely.simplify(outlines, np.sqrt(shapely.area(outlines)) / 40)
    data = {
        "title": title,
        "notes": notes,
        "traits": traits,
        "size": (size * scale).round().tolist(),
        "outlines": [
            (shapely.get_coordinates(o)[:-1] * scale).round().astype(int).ravel().tolist() for o in simplified
        ],
        "picture": None if picture is None else picture_data(picture),
    }
    write_report(path, "orchard", data | {name: table_data(table) for name, table in tables.items()})
