"""Each point's nearest neighbours, and the plane that PCA fits to them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

AT_ONCE = 100_000


class Planes(NamedTuple):
    """Unit normals (N, 3), each plane's height above its point (N,), and the neighbours' RMS distance from it (N,)."""

    normal: np.ndarray
    offset: np.ndarray
    thickness: np.ndarray


def neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices (N, K) of the nearest of the (N, D) points, each point itself first."""
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    workers = -1 if len(points) > AT_ONCE else 1
    distance, index = tree.query(points, np.arange(1, min(count, len(points)) + 1), workers=workers)
    return distance.astype(np.float32), index.astype(np.int32)


def pca_planes(points: np.ndarray, index: np.ndarray) -> Planes:
    """The least-squares plane through each of the (N, 3) points' (N, K) neighbours."""
    parts = [_fit(points, index, slice(start, start + AT_ONCE)) for start in range(0, len(points), AT_ONCE)]
    return Planes(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(points: np.ndarray, index: np.ndarray, rows: slice) -> Planes:
    near = points.take(index[rows], axis=0) - points[rows, None]
    mean = np.einsum("nkd->nd", near) / index.shape[1]
    spread = (near.mT @ near / index.shape[1] - mean[:, :, None] * mean[:, None]).astype(np.float64)
    scaled = spread / (np.einsum("nii->n", spread) + 1e-30)[:, None, None] + 1e-5 * np.eye(3)
    # Powers of the adjugate converge on the thinnest direction several times faster than eigh finds it.
    power = np.cross(scaled[:, [1, 2, 0]], scaled[:, [2, 0, 1]])
    for _ in range(3):
        power = power @ power
    normal = power[np.arange(len(power)), np.einsum("nii->ni", power).argmax(axis=1)]
    normal /= np.sqrt(np.einsum("nd,nd->n", normal, normal))[:, None]
    variance = np.einsum("nd,nd->n", (spread @ normal[..., None])[..., 0], normal).clip(min=0)
    fields = (normal, np.einsum("nd,nd->n", mean, normal), np.sqrt(variance))
    return Planes(*(field.astype(points.dtype) for field in fields))
