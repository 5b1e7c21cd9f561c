"""How well a plant's leaves were told apart."""

import numpy as np
import torch
from torch import Tensor

from plant3d.metrics.means import SampleMeans

SCORES = ("iou_error", "leaf_f1", "count_error")
MATCH = 0.5


class LeafScores(SampleMeans):
    """The means of `score_organs`'s scores of leaf instance segmentation."""

    def __init__(self) -> None:
        super().__init__(SCORES)

    def update(self, predicted: Tensor, true: Tensor) -> None:
        """(B, N) labels, in which leaves are 1 and up."""
        plants = zip(predicted.cpu().numpy(), true.cpu().numpy(), strict=True)
        self.add(torch.tensor([list(score_organs(*plant).values()) for plant in plants]))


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
    if not found + actual:
        return dict(zip(SCORES, (0.0, 1.0, 0.0), strict=True))
    best = np.concatenate([overlaps.max(axis=axis, initial=0) for axis in (0, 1)])
    matched = min((overlaps >= MATCH).any(axis=axis).sum() for axis in (0, 1))
    scores = (1 - best.mean(), 2 * matched / (found + actual), abs(found - actual))
    return dict(zip(SCORES, map(float, scores), strict=True))
