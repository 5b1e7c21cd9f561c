"""A stake that stands beside one plant, and out above it. Lengths are shares of the cloud's height."""

import numpy as np

from plant3d.geometry.plant.stems import find_stem
from plant3d.geometry.sampling import random_subset

SLICES, BARE_SLICES = 50, 3
THICKEST = 0.015  # a radius
LEAST_STEM_SUPPORT = 0.6


def find_stake(xyz: np.ndarray) -> np.ndarray:
    """(N,) mask of a straight rod of one thickness from the top to the ground, in (N, 3) points with z up.

    A tassel or a rolled leaf tops a stem just so, but then the plant has no other stem.
    """
    none = np.zeros(len(xyz), dtype=bool)
    points = (xyz - xyz.min(axis=0)) / max(np.ptp(xyz[:, 2]), 1e-12)
    sample = points[random_subset(len(points), 30_000)]
    depth = ((1 - sample[:, 2]) * SLICES).astype(int)
    bare = 0
    while bare < SLICES and _is_thin(sample[depth == bare, :2]):
        bare += 1
    if not BARE_SLICES <= bare < SLICES:
        return none

    on = depth < bare
    radius = float(np.median(_off_line(sample[on], _line(sample[on]))))
    for deepest in range(bare, SLICES + 4, 4):  # follow it down through the leaves
        on = (depth < deepest) & (_off_line(sample, _line(sample[on])) < 1.5 * radius + 0.002)
        if on.sum() < 10:
            return none
    rod = _off_line(points, _line(sample[on])) < 1.5 * radius + 0.002
    rest = points[~rod]
    stands = len(np.unique(depth[on])) > 0.85 * SLICES and len(rest) > len(points) / 10
    if not stands or (stem := find_stem(rest)).support < LEAST_STEM_SUPPORT:
        return none
    foot = stem.point - stem.direction * stem.point[2] / stem.direction[2]
    return rod if _off_line(foot[None], _line(sample[on]))[0] > 2.5 * radius + 0.005 else none


def _is_thin(xy: np.ndarray) -> bool:
    return len(xy) >= 3 and np.quantile(np.hypot(*(xy - xy.mean(axis=0)).T), 0.95) < THICKEST


def _line(points: np.ndarray) -> np.ndarray:
    """(2, 2) the slope of xy with z, and xy at z = 0."""
    return np.linalg.lstsq(np.vander(points[:, 2], 2), points[:, :2])[0]


def _off_line(points: np.ndarray, line: np.ndarray) -> np.ndarray:
    return np.hypot(*(points[:, :2] - np.vander(points[:, 2], 2) @ line).T)
