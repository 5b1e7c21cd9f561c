"""Each point's nearest neighbours, and the plane that PCA fits to them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from plant3d.ops.lanes import compiled
from plant3d.ops.neighbours_numba import Tree, build, search


class Planes(NamedTuple):
    """Unit normals (N, 3), each plane's height above its point (N,), and the neighbours' RMS distance from it (N,)."""

    normal: np.ndarray
    offset: np.ndarray
    thickness: np.ndarray


def neighbours(points: np.ndarray, count: int, of: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices (M, K) of the nearest of the (N, 2 or 3) points, nearest first.

    Args:
        of: (M, 2 or 3) the places whose neighbours are wanted; by default the points themselves.
    """
    origin = points[0] if len(points) else 0
    tree = _tree(points - origin)
    shape = len(points if of is None else of), max(1, min(count, len(points)))
    squared, index = np.full(shape, np.inf, np.float32), np.zeros(shape, np.int32)
    search(tree if of is None else _tree(of - origin), tree, squared, index)
    return np.sqrt(squared, out=squared), index


def _tree(points: np.ndarray) -> Tree:
    cloud = np.zeros((len(points), 3), np.float32)
    cloud[:, : points.shape[1]] = points
    return build(cloud)


def pca_planes(points: np.ndarray, index: np.ndarray, of: np.ndarray | None = None) -> Planes:
    """The least-squares plane through the (M, K) neighbours of each of the (N, 3) points, or `of` (M, 3) places."""
    planes = Planes(*(np.empty(shape, points.dtype) for shape in ((len(index), 3), len(index), len(index))))
    points = np.ascontiguousarray(points)
    _fit(points, points if of is None else np.ascontiguousarray(of), np.ascontiguousarray(index), *planes)
    return planes


@partial(compiled, fastmath=True)
def _fit(
    points: np.ndarray,
    places: np.ndarray,
    index: np.ndarray,
    normal: np.ndarray,
    offset: np.ndarray,
    thickness: np.ndarray,
) -> None:
    share = 1 / index.shape[1]
    for row in range(len(index)):
        x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        for near in index[row]:
            dx, dy, dz = (
                points[near, 0] - places[row, 0],
                points[near, 1] - places[row, 1],
                points[near, 2] - places[row, 2],
            )
            x, y, z = x + dx, y + dy, z + dz
            xx, yy, zz, xy, xz, yz = (
                xx + dx * dx,
                yy + dy * dy,
                zz + dz * dz,
                xy + dx * dy,
                xz + dx * dz,
                yz + dy * dz,
            )
        x, y, z = x * share, y * share, z * share
        xx, yy, zz = xx * share - x * x, yy * share - y * y, zz * share - z * z
        xy, xz, yz = xy * share - x * y, xz * share - x * z, yz * share - y * z
        u, v, w = _thinnest(xx, yy, zz, xy, xz, yz)
        normal[row, 0], normal[row, 1], normal[row, 2], offset[row] = u, v, w, u * x + v * y + w * z
        variance = u * u * xx + v * v * yy + w * w * zz + 2 * (u * v * xy + u * w * xz + v * w * yz)
        thickness[row] = np.sqrt(max(variance, 0))


@partial(compiled, fastmath=True)
def _thinnest(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> tuple[float, float, float]:
    """The direction in which a covariance is least. Powers of its adjugate converge on that faster than `eigh`."""
    scale = 1 / (xx + yy + zz + 1e-30)
    xx, yy, zz, xy, xz, yz = (
        xx * scale + 1e-5,
        yy * scale + 1e-5,
        zz * scale + 1e-5,
        xy * scale,
        xz * scale,
        yz * scale,
    )
    xx, yy, zz, xy, xz, yz = (
        yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy, xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    )  # fmt: skip
    for _ in range(3):
        xx, yy, zz, xy, xz, yz = (
            xx * xx + xy * xy + xz * xz, xy * xy + yy * yy + yz * yz, xz * xz + yz * yz + zz * zz,
            xx * xy + xy * yy + xz * yz, xx * xz + xy * yz + xz * zz, xy * xz + yy * yz + yz * zz,
        )  # fmt: skip
    u, v, w = (xx, xy, xz) if xx >= max(yy, zz) else (xy, yy, yz) if yy >= zz else (xz, yz, zz)
    length = np.sqrt(u * u + v * v + w * w)
    return u / length, v / length, w / length
