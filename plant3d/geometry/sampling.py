"""Downsampling a cloud: at random, by voxel, or evenly."""

from functools import lru_cache

import numpy as np

from plant3d.ops.lanes import compiled

KEPT_DRAW = 60_000


def random_subset(total: int, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Indices of at most `count` of `total` points, in random order: the same every time without `rng`."""
    if rng is None and count <= KEPT_DRAW:
        return _usual_subset(total, min(total, count)).copy()
    return (rng or np.random.default_rng(0)).choice(total, min(total, count), replace=False)


@lru_cache(16)
def _usual_subset(total: int, count: int) -> np.ndarray:
    """Each step of measuring a plant asks for much the same."""
    return random_subset(total, count, np.random.default_rng(0))


def extent(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest (D,) of (N, D) points. NumPy's own reduction is ten times slower on rows so short."""
    return np.array([column.min() for column in points.T]), np.array([column.max() for column in points.T])


def longest_side(points: np.ndarray) -> float:
    """Of the box around (N, D) points."""
    low, high = extent(points)
    return float((high - low).max())


def voxel_keys(xyz: np.ndarray, side: float) -> np.ndarray:
    """(N,) numbers that are equal for (N, 3) points in one cube of the given side, or (N, 2) in one square."""
    return _packed(np.floor(xyz / side, order="C").astype(np.int64))


def voxel_downsample(xyz: np.ndarray, side: float) -> np.ndarray:
    """(N,) mask of the first of the points in each voxel."""
    first = np.zeros(len(xyz), dtype=bool)
    first[_distinct(voxel_keys(xyz, side))[0]] = True
    return first


def voxel_members(xyz: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The index (V,) of the first point in each voxel, and each point's voxel (N,). Voxels go by x, then y and z."""
    first, members = _distinct(keys := voxel_keys(xyz, side))
    order, places = np.argsort(keys[first]), np.empty(len(first), np.int64)
    places[order] = np.arange(len(first))
    return first[order], places[members]


@compiled
def _packed(cells: np.ndarray) -> np.ndarray:
    keys, last, mask = np.empty(len(cells), np.int64), cells.shape[1] - 1, 2**21 - 1
    for row in range(len(cells)):
        keys[row] = (
            (cells[row, 0] & mask) << 42 | (cells[row, 1] & mask) << 21 | cells[row, last] & mask * (last - 1)
        )
    return keys


@compiled
def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value first occurs, and each key's place in that list. A hash table is faster than a sort."""
    bits = 4
    while 1 << bits < 2 * len(keys):
        bits += 1
    table, first, members = (
        np.full(1 << bits, -1, np.int32),
        np.empty(len(keys), np.int64),
        np.empty(len(keys), np.int32),
    )
    count = 0
    for row, key in enumerate(keys):
        slot = ((key ^ key >> 31) * -0x61C8864680B583EB >> 64 - bits) & len(table) - 1
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = slot + 1 & len(table) - 1
        if table[slot] < 0:
            table[slot], first[count], members[row] = row, row, count
            count += 1
        else:
            members[row] = members[table[slot]]
    return first[:count], members


def spread_sample(xyz: np.ndarray, count: int, side: float, rng: np.random.Generator) -> np.ndarray:
    """Exactly `count` indices, in random order, that favour sparse parts of the (N, 3) cloud.

    Every occupied cube of the given side gives a point before any gives a second, so that a leaf far from
    the scanner counts as much as a near one. Points repeat only when there are too few.
    """
    order = rng.permutation(len(xyz))
    chosen = voxel_downsample(xyz.take(order, axis=0), side)
    chosen[np.flatnonzero(chosen)[count:]] = False
    chosen[np.flatnonzero(~chosen)[: count - chosen.sum()]] = True
    return np.resize(order[chosen], count)
