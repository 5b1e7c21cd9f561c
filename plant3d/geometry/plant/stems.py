"""Finding the stem of one plant: the near-vertical line that has points along most of its height."""

from dataclasses import dataclass

import numpy as np

from plant3d.geometry.sampling import random_subset

LAYERS = 24
POINTS_A_LAYER = 14
CANDIDATES = 192
STEM_REACH = 0.025  # of the plant's size: a stem's radius plus its bend


@dataclass(frozen=True)
class Stem:
    """A straight stem.

    Attributes:
        point: (3,) a point on the axis.
        direction: (3,) unit vector, upwards.
        support: Near 1 for a vertical stem seen from bottom to top, and near 0 where there is none.
    """

    point: np.ndarray
    direction: np.ndarray
    support: float


def find_stem(xyz: np.ndarray) -> Stem:
    """The stem of an (N, 3) plant with z up, leaning by up to about 30°.

    Points are chosen by index and height only, so the result moves, turns and scales with the plant.
    """
    rng = np.random.default_rng(0)
    points = xyz[random_subset(len(xyz), 2048, rng)]
    centre = points.mean(axis=0)
    points = points - centre
    bottom, top = np.quantile(points[:, 2], [0.002, 0.998])
    size = max(top - bottom, 1.5 * np.quantile(np.hypot(points[:, 0], points[:, 1]), 0.95), 1e-300)
    layer = (
        ((points[:, 2] - bottom) / max(top - bottom, 1e-6 * size) * LAYERS).astype(int).clip(0, LAYERS - 1)
    )
    points /= size
    line, support = _ransac_line(points, layer, rng)
    line = _refine(line, points, 1 / np.bincount(layer)[layer])
    direction = np.append(line[1], 1)
    return Stem(centre + size * np.append(line[0], 0), direction / np.linalg.norm(direction), support)


def _ransac_line(points: np.ndarray, layer: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """RANSAC: of lines through a low and a high point, the best as (2, 2) rows of xy at z = 0 and xy slope."""
    filled, counts = np.unique(layer, return_counts=True)
    slots = (counts.cumsum() - counts)[:, None] + np.arange(POINTS_A_LAYER) % counts[:, None]
    layers = points[np.argsort(layer, kind="stable")[slots]].astype(np.float32)
    flat = layers.reshape(-1, 3)
    low = flat[(rng.random(CANDIDATES) * 0.5 * len(flat)).astype(int)]
    high = flat[((0.35 + 0.65 * rng.random(CANDIDATES)) * len(flat)).astype(int)]
    slope = (high - low)[:, :2] / np.maximum(high[:, 2:] - low[:, 2:], 0.05)
    slope[::4] = 0  # a stem seen along a short stretch only is still found
    offset = low[:, :2] - slope * low[:, 2:]
    dx, dy = (layers[..., a, None] - offset[:, a] - layers[..., 2, None] * slope[:, a] for a in (0, 1))
    on_line = np.exp(-(dx * dx + dy * dy).min(axis=1) / (2 * STEM_REACH**2))
    # Leaves cross the upper layers in straight runs too, but rarely the lower ones.
    coverage = (1.5 - filled / LAYERS) @ on_line / LAYERS
    support = coverage - 1.2 * (slope**2).sum(axis=1) - 5 * (offset**2).sum(axis=1)
    best = np.argmax(support)
    return np.stack([offset[best], slope[best]]).astype(np.float64), float(support[best])


def _refine(line: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Move a line from the stem's skin to its middle, by reweighted least squares."""
    design = np.column_stack([np.ones(len(points)), points[:, 2]])
    for _ in range(8):
        residual = points[:, :2] - design @ line
        weighted = (
            design.T * weights * np.exp(-np.einsum("ij,ij->i", residual, residual) / (2 * STEM_REACH**2))
        )
        damping = np.diag([1e-3, 1e-2])
        line = line + np.linalg.solve(
            weighted @ design + damping, weighted @ residual - damping[1, 1] * line * [[0], [1]]
        )
    return line
