"""New plants from old: smooth changes of shape, and the faults of real sensors.

Points are (N, 3) float32 in the plant's frame, where the stem is the z axis and the size is about 1.
"""

import numpy as np

from plant3d.geometry.neighbourhoods import neighbours, pca_planes
from plant3d.geometry.plant.leaves import lowness
from plant3d.simulation.occlusion import turned

FEWEST_POINTS = 400


def reshape_leaves(points: np.ndarray, organ: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turn, lengthen and droop each leaf about its base, and stretch the stem between the leaves.

    Every change grows from nothing at the base, so that no leaf tears off.
    """
    organs = int(organ.max()) + 1
    reach = np.hypot(points[:, 0], points[:, 1])
    low = lowness(points)
    lowest = np.full(organs, np.inf, dtype=points.dtype)
    np.minimum.at(lowest, organ, low)
    at_base = low == lowest[organ]
    bases = np.zeros((organs, 3), dtype=points.dtype)
    bases[organ[at_base]] = points[at_base]
    base = np.where(organ[:, None] == 0, points, bases[organ])

    def per_leaf(mean: float, spread: float) -> np.ndarray:
        return rng.normal(mean, spread, organs).astype(points.dtype)[organ]

    offset = (points - base) * np.exp(per_leaf(rng.normal(0, 0.08), 0.08))[:, None]
    along = np.sqrt(np.einsum("ij,ij->i", offset, offset))
    freedom = np.minimum(reach / 0.08, 1)  # leaves still wrapped in the whorl move with it
    offset[:, 2] -= per_leaf(rng.normal(0.05, 0.2), 0.2) * along * along * freedom
    offset = turned(offset, freedom * (per_leaf(0, 0.25) + per_leaf(0, 0.3) * along))
    if rng.random() < 0.15:
        low_down = bases[:, 2] < np.quantile(bases[:, 2], rng.uniform(0.2, 0.7))
        offset = _hanging(offset, organ, low_down * rng.uniform(0, 1.5, organs))
    base[:, 2] *= np.exp(rng.uniform(-0.2, 0.7))
    return base + offset


def _hanging(offset: np.ndarray, organ: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Offsets (N, 3) from the leaves' bases, with each leaf bent down by its one of the `angles`, as old ones are."""
    flat = offset[:, 0] + 1j * offset[:, 1]
    bearing = np.exp(1j * np.angle(np.bincount(organ, flat.real) + 1j * np.bincount(organ, flat.imag)))[organ]
    flat = flat / bearing
    side_view = flat.real + 1j * offset[:, 2]
    side_view *= np.exp(-1j * angles[organ] * np.tanh(np.abs(side_view) / 0.2))
    flat = (side_view.real + 1j * flat.imag) * bearing
    return np.column_stack([flat.real, flat.imag, side_view.imag]).astype(offset.dtype)


def warp(points: np.ndarray, rng: np.random.Generator, stretch: bool = True) -> np.ndarray:
    """Bend, crinkle and roughen the whole plant; with `stretch`, also mirror and squeeze it."""
    if stretch:
        points = points * (np.exp(rng.normal(0, 0.08, 3)) * [1, rng.choice([-1, 1]), 1]).astype(points.dtype)
    wavelengths = np.array([1.5, 1.0, 0.25, 0.15, 0.1, 0.08, 0.06, 0.05])
    amplitudes = np.array([0.01, 0.006, 0.002, 0.0015, 0.001, 0.001, 0.0008, 0.0008]) * rng.uniform(0.2, 1.2)
    frequencies = (rng.normal(size=(3, 8)) * 3.6 / wavelengths).astype(points.dtype)
    waves = np.sin(points @ frequencies + rng.uniform(0, 2 * np.pi, 8).astype(points.dtype))
    points = points + waves @ (rng.normal(size=(8, 3)) * amplitudes[:, None]).astype(points.dtype)
    return points + rng.standard_normal(points.shape, dtype=np.float32) * rng.uniform(0, 0.002)


def degrade(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then thin a scan that is in random order, thicken it, and add noise and stray points."""
    if rng.random() < 0.15:
        points = points[: int(FEWEST_POINTS * 10 ** rng.random())]
    if rng.random() < 0.12:  # photogrammetry and carving give a blade two faces
        normals = pca_planes(points, neighbours(points, 10)[1]).normal
        depths = rng.choice([-1, 1], (len(points), 1)) * rng.uniform(0.002, 0.01)
        points = points + normals * depths.astype(points.dtype)
    if rng.random() < 0.05:
        voxel = rng.uniform(0.003, 0.009)
        points = (points / voxel).round() * voxel
    if rng.random() < 0.15:
        points = points + rng.standard_normal(points.shape, dtype=np.float32) * rng.uniform(0, 0.004)
    if rng.random() < 0.08:
        strays = points[: rng.integers(1, 20)]
        points = np.concatenate([points, strays + rng.normal(0, 0.04, strays.shape).astype(points.dtype)])
    return points


def lean(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) rotation that tilts a plant by a few degrees, and now and then by 20."""
    angle, bearing = rng.laplace(0, 0.06), rng.uniform(0, 2 * np.pi)
    axis = np.cross(np.eye(3), [np.cos(bearing), np.sin(bearing), 0])
    return np.eye(3) + np.sin(angle) * axis + (1 - np.cos(angle)) * axis @ axis
