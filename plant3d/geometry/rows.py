"""How plants stand in rows. Positions are (N, 2), in metres."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

NARROWEST_ROWS_M = 0.2


class Rows(NamedTuple):
    """Each plant's `row` (N,) and its place (N,) from their mean as along + i·across; and the spacing in a row."""

    row: np.ndarray
    places: np.ndarray
    direction: complex
    spacing: float


def find_rows(xy: np.ndarray) -> Rows:
    places = (xy - xy.mean(axis=0)) @ [1, 1j]
    distance, nearest = KDTree(xy).query(xy, 2)
    steps = (places[nearest[:, 1]] - places) / distance[:, 1].clip(min=1e-9)
    angles = np.angle((steps**2).sum()) / 2 + np.radians(np.linspace(-15, 15, 301))
    # Over a long row even a degree matters: the right direction piles the plants up most.
    piles = [
        (np.unique((places * np.exp(-1j * a)).imag // 0.1, return_counts=True)[1] ** 2).sum() for a in angles
    ]
    angle = np.median(angles[piles >= 0.98 * np.max(piles)])
    direction = np.exp(1j * ((angle + np.pi / 4) % np.pi - np.pi / 4))
    places = places / direction
    order = np.argsort(places.imag)[:: -1 if direction.imag > direction.real else 1]
    row = np.empty(len(xy), dtype=int)
    row[order] = np.append(0, np.abs(np.diff(places.imag[order])) > NARROWEST_ROWS_M).cumsum()
    return Rows(row, places, direction, float(np.median(distance[:, 1])))


def row_order(xy: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Indices that go along each row in turn, in a planting that is `scale` times as wide as corn's."""
    if len(xy) < 2:
        return np.arange(len(xy))
    row, places, *_ = find_rows(xy / scale)
    return np.lexsort([places.real, row])


def planted_outline(xy: np.ndarray) -> shapely.Polygon | None:
    """The plants' outline, widened by half the spacing within and between rows. None without two rows."""
    if len(xy) < 4:
        return None
    row, places, direction, spacing = find_rows(xy)
    if not row.any():
        return None
    middles = np.bincount(row, places.imag) / np.bincount(row)
    half = complex(spacing, np.median(np.abs(np.diff(middles)))) / 2
    steps = np.array([half, -half, half.conjugate(), -half.conjugate()])
    corners = ((places.real + 1j * middles[row])[:, None] + steps).ravel() * direction
    return shapely.multipoints(np.column_stack([corners.real, corners.imag]) + xy.mean(axis=0)).convex_hull
