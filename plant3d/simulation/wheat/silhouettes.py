"""A plant's masks on a turntable, by a pinhole camera that may be set up carelessly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from plant3d.simulation.camera import NOTHING, rasterise
from plant3d.simulation.occlusion import turned
from plant3d.simulation.surfaces import Surface


@dataclass(frozen=True)
class TurntableRig:
    """Lengths are in heights of the plant, and angles in radians.

    Attributes:
        distance: From the camera to the axis, half-way up the plant, at which it looks down by `elevation`.
        aim: By how much it misses that place, to the side and upwards; `roll` is its turn about its own axis.
        off_axis: How far the plant's foot is from the axis.
        turn: 1 if the table turns anticlockwise from above, and else -1.
    """

    distance: float = 3.0
    elevation: float = 0.0
    roll: float = 0.0
    aim: tuple[float, float] = (0.0, 0.0)
    off_axis: float = 0.0
    turn: int = 1

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        distance, elevation, roll, side, rise, off_axis = rng.uniform(
            [1.6, 0, -0.04, -0.05, -0.05, 0], [8, 0.6, 0.04, 0.05, 0.05, 0.15]
        )
        return cls(distance, elevation, roll, (side, rise), off_axis, int(rng.choice([-1, 1])))

    def masks(
        self, surfaces: Sequence[Surface], angles_deg: Sequence[float], side: int
    ) -> tuple[list[np.ndarray], float]:
        """Masks (side, side), and the width of a pixel at the axis, in metres."""
        corners = np.concatenate([surface.triangles() for surface in surfaces]).reshape(-1, 3)
        height = corners[:, 2].max()
        corners = corners / height + [self.off_axis, 0, -0.5]
        focal = side * self.distance / max(1.6, 3 * np.hypot(*corners[:, :2].T).max())
        tilt, aim = (
            Rotation.from_euler("x", np.pi / 2 + self.elevation),
            Rotation.from_euler("yxz", [*self.aim, self.roll]),
        )
        masks = []
        for angle in np.radians(angles_deg):
            seen = aim.apply(tilt.apply(turned(corners, self.turn * angle)) + np.array([0, 0, self.distance]))
            seen[:, :2] = focal * seen[:, :2] / seen[:, 2:] + side / 2
            masks.append(rasterise(seen.reshape(-1, 3, 3), side, side)[1] != NOTHING)
        return masks, float(height * self.distance / focal)
