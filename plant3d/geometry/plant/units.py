"""Whether a cloud's size makes sense for corn in the unit that it is said to have."""

import numpy as np

from plant3d.cloud import METRES_PER_UNIT, Unit
from plant3d.errors import InputError
from plant3d.geometry.sampling import voxel_members

SHORTEST_M, TALLEST_M = 0.03, 6.0
CHOICES: tuple[Unit, ...] = ("m", "cm", "mm", "ft")


def check_height(height_m: float, unit: Unit, subject: str, advice: str = "") -> None:
    """Refuse a height that no corn has, naming the units in which it would fit, the likeliest first."""
    if SHORTEST_M <= height_m <= TALLEST_M:
        return
    unit = "m" if unit == "degree" else unit
    heights = {other: height_m * METRES_PER_UNIT[other] / METRES_PER_UNIT[unit] for other in CHOICES}
    fitting = sorted(
        (u for u in CHOICES if SHORTEST_M <= heights[u] <= TALLEST_M), key=lambda u: abs(np.log(heights[u]))
    )
    fix = ", or ".join(f"--unit {other}, which makes it {heights[other]:.2f} m" for other in fitting)
    raise InputError(
        f"In {unit}, {subject} {height_m:,.{0 if height_m > 10 else 3}f} m tall. "
        + (f"Pass {fix}." if fix else "Scale the cloud to metres, and check --up.")
        + advice
    )


def relief(sample: np.ndarray) -> np.ndarray:
    """(2,) about how tall most things, and the tallest, are in an (N, 3) sample of a field, in its own unit."""
    low, high = np.quantile(sample[:, :2], [0.02, 0.98], axis=0)
    side = max((high - low).max(), 1e-12)
    for _ in range(12):  # down to columns so narrow that the ground's slope adds little
        column = voxel_members(sample[:, :2], side)[1]
        bottom, top = np.full((2, column.max() + 1), [[np.inf], [-np.inf]])
        np.minimum.at(bottom, column, sample[:, 2])
        np.maximum.at(top, column, sample[:, 2])
        heights = np.quantile((top - bottom)[column], [0.93, 0.995])
        if side < 2 * heights[0] or np.median(np.bincount(column)[column]) < 60:
            break
        side /= 2
    return heights
