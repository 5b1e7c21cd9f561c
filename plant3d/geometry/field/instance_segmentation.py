"""Instance segmentation of plants: giving each piece of vegetation to the stem from which it grows most naturally.

All plants spread from their stems at once, by the cheapest path. A step is cheap along a smooth surface and
straight away from the plant's own stem, as leaves run, and dear across a crease or a gap, sideways, or back.
Lengths are shares of the canopy's height. The costs were tuned on simulated plots.
"""

import heapq

import numba
import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree

from plant3d.geometry.field.stem_detection import Stems
from plant3d.geometry.field.vegetation import VOXELS_HIGH, Vegetation
from plant3d.geometry.neighbourhoods import neighbours
from plant3d.geometry.sampling import voxel_downsample

WIDEST_START, WIDEST_GAP = 0.1, 0.12
LITTER = 0.06  # what is lower than this, and not at a stem, is soil or weeds
STEM_RADIUS = 0.015
# Costs, in lengths of a smooth path: of a step, of its direction, and of beginning at a point near a stem's line.
CREASE, LEAVING, GAP = 4.5, 14.0, 0.6
SIDEWAYS, INWARD, SINKING, FAR = 1.3, 40.0, 30.0, 1.7
START_OFF, START_FLAT, START_HIGH, START_WIDENING = 120.0, 4.5, 1.5, 2.0


def segment_instances(vegetation: Vegetation, stems: Stems, reach: float) -> np.ndarray:
    """(V,) each point's stem, or -1 if it is cut off from all, or over `reach` metres to the side of its own."""
    if not len(stems.feet):
        return np.full(len(vegetation.points), -1)
    canopy = vegetation.canopy
    points = np.column_stack([vegetation.points[:, :2], vegetation.heights]) / canopy
    lines = np.column_stack([stems.feet[:, :2] / canopy, stems.leans])
    owner, off = _nearest_lines(points, lines)
    height = points[:, 2]
    usable = (height > LITTER) | (off < STEM_RADIUS)
    # High up, a stem may have bent away from its line, and a short plant has ended.
    start = START_OFF * off**2 / (1 + START_WIDENING * height**2) + START_HIGH * height**2
    start += START_FLAT * vegetation.normals[:, 2] ** 2
    start[~usable | (off > WIDEST_START)] = np.inf
    graph = _graph(vegetation, usable)
    _spread(
        points,
        lines,
        graph.indptr.astype(np.int64),
        graph.indices.astype(np.int32),
        graph.data,
        start,
        owner,
    )
    aside = np.abs(vegetation.points[:, :2] - stems.feet[owner, :2]).max(axis=1)
    return np.where(np.isfinite(start) & (aside < reach), owner, -1)


def _nearest_lines(points: np.ndarray, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest of the (S, 4) lines, each a foot and a lean, to each point, and its distance."""
    nearest, bands = np.zeros(len(points), np.int64), (points[:, 2] * 5).astype(int)
    for band in range(bands.max() + 1):
        tree = KDTree(lines[:, :2] + (band + 0.5) / 5 * lines[:, 2:])
        nearest[bands == band] = tree.query(points[bands == band, :2])[1]
    return nearest, np.hypot(*(points[:, :2] - lines[nearest, :2] - points[:, 2:] * lines[nearest, 2:]).T)


def _graph(vegetation: Vegetation, usable: np.ndarray) -> csr_array:
    """What a step between two points costs, whichever plant takes it."""
    points, canopy = vegetation.points, vegetation.canopy
    pairs = [(np.arange(len(points)), vegetation.near[:, 1:9])]
    for side in (0.02 * canopy, 0.05 * canopy):  # coarser samples reach across what the scanner missed
        rows = np.flatnonzero(voxel_downsample(points, side))
        pairs.append((rows, rows[neighbours(points[rows], 12)[1][:, 1:]]))
    start = np.concatenate([np.repeat(rows.astype(np.int32), near.shape[1]) for rows, near in pairs])
    end = np.concatenate([near.ravel().astype(np.int32) for _, near in pairs])
    links = coo_array((usable[start] & usable[end], (start, end)), shape=(len(points),) * 2).tocsr()
    links = (links + links.T).tocoo()
    start, end = links.coords
    step = (points.take(end, axis=0) - points.take(start, axis=0)) / np.float32(canopy)
    length = np.sqrt(np.einsum("ed,ed->e", step, step)) + np.float32(1e-6)
    one, other = vegetation.normals.take(start, axis=0), vegetation.normals.take(end, axis=0)
    crease = 1 - np.einsum("ed,ed->e", one, other) ** 2
    leaving = (np.einsum("ed,ed->e", one, step) ** 2 + np.einsum("ed,ed->e", other, step) ** 2) / length**2
    jump = (length * VOXELS_HIGH - 2).clip(0, 1)
    cost = length * (1 + (CREASE * crease + LEAVING * leaving) * (1 + jump) + GAP * jump)
    kept = links.data & (length < WIDEST_GAP)
    return csr_array((cost[kept].astype(np.float32), (start[kept], end[kept])), shape=links.shape)


@numba.njit(cache=True, nogil=True)
def _spread(
    points: np.ndarray,
    lines: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    costs: np.ndarray,
    spent: np.ndarray,
    owner: np.ndarray,
) -> None:
    """Dijkstra's search from every point with a finite `spent`, in place. SciPy's cannot price a step by its owner."""
    heap = [(spent[point], point) for point in np.flatnonzero(np.isfinite(spent))]
    heapq.heapify(heap)
    while heap:
        so_far, point = heapq.heappop(heap)
        if so_far > spent[point]:
            continue
        line, (x, y, z) = lines[owner[point]], points[point]
        out_x, out_y = x - line[0] - z * line[2], y - line[1] - z * line[3]
        out = np.hypot(out_x, out_y) + 1e-9
        for edge in range(firsts[point], firsts[point + 1]):
            end = ends[edge]
            dx, dy, dz = points[end, 0] - x, points[end, 1] - y, points[end, 2] - z
            cost = so_far + costs[edge] + FAR * out * np.sqrt(dx * dx + dy * dy + dz * dz)
            cost += (
                SIDEWAYS * abs(dx * out_y - dy * out_x) + INWARD * max(0, -dx * out_x - dy * out_y)
            ) / out
            cost += SINKING * max(0, -dz) / (1 + (out / 0.12) ** 2)  # leaves leave their stem upwards
            if cost < spent[end]:
                spent[end], owner[end] = cost, owner[point]
                heapq.heappush(heap, (cost, np.int64(end)))
