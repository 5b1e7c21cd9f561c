"""The digital terrain model (DTM) under trees, from a UAV or airborne cloud. Lengths are in metres.

Whatever a morphological opening removes more steeply than ground can rise is an object, as in Pingel and
others' simple morphological filter. The ground is then filled in between the remaining lowest points.
"""

import numpy as np
from scipy import ndimage

from plant3d.geometry.terrain import TerrainModel, lower_plane

FINEST_CELL, WIDEST_OBJECT = 0.5, 24.0
STEEPEST, ROUGHNESS = 0.2, 0.12  # beyond the general slope
PIT_DEPTH = 0.4
PIT_BLOCK, MOST_PITS = (
    5,
    0.015,
)  # cells; and a share of all, above which they are the ground under a closed canopy


def estimate_dtm(points: np.ndarray, spacing: float, classified: bool = False) -> TerrainModel:
    """From (N, 3) points that lie about `spacing` apart on open ground. If `classified`, all of them are ground."""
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
    if not classified:
        known, surface = np.isfinite(surface), filled_with_nearest(surface)
        pits = surface < ndimage.rank_filter(surface, 2, size=5) - PIT_DEPTH - STEEPEST * cell
        level_pits = np.where(pits, ndimage.median_filter(surface, 5), surface) if pits.any() else surface
        around, clumps = _sunken_clumps(level_pits, cell)
        surface[~known | pits | clumps | _objects(np.where(clumps, around, level_pits), cell)] = np.nan
    middle = corner + cell / 2
    nodes = middle + cell * np.indices(shape).transpose(1, 2, 0)
    smooth = ndimage.gaussian_filter(_spanned(surface), 0.7, mode="nearest")
    # One more node all round, or the half cell at the edge would lose the slope.
    heights = np.pad(smooth + level + nodes @ slope, 1, "reflect", reflect_type="odd")
    return TerrainModel(middle - cell, cell, heights)


def _sunken_clumps(surface: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The level (X, Y) of the ground around each cell, and the mask of the rare ones far below it: mismatches."""
    lows = np.pad(ndimage.minimum_filter(surface, PIT_BLOCK), PIT_BLOCK, "reflect")
    blocks = [
        lows[x * PIT_BLOCK :, y * PIT_BLOCK :][: len(surface), : surface.shape[1]]
        for x, y in np.ndindex(3, 3)
        if (x, y) != (1, 1)
    ]
    lower, upper = np.sort(blocks, axis=0)[[3, 5]]
    sunken = surface < lower - PIT_DEPTH - STEEPEST * cell - 2 * (upper - lower)
    return lower, sunken & (sunken.mean() < MOST_PITS)


def _spanned(grid: np.ndarray) -> np.ndarray:
    """With a smooth membrane across the NaNs, relaxed from coarse to fine."""
    if not (gaps := np.isnan(grid)).any() or gaps.all():
        return np.nan_to_num(grid)
    blocks = np.pad(grid, [(0, side % 2) for side in grid.shape], "edge")
    blocks = blocks.reshape(len(blocks) // 2, 2, -1, 2)
    counts = np.isfinite(blocks).sum(axis=(1, 3))
    coarse = _spanned(np.nansum(blocks, axis=(1, 3)) / np.where(counts, counts, np.nan))
    spanned = np.kron(coarse, np.ones((2, 2)))[: len(grid), : grid.shape[1]]
    for _ in range(8):
        spanned = ndimage.uniform_filter(np.where(gaps, spanned, grid), 3, mode="nearest")
    return np.where(gaps, spanned, grid)


def _objects(surface: np.ndarray, cell: float) -> np.ndarray:
    found, before = np.zeros(surface.shape, bool), 0
    for radius in np.unique(np.geomspace(1, max(1, WIDEST_OBJECT / 2 / cell), 12).round().astype(int)):
        opened = ndimage.grey_opening(surface, 2 * radius + 1, mode="nearest")
        found |= surface - opened > ROUGHNESS + STEEPEST * cell * (radius + before) / 2
        surface, before = opened, radius
    return found


def filled_with_nearest(grid: np.ndarray) -> np.ndarray:
    """With the nearest value in place of each NaN."""
    nearest = ndimage.distance_transform_edt(np.isnan(grid), return_distances=False, return_indices=True)
    return np.nan_to_num(grid[tuple(nearest)])
