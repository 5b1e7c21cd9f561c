"""The grid ops, k nearest neighbours and farthest-point sampling beside their own torch forms."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import torch
from torch import Tensor

from plant3d import ops

from .clouds import cloud_pair
from .measure import NO_GPU, Row, Settings, Work, medians, with_backward

GRID_TARGET = 2


def rows(settings: Settings, device: str) -> Iterator[Row]:
    if device == "cuda" and not torch.cuda.is_available():
        for name in ("Gridding", "Gridding reverse", "Cubic sampling"):
            yield Row(f"{name}, batch 32, CUDA", "torch path", GRID_TARGET, skipped=NO_GPU)
        return
    points = cloud_pair("plant", 8, 2048 // settings.shrink, device)[1]
    count = 192 // settings.shrink
    cases: list[tuple[str, float | None, Work]] = [
        (
            f"32 neighbours of {count}, 8 × {points.shape[1]:,}",
            None,
            partial(ops.knn, points[:, :count], points, 32),
        ),
        (
            f"{count} farthest points, 8 × {points.shape[1]:,}",
            None,
            partial(ops.farthest_point_sample, points, count),
        ),
    ]
    if device == "cuda":
        for shape, size in product(("plant", "uniform"), (2048, 16384)):
            points = cloud_pair(shape, 32, size // settings.shrink, device)[1]
            cases += [
                (f"{name}, 32 × {points.shape[1]:,}, {shape}", GRID_TARGET, work)
                for name, work in grid_work(points)
            ]
    for name, target, work in cases:
        times = medians([work, ops.torch_path()(work)], device, settings.repeats)
        yield Row(f"{name}, {device.upper()}", "torch path", target, *times)


def grid_work(points: Tensor) -> list[tuple[str, Work]]:
    """Each grid op, forward and backward, at the paper's sizes."""
    grid = ops.gridding(points, 64).requires_grad_()
    features = torch.randn(len(points), 32, 32, 32, 32, device=points.device).permute(0, 4, 1, 2, 3)
    return [
        ("Gridding", with_backward(partial(ops.gridding, scale=64), points.clone().requires_grad_())),
        ("Gridding reverse", with_backward(lambda grid: ops.gridding_reverse(grid)[0], grid)),
        ("Cubic sampling", with_backward(ops.cubic_feature_sampling, points, features.requires_grad_())),
    ]
