"""Instance segmentation of trees, touching ones too, in a canopy height model (CHM). Lengths are in metres."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import watershed

LOWEST_LEAF, SHORTEST_TREE, TALLEST_TREE, SMALLEST_RADIUS = 0.3, 0.6, 120.0, 0.2
FEWEST_NEIGHBOURS = 4
FLATTEST_CROWN = 0.06  # its least spread over its second, by PCA
CELLS_A_RADIUS = 8
# The rest are in radii of the usual crown. They were chosen on simulated orchards.
SIZES = (0.62, 0.8, 1.0, 1.3, 1.7)  # at which crowns are looked for
WIDEST_GAP = 0.55  # within one crown
BOUGH, BOUGH_REACH = 0.62, 1.5
CLOSEST = 0.665  # two crowns' middles, as a share of the sum of their radii
INSET, ROUND = 1.1, 1.45
WEAKEST = 0.03


class CanopyHeightModel(NamedTuple):
    """The CHM: heights (X, Y) on a grid of `cell` from `corner` (2,), with 0 where nothing grows."""

    corner: np.ndarray
    cell: float
    heights: np.ndarray

    @classmethod
    def over(cls, foliage: np.ndarray, spacing: float, radius: float) -> Self:
        """Of (N, 3) points whose z is their height, with the gaps closed that a crown of this radius may have."""
        cell = max(radius / CELLS_A_RADIUS, 1.1 * spacing)
        corner = (foliage[:, :2].min(axis=0) - 2 * radius) // cell * cell  # the same grid in every tile
        shape = ((foliage[:, :2].max(axis=0) + 2 * radius - corner) / cell).astype(int) + 2
        chm = cls(corner, cell, np.zeros(shape, np.float32))
        np.maximum.at(chm.heights, chm.cells(foliage), foliage[:, 2].astype(np.float32))
        side = max(2, round(WIDEST_GAP * radius / cell))
        return chm._replace(heights=ndimage.grey_closing(chm.heights, side))

    def cells(self, xy: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(((xy[:, :2] - self.corner) / self.cell).astype(np.intp).T)

    def roundness(self, radius: float) -> np.ndarray:
        """(X, Y) by how much each place stands out as the middle of a mound of this radius."""
        sigma, mounds = radius / self.cell / np.sqrt(2), np.sqrt(self.heights)
        return _blurred(mounds, 0.85 * sigma) - _blurred(mounds, sigma / 0.85)


def find_foliage(points: np.ndarray, spacing: float) -> np.ndarray:
    """Rows of the (N, 3) points, whose z is their height, that are neither undergrowth nor stray."""
    rows = np.flatnonzero((points[:, 2] > LOWEST_LEAF) & (points[:, 2] < TALLEST_TREE))
    cells = tuple(
        ((points[rows] - points[rows].min(axis=0, initial=np.inf)) / max(0.3, 3 * spacing)).astype(np.intp).T
    )
    counts = np.zeros([axis.max(initial=0) + 1 for axis in cells], np.float32)
    np.add.at(counts, cells, np.float32(1))
    return rows[27 * ndimage.uniform_filter(counts, 3, mode="constant")[cells] > FEWEST_NEIGHBOURS - 0.5]


def usual_radius(foliage: np.ndarray, spacing: float) -> float:
    """That of the mounds that stand out most. It is the first peak, since clumps of trees make another."""
    height = float(np.quantile(foliage[:, 2], 0.95))
    smallest = max(min(0.25 * height, 0.7 + 0.02 * height), 1.5 * spacing)  # anything less is a bough
    chm = CanopyHeightModel.over(foliage, spacing, 1.5 * smallest)
    radii = smallest * 1.12 ** np.arange(20)
    strengths = (np.mean(chm.roundness(radius).clip(min=0) ** 3) / np.sqrt(radius) for radius in radii)
    return float(
        next((r for r, (now, then) in zip(radii, pairwise(strengths), strict=False) if then < now), radii[-1])
    )


def segment_crowns(chm: CanopyHeightModel, usual_radius: float) -> np.ndarray:
    """(X, Y) the number of the tree over each cell, from 1 and with gaps; 0 for none."""
    covered = chm.heights > LOWEST_LEAF
    # Outlying shoots belong to the crown beside them.
    reach = ndimage.distance_transform_edt(~covered) <= max(1, 0.2 * usual_radius / chm.cell)
    seeds = np.zeros(covered.shape, np.int32)
    middles = _middles(chm, usual_radius, ndimage.binary_fill_holes(reach))
    seeds[tuple(middles.T)] = np.arange(1, len(middles) + 1)
    distance = ndimage.distance_transform_edt(seeds == 0) * chm.cell
    relief = distance - _blurred(chm.heights, 0.15 * usual_radius / chm.cell)
    reach |= distance < 0.6 * usual_radius  # a crown may be open in the middle
    crowns = watershed(relief, seeds, mask=reach, connectivity=2)
    alone = ndimage.label(reach & (crowns == 0), np.ones((3, 3)))[0]
    crowns = np.where(alone > 0, alone + len(middles), crowns)
    return _join_boughs(crowns, covered, usual_radius / chm.cell)[crowns]


def is_tree(points: np.ndarray, height: float) -> bool:
    """Whether the (N, 3) points could be a crown, and are not a weed, a pole, a wall or a flat roof."""
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(points.T)).clip(min=0))
    narrowest = np.sqrt(max(np.linalg.eigvalsh(np.cov(points[:, :2].T))[0], 0))
    return bool(
        height >= SHORTEST_TREE
        and 2 * narrowest > SMALLEST_RADIUS
        and spreads[0] > FLATTEST_CROWN * spreads[1]
    )


def _middles(chm: CanopyHeightModel, usual_radius: float, allowed: np.ndarray) -> np.ndarray:
    """(K, 2) cells. Of mounds that overlap, the one that stands out most is the crown."""
    candidates = []
    for size in SIZES:
        strength = chm.roundness(size * usual_radius) * np.exp(-0.5 * np.log(size) ** 2)
        peaks = np.argwhere((strength == ndimage.maximum_filter(strength, 3)) & (strength > 0) & allowed)
        cells = tuple(peaks.T)
        candidates.append(
            np.column_stack([peaks, np.full(len(peaks), size * usual_radius / chm.cell), strength[cells]])
        )
    found = np.concatenate(candidates)
    tallness = ndimage.maximum_filter(np.sqrt(chm.heights), round(usual_radius / chm.cell) | 1)
    found = found[found[:, 3] > WEAKEST * tallness[tuple(found[:, :2].astype(int).T)]]
    found = found[np.argsort(-found[:, 3], kind="stable")]
    free = np.ones(len(found), bool)
    for row, (x, y, radius, _) in enumerate(found):
        if free[row]:
            rest = found[row + 1 :]
            free[row + 1 :] &= np.hypot(rest[:, 0] - x, rest[:, 1] - y) > CLOSEST * (rest[:, 2] + radius)
    return found[free, :2].astype(int)


def _join_boughs(crowns: np.ndarray, covered: np.ndarray, usual: float) -> np.ndarray:
    """A new number for each old one.

    A piece belongs to a larger crown if it is too small for a tree and too near, or if together they are one round
    crown: two trees make a longer shape.
    """
    labels, (x, y) = crowns[covered], np.nonzero(covered)
    sums = np.column_stack(
        [np.bincount(labels, term, crowns.max() + 1) for term in (x * 0 + 1, x, y, x * x, x * y, y * y)]
    )
    present, numbers = np.flatnonzero(sums[:, 0]), np.arange(len(sums))
    if len(present) < 2:
        return numbers
    middles, radii = sums[present, 1:3] / sums[present, :1], np.sqrt(sums[present, 0] / np.pi)
    distances, nearest = KDTree(middles).query(middles, min(4, len(present)))
    for row in np.argsort(-radii):
        for distance, other in zip(distances[row, 1:], nearest[row, 1:], strict=True):
            piece, whole = present[row], numbers[present[other]]
            stray = radii[row] < BOUGH * usual and distance < BOUGH_REACH * usual
            inset = distance < INSET * (radii[row] + radii[other])
            if radii[other] > radii[row] and (
                stray or (inset and _elongation(sums[piece] + sums[whole]) < ROUND)
            ):
                numbers[piece] = whole
                sums[whole] += sums[piece]
                break
    return numbers


def _elongation(sums: np.ndarray) -> float:
    """A shape's length over its width, from the sums over its cells of 1, x, y, x², xy and y²."""
    _, x, y, xx, xy, yy = sums / sums[0]
    narrow, wide = np.linalg.eigvalsh([[xx - x * x, xy - x * y], [xy - x * y, yy - y * y]])
    return float(np.sqrt(wide / max(narrow, 1e-9)))


def _blurred(grid: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(grid, sigma, mode="constant", truncate=3)
