"""How good a completion is."""

import numpy as np
import torch
from torch import Tensor

from plant3d.geometry.sampling import random_subset
from plant3d.metrics.means import SampleMeans
from plant3d.ops import chamfer_distance, f_score, nearest
from plant3d.ops.chamfer import harmonic_mean

SCORES = ("cd", "f_score", "gap_recall", "added_precision", "cd_l1")
CD_SCALE, CD_L1_SCALE = 1e4, 1e3  # as papers report them
SCORED_POINTS = 16384
NEAR = 0.01
GAP = 0.02


class ChamferDistance(SampleMeans):
    """The mean of `ops.chamfer_distance`, in the clouds' own unit, times `scale`: CD-L2 or, unsquared, CD-L1."""

    higher_is_better = False

    def __init__(self, squared: bool = True, scale: float = 1.0) -> None:
        super().__init__(["cd"])
        self.squared, self.scale = squared, scale

    def update(self, predicted: Tensor, target: Tensor) -> None:
        """(B, N, 3) and (B, M, 3)."""
        mean = chamfer_distance(predicted.detach(), target, squared=self.squared)
        self.add(self.scale * mean.expand(len(target), 1))


class FScore(SampleMeans):
    """The mean of `ops.f_score`, for a `threshold` in the clouds' own unit."""

    higher_is_better = True

    def __init__(self, threshold: float = NEAR) -> None:
        super().__init__(["f_score"])
        self.threshold = threshold

    def update(self, predicted: Tensor, target: Tensor) -> None:
        """(B, N, 3) and (B, M, 3)."""
        self.add(f_score(predicted, target, self.threshold)[:, None])


class CompletionScores(SampleMeans):
    """The means of `score_completion`'s scores, as in our tables."""

    def __init__(self, normalise: bool = True) -> None:
        super().__init__(SCORES)
        self.normalise = normalise

    def update(self, predicted: Tensor, complete: Tensor, partial: Tensor) -> None:
        """Batches (B, ·, 3) of finished clouds, of their ground truth, and of the scans that they started from."""
        for clouds in zip(partial, predicted, complete, strict=True):
            seen, made, true = (cloud.detach().cpu().double().numpy() for cloud in clouds)
            self.add(torch.tensor([list(score_completion(seen, made, true, self.normalise).values())]))


def score_completion(
    partial: np.ndarray, predicted: np.ndarray, complete: np.ndarray, normalise: bool = True
) -> dict[str, float]:
    """The scores of one (M, 3) prediction, NaN where there is nothing to count.

    Args:
        normalise: Measure in units of the complete plant's longest side, and not in the clouds' own.

    Returns:
        `cd`, the corn paper's Eq. 7, times 10⁴; `f_score` at 1%; `gap_recall`, the share of the surface
        more than 2% from the input that has a predicted point within 1%; `added_precision`, the share of
        the predicted points more than 2% from the input that lie within 1% of the plant; and `cd_l1`, times 10³.
    """
    if not len(predicted):
        return dict.fromkeys(SCORES, np.nan)
    # Repeating a safe point, or outnumbering the rest with them, must not improve a score.
    distinct = np.unique(predicted, axis=0)
    predicted = distinct[random_subset(len(distinct), SCORED_POINTS)]
    origin, size = complete.min(axis=0), np.ptp(complete, axis=0).max() if normalise else 1.0
    seen, made, true = (
        torch.from_numpy((c - origin) / size).float()[None] for c in (partial, predicted, complete)
    )
    error, miss, gap, added = (
        nearest(a, b)[0][0].sqrt() for a, b in ((made, true), (true, made), (true, seen), (made, seen))
    )
    precision, recall, gap_recall, added_precision = (
        (distances < NEAR).float().mean() for distances in (error, miss, miss[gap > GAP], error[added > GAP])
    )
    cd, cd_l1 = (
        CD_SCALE * (error.square().mean() + miss.square().mean()),
        CD_L1_SCALE * (error.mean() + miss.mean()) / 2,
    )
    scores = cd, harmonic_mean(precision, recall), gap_recall, added_precision, cd_l1
    return dict(zip(SCORES, map(float, scores), strict=True))
