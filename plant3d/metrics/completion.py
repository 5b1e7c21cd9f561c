"""How good a completion is. Distances are in units of the complete plant's longest side."""

import numpy as np
import torch

from plant3d.geometry.sampling import random_subset
from plant3d.ops import nearest

SCORES = ("cd", "f_score", "gap_recall", "added_precision")
SCORED_POINTS = 16384
NEAR = 0.01
GAP = 0.02


def score_completion(partial: np.ndarray, predicted: np.ndarray, complete: np.ndarray) -> dict[str, float]:
    """The four scores of one (M, 3) prediction, NaN where there is nothing to count.

    Returns:
        `cd`, the corn paper's Eq. 7, times 10⁴; `f_score` at 1%; `gap_recall`, the share of the surface
        more than 2% from the input that has a predicted point within 1%; and `added_precision`, the share of
        the predicted points more than 2% from the input that lie within 1% of the plant.
    """
    if not len(predicted):
        return dict.fromkeys(SCORES, np.nan)
    # Repeating a safe point, or outnumbering the rest with them, must not improve a score.
    distinct = np.unique(predicted, axis=0)
    predicted = distinct[random_subset(len(distinct), SCORED_POINTS)]
    origin, size = complete.min(axis=0), np.ptp(complete, axis=0).max()
    seen, made, true = (
        torch.from_numpy((c - origin) / size).float()[None] for c in (partial, predicted, complete)
    )
    error, miss, gap, added = (
        nearest(a, b)[0][0].sqrt() for a, b in ((made, true), (true, made), (true, seen), (made, seen))
    )
    precision, recall, gap_recall, added_precision = (
        float((distances < NEAR).float().mean())
        for distances in (error, miss, miss[gap > GAP], error[added > GAP])
    )
    f_score = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    cd = 1e4 * float(error.square().mean() + miss.square().mean())
    return dict(zip(SCORES, (cd, f_score, gap_recall, added_precision), strict=True))
