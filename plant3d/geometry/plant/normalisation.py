"""The invertible change of coordinates between a user's plant and what a network sees."""

from dataclasses import dataclass

import numpy as np

from plant3d.geometry.plant.stems import find_stem
from plant3d.geometry.sampling import random_subset


@dataclass(frozen=True)
class Frame:
    """Origin (3,), rotation (3, 3) with the frame's axes as rows, and scale (3,), all in float64."""

    origin: np.ndarray
    rotation: np.ndarray
    scale: np.ndarray

    def apply(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 3) in the user's coordinates to float32 in the frame."""
        return ((xyz - self.origin) @ (self.rotation.T / self.scale)).astype(np.float32)

    def invert(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) in the frame to float64 in the user's coordinates."""
        return (points * self.scale) @ self.rotation + self.origin


UNCHANGED = Frame(np.zeros(3), np.eye(3), np.ones(3))


def plant_frame(xyz: np.ndarray) -> Frame:
    """The frame of an (N, 3) plant with z up, worked out from these points alone.

    The stem is the z axis, with the origin half-way up. The leaves spread most along x, by PCA. One scale for all
    axes makes the longest side 1.
    """
    points = xyz[random_subset(len(xyz), 4096)]
    stem = find_stem(points)
    rotation = _pca_axes(points - stem.point, stem.direction)
    # Quantiles, so that a stray point does not shrink the plant.
    low, high = np.quantile((points - stem.point) @ rotation.T, [0.002, 0.998], axis=0)
    origin = stem.point + stem.direction * (low[2] + high[2]) / 2
    return Frame(origin, rotation, np.full(3, (high - low).max()))


def paper_frame(xyz: np.ndarray) -> Frame:
    """The corn paper's preparation: stalk and main plane aligned, then Eq. 9.

    Eq. 9 centres on the mean and scales each axis by its own extent, which distorts angles and areas.
    """
    rotation = plant_frame(xyz).rotation
    mean = xyz.mean(axis=0)
    extent = np.ptp((xyz - mean) @ rotation.T, axis=0)
    return Frame(mean, rotation, np.maximum(extent, 1e-6 * extent.max()))


def _pca_axes(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    across = points - np.outer(points @ up, up)
    # The small shift keeps `up` from being chosen when all points lie on the stem.
    spread = across.T @ across - np.outer(up, up) * 1e-6 * np.einsum("ij,ij->", points, points)
    main = np.linalg.eigh(spread)[1][:, -1]
    along = across @ main
    if along @ (along * along) < 0:  # the side that reaches farther is +x
        main = -main
    return np.stack([main, np.cross(up, main), up])
