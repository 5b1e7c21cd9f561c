"""The traits of one labelled plant, named as the columns of `plants.csv` and `leaves.csv`."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from plant3d.geometry.plant.leaves import measure_leaf
from plant3d.geometry.plant.normalisation import Frame
from plant3d.geometry.plant.surface_area import Sheets, measure_sheets
from plant3d.geometry.sampling import random_subset

PLANT_TRAITS = (
    "height_m",
    "stem_diameter_m",
    "leaf_count",
    "leaf_area_m2",
    "measured_leaf_area_m2",
    "synthetic_share",
    "leaf_area_m2_low",
    "leaf_area_m2_high",
)
LEAF_TRAITS = (
    "length_m",
    "width_m",
    "area_m2",
    "angle_deg",
    "azimuth_deg",
    "base_height_m",
    "synthetic_share",
)
MOST_POINTS = 60_000
FEWEST_STEM_POINTS = 15
THICKEST_STEM_M = 0.065
WIDEST_BLADE_M = 0.2  # what is wider is several leaves

Traits = dict[str, float]


class Measures(NamedTuple):
    """The plant's traits with its foot's `x` and `y`, each leaf's, (S, 3) midribs by leaf, and the soil's height."""

    plant: Traits
    leaves: list[Traits]
    midribs: dict[int, np.ndarray]
    ground: float

    def renumbered(self, numbers: np.ndarray) -> "Measures":
        """With the leaf `n` called `numbers[n]`."""
        leaves = [leaf | {"leaf": int(numbers[int(leaf["leaf"])])} for leaf in self.leaves]
        midribs = {int(numbers[leaf]): line for leaf, line in self.midribs.items()}
        return self._replace(leaves=sorted(leaves, key=lambda leaf: leaf["leaf"]), midribs=midribs)


def measure_traits(
    xyz: np.ndarray,
    organ: np.ndarray,
    synthetic: np.ndarray,
    frame: Frame,
    ground: float | None = None,
    undrawn: np.ndarray | float = 0.0,
) -> Measures:
    """Measure one labelled plant.

    Args:
        xyz: (N, 3) points in metres with z up.
        organ: (N,) 0 on the stem, and 1 and up, without gaps, on the leaves.
        synthetic: (N,) true for added points.
        ground: The soil's height, if known; otherwise that of the stem's foot.
        undrawn: (leaves + 1,) the area in m² that each organ is expected to have besides these points.
    """
    size, up = float(frame.scale[0]), frame.rotation[2]
    measured = xyz.compress(~synthetic, axis=0)
    if ground is None:  # a leaf may hang below the stem's foot
        lows = (points for points in (measured, xyz[organ == 0]) if len(points) >= FEWEST_STEM_POINTS)
        ground = max((_outermost(points, -1, size) for points in lows), default=float(xyz[:, 2].min()))
    foot = frame.origin + up * (ground - frame.origin[2]) / up[2]
    rows = random_subset(len(xyz), MOST_POINTS)
    rows = rows[np.argsort(synthetic[rows], kind="stable")]  # where both kinds lie, the measured point counts
    points, organ_of, added = frame.apply(xyz.take(rows, axis=0)), organ[rows], synthetic[rows]

    def sheets(chosen: np.ndarray) -> tuple[Sheets, np.ndarray, np.ndarray]:
        found = measure_sheets(points.compress(chosen, axis=0), organ_of[chosen])
        leaf = organ_of[chosen][found.rows]
        return found, leaf, np.bincount(leaf, found.area * size**2, organ.max() + 1)

    whole, leaf_of, areas = sheets(organ_of > 0)
    seen = np.minimum(areas, sheets((organ_of > 0) & ~added)[2]) if added.any() else areas
    areas = areas + undrawn
    leaves, midribs = [], {}
    for number in range(1, organ.max() + 1):
        row = dict.fromkeys(LEAF_TRAITS, np.nan) | {"area_m2": areas[number]}
        row["synthetic_share"] = _share_added(seen[number], areas[number])
        leaf = measure_leaf(whole.points[leaf_of == number], whole.area[leaf_of == number])
        if leaf and leaf.width * size < WIDEST_BLADE_M:
            midribs[number] = frame.invert(leaf.midrib)
            base = midribs[number][0, 2] - ground
            heading = (leaf.midrib[len(leaf.midrib) // 4] * [1, 1, 0]) @ frame.rotation
            row |= {
                "length_m": leaf.length * size,
                "width_m": leaf.width * size,
                "angle_deg": leaf.angle,
                "azimuth_deg": np.degrees(np.arctan2(heading[1], heading[0])) % 360,
                "base_height_m": base if base >= 0 else np.nan,
            }
        leaves.append({"leaf": number} | {name: float(value) for name, value in row.items()})
    plant = {
        "x": float(foot[0]),
        "y": float(foot[1]),
        "height_m": _outermost(measured, 1, size) - ground,
        "stem_diameter_m": size * _stem_diameter(points[(organ_of == 0) & ~added], THICKEST_STEM_M / size),
        "leaf_count": len(leaves),
        "leaf_area_m2": float(areas.sum()),
        "measured_leaf_area_m2": float(seen.sum()),
        "synthetic_share": _share_added(seen.sum(), areas.sum()),
    }
    return Measures(dict.fromkeys(PLANT_TRAITS, np.nan) | plant, leaves, midribs, ground)


def _share_added(seen: float, whole: float) -> float:
    return float(1 - seen / whole) if whole else 0.0


def _outermost(xyz: np.ndarray, sign: int, size: float) -> float:
    """The height of the highest point, or for a `sign` of -1 the lowest, that is no lone stray."""
    outer = xyz[np.argpartition(-sign * xyz[:, 2], min(200, len(xyz) - 1))[:200]]
    outer = outer[np.argsort(-sign * outer[:, 2])]
    return float(outer[((cdist(outer, outer) < 0.03 * size).sum(axis=1) >= 3).argmax(), 2])


def _stem_diameter(stem: np.ndarray, thickest: float) -> float:
    """The median diameter of circles fitted to sections of the lower (N, 3) stem, in the plant's frame, or NaN."""
    stem = stem[np.hypot(stem[:, 0], stem[:, 1]) < 0.08].astype(np.float64)
    if len(stem) < FEWEST_STEM_POINTS:
        return np.nan
    bottom, top = np.quantile(stem[:, 2], [0.005, 0.995])
    section = ((stem[:, 2] - bottom) / (top - bottom + 1e-9) - 0.03) // 0.08
    fitted = [_cylinder_diameter(stem[section == number][:500]) for number in range(3)]
    # A section with a leaf or brace roots against it fits nothing, or something too thick.
    fitted = [diameter for diameter in fitted if diameter < thickest]
    return float(np.median(fitted)) if fitted else np.nan


def _cylinder_diameter(points: np.ndarray) -> float:
    if len(points) < FEWEST_STEM_POINTS:
        return np.nan
    design = np.column_stack([np.ones(len(points)), points[:, 2] - points[:, 2].mean()])
    axis = np.stack([np.median(points[:, :2], axis=0), np.zeros(2)])
    spread = radius = float(np.median(np.hypot(*(points[:, :2] - axis[0]).T))) + 1e-9
    for _ in range(10):  # Gauss-Newton, since one side of a stem is often all that is seen
        offsets = points[:, :2] - design @ axis
        distance = np.hypot(*offsets.T) + 1e-9
        misfit = distance - radius
        slopes = (design[:, :, None] * (offsets / distance[:, None])[:, None]).reshape(-1, 4)
        slopes = np.column_stack([slopes, np.ones(len(points))])
        weights = 1 / np.hypot(misfit, 0.25 * spread)[:, None]
        step = np.linalg.lstsq(slopes * weights, misfit * weights[:, 0])[0]
        axis, radius = axis + step[:4].reshape(2, 2), radius + step[4]
    fits = 0 < radius < 2.5 * spread and np.median(np.abs(misfit)) < 0.2 * radius
    return float(2 * radius) if fits else np.nan
