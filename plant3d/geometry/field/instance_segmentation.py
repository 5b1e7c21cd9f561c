"""Instance segmentation of plants: giving each piece of vegetation to the stem from which it grows most naturally.

All plants spread from their stems at once, by the cheapest path. A step is cheap along a smooth surface and
straight away from the plant's own stem, as leaves run, and dear across a crease or a gap, sideways, or back.
Lengths are shares of the canopy's height. The costs were tuned on simulated plots.
"""

import heapq

import numpy as np
from scipy.sparse import coo_array, csr_array

from plant3d.geometry.field.stem_detection import Stems
from plant3d.geometry.field.vegetation import VOXELS_HIGH, Vegetation
from plant3d.geometry.neighbourhoods import neighbours
from plant3d.geometry.sampling import voxel_downsample
from plant3d.ops.lanes import compiled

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
    points = np.column_stack([vegetation.points[:, :2], vegetation.heights]) / np.float64(canopy)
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
        rows, places = np.flatnonzero(bands == band), lines[:, :2] + (band + 0.5) / 5 * lines[:, 2:]
        nearest[rows] = neighbours(places, 1, points.take(rows, axis=0)[:, :2])[1][:, 0]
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
    kept = usable[start] & usable[end]
    links = coo_array((kept[kept], (start[kept], end[kept])), shape=(len(points),) * 2).tocsr()
    links = links + links.T
    costs = _step_costs(points / np.float32(canopy), vegetation.normals, links.indptr, links.indices)
    return csr_array((costs, links.indices, links.indptr), shape=links.shape)


@compiled
def _step_costs(points: np.ndarray, normals: np.ndarray, firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    costs = np.empty(len(ends), np.float32)
    for start in range(len(points)):
        for edge in range(firsts[start], firsts[start + 1]):
            end, squared, alike, one, other = ends[edge], 1e-12, 0.0, 0.0, 0.0
            for axis in range(3):
                step = points[end, axis] - points[start, axis]
                squared, alike = squared + step * step, alike + normals[start, axis] * normals[end, axis]
                one, other = one + step * normals[start, axis], other + step * normals[end, axis]
            length, bend = np.sqrt(squared), CREASE * (1 - alike**2) + LEAVING * (one**2 + other**2) / squared
            jump = min(max(length * VOXELS_HIGH - 2, 0), 1)
            costs[edge] = length * (1 + bend * (1 + jump) + GAP * jump) if length < WIDEST_GAP else np.inf
    return costs


@compiled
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
    # Few starts are taken before a path reaches them, so they wait in order, and the heap stays small.
    starts = np.flatnonzero(np.isfinite(spent))
    starts = starts[np.argsort(spent[starts])]
    prices, taken, heap = spent[starts], 0, [(np.inf, np.int64(0))]
    while len(heap) > 1 or taken < len(starts):
        if taken < len(starts) and prices[taken] <= heap[0][0]:
            so_far, point, taken = prices[taken], starts[taken], taken + 1
        else:
            so_far, point = heapq.heappop(heap)
        if so_far > spent[point]:
            continue
        line, x, y, z = owner[point], points[point, 0], points[point, 1], points[point, 2]
        out_x, out_y = x - lines[line, 0] - z * lines[line, 2], y - lines[line, 1] - z * lines[line, 3]
        out = np.sqrt(out_x**2 + out_y**2) + 1e-9
        for edge in range(firsts[point], firsts[point + 1]):
            end = ends[edge]
            if so_far + costs[edge] >= spent[end]:  # as for most, whatever the direction adds
                continue
            dx, dy, dz = points[end, 0] - x, points[end, 1] - y, points[end, 2] - z
            cost = so_far + costs[edge] + FAR * out * np.sqrt(dx * dx + dy * dy + dz * dz)
            cost += (
                SIDEWAYS * abs(dx * out_y - dy * out_x) + INWARD * max(0, -dx * out_x - dy * out_y)
            ) / out
            cost += SINKING * max(0, -dz) / (1 + (out / 0.12) ** 2)  # leaves leave their stem upwards
            if cost < spent[end]:
                spent[end], owner[end] = cost, owner[point]
                heapq.heappush(heap, (cost, np.int64(end)))
