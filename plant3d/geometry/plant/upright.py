"""Which way is up in the scan of one plant."""

from typing import NamedTuple

import numpy as np

from plant3d.geometry.directions import AXES, Up, axis_of, snapped, turn_up
from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.plant.pots import find_pot
from plant3d.geometry.plant.stems import find_stem
from plant3d.geometry.sampling import longest_side, random_subset, voxel_downsample

SAMPLE, EVEN_SAMPLE = 12_000, 1500
RINGS = (0.03, 0.08, 0.16, 0.3, np.inf)  # around the stem, in the plant's sizes
# Of a stance's evidence, in its order: from `python -m benchmarks.up_direction --fit`.
WEIGHTS = np.array(
    [-7.97, 6.8, 0.26, 2.25, -0.72, -0.23, 2.44, 19.73, 10.8, 3.33, -6.8, -2.95, -5.11, 3.89, 7.77, 2.99, -3.38]
)  # fmt: skip
ON_AN_AXIS, AS_IT_LIES = 2.0, 2.0  # log-odds in favour of any axis of the file, and of z besides
SURE, PLAINLY = 1.5, 3.0  # log-odds
MOST_LEAN_DEG = 22
SAME_WAY = 0.8  # a cosine
# With the axes, these leave no direction farther than a stem may lean.
DIAGONALS = np.array([v for v in np.ndindex(3, 3, 3) if v.count(1) < 2], float) - 1


class Stance(NamedTuple):
    """The plant as it would stand on its stem: the (3,) direction that is then up, and (F,) signs that it is right."""

    up: np.ndarray
    evidence: np.ndarray

    @property
    def log_odds(self) -> float:
        return float(self.evidence @ WEIGHTS)

    def stands_on_an_axis(self, least_log_odds: float) -> bool:
        return self.log_odds > least_log_odds and axis_of(self.up, MOST_LEAN_DEG) is not None


def stance(points: np.ndarray, direction: np.ndarray) -> Stance:
    """Of (N, 3) points, for the best stem within about 30° of the (3,) direction."""
    turn = turn_up(direction)
    points = points @ turn
    pot = find_pot(points)[0]
    plant = points.compress(~pot, axis=0) if (~pot).sum() >= 50 else points
    plant = plant.compress(voxel_downsample(plant, longest_side(plant) / 120 + 1e-12), axis=0)[:EVEN_SAMPLE]
    stem = find_stem(plant)
    plant = (plant - stem.point) @ turn_up(stem.direction)
    off = np.hypot(plant[:, 0], plant[:, 1]) + 1e-12
    bottom, top = np.quantile(plant[:, 2], [0.002, 0.998])
    size = max(top - bottom, 1.5 * np.quantile(off, 0.95))
    normal = pca_planes(plant, neighbours(plant, 12)[1]).normal
    outward, upward = (normal[:, :2] * plant[:, :2]).sum(axis=1) / off, normal[:, 2]
    height, off = (plant[:, 2] - bottom) / (top - bottom + 1e-12), off / size
    on_stem, ring = off < RINGS[0], np.searchsorted(RINGS, off)

    def mean(values: np.ndarray, where: np.ndarray) -> float:
        return float(values[where].sum() / (where.sum() + 3))

    evidence = [
        1,
        max(stem.support, 0),
        pot.any(),
        *(mean(off < 0.06, end) for end in (height < 0.08, height < 0.25, height > 0.92, height > 0.75)),
        *(
            mean(-outward * upward, ring == number) for number in range(1, len(RINGS))
        ),  # leaves rise from the stem
        mean(outward**2 + upward**2, ~on_stem),  # and face up or inwards, not sideways
        mean(upward**2, on_stem),
        mean(upward**2, off > RINGS[2]),
        mean(height - 0.5, ~on_stem),
        mean(height - 0.5, on_stem),
        np.hypot(*plant[:, :2].mean(axis=0)) / size,
    ]
    # A stem may lean, but the plant keeps its weight over its foot.
    balance = plant.mean(axis=0) - [0, 0, bottom]
    up = turn @ turn_up(stem.direction) @ (balance / (np.linalg.norm(balance) + 1e-12) + AXES["z"])
    return Stance(up / np.linalg.norm(up), np.array(evidence, float))


def find_up(xyz: np.ndarray) -> Up:
    """For (N, 3) points of one plant, potted or not. It is z unless the plant stands far better another way."""
    points = xyz.take(random_subset(len(xyz), SAMPLE), axis=0)
    points = points - np.median(points[:1024], axis=0)
    stances = [lying := stance(points, AXES["z"])]
    if not lying.stands_on_an_axis(2 * PLAINLY):
        stances += [stance(points, axis) for name, axis in AXES.items() if name != "z"]
    if not any(found.stands_on_an_axis(PLAINLY) for found in stances):
        stances += [stance(points, direction) for direction in DIAGONALS]
        stances.sort(key=lambda found: -found.log_odds)
        stances += [stance(points, found.up) for found in stances[:3]]  # stems are found best when upright
    directions = np.array([snapped(found.up, MOST_LEAN_DEG) for found in stances])
    priors = ON_AN_AXIS * (np.abs(directions).max(axis=1) == 1) + AS_IT_LIES * (directions[:, 2] == 1)
    odds = priors + [found.log_odds for found in stances]
    best = int(odds.argmax())
    if stances[best].log_odds < 0:  # nothing stands like a plant, so there is no reason to turn it
        return Up(AXES["z"], sure=lying.log_odds > -SURE)
    rival = odds[directions @ directions[best] < SAME_WAY].max(initial=-np.inf)
    return Up(directions[best], sure=bool(odds[best] - rival > SURE))
