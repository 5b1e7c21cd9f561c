"""The ops and GRNet's loss as one would first write them in PyTorch: the baselines."""

from collections.abc import Callable
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional

from plant3d import ops
from plant3d.models.completion.base import GRIDDING_LOSS_SCALE
from plant3d.models.completion.grnet import GRNet
from plant3d.models.completion.grnet_volume import LEAK

Chamfer = Callable[[Tensor, Tensor], Tensor]


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    shares = (query @ key.mT).softmax(2)
    return (shares / (shares.sum(1, keepdim=True) + 1e-9)).mT @ value


def matrix_chamfer(a: Tensor, b: Tensor) -> Tensor:
    """Autograd through the whole distance matrix, which takes 1 GB a sample at 16,384 points."""
    distances = torch.cdist(a, b)
    return distances.min(2).values.square().mean() + distances.min(1).values.square().mean()


def chunked_chamfer(a: Tensor, b: Tensor) -> Tensor:
    """Brute force at its best: `cdist` in chunks outside autograd, and gradients through the winners only."""
    total = a.new_zeros(())
    for query, points in ((a, b), (b, a)):
        step = max(1, (2**28 if a.is_cuda else 2**22) // (len(a) * points.shape[1]))
        with torch.no_grad():
            indices = torch.cat(
                [torch.cdist(piece, points).min(2).indices for piece in query.split(step, 1)], 1
            )
        total = total + (query - ops.gather_points(points, indices)).square().sum(2).mean()
    return total


def grnet_loss(network: GRNet, partial: Tensor, complete: Tensor, chamfer: Chamfer) -> Tensor:
    """The layers and loss of `network.losses`, on every voxel and point, in default memory order."""
    with ops.torch_path(), patch.object(ops, "offset_attention", attention):
        skips = [ops.gridding(partial, network.grid_scale)[:, None]]
        for block in network.volume.encoder:
            skips.append(functional.max_pool3d(functional.leaky_relu(block(skips[-1]), LEAK), 2))
        deepest = skips.pop()
        maps = [deepest + network.volume.bottleneck(deepest.flatten(1)).view_as(deepest)]
        for layer in network.volume.decoder:
            maps.append(layer(maps[-1]) + skips.pop())
        coarse = network.sampler(maps[-1][:, 0], partial)
        offsets = network.refiner.offsets(coarse, maps[-2:-5:-1]).unflatten(2, (-1, 3))
        dense = (coarse[:, :, None] + offsets).flatten(1, 2)
        difference = ops.gridding(dense, GRIDDING_LOSS_SCALE) - ops.gridding(complete, GRIDDING_LOSS_SCALE)
    gridding = network.gridding_loss_weight * difference.abs().mean()
    return chamfer(coarse, complete) + chamfer(dense, complete) + gridding
