"""Exact nearest neighbours. Distances are squared, and ties go to the lowest index on every path."""

from typing import Any

import torch
from torch import Tensor

from .batches import as_clouds, as_lengths, gather_points, length_mask, squared_distances
from .dispatch import for_each_sample, operator, use_numba, use_triton

# More neighbours than this would not fit in a GPU thread's registers.
_MOST_IN_KERNEL = 64
# With fewer pairs than this, the kernel compares them all and the clouds are not sorted first.
_PAIRS_BEFORE_SORTING = 2**28


def knn(
    query: Tensor, points: Tensor, k: int, query_lengths: Tensor | None = None, lengths: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The k nearest of `points` to each query, nearest first.

    Args:
        query: (B, N, 3).
        points: (B, M, 3). Non-finite ones are never chosen.
        k: Neighbours a query, from 1 to M.
        query_lengths: (B,) real queries in each sample. Padding gets distance 0 and index 0.
        lengths: (B,) real points in each sample.

    Returns:
        Squared distances (B, N, k), differentiable in both clouds, and int64 indices (B, N, k). Where no
        neighbour is to be had (too few points, or a non-finite query) they are infinity and 0.
    """
    query, points = as_clouds(query=query, points=points)
    if not 1 <= k <= points.shape[1]:
        raise ValueError(f"k must be between 1 and the number of points, {points.shape[1]}, not {k}")
    return _knn(query, points, as_lengths(query_lengths, query), as_lengths(lengths, points), k)


def nearest(
    query: Tensor, points: Tensor, query_lengths: Tensor | None = None, lengths: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`knn` for one neighbour: squared distances (B, N) and indices (B, N)."""
    distances, indices = knn(query, points, 1, query_lengths, lengths)
    return distances.squeeze(2), indices.squeeze(2)


def mutual_nearest(
    a: Tensor, b: Tensor, a_lengths: Tensor | None = None, b_lengths: Tensor | None = None
) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """`nearest(a, b)` and `nearest(b, a)`, organising each cloud only once."""
    a, b = as_clouds(a=a, b=b)
    if a.shape[1] == 0 or b.shape[1] == 0:
        raise ValueError(f"both clouds need points, but they have {a.shape[1]} and {b.shape[1]}")
    found = _mutual_nearest(a, b, as_lengths(a_lengths, a), as_lengths(b_lengths, b))
    a_distances, a_indices, b_distances, b_indices = (tensor.squeeze(2) for tensor in found)
    return (a_distances, a_indices), (b_distances, b_indices)


def _unfilled(query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    shape = (*query.shape[:2], k)
    return query.new_empty(shape), query.new_empty(shape, dtype=torch.int64)


@operator(lambda query, points, query_lengths, lengths, k: _unfilled(query, k))
def _knn(
    query: Tensor, points: Tensor, query_lengths: Tensor, lengths: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    return _search([query, points], [query_lengths, lengths], k, [(0, 1)])[0]


@operator(lambda a, b, a_lengths, b_lengths: _unfilled(a, 1) + _unfilled(b, 1))
def _mutual_nearest(
    a: Tensor, b: Tensor, a_lengths: Tensor, b_lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    there, back = _search([a, b], [a_lengths, b_lengths], 1, [(0, 1), (1, 0)])
    return there + back


def _search(
    clouds: list[Tensor], lengths: list[Tensor], k: int, directions: list[tuple[int, int]]
) -> list[tuple[Tensor, Tensor]]:
    """Distances and indices for each (queries, points) pair of positions in `clouds`."""
    clouds = [cloud.detach().contiguous() for cloud in clouds]
    found = [_unfilled(clouds[source], k) for source, _ in directions]
    for (distances, indices), (source, _) in zip(found, directions, strict=True):
        distances.zero_().masked_fill_(length_mask(lengths[source], distances.shape[1])[..., None], torch.inf)
        indices.zero_()
    jobs = list(zip(directions, found, strict=True))
    batch, first, second = len(clouds[0]), clouds[0].shape[1], clouds[1].shape[1]

    if use_triton(*clouds) and k <= _MOST_IN_KERNEL:
        from . import neighbours_triton, tiles_triton

        sort = batch * first * second >= _PAIRS_BEFORE_SORTING
        tiles = [tiles_triton.cut(cloud, length, sort) for cloud, length in zip(clouds, lengths, strict=True)]
        for (source, target), outputs in jobs:
            neighbours_triton.search(tiles[source], tiles[target], *outputs)
    elif use_numba(clouds[0]):
        from . import neighbours_numba

        arrays, counts = [cloud.numpy() for cloud in clouds], [length.tolist() for length in lengths]

        def search_sample(sample: int) -> None:
            trees = [neighbours_numba.build(arrays[i][sample, : counts[i][sample]]) for i in range(2)]
            for (source, target), outputs in jobs:
                neighbours_numba.search(trees[source], trees[target], *(o.numpy()[sample] for o in outputs))

        for_each_sample(search_sample, batch, batch * (first * k + second))
    else:
        for (source, target), outputs in jobs:
            _search_torch(clouds[source], clouds[target], lengths[source], lengths[target], *outputs)
    return found


def _search_torch(
    query: Tensor, points: Tensor, query_lengths: Tensor, lengths: Tensor, distances: Tensor, indices: Tensor
) -> None:
    """Brute force in chunks, on coordinate differences: `cdist`'s matrix product loses small distances."""
    batch, size, k = distances.shape
    points = points.masked_fill(~length_mask(lengths, points.shape[1])[..., None], torch.inf)
    points = points.mT.contiguous().mT[:, None]
    real = length_mask(query_lengths, size)[..., None]
    pairs_at_once = 2**18 if query.device.type == "cpu" else 2**25
    step = max(1, pairs_at_once // max(1, batch * points.shape[2]))
    for start in range(0, size, step):
        rows = slice(start, start + step)
        table = squared_distances(query[:, rows, None], points).nan_to_num_(torch.inf, torch.inf)
        best, index = table.min(2, keepdim=True) if k == 1 else table.sort(dim=2, stable=True)
        best, index = best[..., :k], index[..., :k]
        distances[:, rows] = best.where(real[:, rows], 0)
        indices[:, rows] = index.where(real[:, rows] & best.isfinite(), 0)


@operator(lambda gradient, query, points, *_: (query.new_empty(query.shape), points.new_empty(points.shape)))
def _knn_backward(
    gradient: Tensor, query: Tensor, points: Tensor, distances: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor]:
    if use_triton(query, points):
        from . import neighbours_triton

        return neighbours_triton.search_backward(gradient, query, points, distances, indices)
    # Padding and missing neighbours are constants, and their coordinates may be anything.
    counted = (distances > 0) & (distances < torch.inf)
    pull = (query[:, :, None] - gather_points(points, indices)) * (2 * gradient[..., None])
    pull = pull.where(counted[..., None], 0)
    targets = indices.flatten(1)[..., None].expand(-1, -1, 3)
    return pull.sum(2).contiguous(), points.new_zeros(points.shape).scatter_add_(
        1, targets, -pull.flatten(1, 2)
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:2], *output)


def _knn_gradients(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_knn_backward(gradient, *ctx.saved_tensors), None, None, None


def _mutual_gradients(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
    a, b, *found = ctx.saved_tensors
    a_as_query, b_as_point = _knn_backward(gradients[0], a, b, *found[:2])
    b_as_query, a_as_point = _knn_backward(gradients[2], b, a, *found[2:])
    return a_as_query + a_as_point, b_as_query + b_as_point, None, None


torch.library.register_autograd(_knn, _knn_gradients, setup_context=_save)
torch.library.register_autograd(_mutual_nearest, _mutual_gradients, setup_context=_save)
