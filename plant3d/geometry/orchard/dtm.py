"""The digital terrain model (DTM) under trees, from a UAV or airborne cloud. Lengths are in metres.

Whatever a morphological opening removes more steeply than ground can rise is an object, as in Pingel and
others' simple morphological filter. The ground is then spanned between the remaining lowest points.
"""

import numpy as np
from scipy import ndimage
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import QhullError

from plant3d.geometry.terrain import TerrainModel, lower_plane

FINEST_CELL, WIDEST_OBJECT = 0.5, 24.0
STEEPEST, ROUGHNESS = 0.2, 0.12  # beyond the general slope
PIT_DEPTH = 0.4


def estimate_dtm(points: np.ndarray, spacing: float) -> TerrainModel:
    """From (N, 3) points that lie about `spacing` apart on open ground."""
    cell = max(FINEST_CELL, 1.5 * spacing)
    corner = points[:, :2].min(axis=0).astype(np.float64) // cell * cell  # the same grid in every tile
    column, row = ((points[:, :2] - corner) / cell).astype(np.intp).T
    shape = column.max() + 1, row.max() + 1
    lowest = np.full(shape, np.inf, points.dtype)
    np.minimum.at(lowest, (column, row), points[:, 2])
    at_bottom = points[:, 2] == lowest[column, row]
    lows, cells = points[at_bottom].astype(np.float64), (column[at_bottom], row[at_bottom])

    level, *slope = lower_plane(lows[:: len(lows) // 3000 + 1])
    rise, surface = lows[:, 2] - level - lows[:, :2] @ slope, np.full(shape, np.nan)
    surface[cells] = rise
    surface = _filled(surface)
    pits = surface < ndimage.rank_filter(surface, 2, size=5) - PIT_DEPTH - STEEPEST * cell
    ground = ~(pits | _objects(np.where(pits, ndimage.median_filter(surface, 5), surface), cell))[cells]

    nodes = corner + cell * np.indices((shape[0] + 1, shape[1] + 1)).transpose(1, 2, 0)
    try:
        spanned = LinearNDInterpolator(lows[ground, :2], rise[ground])(nodes)
    except (QhullError, ValueError):  # the ground points are few, or in a line
        spanned = np.zeros(nodes.shape[:2])
    smooth = ndimage.gaussian_filter(_filled(spanned), 0.7, mode="nearest")
    return TerrainModel(corner, cell, smooth + level + nodes @ slope)


def _objects(surface: np.ndarray, cell: float) -> np.ndarray:
    found, before = np.zeros(surface.shape, bool), 0
    for radius in np.unique(np.geomspace(1, max(1, WIDEST_OBJECT / 2 / cell), 12).round().astype(int)):
        opened = ndimage.grey_opening(surface, 2 * radius + 1, mode="nearest")
        found |= surface - opened > ROUGHNESS + STEEPEST * cell * (radius + before) / 2
        surface, before = opened, radius
    return found


def _filled(grid: np.ndarray) -> np.ndarray:
    """With the nearest value in place of each NaN."""
    nearest = ndimage.distance_transform_edt(np.isnan(grid), return_distances=False, return_indices=True)
    return np.nan_to_num(grid[tuple(nearest)])
