"""Boxes in images, as (N, 4) arrays of xmin, ymin, xmax and ymax in pixels."""

from collections.abc import Sequence

import numpy as np
import shapely


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]).clip(min=0) * (boxes[:, 3] - boxes[:, 1]).clip(min=0)


def overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each pair that touches: its row in each array, its IoU, and the share of the smaller box in the larger."""
    one, other = shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T))
    a, b = first[one], second[other]
    shared = box_areas(np.hstack([np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:])]))
    areas = np.stack([box_areas(a), box_areas(b)]).clip(min=1e-9)
    return one, other, shared / (areas.sum(axis=0) - shared), shared / areas.min(axis=0)


def non_max_suppression(
    boxes: np.ndarray, scores: np.ndarray, most_iou: float, most_inside: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """NMS: rows of the boxes that no better one overlaps by more than these shares, best first, and their boxes.

    Each is averaged, by score, with those that nearly coincide with it.
    """
    order = np.argsort(-scores, kind="stable")
    boxes, scores = boxes[order], scores[order]
    one, other, iou, inside = overlaps(boxes, boxes)
    beats = (one < other) & ((iou > most_iou) | (inside > most_inside))
    losers, starts = other[beats], np.searchsorted(one[beats], np.arange(len(boxes) + 1))
    kept = np.ones(len(boxes), bool)
    for row in np.unique(one[beats]):
        if kept[row]:
            kept[losers[starts[row] : starts[row + 1]]] = False
    alike = kept[one] & ((iou > max(most_iou, 0.6)) | (one == other))
    sums = np.zeros((len(boxes), 5))
    np.add.at(
        sums,
        one[alike],
        np.column_stack([boxes, np.ones(len(boxes))])[other[alike]] * scores[other[alike], None],
    )
    return order[kept], sums[kept, :4] / sums[kept, 4:]


def match_boxes(found: np.ndarray, truth: np.ndarray, least_ious: Sequence[float] | np.ndarray) -> np.ndarray:
    """(N, IoUs) the true box that each found one claims, or -1. Found boxes come best first; a true one goes once."""
    one, other, iou, _ = overlaps(found, truth)
    claimed, taken = np.full((len(found), len(least_ious)), -1), np.zeros((len(truth), len(least_ious)), bool)
    order = np.lexsort((-iou, one))
    for pair in order[iou[order] >= min(least_ious)]:
        free = (iou[pair] >= np.asarray(least_ious)) & (claimed[one[pair]] < 0) & ~taken[other[pair]]
        claimed[one[pair], free], taken[other[pair], free] = other[pair], True
    return claimed
