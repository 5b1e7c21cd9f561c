"""What one tree's points say about its crown. Points are (N, 3), in metres with z up, and near zero."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import ConvexHull, KDTree, QhullError

from plant3d.errors import InputError
from plant3d.geometry.sampling import voxel_keys, voxel_members

FEWEST_POINTS, MOST_POINTS, SAMPLES = 12, 12_000, 1536
NEIGHBOURS = (3, 10, 24)
COLUMN_M, VOXEL_M = 0.15, 0.3
SLANTS = ((0, 0), (0.8, 0), (-0.8, 0), (0, 0.8), (0, -0.8))  # of the lines of sight, as tangents
STATISTICS = (
    "log points per crown area",
    *(f"log point density among {count} neighbours" for count in NEIGHBOURS[1:]),
    "log points in front",
    "log points per volume",
    "log crown area",
    "log mean thickness",
    "log depth in the crown",
    "log share of points in the core",
    "cover",
    "lower quartile of height",
    "median height",
    "brightness",
    "shading from top to bottom",
)
COUNTED_STATISTICS, SHAPE_STATISTICS = (
    5,
    12,
)  # the first grow with the survey's point density; the last are of colour
COUNTED_FEATURES, POINT_FEATURES = 8, 12


class CrownShape(NamedTuple):
    """A crown's convex outline from above, and its convex hull's volume and (F, 4) planes."""

    outline: shapely.Polygon
    volume_m3: float
    planes: np.ndarray

    def cover(self, points: np.ndarray, cell: float) -> float:
        """The share of the outline's squares, of side `cell`, that hold a point."""
        low, high = np.floor(np.reshape(self.outline.bounds, (2, 2)) / cell).astype(int)
        filled = np.zeros(high - low + 1, bool)
        filled[tuple((np.floor(points[:, :2] / cell).astype(int) - low).clip(0, high - low).T)] = True
        x, y = (np.indices(filled.shape) + low[:, None, None] + 0.5) * cell
        inside = shapely.contains_xy(self.outline, x, y)
        return float(filled[inside].mean()) if inside.any() else 1.0


def crown_shape(points: np.ndarray) -> CrownShape:
    try:
        hull = ConvexHull(points)
    except (QhullError, ValueError):
        raise InputError("The points do not fill a volume. Give the cloud of a whole crown.") from None
    return CrownShape(shapely.linestrings(points[hull.vertices, :2]).convex_hull, hull.volume, hull.equations)


def crown_features(
    points: np.ndarray, colours: np.ndarray, shape: CrownShape | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The crown's `STATISTICS` (14,), and the surroundings of a sample of its points (1536, 12).

    Neither depends on the points' order. In both, the logarithms of counts come first.

    Args:
        colours: (N, 3) bytes.
    """
    if len(points) < FEWEST_POINTS:
        raise InputError(f"The cloud has {len(points)} points. A tree needs at least {FEWEST_POINTS}.")
    shape = shape or crown_shape(points)
    order = np.lexsort(points.T[::-1])[np.random.default_rng(0).permutation(len(points))[:MOST_POINTS]]
    thinned = np.log(len(points) / len(order))
    rows = np.arange(SAMPLES) % len(order)
    inset = -(points[order[rows]] @ shape.planes[:, :3].T + shape.planes[:, 3]).max(axis=1)
    middle = np.array([*shape.outline.centroid.coords[0], np.quantile(points[:, 2], 0.01)])
    points, brightness = points[order] - middle, np.log(colours[order].mean(axis=1) + 8)
    area, height = shape.outline.area, points[:, 2] / max(np.quantile(points[:, 2], 0.99), 1e-3)

    counts = np.minimum(NEIGHBOURS, len(points) - 1)
    distances = KDTree(points, balanced_tree=False, compact_nodes=False).query(points[rows], counts + 1)[0]
    from_the_top = np.argsort(-points[:, 2])
    sights = np.array([_sight_lines(points, from_the_top, slant) for slant in SLANTS])[..., rows]
    in_front, in_line = (sights[:, 0] + 1) / COLUMN_M**2, sights[:, 1] / COLUMN_M**2
    counted = [
        *(counts / (np.pi * distances.clip(min=0.003) ** 2)).T,
        in_front.mean(axis=0),
        in_front.min(axis=0),
    ]
    counted += [in_front[0], in_line[0], in_line.mean(axis=0)]
    radial = np.hypot(*points[:, :2].T) / np.sqrt(area / np.pi)
    in_core = np.hypot(radial, 2 * (height - 0.35)) < 0.5  # cameras see into a sparse crown only
    others = height[rows], radial[rows], inset, sights[:, 2].min(axis=0)
    features = np.column_stack([*(np.log(counted) + thinned), *others])

    quartiles = np.quantile(height, [0.25, 0.5, 0.75])
    crowding = np.bincount(voxel_members(points, VOXEL_M)[1])
    statistics = [
        np.log(len(points) / area) + thinned,
        *features[:, 1:4].mean(axis=0),
        np.log(crowding @ crowding / len(points) / VOXEL_M**3) + thinned,
        *np.log([area, shape.volume_m3 / area, inset.mean() + 0.01, in_core.mean() + 0.01]),
        shape.cover(points + middle, 0.1),
        *quartiles[:2],
        brightness.mean(),
        brightness[height >= quartiles[2]].mean() - brightness[height <= quartiles[0]].mean(),
    ]
    return np.array(statistics, np.float32), features.astype(np.float16)


def _sight_lines(points: np.ndarray, from_the_top: np.ndarray, slant: tuple[float, float]) -> np.ndarray:
    """(3, N) for each point: how many lie before it on its line of sight, how many on that line, and how far up."""
    keys = voxel_keys(points[:, :2] - points[:, 2:] * slant, COLUMN_M)
    order = from_the_top[np.argsort(keys[from_the_top], kind="stable")]
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    first, found = starts.repeat(sizes), np.empty((3, len(order)))
    found[:, order] = (
        np.arange(len(order)) - first,
        sizes.repeat(sizes),
        points[order[first], 2] - points[order, 2],
    )
    return found
