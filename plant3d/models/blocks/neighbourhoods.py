"""Choosing centres and neighbours, and carrying features between clouds. Nothing here is learned."""

import torch
from torch import Tensor

from plant3d.ops import farthest_point_sample, gather_points, knn


def spread_subset(points: Tensor, count: int) -> Tensor:
    """(B, N, 3) to (B, count, 3) farthest points. Any prefix of them is a farthest-point sample too."""
    return gather_points(points, farthest_point_sample(points.detach(), count))


def neighbour_indices(centres: Tensor, points: Tensor, count: int, radius: float | None = None) -> Tensor:
    """(B, M, count) indices of the (B, N, 3) points nearest to (B, M, 3) centres, nearest first.

    A cloud of fewer than `count` points gives them all. With a `radius` this is a ball query: the nearest
    point stands in for those outside the ball, which max-pooling does not notice.
    """
    squared, indices = knn(centres.detach(), points.detach(), min(count, points.shape[1]))
    return indices if radius is None else torch.where(squared <= radius**2, indices, indices[..., :1])


def relative_to(centres: Tensor, values: Tensor, indices: Tensor) -> Tensor:
    """Each neighbour's value less its centre's: (B, M, C), (B, N, C) and (B, M, k) to (B, M, k, C)."""
    return gather_points(values, indices) - centres[:, :, None]


def interpolate_features(targets: Tensor, sources: Tensor, features: Tensor) -> Tensor:
    """The three nearest sources' features, weighted by inverse distance.

    Takes (B, M, 3) targets and (B, N, 3) sources with (B, N, C) features, and gives (B, M, C). Gradients
    reach the features only: the weights have a pole wherever a target lies on a source.
    """
    indices = neighbour_indices(targets, sources, 3)
    distances = relative_to(targets, sources, indices).detach().norm(dim=-1, keepdim=True)
    weights = distances.clamp_min(1e-8).reciprocal()
    return (gather_points(features, indices) * (weights / weights.sum(dim=2, keepdim=True))).sum(dim=2)
