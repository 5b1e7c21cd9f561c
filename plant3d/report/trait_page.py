"""The report of corn plants' traits."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from plant3d.geometry.plant.traits import LEAF_TRAITS, PLANT_TRAITS, Traits
from plant3d.geometry.sampling import random_subset, spread_sample
from plant3d.report.colours import ADDED, LEAVES, MEASURED, TRUTH
from plant3d.report.pages import table_data, write_report

MOST_POINTS, FEWEST_POINTS, ALL_POINTS = 6000, 200, 2_200_000  # the last is 15 MB
LEVELS = 1023
POINT = np.dtype([("xyz", "<u4"), ("label", "u1")])  # 10 bits an axis; the organ, and 128 if added


class Preview(NamedTuple):
    """`POINT` records in random order, in a cube of the given side in metres."""

    points: np.ndarray
    side_m: float


def preview(xyz: np.ndarray, organ: np.ndarray, synthetic: np.ndarray) -> Preview:
    """A small, even sample of an (N, 3) plant in metres with z up."""
    rng = np.random.default_rng(0)
    rows = random_subset(len(xyz), 8 * MOST_POINTS, rng)
    low, high = xyz[rows].min(axis=0), xyz[rows].max(axis=0)
    side = float((high - low).max())
    rows = rows[spread_sample(xyz[rows] - low, min(len(rows), MOST_POINTS), side / 150, rng)]
    points = np.empty(len(rows), POINT)
    points["xyz"] = (((xyz[rows] - (low + high) / 2) / side + 0.5) * LEVELS).round() @ [1, 2**10, 2**20]
    points["label"] = organ[rows].clip(0, 127) + 128 * synthetic[rows]
    return Preview(points, side)


def write_page(
    path: Path,
    *,
    title: str,
    notes: Sequence[str],
    plants: pd.DataFrame,
    leaves: Sequence[Sequence[Traits]],
    leaf_flags: Sequence[str],
    previews: Sequence[Preview],
    plots: pd.DataFrame | None,
    places: np.ndarray | None = None,
) -> None:
    """Without (N, 2) `places` in metres, the plants are from separate files, and the map is a grid."""
    shown = int(np.clip(ALL_POINTS // len(plants), FEWEST_POINTS, MOST_POINTS))
    columns, flags = ["leaf", *LEAF_TRAITS], iter(leaf_flags)
    data = {
        "title": title,
        "notes": notes,
        "traits": PLANT_TRAITS,
        "plants": table_data(plants),
        "plots": table_data(plots),
        "places": None if places is None else places.round(3).T.tolist(),
        "leafColumns": [*columns, "flags"],
        "leaves": [
            [[*(_short(leaf[name]) for name in columns), next(flags)] for leaf in plant] for plant in leaves
        ],
        "clouds": [
            [base64.b64encode(p.points[:shown].tobytes()).decode(), round(p.side_m, 3)] for p in previews
        ],
        "colours": {"measured": MEASURED, "added": ADDED, "stem": TRUTH, "leaves": LEAVES},
    }
    write_report(path, "corn", data, viewer=True)


def _short(value: float) -> float | None:
    return float(f"{value:.3g}") if np.isfinite(value) else None
