"""The one-sided area of thin, curved sheets, from points on them.

Each point is triangulated with its neighbours in its own tangent plane. That needs no mesh, follows rolled and
twisted leaves, and depends little on density. Lengths are shares of the plant's size.
"""

from typing import NamedTuple

import numpy as np

from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.sampling import voxel_downsample

POINTS = 6000
FINEST, COARSEST = 0.003, 0.02
NEIGHBOURS, BEARINGS = 16, 32
FLAT = 0.45  # the most that a sheet's thickness may be of its points' spacing
GAP = 0.014  # the radius of the widest hole that still counts as surface
# The next three were fitted to simulated plants, over a range of densities and noise.
CURVATURE = 1.06  # what flattening each neighbourhood loses
MARGIN = 0.35  # of the points' spacing: how far a sheet reaches beyond its outermost points
BLUR = 0.9  # times the noise: how far that has carried them outwards


class Sheets(NamedTuple):
    """An even sample of the input: its indices (M,), its points without their noise (M, 3), and their areas (M,)."""

    rows: np.ndarray
    points: np.ndarray
    area: np.ndarray


def measure_sheets(points: np.ndarray, sheet: np.ndarray) -> Sheets:
    """Areas for (N, 3) points that lie on the (N,) numbered sheets. Of points close together, the first is used."""
    # Far apart, so that touching sheets are never each other's neighbours.
    shift = (sheet[:, None] * np.array([8, 0, 0])).astype(np.float32)
    points = points.astype(np.float32) + shift
    side = float(np.clip(0.01 * np.sqrt(voxel_downsample(points, 0.01).sum() / POINTS), FINEST, COARSEST))
    while True:
        index = np.flatnonzero(voxel_downsample(points, side))
        if len(index) < NEIGHBOURS:
            return Sheets(index, (points - shift)[index], np.zeros(len(index)))
        distance, near = neighbours(points[index], NEIGHBOURS)
        near = np.where(distance < 1, near, near[:, :1])
        planes = pca_planes(points[index], near)
        spacing = distance[:, -1].clip(max=1) * np.sqrt(np.pi / NEIGHBOURS)
        # Sampled more finely than its noise, a sheet is a volume.
        if np.median(planes.thickness / spacing) < FLAT or side >= COARSEST:
            break
        side *= 1.25
    sample = points[index]
    gap = max(GAP, 1.6 * float(np.median(spacing)))
    inner, rim = _fans(sample.take(near[:, 1:], axis=0) - sample[:, None], planes.normal, gap)
    margin = MARGIN * spacing.clip(max=gap) - BLUR * np.quantile(planes.thickness, 0.25)
    smooth = sample + planes.normal * planes.offset[:, None] - shift[index]
    return Sheets(index, smooth, (CURVATURE * inner + rim * margin).clip(min=0))


def _fans(near: np.ndarray, normal: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """A third of each point's Delaunay triangles, and its length of rim, from its neighbours' offsets (M, K, 3)."""
    first = np.cross(normal, np.array([0.5488, 0.7152, 0.4328], np.float32))  # along no likely normal
    first /= np.linalg.norm(first, axis=1, keepdims=True) + 1e-12
    flat = near @ np.stack([first, np.cross(normal, first)], axis=-1)
    inverse = flat / (np.einsum("mkd,mkd->mk", flat, flat) + 1e-10)[..., None]
    angles = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False, dtype=np.float32)
    # The neighbour whose bisector is met first along a bearing shares a Delaunay edge with the point.
    winner = (np.stack([np.cos(angles), np.sin(angles)], axis=1) @ inverse.mT).argmax(axis=2)
    one = np.take_along_axis(flat.view(np.complex64)[..., 0], winner, axis=1)
    other = np.roll(one, -1, axis=1)
    twice = (one.conj() * other).imag
    sides = np.abs(one), np.abs(other), np.abs(one - other)
    filled = sides[0] * sides[1] * sides[2] < 2 * twice * gap  # the circumradius is below the gap
    opening = ~filled & (sides[2] > 0)
    rim = ((sides[0].clip(max=gap) + sides[1].clip(max=gap)) * opening).sum(axis=1) / 2
    return (twice * filled).sum(axis=1) / 6, rim * filled.any(axis=1)
