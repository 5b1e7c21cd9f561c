"""Farthest-point sampling."""

import torch
from torch import Tensor

from .batches import as_clouds, as_lengths, gather_points, length_mask, squared_distances
from .dispatch import for_each_sample, operator, use_numba, use_triton


def farthest_point_sample(points: Tensor, count: int, lengths: Tensor | None = None) -> Tensor:
    """Choose well-spread points: index 0 first, then always the one farthest from those chosen.

    Args:
        points: (B, N, 3). Non-finite ones are not chosen, except that the first choice is always index 0.
        count: Points to choose. Once a cloud has no distinct point left, its first one is repeated.
        lengths: (B,) real points in each sample.

    Returns:
        int64 indices (B, count). Ties go to the lowest index.
    """
    (points,) = as_clouds(points=points)
    if count < 0 or points.shape[1] == 0:
        raise ValueError(f"cannot choose {count} of {points.shape[1]} points")
    return _farthest_points(points.detach(), as_lengths(lengths, points), count)


@operator(lambda points, lengths, count: lengths.new_empty(points.shape[0], count))
def _farthest_points(points: Tensor, lengths: Tensor, count: int) -> Tensor:
    batch, size = points.shape[:2]
    chosen = lengths.new_zeros(batch, count)
    usable = length_mask(lengths, size) & points.isfinite().all(2)
    # Each point's squared distance to the chosen ones. It only falls, so -1 rules a point out for good.
    gaps = torch.where(usable, torch.inf, -1).to(points.dtype).contiguous()
    axes = points.mT.contiguous()
    if use_triton(points, chosen):
        from . import farthest_triton

        farthest_triton.sample(axes, gaps, chosen)
    elif use_numba(points):
        from . import farthest_numba

        arrays = axes.numpy(), gaps.numpy(), chosen.numpy()
        for_each_sample(
            lambda sample: farthest_numba.sample(*(array[sample] for array in arrays)),
            batch,
            batch * size * count // 500,
        )
    else:
        for turn in range(1, count):
            latest = gather_points(points, chosen[:, turn - 1 : turn])
            distances = squared_distances(axes.mT, latest)
            gaps = distances.where(distances < gaps, gaps)
            chosen[:, turn] = gaps.argmax(1)
    return chosen
