"""The one-sided area of thin, curved sheets, from points on them.

Each point is triangulated with its neighbours in its own tangent plane. That needs no mesh, follows rolled and
twisted leaves, and depends little on density. Lengths are shares of the plant's size.
"""

from typing import NamedTuple

import numpy as np

from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.sampling import voxel_downsample, voxel_members

POINTS = 6000
FINEST, COARSEST = 0.003, 0.02
NEIGHBOURS, BEARINGS = 16, 32
FLAT = 0.45  # the most that a sheet's thickness may be of its points' spacing
GAP = 0.014  # the radius of the widest hole that still counts as surface
# The next three were fitted to simulated plants, over a range of densities and noise.
CURVATURE = 1.06  # what flattening each neighbourhood loses
MARGIN = 0.35  # of the points' spacing: how far a sheet reaches beyond its outermost points
BLUR = 0.9  # times the noise: how far that has carried them outwards
# Blades that were carved from masks or meshed from voxels are shells, with two faces.
SHELL_VOXEL, SHELL_NEIGHBOURS, THINNEST_SHELL = 0.017, 40, 0.0065
SWELLING = 0.25  # times a shell's depth: how far its rim lies beyond the blade's, fitted to simulated shells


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
    points, depth = _mid_surface(points)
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
    margin = MARGIN * spacing.clip(max=gap) - BLUR * np.quantile(planes.thickness, 0.25) - SWELLING * depth
    smooth = sample + planes.normal * planes.offset[:, None] - shift[index]
    return Sheets(index, smooth, (CURVATURE * inner + rim * margin).clip(min=0))


def _mid_surface(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Thick (N, 3) sheets pressed onto their middles by moving least squares, and their RMS depth; thin ones and 0."""
    first, voxel = voxel_members(points, SHELL_VOXEL)
    if len(first) < SHELL_NEIGHBOURS:
        return points, 0.0
    nodes = points[first]
    distance, near = neighbours(nodes, SHELL_NEIGHBOURS)
    near = np.where(distance < 1, near, near[:, :1])
    normal = pca_planes(nodes, near).normal
    axes = np.concatenate([_tangents(normal), normal[..., None]], axis=2) / SHELL_VOXEL
    local = (nodes.take(near, axis=0) - nodes[:, None]) @ axes
    terms = _quadric_terms(local)
    fit = np.linalg.solve(terms.mT @ terms + np.diag([1e-3, 0.1, 0.1, 10, 10, 10]), terms.mT @ local[..., 2:])
    depth = SHELL_VOXEL * float(np.median((terms @ fit - local[..., 2:]).std(axis=1)))
    if depth < THINNEST_SHELL:
        return points, 0.0
    local = (points - nodes[voxel])[:, None] @ axes[voxel]
    rise = SHELL_VOXEL * (_quadric_terms(local) @ fit[voxel] - local[..., 2:])[:, 0]
    return (points + rise * normal[voxel]).astype(np.float32), depth


def _quadric_terms(local: np.ndarray) -> np.ndarray:
    u, v = local[..., 0], local[..., 1]
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1)


def _tangents(normal: np.ndarray) -> np.ndarray:
    """(M, 3, 2) two directions across each of the (M, 3) normals."""
    first = np.cross(normal, np.array([0.5488, 0.7152, 0.4328], np.float32))  # along no likely normal
    first /= np.linalg.norm(first, axis=1, keepdims=True) + 1e-12
    return np.stack([first, np.cross(normal, first)], axis=-1)


def _fans(near: np.ndarray, normal: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """A third of each point's Delaunay triangles, and its length of rim, from its neighbours' offsets (M, K, 3)."""
    flat = near @ _tangents(normal)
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
