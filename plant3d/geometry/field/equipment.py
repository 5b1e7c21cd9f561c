"""Target spheres and tripods among the plants. Lengths are in metres, and points are about 2 cm apart."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from plant3d.geometry.sampling import voxel_downsample, voxel_members

SPHERE_RADII = (0.03, 0.16)
SPHERE_TOLERANCE = 0.005
LEG_SLOPES = (0.2, 0.85)  # horizontal over vertical; stems are steeper, and leaves are not straight
LEG_RADIUS = 0.03
HEAD_RADIUS, HEAD_HEIGHT = 0.2, 0.6


def find_equipment(points: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """(N,) mask of the spheres, their poles, tripods and scanners among (N, 3) points at (N,) heights."""
    found = np.zeros(len(points), dtype=bool)
    if len(points) < 30:
        return found
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    for centre, radius in _spheres(points, tree):
        offsets = points - centre
        found |= np.linalg.norm(offsets, axis=1) < radius + 0.025
        found |= (np.hypot(offsets[:, 0], offsets[:, 1]) < 0.035) & (offsets[:, 2] < 0)
    for head, feet in _tripods(_legs(points, heights, tree)):
        offsets = points - head
        beside = np.hypot(offsets[:, 0], offsets[:, 1])
        found |= (beside < HEAD_RADIUS) & (offsets[:, 2] > -0.25) & (offsets[:, 2] < HEAD_HEIGHT)
        found |= (beside < 0.04) & (offsets[:, 2] < 0) & (offsets[:, 2] > -0.7)  # a centre column
        for foot in feet:
            leg = (foot - head) / np.linalg.norm(foot - head)
            along = offsets @ leg
            found |= (along > 0) & (np.linalg.norm(offsets - np.outer(along, leg), axis=1) < 2 * LEG_RADIUS)
    return found


def _fit_spheres(near: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres (M, 3), radii (M,) and RMS misfits (M,) of spheres through (M, K, 3) points."""
    mean = near.mean(axis=1, dtype=np.float64)
    centred = near - mean[:, None]
    squares = np.einsum("mkd,mkd->mk", centred, centred)
    centre = np.linalg.solve(centred.mT @ centred + 1e-12 * np.eye(3), centred.mT @ squares[..., None] / 2)[
        ..., 0
    ]
    distance = np.linalg.norm(centred - centre[:, None], axis=2)
    return mean + centre, distance.mean(axis=1), distance.std(axis=1)


def _spheres(points: np.ndarray, tree: KDTree) -> list[tuple[np.ndarray, float]]:
    """Small patches vote for their centre of curvature. Those on a leaf disagree; those on a sphere do not."""
    probes = points[voxel_downsample(points, 0.05)]
    centres, radii, misfits = _fit_spheres(points[tree.query(probes, 24, workers=-1)[1]])
    centres = centres[
        (radii > SPHERE_RADII[0]) & (radii < SPHERE_RADII[1]) & (misfits < 0.6 * SPHERE_TOLERANCE)
    ]
    if not len(centres):
        return []
    votes = KDTree(centres).query_ball_point(centres, 0.02, return_length=True)
    centres = centres[np.argsort(-votes)[: (votes >= 3).sum()]]
    spheres = []
    for guess in centres[voxel_downsample(centres, 0.1)]:
        around = points[tree.query_ball_point(guess, SPHERE_RADII[1] + 0.02)]
        distance = np.linalg.norm(around - guess, axis=1)
        if len(around) < 24:
            continue
        centre, radius = guess, float(np.sort(distance)[12])
        for tolerance in (0.015, 0.008, SPHERE_TOLERANCE):
            if (on := np.abs(distance - radius) < tolerance).sum() >= 12:
                (centre,), (radius,), _ = _fit_spheres(around[on][None])
                distance = np.linalg.norm(around - centre, axis=1)
        on = np.abs(distance - radius) < SPHERE_TOLERANCE
        # A third of it is seen, nothing is inside it, and little leaves it as a blade would.
        if (
            SPHERE_RADII[0] < radius < SPHERE_RADII[1]
            and on.sum() > max(20, 4.2 * (radius / 0.02) ** 2)
            and on.sum() > 0.8 * (distance < radius + 0.03).sum()
        ):
            spheres.append((centre, radius))
    return spheres


def _legs(points: np.ndarray, heights: np.ndarray, tree: KDTree) -> list[tuple[np.ndarray, np.ndarray]]:
    """Thin, straight, slanting rods that rise from near the ground, each as a point and a step of 1 m upwards."""
    low = points[(heights > 0.15) & (heights < 0.22)]
    seeds = low[voxel_members(low[:, :2], 0.06)[0]]
    ahead = np.linspace(-0.1, 0.55, 14)
    legs: list[tuple[np.ndarray, np.ndarray]] = []
    band = points[(heights > 0.6) & (heights < 0.66)]
    if not len(seeds) or not len(band):
        return legs
    band = band[voxel_downsample(band[:, :2], 0.03)]
    pairs = KDTree(seeds).sparse_distance_matrix(KDTree(band), 0.62, output_type="ndarray")
    starts, steps = seeds[pairs["i"]], band[pairs["j"]] - seeds[pairs["i"]]
    steps /= steps[:, 2:].clip(min=0.05)
    slopes = np.hypot(steps[:, 0], steps[:, 1])
    kept = np.flatnonzero((slopes > LEG_SLOPES[0]) & (slopes < LEG_SLOPES[1]))
    for rise in ahead[np.argsort(np.abs(ahead - 0.22))]:  # each test leaves fewer for the next
        distance = tree.query(starts[kept] + rise * steps[kept], distance_upper_bound=LEG_RADIUS)[0]
        kept = kept[np.isfinite(distance)]
    for start, step in zip(starts[kept], steps[kept], strict=True):
        if any(np.linalg.norm(start - foot) < 0.12 for foot, _ in legs):
            continue
        around = points[tree.query_ball_point(start + 0.22 * step, 0.36)]
        for _ in range(2):
            off = np.linalg.norm((around - start - np.outer(around[:, 2] - start[2], step))[:, :2], axis=1)
            on = around[off < 1.5 * LEG_RADIUS]
            step, start = np.polyfit(on[:, 2] - start[2], on, 1)
        # The first guess may run from one side of a leaning stem to the other, and so seem to slant enough.
        if len(on) > 0.6 * (off < 3 * LEG_RADIUS).sum() and np.hypot(*step[:2]) > LEG_SLOPES[0]:
            legs.append((start, step))
    return legs


def _tripods(legs: list[tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The head (3,) and a point on each leg (3, 3), wherever two legs meet a third of a turn apart."""
    tripods = []
    for (one, step), (other, other_step) in combinations(legs, 2):
        other = other + (one[2] - other[2]) * other_step
        closing, apart = (step - other_step)[:2], (other - one)[:2]
        rise = apart @ closing / (closing @ closing + 1e-9)
        slopes = complex(*step[:2]), complex(*other_step[:2])
        turn = slopes[1] / slopes[0]
        if (
            0.5 < rise < 2.2
            and np.linalg.norm(apart - rise * closing) < 0.1
            and abs(turn**3 - 1) < 0.8 < abs(turn - 1)
        ):
            head = (one + other + rise * (step + other_step)) / 2
            hidden = head + (head - one + head - other) * [1, 1, -0.5]
            third = [p for p, s in legs if np.linalg.norm(p + (head[2] - p[2]) * s - head) < 0.12]
            tripods.append((head, np.array(third if len(third) > 2 else [one, other, hidden])))
    return tripods
