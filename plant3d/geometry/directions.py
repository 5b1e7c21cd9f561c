"""Up as a vector, and its name."""

from typing import NamedTuple

import numpy as np

from plant3d.cloud import Axis

_X, _Y, _Z = np.eye(3)
AXES: dict[Axis, np.ndarray] = {"z": _Z, "-z": -_Z, "y": _Y, "-y": -_Y, "x": _X, "-x": -_X}
PLAUSIBLY_UPRIGHT_DEG = 35


class Up(NamedTuple):
    """A (3,) unit vector that was found to point up, and whether no other came close."""

    direction: np.ndarray
    sure: bool = True


def turn_up(direction: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation, to multiply points by, after which the (3,) direction is z.

    With y up, z becomes the first axis, and with x up, y does.
    """
    up = direction / np.linalg.norm(direction)
    first = np.eye(3)[(np.abs(up).argmax() + 1) % 3]
    first = first - (first @ up) * up
    first /= np.linalg.norm(first)
    return np.column_stack([first, np.cross(up, first), up])


def axis_of(direction: np.ndarray, within_deg: float = 1e-3) -> Axis | None:
    """The axis along which a (3,) unit vector points, if any."""
    return next(
        (name for name, axis in AXES.items() if axis @ direction > np.cos(np.radians(within_deg))), None
    )


def snapped(direction: np.ndarray, within_deg: float) -> np.ndarray:
    """Stems lean and ground slopes, so a direction near one of a file's axes most likely means that axis."""
    if axis_of(direction, PLAUSIBLY_UPRIGHT_DEG) == "z":
        return AXES["z"]
    return AXES[axis] if (axis := axis_of(direction, within_deg)) else direction
