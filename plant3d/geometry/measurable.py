"""The one way from a cloud as read to the points that are measured, for every command and for training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plant3d.cloud import Cloud, Unit, UpSetting
from plant3d.errors import InputError
from plant3d.geometry.frames import LocalFrame
from plant3d.geometry.meshes import with_surface_points
from plant3d.geometry.plant.checks import FEWEST_POINTS, check_extent
from plant3d.geometry.sampling import extent, longest_side, random_subset
from plant3d.io import read_chunks

NOISE_CLASSES = (7, 18)
LEAST_OPACITY = 0.1  # of a Gaussian splat
PLANT_SURFACE_POINTS, MOST_SURFACE_POINTS = 30_000, 5_000_000
# The coarsest steps in which positions may be stored, as shares of a plant's size: any steps, and float32's.
COARSEST_STEP, COARSEST_FLOAT32_STEP = 0.06, 0.01
ASSUMED_METRES = "Lengths were taken to be metres, since no unit is stated. If they are not, pass --unit."


@dataclass(frozen=True)
class MeasurablePlant:
    """One plant.

    Attributes:
        cloud: What outputs start from: every point but those that a model added earlier, and those on a mesh's faces.
        measured: (N,) which of them count.
        xyz: (M, 3) those, in the `frame`: metres with z up, near zero.
    """

    cloud: Cloud
    measured: np.ndarray
    frame: LocalFrame
    xyz: np.ndarray


def measurable_plant(
    cloud: Cloud, fewest_points: int = FEWEST_POINTS, gridded: bool = False
) -> MeasurablePlant:
    """A cloud of one plant, tree or other small thing, checked for what makes measuring it pointless."""
    if cloud.synthetic.any():
        if cloud.synthetic.all():
            raise InputError(
                "Every point is flagged `synthetic`, as made up by a model. Give the scan itself."
            )
        cloud = cloud.select(~cloud.synthetic)
    cloud = _as_points(cloud, lambda _: PLANT_SURFACE_POINTS)
    # No plant has ground, three layers of vegetation and a building: such classes number its leaves.
    numbered = np.isin(range(2, 8), cloud.attributes.get("classification", [])).all()
    measured = is_measured(cloud, () if numbered else NOISE_CLASSES)
    own = cloud if measured.all() else cloud.select(measured)
    check_extent(own.xyz, fewest_points)
    frame = LocalFrame.near(own)
    xyz = frame.to_local(own.xyz)
    sample = random_subset(len(xyz), 20_000)
    check_precision(own.xyz.take(sample, axis=0), frame, longest_side(xyz.take(sample, axis=0)), gridded)
    return MeasurablePlant(cloud, measured, frame, xyz)


def measurable_chunks(
    path: Path, unit: Unit | None, up: UpSetting, points_per_m2: float
) -> Iterator[tuple[Cloud, np.ndarray]]:
    """A scan of any size in pieces, each with the (N,) mask of its points that count. A mesh gets that density."""
    for chunk in read_chunks(path, unit, up):
        chunk = _as_points(chunk, lambda area: int(min(area * points_per_m2, MOST_SURFACE_POINTS)))
        yield chunk, is_measured(chunk)


def assumes_metres(cloud: Cloud) -> bool:
    """Whether a summary must say `ASSUMED_METRES`. Our simulators work in metres."""
    return cloud.unit_assumed and not cloud.simulated


def is_measured(cloud: Cloud, noise_classes: tuple[int, ...] = NOISE_CLASSES) -> np.ndarray:
    """(N,) false for added and withheld points, noise, invalid returns and transparent Gaussian splats."""
    numeric = {name: v for name, v in cloud.attributes.items() if v.ndim == 1 and v.dtype.kind in "biuf"}
    ignored = cloud.synthetic | invalid_returns(cloud.xyz)
    if "withheld" in numeric:
        ignored |= numeric["withheld"] > 0
    if "classification" in numeric:
        ignored |= np.isin(numeric["classification"], noise_classes)
    if "opacity" in numeric and numeric.keys() & {"f_dc_0", "scale_0", "rot_0"}:  # stored as a logit
        ignored |= numeric["opacity"] < np.log(LEAST_OPACITY / (1 - LEAST_OPACITY))
    return ~ignored


def invalid_returns(xyz: np.ndarray) -> np.ndarray:
    """(N,) the points at the origin, where depth cameras and scanners put what they could not range."""
    zero = np.abs(xyz[:, 0]) < 1e-9
    zero[zero] = (np.abs(xyz[zero]) < 1e-9).all(axis=1)
    if zero.sum() == 1 and len(xyz) > 1:  # a lone one among the others may well be the plant's foot
        low, high = xyz[~zero].min(axis=0), xyz[~zero].max(axis=0)
        margin = 0.05 * (high - low).max()
        zero &= not ((low - margin <= 0) & (high + margin >= 0)).all()
    return zero


def check_precision(sample: np.ndarray, frame: LocalFrame, size_m: float, gridded: bool = False) -> None:
    """Refuse (N, 3) positions in a file's coordinates that are stored too coarsely for plants of this size.

    Args:
        gridded: Accept any even grid, as the points of a surface model have.
    """
    metres = np.linalg.norm(frame.matrix, axis=1)
    float32 = np.spacing(extent(np.abs(sample))[1].astype(np.float32)).astype(float)
    # A plant may be narrower than one step, and then shows none.
    lone = np.where((sample[0] == sample[0].astype(np.float32)), float32, 0)
    steps = np.array(
        [gaps.min() if len(gaps := np.diff(np.unique(v))) else lone[axis] for axis, v in enumerate(sample.T)]
    )
    rounded = (steps > 0.45 * float32) & (steps < 1.1 * float32) & (not (gridded and steps[0] == steps[1]))
    limit = np.where(rounded, COARSEST_FLOAT32_STEP, np.inf if gridded else COARSEST_STEP) * size_m
    if (coarse := steps * metres > limit).any():
        axis = int(np.argmax(steps * metres * coarse))
        cause, fix = (
            (", as happens to map coordinates in 32-bit floats", "as LAS or LAZ, or in double precision")
            if rounded[axis]
            else ("", "with more decimals or a finer scale")
        )
        raise InputError(
            f"The coordinates are too coarse for these plants: {'xyz'[axis]} comes in steps of "
            f"{steps[axis]:.3g}{cause}. Export the original again, {fix}."
        )


def _as_points(cloud: Cloud, count: Callable[[float], int]) -> Cloud:
    if cloud.faces is None or not len(cloud):
        return cloud
    return with_surface_points(cloud, LocalFrame.near(cloud).matrix, count)
