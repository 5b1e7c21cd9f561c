"""What the mask of a plant in a side view says. Masks are (rows, columns), and lengths are in pixels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

WORKING_SIDE = 256
JOINED = 0.035  # of the mask's size: pieces this close belong to one plant
SECOND_PLANT = 0.4  # of the first one's height
SPECK = 0.02  # of the plant's area
FOOT_REACH = 0.45  # of the height: how far from the plant's middle its foot may be
SIDES = ("left", "top", "right", "bottom")


class Outline(NamedTuple):
    """A mask without its specks, the number of plants in it, and which `SIDES` of the photo cut them."""

    mask: np.ndarray
    plants: int
    cut: frozenset[str]


def bounds(mask: np.ndarray) -> np.ndarray:
    """(4,) xmin, ymin, xmax and ymax of a mask that is not empty."""
    columns, rows = (np.flatnonzero(mask.any(axis=axis)) for axis in (0, 1))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])


def outline_of(mask: np.ndarray) -> Outline:
    if not mask.any():
        return Outline(mask, 0, frozenset())
    left, top, right, bottom = bounds(mask)
    window, step = mask[top:bottom, left:right], -(-max(right - left, bottom - top) // WORKING_SIDE)
    cells = tuple(axis // step for axis in np.nonzero(window))
    coarse = np.zeros([axis.max() + 1 for axis in cells], bool)
    coarse[cells] = True
    piece = ndimage.label(coarse, np.ones((3, 3)))[0]
    main = ndimage.find_objects(piece)[np.bincount(piece[cells]).argmax() - 1]
    reach = JOINED * max(span.stop - span.start for span in main)
    group = ndimage.label(ndimage.distance_transform_edt(~coarse) <= max(reach, 1))[0] * coarse
    spans = np.array([[columns.start, columns.stop] for _, columns in ndimage.find_objects(group)])
    first = np.bincount(group[cells]).argmax()
    shared = np.minimum(spans[:, 1], spans[first - 1, 1]) - np.maximum(spans[:, 0], spans[first - 1, 0])
    large = np.bincount(group[cells])[1:] > SECOND_PLANT**2 * (group[cells] == first).sum()
    # Above or below the plant, a large piece is more of it, beyond a stretch of stem that was too thin to see.
    group[np.isin(group, 1 + np.flatnonzero(large & (shared > 0.7 * np.ptp(spans, axis=1))))] = first
    areas = np.bincount(group[cells], minlength=len(spans) + 1)
    heights = np.array(
        [0, *(box[0].stop - box[0].start if box else 0 for box in ndimage.find_objects(group, len(spans)))]
    )
    plants = (heights >= SECOND_PLANT * heights[areas.argmax()]) & (areas >= SECOND_PLANT**2 * areas.max())
    cleaned = np.zeros_like(mask)
    cleaned[top:bottom, left:right][window] = plants[group[cells]]
    return Outline(cleaned, int(plants.sum()), cut_sides(cleaned))


def cut_sides(mask: np.ndarray) -> frozenset[str]:
    edges = mask[:, :2], mask[:2], mask[:, -2:], mask[-2:]
    return frozenset(side for side, edge in zip(SIDES, edges, strict=True) if edge.any())


def foot_and_top(mask: np.ndarray) -> tuple[int, int]:
    """Their rows. Neither a speck nor a leaf that hangs down well to one side is the foot."""
    rows, columns = np.nonzero(mask)
    near = np.abs(columns - np.median(columns)) <= FOOT_REACH * np.ptp(rows)
    left, top, right, bottom = bounds(mask)
    piece = ndimage.label(mask[top:bottom, left:right], np.ones((3, 3)))[0][rows - top, columns - left]
    near &= np.bincount(piece)[piece] >= SPECK * len(piece)
    return int(rows[near].max(initial=rows[0])) + 1, int(rows[0])


def hull_area(mask: np.ndarray) -> float:
    """Of the convex hull of the pixels' corners."""
    rows = np.flatnonzero(mask.any(axis=1))
    ends = mask[rows].argmax(axis=1), mask.shape[1] - mask[rows, ::-1].argmax(axis=1)
    return float(ConvexHull(np.vstack([np.column_stack([x, rows + y]) for x in ends for y in (0, 1)])).volume)


def shoots_at_the_base(mask: np.ndarray) -> float:
    """The usual number of separate things that a level line meets, a tenth to a quarter of the way up."""
    foot, top = foot_and_top(mask)
    band = mask[round(foot - 0.25 * (foot - top)) : round(foot - 0.1 * (foot - top)) + 1]
    return float(np.median((band[:, 1:] & ~band[:, :-1]).sum(axis=1)))
