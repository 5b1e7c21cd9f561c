"""The digital terrain model (DTM) under a crop. Lengths are in metres.

The surface is the cloud's smooth lower envelope, so it is also found, through the stems' feet, in a scan whose
ground has been removed.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.sampling import voxel_downsample

CELL = 0.0625
SCALES = (2.0, 1.0, 0.5, 0.25, 0.125)
PASSES = 3
HIGHEST_RIDGE, ROUGHEST_SHEET = 0.3, 0.012


class TerrainModel(NamedTuple):
    """Heights (X, Y) on a grid of `cell` that starts at `corner` (2,)."""

    corner: np.ndarray
    cell: float
    heights: np.ndarray

    def at(self, xy: np.ndarray) -> np.ndarray:
        """(N,) heights under (N, 2 or more) positions."""
        places = ((xy[:, :2] - self.corner) / self.cell).T
        return ndimage.map_coordinates(self.heights, places, order=1, mode="nearest")


def lowest_in_cell(xy: np.ndarray, heights: np.ndarray, side: float) -> np.ndarray:
    """Indices of the lowest of the (N,) heights in each square of the given side."""
    order = np.argsort(heights)
    return order[voxel_downsample(xy.take(order, axis=0)[:, :2], side)]


def fit_terrain(points: np.ndarray) -> TerrainModel:
    """From (N, 3) points without stray ones below the ground."""
    lows = points[lowest_in_cell(points, points[:, 2], CELL)].astype(np.float64)
    lows = lows[~_pits(lows)]
    corner, size = lows[:, :2].min(axis=0), np.ptp(lows[:, :2], axis=0)
    shape = (size / CELL).astype(int) + 2
    nodes = corner + CELL * np.indices(shape).reshape(2, -1).T
    level, *slope = lower_plane(lows[lowest_in_cell(lows, lows[:, 2], 0.5)])
    terrain = TerrainModel(corner, CELL, (level + nodes @ slope).reshape(shape))
    sheet = _in_wide_sheet(lows)
    for scale in np.repeat(SCALES, PASSES):
        rise = lows[:, 2] - terrain.at(lows)
        chosen = lowest_in_cell(lows, rise, scale)
        # What stands out more than soil can over this distance is a leaf, unless it is too wide for one: a ridge.
        chosen = chosen[rise[chosen] < np.where(sheet[chosen], HIGHEST_RIDGE, 0.035 + 0.06 * scale)]
        cells = ((lows[chosen, :2] - corner) / (scale / 2)).round().astype(int)
        sums = np.zeros((2, *(size / (scale / 2)).astype(int) + 2))
        np.add.at(sums[0], tuple(cells.T), rise[chosen].clip(min=-0.15 * scale))
        np.add.at(sums[1], tuple(cells.T), 1)
        total, weight = ndimage.gaussian_filter(sums, (0, 1.1, 1.1), mode="constant")
        terrain.heights[:] += (
            TerrainModel(corner, scale / 2, total / (weight + 0.01)).at(nodes).reshape(shape)
        )
    return terrain


def _in_wide_sheet(lows: np.ndarray) -> np.ndarray:
    """(N,) mask of the cells' lowest points that make a smooth surface with those of the cells all around."""
    distance, near = neighbours(lows[:, :2], 9)
    planes = pca_planes(lows, near)
    return (
        (distance[:, -1] < 2.2 * CELL)
        & (planes.thickness < ROUGHEST_SHEET)
        & (abs(planes.normal[:, 2]) > 0.6)
    )


def _pits(lows: np.ndarray) -> np.ndarray:
    """(N,) mask of the points under a surface on which their neighbours agree: reflections, and other noise."""
    around = lows[neighbours(lows[:, :2], 13)[1], 2]
    lower, upper = np.quantile(around, [0.2, 0.6], axis=1)
    return (upper - lower < 0.04) & (lows[:, 2] < lower - 0.015 - (upper - lower))


def lower_plane(lows: np.ndarray) -> np.ndarray:
    """Level and slopes (3,) of a plane with most of the (N, 3) points on or above it, and level where unsure."""
    middle = lows[:, :2].mean(axis=0)
    design = np.column_stack([np.ones(len(lows)), lows[:, :2] - middle])
    plane = np.array([np.quantile(lows[:, 2], 0.1), 0, 0])
    damping = np.diag([0, 2.0, 2.0])
    for _ in range(30):
        rise = lows[:, 2] - design @ plane
        weighted = design.T * np.where(rise > 0, 0.1, 0.9) / np.abs(rise).clip(min=0.02)
        plane, before = np.linalg.solve(weighted @ design + damping, weighted @ lows[:, 2]), plane
        if np.abs(plane - before).max() < 2e-4:
            break
    return np.array([plane[0] - middle @ plane[1:], *plane[1:]])
