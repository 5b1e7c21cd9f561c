"""The camera of a turntable from the silhouettes alone, by their coherence (Hernández et al. 2007).

With the right camera, the ray through any pixel of one silhouette meets all the others somewhere.
"""

from itertools import product

import numba
import numpy as np
from scipy.optimize import minimize

from plant3d.geometry.sampling import spread_sample
from plant3d.geometry.turntable.cameras import Camera, Silhouettes

MOST_VIEWS = 12
ELEVATIONS, PERSPECTIVES = (-0.15, 0.05, 0.25, 0.5, 0.8), (0.12, 0.45)
SPREADS = np.array(
    [0.012, 0.015, 0.08, 0.12]
)  # of the first steps; the column's is a share of the plant's size
# Each round: rays from each view, the cameras that go into it, the evaluations of each, and the size of its steps.
ROUNDS = ((8, 10, 50, 1.0), (12, 5, 60, 0.7), (24, 3, 80, 0.5), (48, 1, 100, 0.3), (90, 1, 100, 0.1))
WINDOW = 0.07  # of the plant's size, in a first step: how far along its ray a meeting may move in one round
CLEARLY, LEVEL = 0.9, 0.02  # how much better one way round must fit than the other; radians


def calibrate(views: Silhouettes) -> Camera:
    """The camera with which the views agree best. It needs no first guess."""
    if (count := len(views.angles)) > MOST_VIEWS:
        views = views.select(
            np.argsort(views.angles % (2 * np.pi))[np.arange(MOST_VIEWS) * count // MOST_VIEWS]
        )
    column, roll = _axis(views)
    cameras = [Camera(column, roll, *guess) for guess in product(ELEVATIONS, PERSPECTIVES, (1, -1))]
    spread = sample_pixels(views, ROUNDS[-1][0])
    for rays, kept, evaluations, step in ROUNDS:
        pixels = np.ascontiguousarray(spread[:, :rays])
        tried = [(camera, ray_misses(views, camera, pixels)) for camera in cameras]
        tried.sort(key=lambda one: _cost(one[1][0]))
        cameras = [
            _refined(views, camera, pixels, depths, evaluations, step) for camera, (_, depths) in tried[:kept]
        ]
    return _or_its_mirror(views, cameras[0], pixels)


def _or_its_mirror(views: Silhouettes, camera: Camera, pixels: np.ndarray) -> Camera:
    """Without perspective, a plant seen from above is like its mirror image seen from below, turning the other way.

    Where the fit does not tell them apart, the camera is taken to look down, or else the table to turn anticlockwise.
    """
    mirror = camera._replace(elevation=-camera.elevation, turn=-camera.turn)
    fewer = np.ascontiguousarray(pixels[:, ::3])
    mirror = _refined(views, mirror, fewer, ray_misses(views, mirror, fewer)[1], 50, 0.3)
    own, other = (_cost(ray_misses(views, one, pixels)[0]) for one in (camera, mirror))
    if min(own, other) < CLEARLY * max(own, other) - 0.01:
        return camera if own < other else mirror
    return max(camera, mirror, key=lambda one: one.elevation + LEVEL * one.turn)


def sample_pixels(views: Silhouettes, count: int) -> np.ndarray:
    """(V, count, 2) columns and rows all over each silhouette, thin parts as much as broad ones."""
    rng, found = np.random.default_rng(0), []
    for distances in views.distances:
        pixels = np.argwhere(distances == 0)[:, ::-1] + 0.5
        pixels = pixels[rng.integers(len(pixels), size=3000)]
        found.append(pixels[spread_sample(pixels, count, views.size / 14, rng)])
    return np.stack(found)


def ray_misses(
    views: Silhouettes,
    camera: Camera,
    pixels: np.ndarray,
    around: np.ndarray | None = None,
    reach: float | None = None,
) -> np.ndarray:
    """(2, V, N) each pixel's ray's least mean distance from the other silhouettes, and where along it that is.

    Args:
        around: (V, N) look only within `reach` of these places.
    """
    reach = reach or 0.6 * max(views.distances.shape[2], 2 * np.sin(abs(camera.elevation)) * views.size)
    around = np.zeros(pixels.shape[:2]) if around is None else around
    projections = views.projections(camera)
    # A ray is where two planes meet. It starts at its place nearest the origin.
    one, other = (
        projections[:, None, axis] - pixels[..., axis, None] * projections[:, None, 2] for axis in (0, 1)
    )
    directions = np.cross(one[..., :3], other[..., :3])
    squared = np.square(directions).sum(axis=-1, keepdims=True)
    starts = np.cross(other[..., 3:] * one[..., :3] - one[..., 3:] * other[..., :3], directions) / squared
    found = np.empty((2, *around.shape))
    _march(
        views.distances,
        views.open_sides,
        projections,
        starts,
        directions / np.sqrt(squared),
        around,
        float(reach),
        found,
    )
    return found


def _cost(misses: np.ndarray) -> float:
    return float(np.log1p(misses).mean())  # a speck or a moved leaf counts for little


def _refined(
    views: Silhouettes, camera: Camera, pixels: np.ndarray, depths: np.ndarray, evaluations: int, step: float
) -> Camera:
    def cost(values: np.ndarray) -> float:
        if not -0.05 < (moved := Camera._make([*values, camera.turn])).perspective < 1.3:
            return 1e9
        return _cost(ray_misses(views, moved, pixels, depths, 2 + WINDOW * step * views.size)[0])

    start, spreads = np.array(camera[:4]), step * SPREADS * [views.size, 1, 1, 1]
    options = {"initial_simplex": np.vstack([start, start + np.diag(spreads)]), "maxfev": evaluations}
    return Camera._make([*minimize(cost, start, method="Nelder-Mead", options=options).x, camera.turn])


def _axis(views: Silhouettes) -> tuple[float, float]:
    """A first column and roll. All that the plant sweeps as it turns is symmetric about the axis."""
    swept = (views.distances == 0).any(axis=0)
    rows = np.flatnonzero(swept.any(axis=1))
    middles = (swept[rows].argmax(axis=1) + swept.shape[1] - swept[rows, ::-1].argmax(axis=1)) / 2
    rolls = np.linspace(-0.15, 0.15, 31)
    columns = middles + np.outer(np.tan(rolls), rows - views.row)
    best = np.abs(columns - np.median(columns, axis=1, keepdims=True)).mean(axis=1).argmin()
    return float(np.median(columns[best])), float(rolls[best])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _march(
    distances: np.ndarray,
    open_sides: np.ndarray,
    projections: np.ndarray,
    starts: np.ndarray,
    directions: np.ndarray,
    around: np.ndarray,
    reach: float,
    found: np.ndarray,
) -> None:
    count = len(distances)
    lines = np.empty((count, 3, 2))
    for view, ray in np.ndindex(around.shape):
        start, direction = starts[view, ray], directions[view, ray]
        for other, row in np.ndindex(count, 3):
            p = projections[other, row]
            lines[other, row, 0] = p[0] * start[0] + p[1] * start[1] + p[2] * start[2] + p[3]
            lines[other, row, 1] = p[0] * direction[0] + p[1] * direction[1] + p[2] * direction[2]
        best, along = 1e9, around[view, ray] - reach
        while along < around[view, ray] + reach and best > 0:
            total = 0.0
            for other in range(count):
                depth = 1 / max(lines[other, 2, 0] + along * lines[other, 2, 1], 0.05)
                x = (lines[other, 0, 0] + along * lines[other, 0, 1]) * depth
                total += distance_at(
                    distances, open_sides, other, x, (lines[other, 1, 0] + along * lines[other, 1, 1]) * depth
                )
            miss = total / (count - 1)
            if miss < best:
                best, found[0, view, ray], found[1, view, ray] = miss, miss, along
            along += max(0.7, 1.2 * miss - 0.6 * best)  # no nearer place can be much better


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def distance_at(distances: np.ndarray, open_sides: np.ndarray, view: int, x: float, y: float) -> float:
    """From a place in a view to its silhouette, which may go on beyond a side that cuts it."""
    _, rows, columns = distances.shape
    if 0 <= x < columns and 0 <= y < rows:
        return distances[view, int(y), int(x)]
    if open_sides[view, 0 if x < 0 else 1 if y < 0 else 2 if x >= columns else 3]:
        return 0.0
    column, row = min(max(x, 0), columns - 1), min(max(y, 0), rows - 1)
    return distances[view, int(row), int(column)] + max(abs(x - column), abs(y - row))
