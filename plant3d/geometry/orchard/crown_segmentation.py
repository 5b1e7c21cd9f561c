"""Instance segmentation of trees, touching ones too, in a canopy height model (CHM). Lengths are in metres.

A network says where each cell's crown has its middle. Cells go to the middles for which they vote.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from plant3d.geometry.orchard.crown_network import BLOCK, CELL_M, CrownMaps, crown_maps, filled, network_input

LOWEST_LEAF, TALLEST_TREE = 0.3, 120.0
FEWEST_NEIGHBOURS = 4
CELLS_A_CROWN = 14  # at which a crown of a given width is shown to the network
FAINTEST, UNSURE = 0.1, 0.35  # chances of being a middle
CLOSEST = 0.55  # two crowns' middles, as a share of the sum of their radii, or of a given width
SLIVER, BESIDE = (
    0.75,
    1.25,
)  # an unsure crown of under this radius, and within this distance, is its neighbours' edge
NO_TREE = (
    0.02  # what stands tall is left out only below this chance: a lost tree is worse than a flagged shed
)
PEERS = 7
BORDER = 7  # empty cells around the points
SHOOTS = 2  # cells by which a crown's outermost points may lie beyond it


class CanopyHeightModel(NamedTuple):
    """Each cell's highest point `tops` (X, Y), or NaN, on a grid of `cell` from `corner` (2,).

    `heights` has those gaps filled, and is NaN only outside the survey.
    """

    corner: np.ndarray
    cell: float
    tops: np.ndarray
    heights: np.ndarray

    @classmethod
    def over(cls, points: np.ndarray, cell: float) -> Self:
        """Of (N, 3) points whose z is their height. Every tile gets the same grid."""
        low, high = (np.array([end(points[:, axis]) for axis in (0, 1)], float) for end in (np.min, np.max))
        corner = (low - BORDER * cell) // (BLOCK * cell) * BLOCK * cell
        shape = ((high + BORDER * cell - corner) // (BLOCK * cell) + 1).astype(int) * BLOCK
        tops = np.full(shape, -np.inf, np.float32)
        chm = cls(corner, cell, tops, tops)
        np.maximum.at(
            tops.ravel(), np.ravel_multi_index(chm.cells(points), tops.shape), points[:, 2].astype(np.float32)
        )
        tops[np.isinf(tops)] = np.nan
        return chm._replace(heights=filled(tops))

    def cells(self, xy: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(((xy[:, axis] - self.corner[axis]) / self.cell).astype(np.intp) for axis in (0, 1))


class Crowns(NamedTuple):
    """Each cell's crown (X, Y), or -1; which crowns (K,) are `unsure` or `cut` by the edge; their cells' area."""

    labels: np.ndarray
    unsure: np.ndarray
    cut: np.ndarray
    area_m2: np.ndarray


def chm_cell(spacing: float, crown_width: float | None) -> float:
    """The cell at which the network sees a survey whose points lie `spacing` apart."""
    return max(crown_width / CELLS_A_CROWN if crown_width else CELL_M, 0.4 * spacing)


def find_foliage(points: np.ndarray, spacing: float) -> np.ndarray:
    """Rows of the (N, 3) points, whose z is their height, that are neither undergrowth nor stray."""
    rows = np.flatnonzero((points[:, 2] > LOWEST_LEAF) & (points[:, 2] < TALLEST_TREE))
    axes = (points[rows, axis] for axis in range(3))
    cells = tuple(((v - v.min(initial=np.inf)) / max(0.3, 3 * spacing)).astype(np.intp) + 1 for v in axes)
    shape = [axis.max(initial=0) + 2 for axis in cells]
    flat = np.ravel_multi_index(cells, shape)
    counts = np.zeros(np.prod(shape), np.int32)
    np.add.at(counts, flat, np.int32(1))
    lonely = np.flatnonzero(counts[flat] < FEWEST_NEIGHBOURS)
    steps = [shape[1] * shape[2], shape[2], 1] @ (np.indices((3, 3, 3)).reshape(3, -1) - 1)
    company = sum(counts[flat[lonely] + step] for step in steps)
    return np.delete(rows, lonely[company < FEWEST_NEIGHBOURS])


def segment_crowns(
    chm: CanopyHeightModel, planted: np.ndarray | None = None, crown_width: float | None = None
) -> Crowns:
    """`planted` (P, 3) are the trees on a planting map, with each one's distance from the next."""
    scale = np.float32(CELL_M / chm.cell)
    maps = crown_maps(network_input(chm.tops * scale, chm.heights * scale))
    cells = np.argwhere(
        (maps.crown > np.where(chm.heights > 2 * LOWEST_LEAF, NO_TREE, 0.5)) & np.isfinite(chm.heights)
    )
    middles, chances, owner = _vote(maps, cells, (crown_width or 0) / chm.cell)
    cells, owner, unsure = cells[owner >= 0], owner[owner >= 0], chances < UNSURE
    if planted is not None and len(planted) and len(cells):
        in_cells = np.column_stack([planted[:, :2] - chm.corner - chm.cell / 2, planted[:, 2]]) / chm.cell
        owner = _seeded(cells, owner, middles, unsure, in_cells)
        unsure = np.append(unsure, np.zeros(len(planted), bool))

    cut = (
        np.bincount(owner, ndimage.maximum_filter(np.isnan(chm.heights), 5)[tuple(cells.T)], len(unsure)) > 0
    )
    areas = np.bincount(owner, minlength=len(unsure))
    beyond = np.flatnonzero(_mostly_beyond(middles, areas[: len(middles)], cut[: len(middles)]))
    labels = np.full(chm.tops.shape, -1)
    labels[tuple(cells.T)] = owner
    distance, nearest = ndimage.distance_transform_edt(labels < 0, return_indices=True)
    labels = labels[tuple(nearest)]
    return Crowns(
        np.where((distance <= SHOOTS) & ~np.isin(labels, beyond), labels, -1),
        unsure,
        cut,
        areas * chm.cell**2,
    )


def _mostly_beyond(middles: np.ndarray, areas: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """(K,) mask of the cut crowns with under half the area of the whole ones near by: their trees stand outside."""
    whole = np.flatnonzero(~cut & (areas > 0))
    if not len(whole):
        return np.zeros(len(cut), bool)
    near = KDTree(middles[whole]).query(middles, np.arange(1, min(PEERS, len(whole)) + 1))[1]
    return cut & (areas < np.median(areas[whole][near], axis=1) / 2)


def _vote(maps: CrownMaps, cells: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The crowns' middles (K, 2) and their chances (K,), and the crown (C,) of each of the (C, 2) cells, or -1."""
    votes = (
        (cells + maps.offset[tuple(cells.T)]).round().astype(int).clip(0, np.subtract(maps.crown.shape, 1))
    )
    tally = np.zeros(maps.crown.shape, np.float32)
    np.add.at(tally, tuple(votes.T), np.float32(1))
    voted, choice = np.argwhere(tally), (tally > 0).cumsum().reshape(tally.shape)[tuple(votes.T)] - 1
    # Where many cells agree there is a crown, however faint its middle.
    strength = maps.middle + 1.5 * FAINTEST * np.tanh(ndimage.gaussian_filter(tally, 1) / 2)
    middles = np.argwhere((strength == ndimage.maximum_filter(strength, 3)) & (strength > FAINTEST))
    middles = middles[np.argsort(-strength[tuple(middles.T)], kind="stable")]
    if not len(middles) or not len(cells):
        return middles[:0], np.empty(0), np.full(len(cells), -1)
    for last in (False, False, True):
        distance, owner = (found[choice] for found in KDTree(middles).query(voted))
        radii = _radii(owner, len(middles))
        if last:
            break
        kept = radii > 0
        pairs = KDTree(middles).query_pairs(max(2 * BESIDE * radii.max(), width), output_type="ndarray")
        apart, both = np.hypot(*(middles[pairs[:, 0]] - middles[pairs[:, 1]]).T), radii[pairs].sum(axis=1)
        sliver = (maps.middle[tuple(middles.T)] < UNSURE)[pairs[:, 1]] & (
            radii[pairs[:, 1]] < SLIVER * radii[pairs[:, 0]]
        )
        joined = (apart < CLOSEST * np.maximum(both, width)) | (sliver & (apart < BESIDE * both))
        for surer, other in sorted(pairs[joined].tolist()):
            kept[other] &= not kept[surer]
        middles = middles[kept]
    owner[distance > np.maximum(radii[owner], width / 2) + SHOOTS] = -1
    return middles, maps.middle[tuple(middles.T)], owner


def _seeded(
    cells: np.ndarray, owner: np.ndarray, middles: np.ndarray, unsure: np.ndarray, planted: np.ndarray
) -> np.ndarray:
    """(C,) the cells' crowns, where those that belong to a planted tree have its row, after the K crowns' numbers.

    A crown on several planted trees is shared out. One on none joins the nearest, if it may be a limb of that.
    """
    radii, seeds = _radii(owner, len(middles)), KDTree(planted[:, :2])
    off, nearest_cell = KDTree(cells).query(planted[:, :2])
    stands_in = np.where(off < SHOOTS, owner[nearest_cell], -1)
    distance, nearest = seeds.query(middles)
    settled = np.isin(np.arange(len(planted)), nearest[~unsure & (distance < 0.35 * radii)])
    limbs = (distance < np.minimum(0.55 * planted[nearest, 2], 2 * radii + SHOOTS)) & (
        unsure | ~settled[nearest]
    )
    order = np.argsort(owner, kind="stable")
    seeded = owner.copy()
    for crown, rows in enumerate(np.split(order, np.bincount(owner, minlength=len(middles)).cumsum()[:-1])):
        own = seeds.query_ball_point(middles[crown], 0.8 * radii[crown])
        own += np.flatnonzero(stands_in == crown).tolist() if unsure[crown] else []
        if own := own or [nearest[crown]] * int(limbs[crown]):
            apart = np.square(cells[rows, None] - planted[own, :2]).sum(axis=-1)
            seeded[rows] = len(middles) + np.take(own, apart.argmin(axis=1))
    return seeded


def _radii(owner: np.ndarray, count: int) -> np.ndarray:
    return np.sqrt(np.bincount(owner, minlength=count) / np.pi)
