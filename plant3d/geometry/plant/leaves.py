"""One leaf's midrib, and the traits that follow from it. Points are in the plant's frame, where its size is 1."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from plant3d.geometry.sampling import voxel_downsample
from plant3d.ops.lanes import compiled

INSERTION_SHARE = 0.2  # of the midrib, over which a leaf's angle and azimuth are taken
NODES = 90
SECTIONS = 12
WIDEST_BREAK = 0.15
# The next two were fitted to simulated plants.
WAVINESS = 1.07  # wavy margins add area but no width
COLLAR = 0.02  # of the leaf's length: the part at its base that cannot be told from the stem
WIDTH_WINDOW = 0.08  # of the leaf's length
WHORL_DEG, STEEPEST_DEG = 25, 150
HEIGHT_WEIGHT = 0.3  # in `lowness`, beside the distance from the stem


class Leaf(NamedTuple):
    """A midrib (S, 3) from base to tip, its length, greatest flat width, and degrees from the stem, if known."""

    midrib: np.ndarray
    length: float
    width: float
    angle: float


def lowness(points: np.ndarray) -> np.ndarray:
    """(N,) values that are least at a leaf's base, which is near the stem and low."""
    return np.hypot(points[:, 0], points[:, 1]) + HEIGHT_WEIGHT * points[:, 2]


def measure_leaf(points: np.ndarray, area: np.ndarray) -> Leaf | None:
    """From (N, 3) points on one blade and their (N,) areas; None if they are too few to have a course."""
    if len(points) < 8 or not area.any():
        return None
    along = _distance_from_base(points)
    reached = np.isfinite(along)
    points, area, along = points[reached].astype(np.float64), area[reached], along[reached]
    if len(points) < 8:
        return None
    sections = int(np.clip(len(points) // 12, 2, SECTIONS))
    for _ in range(2):
        centres = _section_middles(points, along, sections)
        if len(centres) < 2:
            return None
        along, marks = _project(points, centres)
    # Few points lie near a narrow tip, so it reaches farther than the last of them.
    ordered = np.sort(along)
    start, end = ordered[len(points) // 200], ordered[-1] + (ordered[-1] - ordered[-4]) / 2
    length = float(end - start)
    midrib = _extend(centres, marks, np.linspace(start, end, 21))
    places = np.linspace(start, end, 25)[:, None]
    weights = np.exp(-0.5 * ((along - places) / (WIDTH_WINDOW * length)) ** 2)
    width = float((weights @ area).max() / (WIDTH_WINDOW * length * np.sqrt(2 * np.pi)))
    inner, middle = midrib[round(20 * INSERTION_SHARE)], midrib[round(40 * INSERTION_SHARE)]
    share = (along - start) / (length * INSERTION_SHARE)
    base, chord = _underside(points[share < 1], share[share < 1], middle) or (midrib[0], inner - midrib[0])
    # The leaf starts a little before its first labelled points, where it has bent that much less.
    collar = COLLAR / INSERTION_SHARE
    midrib[0] = base - collar * chord
    chord = chord + collar * (chord - (middle - inner))
    # In the leaf's own plane, or any sideways error would tilt an upright leaf.
    outward = chord[:2] @ middle[:2] / (np.hypot(*middle[:2]) + 1e-12)
    angle = float(np.degrees(np.arctan2(outward if outward > 0 else np.hypot(*chord[:2]), chord[2])))
    # Only a leaf in the whorl starts towards the stem, and none starts straight down: that end is not its base.
    known = angle < (STEEPEST_DEG if outward > 0 else WHORL_DEG)
    return Leaf(midrib, length, width / WAVINESS, angle if known else np.nan)


def _underside(
    points: np.ndarray, share: np.ndarray, outward: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The start and the span (3,) of a line along the midrib, from (N, 3) points and their shares of that span.

    Near its base a blade wraps the stem, and only the strip on its underside follows the midrib.
    """
    if len(points) < 12:
        return None
    design, sideways = np.vander(share, 2), np.cross([0, 0, 1], outward)
    line = np.linalg.lstsq(design, points)[0]
    offsets = points - design @ line
    across, under = offsets @ sideways, offsets @ np.cross(sideways, line[0])
    weights = (np.exp(-0.3 * across**2 / (across.var() + 1e-18)) * np.where(under > 0, 1, 0.1))[:, None]
    span, start = np.linalg.lstsq(design * weights, points * weights)[0]
    return start, span


def _distance_from_base(points: np.ndarray) -> np.ndarray:
    """(N,) distances over the blade, infinite for stray pieces."""
    side, nodes = 0.008, points
    while len(nodes := nodes[voxel_downsample(nodes, side)]) > NODES:
        side *= 1.1 * np.sqrt(len(nodes) / NODES)
    routes, base = _routes_from_tip(cdist(nodes, nodes), lowness(nodes).astype(np.float64), 2.5 * side)
    from_tip = _by_way_of(cdist(points, nodes), routes, 2.5 * side)
    return np.where(np.isfinite(from_tip), routes[base] - from_tip, np.inf)


@compiled
def _by_way_of(to_nodes: np.ndarray, routes: np.ndarray, reach: float) -> np.ndarray:
    """(N,) each point's shortest route through a node within reach, from its (N, M) distances and their (M,) routes."""
    shortest = np.full(len(to_nodes), np.inf)
    for point, node in np.ndindex(to_nodes.shape):
        if to_nodes[point, node] < reach:
            shortest[point] = min(shortest[point], to_nodes[point, node] + routes[node])
    return shortest


@compiled
def _routes_from_tip(between: np.ndarray, low: np.ndarray, reach: float) -> tuple[np.ndarray, int]:
    """(N,) lengths of the shortest paths from a leaf's tip, and its base, among nodes that are (N, N) apart.

    Nodes within `reach` are linked, and so are the pieces of a broken blade, by their minimum spanning tree.
    """
    count = len(between)
    steps, piece = np.where(between < reach, between, np.inf), np.full(count, -1)
    gap, parent = np.full(count, np.inf), np.zeros(count, np.int64)
    for _ in range(count):
        node = np.where(piece < 0, np.minimum(gap, 1e9), np.inf).argmin()
        piece[node] = piece[parent[node]] if gap[node] < WIDEST_BREAK else node
        if gap[node] < WIDEST_BREAK:
            steps[node, parent[node]] = steps[parent[node], node] = gap[node]
        for other in range(count):
            if between[node, other] < gap[other]:
                gap[other], parent[other] = between[node, other], node
    main = piece == np.bincount(piece).argmax()
    base = np.where(main, low, np.inf).argmin()
    # Measured from the tip, lines of equal distance run straight across the base, however wide it is.
    return _dijkstra(steps, np.where(main, _dijkstra(steps, base), -1).argmax()), int(base)


@compiled
def _dijkstra(steps: np.ndarray, node: int) -> np.ndarray:
    """On so few nodes, SciPy's spends nearly all its time checking the graph."""
    routes, settled = np.full(len(steps), np.inf), np.zeros(len(steps), np.bool_)
    routes[node] = 0
    while not settled[node]:
        settled[node], nearest, least = True, node, np.inf
        for other in range(len(steps)):
            routes[other] = min(routes[other], routes[node] + steps[node, other])
            if not settled[other] and routes[other] < least:
                nearest, least = other, routes[other]
        node = nearest
    return routes


def _section_middles(points: np.ndarray, along: np.ndarray, count: int) -> np.ndarray:
    """(S, 3) the middle of each cross-section: on the blade, where a folded section's centroid is not."""
    places = np.linspace(along.min(), along.max(), 2 * count + 1)[1::2, None]
    step = np.ptp(along) / count + 1e-9
    weights = np.exp((-0.5 * ((along - places) / (0.4 * step)) ** 2).clip(min=-40))
    weights = weights[weights.sum(axis=1) > 1]
    if len(weights) < 2:
        return points[:0]
    weights /= weights.sum(axis=1, keepdims=True)
    centres = weights @ points
    tangent = np.gradient(centres, axis=0)
    tangent /= np.linalg.norm(tangent, axis=1, keepdims=True) + 1e-12
    flatten = np.eye(3) - tangent[:, :, None] * tangent[:, None]
    moments = (weights @ (points[:, :, None] * points[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    variances, axes = np.linalg.eigh(flatten @ (moments - centres[:, :, None] * centres[:, None]) @ flatten)
    above, across = (axis @ points.T - (axis * centres).sum(axis=1, keepdims=True) for axis in axes.T[1:].mT)
    central = weights * (
        np.exp((-2 * across**2 / (variances[:, 2:].clip(min=0) + 1e-12)).clip(min=-40)) + 1e-6
    )
    return centres + ((central * above).sum(axis=1) / central.sum(axis=1))[:, None] * axes[..., 1]


def _project(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far along the line through `centres` (S, 3), continued at both ends, the points (N,) and they (S,) lie."""
    steps = np.diff(centres, axis=0)
    lengths = np.linalg.norm(steps, axis=1) + 1e-12
    shares = (points @ steps.T - (centres[:-1] * steps).sum(axis=1)) / lengths**2
    within = shares.clip(0, 1)
    nearest = (
        cdist(points, centres[:-1], "sqeuclidean") + within * (within - 2 * shares) * lengths**2
    ).argmin(axis=1)
    marks = np.append(0, lengths.cumsum())
    return marks[nearest] + shares[np.arange(len(points)), nearest] * lengths[nearest], marks


def _extend(centres: np.ndarray, marks: np.ndarray, places: np.ndarray) -> np.ndarray:
    step = (np.searchsorted(marks, places) - 1).clip(0, len(marks) - 2)
    shares = (places - marks[step]) / np.diff(marks)[step]
    return centres[step] + shares[:, None] * np.diff(centres, axis=0)[step]
