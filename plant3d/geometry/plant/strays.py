"""Dust, insects and photogrammetry's floaters around one plant."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from plant3d.geometry.neighbourhoods import neighbours
from plant3d.geometry.sampling import longest_side, random_subset, voxel_downsample, voxel_members

SAMPLE = 30_000
NEIGHBOURS = 6
DUSTY = 0.004  # the share of lone points
# Lengths are shares of the plant's size.
SPARSE, LEAST_GAP = (
    5.0,
    0.025,
)  # a stray's neighbours are this many times farther than usual, and at least so far
LINK = 0.04  # the voxels in which pieces are told apart
LARGEST_CLUMP, LARGEST_FAR = 0.3, 0.1  # of the voxels
ROUND = 0.45  # a clump's thinnest spread over its widest
SOLID = 0.04  # of its points lie in its core
FAR = 0.5  # no piece of a plant lies so far from the rest, however much is hidden


def find_strays(xyz: np.ndarray) -> np.ndarray:
    """(N,) mask of the (N, 3) points that are scattered in the air, or in a clump that floats clear of the plant.

    Pieces of leaves that occlusion has cut loose stay, because they are flat.
    """
    sample = xyz.take(random_subset(len(xyz), SAMPLE), axis=0)
    sample = sample.compress(
        voxel_downsample(sample, 1e-5 * longest_side(sample)), axis=0
    )  # doubles are no company
    if len(sample) <= 4 * NEIGHBOURS:
        return np.zeros(len(xyz), dtype=bool)
    nearest, gap = neighbours(sample, NEIGHBOURS + 1)[0][:, [1, -1]].T
    usual = float(np.quantile(gap, 0.75))
    size = float(
        np.ptp(np.quantile(sample[:4096][gap[:4096] <= SPARSE * usual], [0.02, 0.98], axis=0), axis=0).max()
    )
    reach = max(SPARSE * usual, LEAST_GAP * size)
    # A few points together may be all that shows of a hidden leaf, unless the air is full of such.
    stray = gap > reach if (nearest > reach).mean() > DUSTY else nearest > reach
    stray[~stray] = _in_clumps(sample.compress(~stray, axis=0), max(LINK * size, 2 * usual), FAR * size)
    if not stray.any():
        return np.zeros(len(xyz), dtype=bool)
    return neighbours(sample[~stray], 1, xyz)[0][:, 0] >= reach / 2


def _in_clumps(points: np.ndarray, side: float, far: float) -> np.ndarray:
    """(N,) mask of the small pieces that are balls of points, or far from everything else."""
    first, voxel = voxel_members(points, side)
    pairs = KDTree(np.floor(points[first] / side)).query_pairs(1.8, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(first),) * 2)
    piece = connected_components(links, directed=False)[1]
    sizes, found = np.bincount(piece), np.zeros(len(points), dtype=bool)
    for number in np.flatnonzero(sizes < LARGEST_CLUMP * len(first)):
        own = piece[voxel] == number
        apart = cdist(points[first[piece == number]], points[first[piece != number]]).min()
        lost = apart > far and sizes[number] < LARGEST_FAR * len(first)
        found[own] = lost or (apart > 3 * side and _is_ball(points[own]))
    return found


def _is_ball(points: np.ndarray) -> bool:
    if len(points) < 3 * NEIGHBOURS:
        return False
    variances = np.linalg.eigvalsh(np.cov(points.T))
    core = (
        np.square(points - points.mean(axis=0)).sum(axis=1) < variances.sum() / 4
    )  # a piece of stem is hollow
    return bool(variances[0] > ROUND**2 * variances[2] and core.mean() > SOLID)
