"""Space carving: the voxels that lie within a plant's silhouettes."""

from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from plant3d.geometry.turntable.calibration import calibrate, distance_at, ray_misses, sample_pixels
from plant3d.geometry.turntable.cameras import Camera, Silhouettes

FEWEST_VIEWS = 3
VOXEL, SLACK = 1.0, 1.0  # in pixels; the second is how far from a silhouette a voxel may still fall
MOST_VOXELS = 2_000_000
ODD_VIEW, LEAST_ODD_MISS = (
    2.5,
    0.006,
)  # times the usual miss of a view's rays; and a share of the plant's size
LEAST_EXPLAINED, USUALLY_EXPLAINED = 0.6, 0.8  # leaves sway as the table turns
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5


class Carving(NamedTuple):
    """Voxels' middles (N, 3) and their side, in the photos' pixels at the axis, which is z.

    Attributes:
        used: (V,) false for the views that contradict the rest.
        explained: (V,) the share of each silhouette that the voxels cover.
    """

    voxels: np.ndarray
    side: float
    camera: Camera
    used: np.ndarray
    explained: np.ndarray

    @property
    def coherent(self) -> bool:
        return bool(
            self.used.all()
            and self.explained.min() >= LEAST_EXPLAINED
            and np.median(self.explained) >= USUALLY_EXPLAINED
        )


def carve(views: Silhouettes) -> Carving:
    """Calibrate the camera, set aside any views that disagree, and carve with the rest."""
    used, camera = np.ones(len(views.angles), bool), calibrate(views)
    misses = np.quantile(ray_misses(views, camera, sample_pixels(views, 60))[0], 0.85, axis=1)
    odd = misses > max(ODD_VIEW * np.median(misses), LEAST_ODD_MISS * views.size)
    if odd.any() and (~odd).sum() > FEWEST_VIEWS:
        used = ~odd
        camera = calibrate(views.select(used))
    voxels, side = _visual_hull(views.select(used), camera)
    covered = _covered(views, camera, voxels, side)
    explained = (covered & (views.distances == 0)).sum(axis=(1, 2)) / (views.distances == 0).sum(axis=(1, 2))
    return Carving(voxels * views.shrink, side * views.shrink, camera, used, explained)


def _visual_hull(views: Silhouettes, camera: Camera) -> tuple[np.ndarray, float]:
    """The voxels on which all views agree, and those that a few dispute if nothing else explains what the rest show.

    A thin leaf is easily lost in one mask. Excusing a view everywhere would thicken every leaf.
    """
    projections, excused = views.projections(camera), len(views.angles) // 8
    voxels, side = np.zeros((1, 3)), VOXEL * 2 ** np.ceil(np.log2(1.6 * max(views.distances.shape) / VOXEL))
    while side > VOXEL and len(voxels) < MOST_VOXELS / 4:
        side /= 2
        voxels = (voxels[:, None] + side * CORNERS).reshape(-1, 3)
        against = _dissent(
            views.distances,
            views.open_sides,
            projections,
            voxels,
            SLACK + 0.87 * side * (side > VOXEL),
            excused,
        )
        voxels, against = voxels[against <= excused], against[against <= excused]
    unexplained = (views.distances == 0) & ~_covered(views, camera, voxels[against == 0], side)
    disputed = voxels[against > 0]
    needed = sum(
        unexplained[view][_pixels(p, disputed, unexplained.shape[1:])].astype(int)
        for view, p in enumerate(projections)
    )
    return np.concatenate([voxels[against == 0], disputed[needed >= len(projections) / 3]]), side


def _covered(views: Silhouettes, camera: Camera, voxels: np.ndarray, side: float) -> np.ndarray:
    """(V, rows, columns) the pixels on or beside which a voxel falls."""
    covered = np.zeros(views.distances.shape, bool)
    for view, projection in enumerate(views.projections(camera)):
        covered[view][_pixels(projection, voxels, covered.shape[1:])] = True
    return ndimage.maximum_filter(covered, (1, *[2 * round(side) + 1] * 2))


def _pixels(projection: np.ndarray, places: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    x, y, depth = projection[:, :3] @ places.T + projection[:, 3:]
    return tuple(
        (along / depth).astype(int).clip(0, side - 1) for along, side in zip((y, x), shape, strict=True)
    )


@numba.njit(cache=True, nogil=True, fastmath=True)
def _dissent(
    distances: np.ndarray,
    open_sides: np.ndarray,
    projections: np.ndarray,
    voxels: np.ndarray,
    radius: float,
    excused: int,
) -> np.ndarray:
    """(N,) the views in which a ball about each voxel misses the plant, counted no further than matters."""
    against, (count, rows, columns) = np.zeros(len(voxels), np.int32), distances.shape
    for voxel in range(len(voxels)):
        x, y, z, unseen = voxels[voxel, 0], voxels[voxel, 1], voxels[voxel, 2], 0
        for view in range(count):
            p = projections[view]
            scale = 1 / max(p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3], 0.05)
            column = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) * scale
            row = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) * scale
            reach = radius * max(scale, 1)
            against[voxel] += distance_at(distances, open_sides, view, column, row) > reach
            unseen += not (-reach < column < columns + reach and -reach < row < rows + reach)
            if (
                against[voxel] > excused or 2 * unseen > count
            ):  # nothing is known of what most views do not show
                against[voxel] = count
                break
    return against
