"""Which way is up in a field or a survey: away from the one side that is a smooth, dense sheet."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from plant3d.cloud import Cloud
from plant3d.geometry.directions import AXES, axis_of, snapped, turn_up
from plant3d.geometry.frames import LocalFrame, seeks_up
from plant3d.geometry.sampling import random_subset
from plant3d.geometry.tiles import TiledPoints

SAMPLE, POINTS_A_CELL, FEWEST_CELLS = 60_000, 25, 20
ROUGHEST_GROUND = 0.05  # of the height of what stands on it
CLEARLY = 0.4  # of the roughness of the underside as the cloud lies
LEAST_FILLED = 0.75  # of its outline: a hedge or a row is full of holes
DEEPEST = 2.0  # times the ground's width
MOST_SLOPE_DEG = 15


class Underside(NamedTuple):
    """The lowest point of each column (C, 3), and how far they are from a sheet, as a share of the relief."""

    points: np.ndarray
    roughness: float


def stood_upright(frame: LocalFrame, sample: Cloud, points: TiledPoints) -> LocalFrame:
    """The frame with its way up found, if that is left to us. The stored points are turned into it."""
    if not seeks_up(sample) or axis_of(up := up_from_ground(frame.to_local(sample.xyz))) == "z":
        return frame
    points.turn(turn_up(up))
    return frame.turned(up)


def up_from_ground(xyz: np.ndarray) -> np.ndarray:
    """The (3,) direction that is up in (N, 3) points. It is z unless the ground clearly lies on another side."""
    points = xyz[random_subset(len(xyz), SAMPLE)]
    points = points - np.median(points, axis=0)
    lying = _underside(points, AXES["z"]).roughness
    thinnest = _normal(points)
    candidates = [*AXES.values(), *(_settled(points, way) for way in (thinnest, -thinnest))]
    roughness = [_underside(points, way).roughness for way in candidates]
    if min(roughness) > min(ROUGHEST_GROUND, CLEARLY * lying):
        return AXES["z"]
    return snapped(_settled(points, candidates[int(np.argmin(roughness))]), MOST_SLOPE_DEG)


def _settled(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The normal of the underside that is seen from about this direction."""
    for _ in range(2):
        if len(lows := _underside(points, direction).points) < FEWEST_CELLS:
            break
        for _ in range(3):  # without the leaves that hang over the ground's edge
            off = np.abs((lows - np.median(lows, axis=0)) @ _normal(lows))
            lows = lows[off <= np.quantile(off, 0.8)]
        direction = _normal(lows) * np.copysign(1, _normal(lows) @ direction)
    return direction


def _normal(points: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(np.cov(points.T))[1][:, 0]


def _underside(points: np.ndarray, direction: np.ndarray) -> Underside:
    turned = points @ turn_up(direction)
    low, high = np.quantile(turned[:, :2], [0.01, 0.99], axis=0)
    side = max(np.sqrt((high - low).prod() * POINTS_A_CELL / len(points)), (high - low).max() / 500, 1e-12)
    shape = ((high - low) / side).astype(int) + 3
    cell = np.ravel_multi_index(((turned[:, :2] - low) / side + 1).clip(0, shape - 1).astype(int).T, shape)
    order = np.lexsort([turned[:, 2], cell])
    cells, starts, counts = np.unique(cell[order], return_index=True, return_counts=True)
    cells, starts, counts = (values[counts >= 4] for values in (cells, starts, counts))
    lowest, third, highest = (turned[order[starts + rank], 2] for rank in (0, 2, counts - 1))
    floor, depth = np.full((2, *shape), np.nan)
    floor.flat[cells], depth.flat[cells] = lowest, third - lowest
    bends = [np.abs(np.diff(floor, 2, axis=0))[:, 1:-1], np.abs(np.diff(floor, 2, axis=1))[1:-1]]
    misfit = (bends[0] + bends[1]) / 4 + depth[1:-1, 1:-1]
    misfit = misfit[np.isfinite(misfit)]
    if (
        len(misfit) < FEWEST_CELLS
        or len(cells) < LEAST_FILLED * ConvexHull(np.argwhere(np.isfinite(floor))).volume
    ):
        return Underside(points[order[starts]], np.inf)
    relief = np.quantile(highest - lowest, 0.9) + 1e-12
    # The side along which a scan was cropped is smooth too, beside the scan's whole length.
    return Underside(
        points[order[starts]], np.median(misfit) / relief if relief < DEEPEST * (high - low).min() else np.inf
    )
