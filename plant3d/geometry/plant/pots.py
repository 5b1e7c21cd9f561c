"""The pot, table or patch of ground under a single plant."""

import numpy as np
from scipy.spatial import KDTree

from plant3d.geometry.sampling import random_subset, voxel_downsample
from plant3d.geometry.terrain import lower_plane, lowest_in_cell

# Lengths are shares of the cloud's height.
SLICE = 0.015
NARROWEST = 0.04  # a radius; stems are thinner
SECTORS, ROUND = 16, 0.55
WALL_MISFIT, LEAST_WALL = 0.04, 0.4  # shares of its radius, and of a turn
TALLEST = 0.85
STEM_RADIUS = 0.03
GROUND_CELL, FEWEST_GROUND_CELLS, STEEPEST = 0.04, 60, 0.5


def find_pot(xyz: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The (N,) mask of what the (N, 3) plant, with z up, stands in or on, and the soil's height if there is any.

    Slices through a pot are wide and round. A stem's are narrow, and leaves point in few directions.
    """
    sample = xyz.take(random_subset(len(xyz), 60_000), axis=0)
    bottom, top = np.quantile(sample[:, 2], [0.001, 0.999])
    origin, height = np.append(np.median(sample[:2048, :2], axis=0), bottom), max(top - bottom, 1e-12)
    sample = (sample - origin) / height
    sample = sample.compress(voxel_downsample(sample, SLICE / 3), axis=0)
    ground = _sloping_ground(sample)
    sample[:, 2] -= ground[0] + sample[:, :2] @ ground[1:]
    layer = (sample[:, 2] / SLICE).astype(int).clip(min=0)
    discs = {}
    for number in range(int(TALLEST / SLICE)):
        in_slice = sample.compress(layer == number, axis=0)[:, :2]
        if disc := _disc(in_slice):
            discs[number] = disc
        elif number - max(discs, default=0) > (2 if len(in_slice) > 20 else 12):  # a wall may be unseen
            break
    if not discs:
        return np.zeros(len(xyz), dtype=bool), None

    last = max(discs)
    centre, radius = discs[last][:2]
    rim = (last + 1.6) * SLICE
    from_centre = np.hypot(*(sample[:, :2] - centre).T)
    inside = sample[(sample[:, 2] < rim) & (from_centre > 0.3 * radius) & (from_centre < 0.7 * radius), 2]
    inside = inside[(inside > 0.4 * rim) | (last < 5)]
    soil = float(np.median(inside)) if len(inside) >= 20 else rim - SLICE

    points = (xyz - origin) / height
    points[:, 2] -= ground[0] + points[:, :2] @ ground[1:]
    found = np.zeros(len(xyz), dtype=bool)
    for number, (middle, _, widest) in discs.items():
        near = (points[:, 2] < (number + 1.6) * SLICE) & (
            (points[:, 2] > (number - 2) * SLICE) | (number == min(discs))
        )
        is_floor = number < 5 and widest > 1.5 * discs[last][2]
        reach = widest * (1.25 if last < 5 else 1) + SLICE  # a patch of ground has corners
        found[near] |= is_floor | (np.hypot(*(points[near, :2] - middle).T) < reach)
    found |= (points[:, 2] < rim) & (np.hypot(*(points[:, :2] - centre).T) < radius)
    if last >= 5:  # an uneven rim stands above the last whole ring, right over the wall
        wall = sample[(layer > last - 2) & (layer <= last) & (from_centre > 0.7 * radius), :2]
        near = (points[:, 2] < rim + 2 * SLICE) & ~found
        found[near] = KDTree(wall).query(points[near, :2])[0] < 3 * SLICE
    above = sample[(sample[:, 2] > rim) & (sample[:, 2] < rim + 3 * SLICE) & (from_centre < radius), :2]
    if len(above):  # the stem goes on down inside the rim
        centre = np.median(above, axis=0)
        on_stem = np.hypot(*(points[:, :2] - centre).T) < STEM_RADIUS
        found &= ~(on_stem & (points[:, 2] > soil + SLICE / 2))
    return found, float(bottom + (soil + ground[0] + centre @ ground[1:]) * height)


def _sloping_ground(sample: np.ndarray) -> np.ndarray:
    """Level and slopes (3,) of a wide, tilted plane under the (N, 3) points; zeros if there is none."""
    lows = sample[lowest_in_cell(sample, sample[:, 2], GROUND_CELL)]
    if len(lows) < FEWEST_GROUND_CELLS:
        return np.zeros(3)
    plane = lower_plane(lows)
    on_it = lows[np.abs(lows[:, 2] - plane[0] - lows[:, :2] @ plane[1:]) < SLICE, :2]
    wide = len(on_it) >= max(FEWEST_GROUND_CELLS, len(lows) / 2) and _disc(on_it)
    return plane if wide and SLICE < np.hypot(*plane[1:]) < STEEPEST else np.zeros(3)


def _disc(xy: np.ndarray) -> tuple[np.ndarray, float, float] | None:
    """The centre, usual radius and outer radius of (N, 2) points that make a wide ring, half ring or patch."""
    if len(xy) < 40:
        return None
    centre, least = xy.mean(axis=0), ROUND
    # A pot that is seen from one side is an arc, whose mean is far from its centre.
    squares = np.square(centred := xy - centre).sum(axis=1)
    fitted = np.linalg.solve(centred.T @ centred + 1e-12 * np.eye(2), centred.T @ squares / 2)
    if (radii := np.hypot(*(centred - fitted).T)).std() < WALL_MISFIT * radii.mean():
        centre, least = centre + fitted, LEAST_WALL
    offsets = (xy - centre) @ [1, 1j]
    radius = float(np.median(np.abs(offsets)))
    ring = offsets[(np.abs(offsets) > 0.6 * radius) & (np.abs(offsets) < 1.5 * radius)]
    sectors = np.histogram(np.angle(ring), SECTORS, (-np.pi, np.pi))[0]
    if radius < NARROWEST or (sectors > len(xy) / SECTORS / 5).mean() <= least:
        return None
    return centre, radius, float(min(1.05 * np.quantile(np.abs(offsets), 0.98), 1.9 * radius))
