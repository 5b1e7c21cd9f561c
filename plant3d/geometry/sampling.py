"""Choosing points from a cloud."""

import numpy as np


def random_subset(total: int, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Indices of at most `count` of `total` points, in random order: the same every time without `rng`."""
    return (rng or np.random.default_rng(0)).choice(total, min(total, count), replace=False)


def first_in_voxel(xyz: np.ndarray, side: float) -> np.ndarray:
    """(N,) mask of the first of the (N, 3) points in each cube of the given side."""
    cells = np.floor(xyz / side).astype(np.int64) & (2**21 - 1)
    first = np.zeros(len(xyz), dtype=bool)
    first[np.unique(cells @ np.array([2**42, 2**21, 1]), return_index=True)[1]] = True
    return first


def spread_sample(xyz: np.ndarray, count: int, side: float, rng: np.random.Generator) -> np.ndarray:
    """Exactly `count` indices, in random order, that favour sparse parts of the (N, 3) cloud.

    Every occupied cube of the given side gives a point before any gives a second, so that a leaf far from
    the scanner counts as much as a near one. Points repeat only when there are too few.
    """
    order = rng.permutation(len(xyz))
    chosen = np.zeros(len(xyz), dtype=bool)
    chosen[np.argsort(~first_in_voxel(xyz[order], side), kind="stable")[:count]] = True
    return np.resize(order[chosen], count)
