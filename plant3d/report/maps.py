"""The map of a report, as data for its script. Positions are (N, 2), with y up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from plant3d.report.pages import picture_data

KEY = "Orange rim: flagged. Drag to move, scroll or pinch to zoom; arrow keys choose a neighbour."
MISSING, LEFT_OUT = "✕", "▲"
MARK_KEYS = {MISSING: "missing", LEFT_OUT: "a reading that was left out"}


@dataclass
class Surroundings:
    """What a map shows besides the rows: plots' (P,) polygons and their names, and named marks by their symbol."""

    plots: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    plot_names: Sequence[str] = ()
    marks: list[tuple[np.ndarray, str, str]] = field(default_factory=list)

    def mark(self, symbol: str, places: np.ndarray, names: Iterable[object]) -> None:
        self.marks += [
            (xy, symbol, str(name)) for xy, name in zip(places, names, strict=True) if np.isfinite(xy).all()
        ]


def map_panel(
    places: np.ndarray,
    traits: Sequence[str],
    around: Surroundings | None = None,
    outlines: np.ndarray | None = None,
    picture: tuple[np.ndarray, np.ndarray] | None = None,
    unit: float = 1.0,
) -> dict[str, Any]:
    """The arguments of `write_report` for a map.

    Args:
        outlines: (N,) polygons to draw in place of dots.
        picture: Its pixels, and the (4,) left, bottom, right and top that they fill.
        unit: A metre's length; 0 if the places have no scale.
    """
    around = around or Surroundings()
    apart = float(np.median(KDTree(places).query(places, 2)[0][:, 1])) if len(places) > 1 else unit or 1
    radius = 0.4 * apart if outlines is None else float(np.sqrt(np.median(shapely.area(outlines)) / np.pi))
    every = np.vstack([places, shapely.get_coordinates(around.plots)])
    box = picture[1] if picture else np.append(every.min(axis=0) - 2 * radius, every.max(axis=0) + 2 * radius)
    decimals = max(0, int(2.5 - np.log10(radius or 1)))
    simple = None if outlines is None else shapely.simplify(outlines, radius / 20)
    symbols = dict.fromkeys(symbol for _, symbol, _ in around.marks)
    data = {
        "places": places.round(decimals).tolist(),
        "outlines": None if simple is None else _corners(simple, decimals),
        "radius": radius,
        "box": box.tolist(),
        "picture": picture_data(picture[0]) if picture else None,
        "plots": list(zip(_corners(around.plots, decimals), around.plot_names, strict=True)),
        "marks": [(xy.tolist(), symbol, name) for xy, symbol, name in around.marks],
        "unit": unit,
    }
    return {"map": data, "traits": traits, "mapKey": "".join(f"{s} {MARK_KEYS[s]}. " for s in symbols) + KEY}


def _corners(polygons: np.ndarray, decimals: int) -> list[list[list[float]]]:
    corners, owner = shapely.get_coordinates(polygons, return_index=True)
    flat, ends = (
        corners.round(decimals).tolist(),
        np.bincount(owner, minlength=len(polygons)).cumsum().tolist(),
    )
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]
