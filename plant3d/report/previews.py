"""Small copies of plants, for a report's 3D view."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from plant3d.geometry.sampling import extent, random_subset, spread_sample

MOST_POINTS, FEWEST_POINTS, ALL_POINTS = 6000, 200, 1_800_000  # the last is 12 MB
LEVELS = 1023
POINT = np.dtype([("xyz", "<u4"), ("label", "u1")])  # 10 bits an axis; the organ, and 128 if added


class Preview(NamedTuple):
    """`POINT` records in a cube about its (3,) `middle`: the plant's in random order, and its midribs' in theirs."""

    points: np.ndarray
    midribs: np.ndarray
    middle: np.ndarray
    side: float
    soil: float | None
    in_metres: bool = True


def preview(
    xyz: np.ndarray,
    organ: np.ndarray,
    synthetic: np.ndarray,
    midribs: Mapping[int, np.ndarray] | None = None,
    soil: float | None = None,
) -> Preview:
    """A small, even sample of an (N, 3) plant with z up, with each leaf's (S, 3) midrib by its number."""
    rng = np.random.default_rng(0)
    rows = random_subset(len(xyz), 8 * MOST_POINTS, rng)
    low, high = extent(sample := xyz.take(rows, axis=0))
    middle, side = (low + high) / 2, 1.04 * float((high - low).max())
    rows = rows[spread_sample(sample - low, min(len(rows), MOST_POINTS), side / 150, rng)]

    def packed(places: np.ndarray, labels: np.ndarray) -> np.ndarray:
        records = np.empty(len(places), POINT)
        records["xyz"] = (((places - middle) / side + 0.5).clip(0, 1) * LEVELS).round() @ [1, 2**10, 2**20]
        records["label"] = labels
        return records

    lines = [packed(line[::2], np.array(min(leaf, 127))) for leaf, line in (midribs or {}).items()]
    points = packed(xyz[rows], organ[rows].clip(0, 127) + 128 * synthetic[rows])
    return Preview(points, np.concatenate([np.empty(0, POINT), *lines]), middle, side, soil)


def points_each(plants: int) -> int:
    """How many a report of this many plants keeps of each."""
    return int(np.clip(ALL_POINTS // max(plants, 1), FEWEST_POINTS, MOST_POINTS))


def cloud_data(previews: Sequence[Preview | None]) -> list[dict[str, Any] | None]:
    kept = points_each(len(previews))
    return [
        p
        and {
            "points": base64.b64encode(p.points[:kept].tobytes()).decode(),
            "midribs": base64.b64encode(p.midribs.tobytes()).decode(),
            "middle": p.middle.astype(float).round(4).tolist(),
            "side": p.side,
            "soil": p.soil,
            "metres": p.in_metres,
        }
        for p in previews
    ]
