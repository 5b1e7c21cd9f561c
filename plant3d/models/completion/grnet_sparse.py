"""Exact convolutions over a mostly empty grid, which spare the CPU most of the encoder's work.

Far from the plant every voxel has the same features, except near the faces of the grid, where zero padding
shows through. So voxels fall into classes: one for each voxel near the plant, and one for each way of lying
near the faces. A layer is computed once a class, and batch norm weighs each class by its size. Outputs,
running statistics and the parameters' gradients equal the dense network's, up to rounding.
"""

from functools import cached_property
from itertools import product
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Gathered neighbourhoods are multiplied in pieces of this many numbers, which stay in the cache.
_PIECE = 2**18


class VoxelClasses:
    """Sorts the voxels of a batch of volumes into classes whose members hold equal features.

    Args:
        active: (B, S, S, S), true for voxels that may differ from the background.
        margin: How many voxels in from each face the background varies.
    """

    def __init__(self, active: Tensor, margin: int) -> None:
        self.active, self.margin, self.side = active, margin, active.shape[1]

    def widened(self, reach: int) -> "VoxelClasses":
        """The classes after convolutions that see `reach` voxels each way."""
        return VoxelClasses(widened(self.active, reach), self.margin + reach)

    def pooled(self) -> "VoxelClasses":
        """The classes after pooling by two."""
        active = self.active[:, ::2] | self.active[:, 1::2]
        active = active[:, :, ::2] | active[:, :, 1::2]
        return VoxelClasses(active[..., ::2] | active[..., 1::2], (self.margin + 1) // 2)

    def share(self) -> float:
        """Classes per voxel, at most."""
        return (int(self.active.count_nonzero()) + (2 * self.margin + 1) ** 3) / self.active.numel()

    @cached_property
    def labels(self) -> Tensor:
        """(B, S, S, S) each voxel's class, numbered from 0 without gaps."""
        steps, kinds = torch.arange(self.side), 2 * self.margin + 1
        kind = steps - (steps - self.margin).clamp(0, max(self.side - kinds, 0))
        labels = ((kind[:, None, None] * kinds + kind[:, None]) * kinds + kind).repeat(
            len(self.active), 1, 1, 1
        )
        labels[self.active] = kinds**3 + torch.arange(int(self.active.count_nonzero()))
        return ((labels.flatten().bincount() > 0).cumsum(0) - 1)[labels]

    @cached_property
    def sizes(self) -> Tensor:
        """(R,) voxels in each class."""
        return self.labels.flatten().bincount()

    @cached_property
    def members(self) -> Tensor:
        """(4, R) sample, x, y and z of each class's first voxel."""
        labels = self.labels.flatten()
        first = labels.new_empty(len(self.sizes))
        first.scatter_reduce_(0, labels, torch.arange(len(labels)), "amin", include_self=False)
        side = self.side
        return torch.stack([first // side**3, first // side**2 % side, first // side % side, first % side])

    @cached_property
    def neighbours(self) -> Tensor:
        """(R, 27) the classes around each class's first voxel, R beyond the grid."""
        return _window(functional.pad(self.labels, (1,) * 6, value=len(self.sizes)), self.members, 3)

    def rows_of(self, volume: Tensor) -> Tensor:
        """(B, C, S, S, S) to one row a class, (R, C)."""
        sample, x, y, z = self.members
        return volume.permute(0, 2, 3, 4, 1)[sample, x, y, z]

    def max_pool(self, rows: Tensor) -> Tensor:
        """(R, C) to the dense, pooled (B, C, S/2, S/2, S/2), in channels-last memory."""
        pooled = self.pooled()
        children = _window(self.labels, pooled.members * torch.tensor([[1], [2], [2], [2]]), 2)
        rows = functional.embedding_bag(children, rows, mode="max")
        return functional.embedding(pooled.labels, rows).permute(0, 4, 1, 2, 3)

    def convolve(self, rows: Tensor, conv: nn.Conv3d) -> Tensor:
        """A 1³ or 3³ convolution that keeps the size, on (R, C) rows."""
        weight = conv.weight.permute(0, 2, 3, 4, 1).flatten(1)
        if conv.kernel_size[0] == 1:
            return functional.linear(rows, weight, conv.bias)
        return _GatheredProduct.apply(functional.pad(rows, (0, 0, 0, 1)), self.neighbours, weight) + conv.bias


def widened(active: Tensor, reach: int) -> Tensor:
    """The dilation of a (B, S, S, S) mask by `reach` voxels each way."""
    for axis in (1, 2, 3):
        padded = functional.pad(active, (0, 0) * (3 - axis) + (reach, reach))
        active = torch.zeros_like(active)
        for shift in range(2 * reach + 1):
            active |= padded.narrow(axis, shift, active.shape[axis])
    return active


def may_share_work(tensor: Tensor) -> bool:
    """Whether equal rows may be computed once. Shapes then depend on the data, which would stall a GPU."""
    return tensor.device.type == "cpu" and not (
        torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling()
    )


def counted_batch_norm(rows: Tensor, counts: Tensor, norm: nn.BatchNorm1d | nn.BatchNorm3d) -> Tensor:
    """Batch norm on (R, C) rows, as if each stood there as often as (R,) `counts` says."""
    if not norm.training:
        return functional.batch_norm(
            rows, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps
        )
    total = int(counts.sum())
    shares = counts.to(rows.dtype)[:, None] / total
    mean = (shares * rows).sum(0)
    centred = rows - mean
    variance = (shares * centred.square()).sum(0)
    with torch.no_grad():
        seen = norm.get_buffer("num_batches_tracked").add_(1)
        momentum = 1 / int(seen) if norm.momentum is None else norm.momentum
        norm.get_buffer("running_mean").lerp_(mean, momentum)
        norm.get_buffer("running_var").lerp_(variance * total / (total - 1), momentum)
    return torch.addcmul(norm.bias, centred, norm.weight * (variance + norm.eps).rsqrt())


def _window(labels: Tensor, corners: Tensor, size: int) -> Tensor:
    """(R, size³) labels in the cubes whose lowest corners are the (4, R) `corners`."""
    strides = torch.tensor(labels.stride())
    steps = (torch.tensor(list(product(range(size), repeat=3))) * strides[1:]).sum(1)
    return labels.take((corners * strides[:, None]).sum(0)[:, None] + steps)


class _GatheredProduct(torch.autograd.Function):
    """`rows[neighbours].flatten(1) @ weight.T`, without ever holding the 27-fold gathered rows."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, neighbours: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(rows, neighbours, weight)
        ctx.step = max(128, _PIECE // weight.shape[1])
        return torch.cat([_gather(rows, piece) @ weight.T for piece in neighbours.split(ctx.step)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor]:
        rows, neighbours, weight = ctx.saved_tensors
        to_rows = torch.zeros_like(rows) if ctx.needs_input_grad[0] else None
        to_weight = torch.zeros_like(weight)
        for piece, incoming in zip(neighbours.split(ctx.step), gradient.split(ctx.step), strict=True):
            to_weight.addmm_(incoming.T, _gather(rows, piece))
            if to_rows is not None:
                shares = (incoming @ weight).detach().view(-1, rows.shape[1])
                _add_rows(to_rows.numpy(), piece.flatten().numpy(), shares.numpy())
        return to_rows, None, to_weight


def _gather(rows: Tensor, neighbours: Tensor) -> Tensor:
    return rows.index_select(0, neighbours.flatten()).view(len(neighbours), -1)


@numba.njit(cache=True, nogil=True)
def _add_rows(totals: np.ndarray, index: np.ndarray, rows: np.ndarray) -> None:
    """`index_add_`, which is several times slower on rows this short."""
    for row in range(len(index)):
        total = totals[index[row]]
        for column in range(rows.shape[1]):
            total[column] += rows[row, column]
