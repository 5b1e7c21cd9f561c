"""How well a plant's leaves were told apart."""

import numpy as np

SCORES = ("iou_error", "leaf_f1", "count_error")
MATCH = 0.5


def leaf_overlaps(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """(predicted leaves, true leaves) intersections over unions, from (N,) labels in which leaves are 1 and up."""
    (found, rows), (actual, columns) = (np.unique(v, return_inverse=True) for v in (predicted, true))
    shared = np.zeros((len(found), len(actual)))
    np.add.at(shared, (rows, columns), 1)
    overlaps = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    return overlaps[found > 0][:, actual > 0]


def score_organs(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """One plant's scores.

    Returns:
        `leaf_f1`, the F1 of leaves matched at an IoU of 0.5; `count_error`, the leaf count's absolute error; and
        `iou_error`, 1 less the mean over true and predicted leaves of each one's best IoU.
    """
    overlaps = leaf_overlaps(predicted, true)
    found, actual = overlaps.shape
    best = np.concatenate([overlaps.max(axis=axis, initial=0) for axis in (0, 1)])
    matched = min((overlaps >= MATCH).any(axis=axis).sum() for axis in (0, 1))
    scores = (1 - best.mean(), 2 * matched / (found + actual), abs(found - actual))
    return dict(zip(SCORES, map(float, scores), strict=True))
