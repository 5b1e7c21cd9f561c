"""The one-sided area of thin, curved sheets, from points on them.

Each point is triangulated with its neighbours in its own tangent plane. That needs no mesh, follows rolled and
twisted leaves, and depends little on density. Lengths are shares of the plant's size.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.sampling import voxel_downsample, voxel_members
from plant3d.ops.lanes import compiled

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
SHELL_VOXEL, SHELL_NEIGHBOURS, SHELL_PROBES = 0.017, 40, 100
SHELL_DEPTHS = (0.006, 0.0076)  # from surely a sheet to surely a shell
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
        distance, near = neighbours(sample := points.take(index, axis=0), NEIGHBOURS)
        near = np.where(distance < 1, near, near[:, :1])
        planes = pca_planes(sample, near)
        spacing = distance[:, -1].clip(max=1) * np.sqrt(np.pi / NEIGHBOURS)
        # Sampled more finely than its noise, a sheet is a volume.
        if np.median(planes.thickness / spacing) < FLAT or side >= COARSEST:
            break
        side *= 1.25
    gap = max(GAP, 1.6 * float(np.median(spacing)))
    inner, rim = _fans(sample, near, _tangents(planes.normal), gap)
    margin = MARGIN * spacing.clip(max=gap) - BLUR * np.quantile(planes.thickness, 0.25) - SWELLING * depth
    smooth = sample + planes.normal * planes.offset[:, None] - shift[index]
    return Sheets(index, smooth, (CURVATURE * inner + rim * margin).clip(min=0))


def _mid_surface(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Thick (N, 3) sheets pressed onto their middles by moving least squares, and their RMS depth; thin ones and 0."""
    first, voxel = voxel_members(points, SHELL_VOXEL)
    if len(first) < SHELL_NEIGHBOURS:
        return points, 0.0
    nodes = points[first]

    def fitted(middles: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each middle's axes and the quadric along them, and the usual depth around that."""
        distance, near = neighbours(nodes, SHELL_NEIGHBOURS, middles)
        near = np.where(distance < 1, near, near[:, :1])
        normal = pca_planes(nodes, near, middles).normal
        axes = np.concatenate([_tangents(normal), normal[..., None]], axis=2) / SHELL_VOXEL
        local = (nodes.take(near, axis=0) - middles[:, None]) @ axes
        terms = _quadric_terms(local)
        fit = np.linalg.solve(
            terms.mT @ terms + np.diag([1e-3, 0.1, 0.1, 10, 10, 10]), terms.mT @ local[..., 2:]
        )
        return axes, fit, SHELL_VOXEL * float(np.median((terms @ fit - local[..., 2:]).std(axis=1)))

    probes = nodes[:: 1 + len(nodes) // SHELL_PROBES]
    if fitted(probes)[2] < 0.87 * SHELL_DEPTHS[0]:  # plainly thin, as most are
        return points, 0.0
    axes, fit, depth = fitted(nodes)
    # By degrees, or a plant at the threshold would change its area by a third from one sample to the next.
    pressed = float(np.interp(depth, SHELL_DEPTHS, [0, 1]))
    local = (points - nodes[voxel])[:, None] @ axes[voxel]
    rise = SHELL_VOXEL**2 * (_quadric_terms(local) @ fit[voxel] - local[..., 2:])[:, 0]
    return (points + pressed * rise * axes[voxel, :, 2]).astype(np.float32), pressed * depth


def _quadric_terms(local: np.ndarray) -> np.ndarray:
    u, v = local[..., 0], local[..., 1]
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1)


def _tangents(normal: np.ndarray) -> np.ndarray:
    """(M, 3, 2) two directions across each of the (M, 3) normals."""
    first = np.cross(normal, np.array([0.5488, 0.7152, 0.4328], np.float32))  # along no likely normal
    first /= np.linalg.norm(first, axis=1, keepdims=True) + 1e-12
    return np.stack([first, np.cross(normal, first)], axis=-1)


@partial(compiled, fastmath=True)
def _fans(
    points: np.ndarray, near: np.ndarray, tangents: np.ndarray, gap: float
) -> tuple[np.ndarray, np.ndarray]:
    """A third of each of the (M, 3) points' Delaunay triangles, and its length of rim, from its (M, K) neighbours."""
    inner, rim = np.zeros(len(points), np.float32), np.zeros(len(points), np.float32)
    angles = np.arange(BEARINGS) * (2 * np.pi / BEARINGS)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    best, xs, ys = (
        np.empty(BEARINGS, np.float32),
        np.zeros(BEARINGS, np.float32),
        np.zeros(BEARINGS, np.float32),
    )
    for row in range(len(points)):
        best[:] = -1e30
        for other in near[row, 1:]:
            x = y = np.float32(0)
            for axis in range(3):
                offset = points[other, axis] - points[row, axis]
                x, y = x + offset * tangents[row, axis, 0], y + offset * tangents[row, axis, 1]
            inverse = np.float32(1 / (x * x + y * y + 1e-10))
            # The neighbour whose bisector is met first along a bearing shares a Delaunay edge with the point.
            for bearing in range(BEARINGS):
                nearness = (cos[bearing] * x + sin[bearing] * y) * inverse
                wins = nearness > best[bearing]
                best[bearing] = nearness if wins else best[bearing]
                xs[bearing], ys[bearing] = x if wins else xs[bearing], y if wins else ys[bearing]
        for bearing in range(BEARINGS):
            x, y, next_x, next_y = xs[bearing - 1], ys[bearing - 1], xs[bearing], ys[bearing]
            if x != next_x or y != next_y:
                one, two, twice = (
                    np.sqrt(x * x + y * y),
                    np.sqrt(next_x**2 + next_y**2),
                    x * next_y - y * next_x,
                )
                if (
                    one * two * np.sqrt((x - next_x) ** 2 + (y - next_y) ** 2) < 2 * twice * gap
                ):  # the circumradius
                    inner[row] += twice / 6
                else:
                    rim[row] += (min(one, gap) + min(two, gap)) / 2
        rim[row] *= inner[row] > 0
    return inner, rim
