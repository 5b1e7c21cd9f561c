"""The stems in one part of a field: near-vertical lines with upright surface along much of their height."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from plant3d.geometry.field.hidden_stems import FEWEST_STEMS, hidden_feet
from plant3d.geometry.field.vegetation import Vegetation

# Lengths are shares of the canopy's height.
LAYERS, BOTTOM, TOP = 24, 0.03, 0.6
# Low down there are few leaves to pass for a stem, and even a short plant has one.
WEIGHTS = np.linspace(12, 5, LAYERS).round().astype(np.uint8)
CELL = 0.008
MOST_CELLS = 1500
STEEP = 0.5  # the largest upward part of the normal of an upright surface
LEANS = np.arange(-3, 4) * 0.05
WHOLE_SUPPORT, CLEAR_SUPPORT, FAIR_SUPPORT, LEAST_SUPPORT = 0.85, 0.7, 0.55, 0.22
CLOSEST, CLOSEST_M = 0.05, 0.09
AROUND, ONE_SIDED = (0.05, 0.25), (0.4, 0.72)  # the mean resultant length of bearings; more for a sure line
SURE_SUPPORT, IN_ROW = 0.94, 1.3


class Stems(NamedTuple):
    """S stems: their feet (S, 3) on the terrain, their leans (S, 2) as slopes, and their support (S,) from 0 to 1.

    Without support a stem was not seen, and follows from its leaves and its row.
    """

    feet: np.ndarray
    leans: np.ndarray
    support: np.ndarray

    def select(self, rows: np.ndarray) -> "Stems":
        return Stems(*(field[rows] for field in self))

    def at(self, height: float) -> np.ndarray:
        """(S, 2) where they pass this height above their feet."""
        return self.feet[:, :2] + height * self.leans


def find_stems(vegetation: Vegetation) -> Stems:
    canopy = vegetation.canopy
    layer = np.floor((vegetation.heights / canopy - BOTTOM) / (TOP - BOTTOM) * LAYERS).astype(int)
    upright = (layer >= 0) & (layer < LAYERS) & (np.abs(vegetation.normals[:, 2]) < STEEP)
    xy, layer, heights = vegetation.points[upright, :2], layer[upright], vegetation.heights[upright]
    if len(xy) < LAYERS:
        return Stems(np.empty((0, 3)), np.empty((0, 2)), np.empty(0))
    cell = max(CELL * canopy, np.ptp(xy, axis=0).max() / MOST_CELLS)
    levels = (BOTTOM + (np.arange(LAYERS) + 0.5) / LAYERS * (TOP - BOTTOM)) * canopy
    feet, leans, support = _hough_lines(xy, layer, levels, cell)
    tree = KDTree(xy)
    free = np.ones(len(xy), dtype=bool)
    for stem in np.argsort(-support, kind="stable"):
        rows = np.array(
            tree.query_ball_point(feet[stem] + leans[stem] * levels.mean(), 0.1 * canopy), dtype=int
        )
        feet[stem], leans[stem] = _centred(xy[rows], heights[rows], feet[stem], leans[stem], 1.5 * cell)
        off = np.hypot(*(xy[rows] - feet[stem] - np.outer(heights[rows], leans[stem])).T)
        # A line that follows part of a better stem, and then one of its leaves, gets no credit for that part.
        on = rows[off < 2 * cell]
        support[stem] *= WEIGHTS[np.unique(layer[on[free[on]]])].sum() / max(
            WEIGHTS[np.unique(layer[on])].sum(), 1
        )
        free[rows[off < 3.5 * cell]] &= support[stem] < FAIR_SUPPORT
    stems = Stems(np.column_stack([feet, vegetation.terrain.at(feet)]), leans, support)
    stems = stems.select(support > LEAST_SUPPORT)
    stems = distinct(stems, min(CLOSEST * canopy, CLOSEST_M), float(levels[LAYERS // 3]))
    stems = stems.select(~_hanging(stems, vegetation))
    stems = stems.select(_believable(stems))
    xy = hidden_feet(vegetation, stems.feet[:, :2])
    hidden = Stems(np.column_stack([xy, vegetation.terrain.at(xy)]), np.zeros_like(xy), np.zeros(len(xy)))
    return Stems(*map(np.concatenate, zip(stems, hidden, strict=True)))


def distinct(stems: Stems, closest: float, height: float) -> Stems:
    """The stems, best supported first, less those that are close to a better one at their feet or at this height."""
    stems = stems.select(np.argsort(-stems.support, kind="stable"))
    kept = np.ones(len(stems.support), dtype=bool)
    pairs = KDTree(stems.at(height)).query_pairs(closest) | KDTree(stems.at(0)).query_pairs(closest / 2)
    for better, worse in sorted(pairs):
        kept[worse] &= not kept[better]
    return stems.select(kept)


def _hanging(stems: Stems, vegetation: Vegetation) -> np.ndarray:
    """(S,) mask of the leaves that hang to the soil: they stand in no row, and have a plant on one side only."""
    clear = stems.select(stems.support > CLEAR_SUPPORT)
    if len(clear.feet) < FEWEST_STEMS:
        return np.zeros(len(stems.feet), dtype=bool)
    spacing = np.median(KDTree(clear.feet[:, :2]).query(clear.feet[:, :2], 2)[0][:, 1])
    steps = (clear.feet[:, :2] - stems.feet[:, None, :2]) @ [1, 1j] / spacing
    own, other = np.nonzero((np.abs(steps) > 0.5) & (np.abs(steps) < 4))
    steps, votes = steps[own, other], clear.support[other] ** 2
    in_line = [
        np.abs((steps * np.exp(-1j * angle)).imag) < 0.22 for angle in np.radians(np.arange(0, 180, 2))
    ]
    along = max(in_line, key=lambda pairs: (votes * stems.support[own] ** 4) @ pairs)
    doubted = np.bincount(own, votes * along, len(stems.feet)) < IN_ROW
    near, far = np.multiply(AROUND, vegetation.canopy)
    tree = KDTree(vegetation.points[:, :2], balanced_tree=False)
    for stem, place in zip(
        np.flatnonzero(doubted), stems.at(TOP / 2 * vegetation.canopy)[doubted], strict=True
    ):
        offsets = (tree.data[tree.query_ball_point(place, far)] - place) @ [1, 1j]
        offsets = offsets[np.abs(offsets) > near]
        doubted[stem] = np.abs((offsets / np.abs(offsets)).sum()) >= ONE_SIDED[
            int(stems.support[stem] > SURE_SUPPORT)
        ] * len(offsets)
    return doubted


def _believable(stems: Stems) -> np.ndarray:
    """(S,) mask, for stems in order of support, of the clear ones and of fainter ones that stand in a row.

    A hanging leaf looks as much like a stem as a mostly hidden stem does, but seldom stands in line.
    """
    kept = stems.support > CLEAR_SUPPORT
    places = stems.feet[:, 0] + 1j * stems.feet[:, 1]
    clear = places[kept]
    fair = stems.support > FAIR_SUPPORT
    if len(clear) < 3:
        return fair
    distance, nearest = KDTree(stems.feet[kept, :2]).query(stems.feet[kept, :2], 2)
    spacing, along = np.median(distance[:, 1]), (clear[nearest[:, 1]] - clear) / distance[:, 1]
    # Two plants in one hill both show a whole stem.
    crowded = (distance[:, 1] < 0.4 * spacing) & (nearest[:, 1] < np.arange(len(clear)))
    kept[kept] = ~crowded | (stems.support[kept] > WHOLE_SUPPORT)
    for stem in np.flatnonzero(~kept):
        offsets, near = places[kept] - places[stem], np.abs(clear - places[stem]) < 6 * spacing
        if not near.any():
            kept[stem] = fair[stem]
        elif np.abs(offsets).min() > 0.65 * spacing:
            # Squaring makes opposite directions agree.
            offsets = offsets[np.abs(offsets) < 3.5 * spacing] * np.exp(
                -0.5j * np.angle((along[near] ** 2).sum())
            )
            in_line = offsets.real[np.abs(offsets.imag) < 0.25 * spacing]
            sides = int((in_line < 0).any()) + int((in_line > 0).any())
            kept[stem] = sides >= (1 if fair[stem] else 2)
    return kept


def _hough_lines(
    xy: np.ndarray, layer: np.ndarray, levels: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Feet (S, 2), leans (S, 2) and support (S,) at the peaks of a Hough transform over sheared layers."""
    border = int(LEANS.max() * np.ptp(levels) / cell) + 3
    corner = xy.min(axis=0) - 2 * border * cell
    cells = ((xy - corner) / cell).astype(int)
    occupied = np.zeros((LAYERS, *(cells.max(axis=0) + 2 * border)), np.uint8)
    occupied[layer, cells[:, 0], cells[:, 1]] = 1
    occupied = ndimage.maximum_filter(occupied, (1, 3, 3))
    occupied *= WEIGHTS[:, None, None]
    pivot = levels[LAYERS // 3]
    width, depth = np.subtract(occupied.shape[1:], 2 * border)
    leans = np.array([(x, y) for x in LEANS for y in LEANS if np.hypot(x, y) < 1.1 * LEANS.max()])
    best, choice = np.zeros((width, depth), np.float32), np.zeros((width, depth), np.uint8)
    for number, lean in enumerate(leans):
        total = np.zeros((width, depth), np.uint8)
        for hits, (x, y) in zip(
            occupied, border + np.outer((levels - pivot) / cell, lean).round().astype(int), strict=True
        ):
            total += hits[x : x + width, y : y + depth]
        support = total * np.float32((1 - 5 * lean @ lean) / WEIGHTS.sum())
        choice[support > best] = number
        np.maximum(best, support, out=best)
    smooth = best + 0.2 * ndimage.uniform_filter(best, 3)
    peaks = np.argwhere((smooth == ndimage.maximum_filter(smooth, 5)) & (best > LEAST_SUPPORT))
    lean = leans[choice[tuple(peaks.T)]]
    return corner + (peaks + border + 0.5) * cell - pivot * lean, lean, best[tuple(peaks.T)].astype(float)


def _centred(
    xy: np.ndarray, heights: np.ndarray, foot: np.ndarray, lean: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The line, moved to the middle of the points within about `reach` of it."""
    design, line = np.column_stack([np.ones(len(xy)), heights]), np.stack([foot, lean])
    for _ in range(3):
        off = xy - design @ line
        weighted = design.T * np.exp(-np.einsum("nd,nd->n", off, off) / (2 * reach**2))
        line = line + np.linalg.solve(weighted @ design + np.diag([1, (30 * reach) ** 2]), weighted @ off)
    return line[0], line[1]
