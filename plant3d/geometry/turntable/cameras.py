"""The camera of a turntable, and the silhouettes that it took.

Places in 3D are in pixels at the axis, which is z. The origin is on it, as high as the middle of the plant.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from plant3d.geometry.silhouette import SIDES, cut_sides

MARGIN = 0.1  # of the plant's size, around it


class Camera(NamedTuple):
    """A pinhole whose optical axis goes through the middle of the photo.

    Attributes:
        column: Where the origin is seen.
        roll: How far the axis leans in the photo, in radians.
        elevation: How steeply the camera looks down at the origin, in radians.
        perspective: The plant's size over its distance; 0 for a camera infinitely far.
        turn: 1 if the plant turns anticlockwise from above as the angle grows, and else -1.
    """

    column: float
    roll: float = 0.0
    elevation: float = 0.0
    perspective: float = 0.0
    turn: int = 1


class Silhouettes(NamedTuple):
    """V views of one plant, cut to the window that holds it in all.

    Attributes:
        distances: (V, rows, columns) how far each pixel is from the plant; 0 on it.
        angles: (V,) of the table, in radians.
        open_sides: (V, 4) whether the plant leaves the photo at the left, top, right and bottom.
        centre: (2,) the column and row of the photo's middle, in the window.
        row: That of the plant's middle, and `size` its longer side, in pixels.
        shrink: The photo's pixels in one of these.
    """

    distances: np.ndarray
    angles: np.ndarray
    open_sides: np.ndarray
    centre: np.ndarray
    row: float
    size: float
    shrink: int

    @classmethod
    def of(cls, masks: Sequence[np.ndarray], angles: np.ndarray, most_pixels: int) -> Self:
        """From (rows, columns) masks, none of them empty. The plant is shrunk to at most `most_pixels`."""
        seen = [np.any([mask.any(axis=axis) for mask in masks], axis=0) for axis in (0, 1)]
        low, high = np.array([np.add(np.flatnonzero(line)[[0, -1]], [0, 1]) for line in seen]).T
        shrink, whole = -(-int((high - low).max()) // most_pixels), np.array(masks[0].shape[::-1])
        margin = int(MARGIN * (high - low).max()) + 2
        start, end = (low - margin).clip(min=0), (high + margin).clip(max=whole)
        distances = np.stack(
            [_distances(mask[start[1] : end[1], start[0] : end[0]], shrink) for mask in masks]
        )
        open_sides = np.array([np.isin(SIDES, list(cut_sides(mask))) for mask in masks])
        row, size = ((low[1] + high[1]) / 2 - start[1]) / shrink, (high - low).max() / shrink
        return cls(distances, angles, open_sides, (whole / 2 - start) / shrink, row, size, shrink)

    def select(self, views: np.ndarray) -> Self:
        return self._replace(
            distances=self.distances[views], angles=self.angles[views], open_sides=self.open_sides[views]
        )

    def projections(self, camera: Camera) -> np.ndarray:
        """(V, 3, 4) matrices from a place and 1 to its column, row and 1, times its relative depth."""
        origin, nearness = np.array([camera.column, self.row]), camera.perspective / self.size
        x, y = (origin - self.centre) * nearness
        aimed = _turn(np.arctan(x), 2, 0) @ _turn(np.arctan(y / np.hypot(x, 1)), 2, 1)
        lens = np.column_stack([np.eye(3, 2), np.append(self.centre, 1) * nearness])
        fixed = lens @ aimed @ _turn(camera.roll, 0, 1) @ _turn(np.pi / 2 + camera.elevation, 1, 2)
        projections = np.ones((len(self.angles), 3, 4))
        projections[..., :3], projections[:, :2, 3] = fixed @ _turn(camera.turn * self.angles, 0, 1), origin
        return projections


def _turn(angle: float | np.ndarray, start: int, end: int) -> np.ndarray:
    """(..., 3, 3) rotations that take one axis towards another."""
    matrix, sine = np.zeros((*np.shape(angle), 3, 3)), np.sin(angle)
    matrix[..., 3 - start - end, 3 - start - end] = 1
    matrix[..., start, start] = matrix[..., end, end] = np.cos(angle)
    matrix[..., end, start], matrix[..., start, end] = sine, -sine
    return matrix


def _distances(mask: np.ndarray, shrink: int) -> np.ndarray:
    if shrink > 1:  # a thin leaf must not vanish
        padded = np.pad(mask, [(0, -side % shrink) for side in mask.shape])
        mask = padded.reshape(len(padded) // shrink, shrink, -1, shrink).mean(axis=(1, 3)) > 0.25
    return ndimage.distance_transform_edt(~mask).astype(np.float32)
