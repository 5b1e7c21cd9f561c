"""Ways to hide parts of a complete plant, real or simulated.

Each takes (N, 3) points in the plant's frame (stem on the z axis, size about 1) and optional (N,) organ
labels, and returns the (N,) mask of the points that remain.
"""

from collections.abc import Callable

import numpy as np

from plant3d.geometry.plant.leaves import lowness
from plant3d.simulation.scanner import visible

Occlusion = Callable[[np.ndarray, np.ndarray | None, np.random.Generator], np.ndarray]
LEAST_KEPT = 0.08


def turned(points: np.ndarray, angle: float | np.ndarray) -> np.ndarray:
    """(N, 3) points turned about z by one angle, or by one each, in radians."""
    x, y, z = points.T
    cos, sin = np.cos(angle, dtype=points.dtype), np.sin(angle, dtype=points.dtype)
    return np.column_stack([cos * x - sin * y, sin * x + cos * y, z])


def holes(points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Ball-shaped gaps."""
    kept = np.ones(len(points), dtype=bool)
    share, largest = rng.uniform(0.6, 0.9), rng.uniform(0.06, 0.13)
    for centre in points[rng.integers(len(points), size=24)]:
        kept &= _squared_distance(points, centre) > rng.uniform(0.035, largest) ** 2
        if kept.mean() < share:
            break
    return kept


def tips(points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Leaves lose their outer parts. Without labels, the parts that reach farthest are cut off."""
    kept = np.ones(len(points), dtype=bool)
    reach = np.hypot(points[:, 0], points[:, 1])
    leaves = np.empty(0) if organ is None else np.flatnonzero(np.bincount(organ)[1:]) + 1
    if not len(leaves):
        for _ in range(rng.integers(1, 6)):
            end = np.argmax(kept * reach * rng.uniform(0.6, 1, len(points)))
            kept &= _squared_distance(points, points[end]) > (reach[end] * rng.uniform(0.3, 0.7)) ** 2
        return kept
    for leaf in rng.permutation(leaves)[: max(1, round(len(leaves) * rng.uniform(0.2, 0.6)))]:
        members = np.flatnonzero(organ == leaf)
        base = members[np.argmin(lowness(points[members]))]
        distance = _squared_distance(points[members], points[base])
        kept[members[np.argsort(distance)[int(len(members) * rng.uniform(0.4, 0.85)) :]]] = False
    return kept


def canopy(points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """One to three stations, on the ground or overhead, look past neighbours like the plant itself."""
    kept = np.zeros(len(points), dtype=bool)
    cell = rng.uniform(0.007, 0.017)
    shade = points[rng.integers(len(points), size=2500)]
    for _ in range(rng.choice([1, 2, 3], p=[0.8, 0.15, 0.05])):
        distance, bearing = rng.uniform(1.5, 4), rng.uniform(0, 2 * np.pi)
        elevation = rng.uniform(-0.1, 0.6) if rng.random() < 0.88 else rng.uniform(0.6, 1.4)
        toward = np.array([np.cos(bearing), np.sin(bearing), 0], dtype=points.dtype)
        across = np.array([-toward[1], toward[0], 0], dtype=points.dtype)
        station = (toward * np.cos(elevation) + [0, 0, np.sin(elevation)]).astype(points.dtype) * distance
        neighbours = [
            turned(shade, rng.uniform(0, 2 * np.pi)) * rng.uniform(0.85, 1.15)
            + toward * rng.uniform(0.15, 0.8)
            + across * rng.normal(0, 0.17)
            for _ in range(rng.integers(1, 8))
        ]
        blockers = np.concatenate(neighbours)
        kept |= visible(points, blockers, station, cell / distance, rng.uniform(0.01, 0.03))
    return kept


def inner_row(points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Deep in a plot, only the top is seen, and below it glimpses through the other rows."""
    rise = (points[:, 2] - points[:, 2].min()) / np.ptp(points[:, 2])
    waves = np.sin(points @ rng.normal(0, rng.uniform(15, 45), (3, 12)) + rng.uniform(0, 2 * np.pi, 12))
    openness = waves.sum(axis=1) / np.sqrt(6) + 3 * np.tanh((rise - rng.uniform(0.5, 0.95)) / 0.2).clip(
        min=-0.5
    )
    bearing = rng.uniform(0, 2 * np.pi)
    station = 3 * np.array([np.cos(bearing), np.sin(bearing), rng.uniform(0.1, 0.4)], dtype=points.dtype)
    facing = visible(points, points[:0], station, 0.004, 0.02) | (rng.random() < 0.5)
    return facing & (openness > rng.uniform(-0.9, 0.3)) & (rng.random(len(points)) < rng.uniform(0.4, 1))


def slab(points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A flat cut, as made by a post's shadow or by cropping a plant out of its row."""
    depth = points @ (rng.normal(size=3) * [1, 1, 0.6]).astype(points.dtype)
    start = rng.uniform(0.1, 1.05)
    low, high = np.quantile(depth[:1024], [start - 0.1, min(1, start + rng.uniform(0, 0.15))])
    return (depth < low) | ((depth > high) & (start < 0.85))


def whole(points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Nothing is hidden, which teaches a network when to add nothing."""
    return np.ones(len(points), dtype=bool)


OCCLUSIONS: dict[str, Occlusion] = {f.__name__: f for f in (holes, tips, canopy, inner_row, slab, whole)}
TRAINING_MIX = {
    ("holes",): 0.14,
    ("tips",): 0.2,
    ("canopy",): 0.33,
    ("inner_row",): 0.12,
    ("slab",): 0.04,
    ("whole",): 0.08,
    ("holes", "tips"): 0.04,
    ("canopy", "tips"): 0.03,
    ("canopy", "holes"): 0.02,
}


def occlude(
    points: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator, kind: str | None = None
) -> np.ndarray:
    """(N,) mask of what remains after the named occlusion, or after a random one from the training mix."""
    kinds = (
        (kind,) if kind else list(TRAINING_MIX)[rng.choice(len(TRAINING_MIX), p=list(TRAINING_MIX.values()))]
    )
    for _ in range(10):
        kept = np.logical_and.reduce([OCCLUSIONS[name](points, organ, rng) for name in kinds])
        if kept.mean() >= LEAST_KEPT:
            return kept
    return whole(points, organ, rng)


def _squared_distance(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    offset = points - centre
    return np.einsum("ij,ij->i", offset, offset)
