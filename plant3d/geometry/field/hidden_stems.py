"""Plants whose stems no station saw, found from their leaves and from the rows in which the others stand.

The whorl and the upper leaves rise steeply over a plant's foot, while neighbours' leaves arch flat across a gap.
Lengths are shares of the canopy's height unless their names say otherwise.
"""

import numpy as np
import shapely
from scipy import ndimage
from scipy.signal import find_peaks

from plant3d.geometry.field.vegetation import Vegetation
from plant3d.geometry.rows import NARROWEST_ROWS_M, find_rows

FEWEST_STEMS = 6
CELL, LAYERS, TOP = 0.012, 22, 1.1
STEEP = 0.6
ROW_WIDTH = 0.025
LEAST_ROW, LEAST_SUPPORT = 0.35, 0.2  # of the fullest row's support, and of the layers
CLOSEST = 0.62  # of the spacing in a row


def hidden_feet(vegetation: Vegetation, seen: np.ndarray) -> np.ndarray:
    """(H, 2) the places of further plants, within the outline of the (S, 2) ones whose stems were seen."""
    if len(seen) < FEWEST_STEMS:
        return np.empty((0, 2))
    _, places, direction, spacing = find_rows(seen)
    cell, middle = CELL * vegetation.canopy, seen.mean(axis=0)
    corner = complex(places.real.min(), places.imag.min()) - (1 + 1j) * NARROWEST_ROWS_M
    layer = (vegetation.heights / vegetation.canopy * LAYERS / TOP).astype(int).clip(0, LAYERS - 1)
    cells = ((vegetation.points[:, :2] - middle) @ [1, 1j] / direction - corner) / cell
    shape = [int((np.ptp(axis) + 2 * NARROWEST_ROWS_M) / cell) for axis in (places.imag, places.real)]
    used = np.abs(vegetation.normals[:, 2]) < STEEP
    used &= (cells.real > 0) & (cells.imag > 0) & (cells.imag < shape[0]) & (cells.real < shape[1])
    occupied = np.zeros((LAYERS, *shape), np.uint8)
    occupied[layer[used], cells.imag[used].astype(int), cells.real[used].astype(int)] = 1
    support = ndimage.gaussian_filter(ndimage.maximum_filter(occupied, (1, 5, 5)).mean(axis=0), 1)

    fullness = np.square(support).mean(axis=1)
    lines = find_peaks(
        fullness, LEAST_ROW**2 * fullness.max(), distance=max(1.5 * spacing, NARROWEST_ROWS_M) / cell
    )[0]
    on_line = ndimage.maximum_filter1d(support, 2 * round(ROW_WIDTH / CELL) + 1, axis=0)
    candidates = [
        (on_line[line, along], corner + cell * complex(along + 0.5, line + 0.5))
        for line in lines
        for along in find_peaks(on_line[line], LEAST_SUPPORT)[0]
    ]
    outline = shapely.multipoints(np.column_stack([places.real, places.imag])).convex_hull.buffer(
        0.3 * spacing
    )
    for _, place in sorted(candidates, key=lambda candidate: -candidate[0]):
        if np.abs(places - place).min() > CLOSEST * spacing and shapely.contains_xy(
            outline, place.real, place.imag
        ):
            places = np.append(places, place)
    found = places[len(seen) :] * direction
    return np.column_stack([found.real, found.imag]) + middle
