"""Downsampling a cloud: at random, by voxel, or evenly."""

import numpy as np


def random_subset(total: int, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Indices of at most `count` of `total` points, in random order: the same every time without `rng`."""
    return (rng or np.random.default_rng(0)).choice(total, min(total, count), replace=False)


def voxel_keys(xyz: np.ndarray, side: float) -> np.ndarray:
    """(N,) numbers that are equal for (N, 3) points in one cube of the given side, or (N, 2) in one square."""
    cells = np.floor(xyz / side).astype(np.int64) & (2**21 - 1)
    return cells @ np.array([2**42, 2**21, 1])[: xyz.shape[1]]


def voxel_downsample(xyz: np.ndarray, side: float) -> np.ndarray:
    """(N,) mask of the first of the points in each voxel."""
    first = np.zeros(len(xyz), dtype=bool)
    first[np.unique(voxel_keys(xyz, side), return_index=True)[1]] = True
    return first


def voxel_members(xyz: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The index (V,) of the first point in each voxel, and each point's voxel (N,)."""
    return np.unique(voxel_keys(xyz, side), return_index=True, return_inverse=True)[1:]


def spread_sample(xyz: np.ndarray, count: int, side: float, rng: np.random.Generator) -> np.ndarray:
    """Exactly `count` indices, in random order, that favour sparse parts of the (N, 3) cloud.

    Every occupied cube of the given side gives a point before any gives a second, so that a leaf far from
    the scanner counts as much as a near one. Points repeat only when there are too few.
    """
    order = rng.permutation(len(xyz))
    chosen = np.zeros(len(xyz), dtype=bool)
    chosen[np.argsort(~voxel_downsample(xyz[order], side), kind="stable")[:count]] = True
    return np.resize(order[chosen], count)
