"""GRNet's grid as a probability of occupancy: a training aid for short runs.

As published, the grid is trained only through the points drawn from it. An empty cell yields no point, so no
gradient ever fills one. A cross-entropy on every vertex does.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ... import ops
from .grnet_sparse import widened

MEASURED_VERTEX = 0.1  # a vertex with more of the input's occupancy is known, and teaches nothing
SURFACE_WEIGHT = 4.0  # in the loss, beside empty space, of which there is far more
MEASURED_CELL = 1.0  # a cell with more of it on its eight corners adds nothing to the input's own points
# Where surface is surely missing but hard to place, a few scattered points lower the Chamfer distance most.
SCATTER_WEIGHT, SCATTER_FLOOR, SCATTER_CELLS = 0.1, 0.08, 2


def occupancy(grid: Tensor) -> Tensor:
    """(B, S, S, S) sums of weights to 0…1, where 1 is a vertex on the surface, whatever the number of points."""
    typical = grid.square().sum((1, 2, 3), keepdim=True) / grid.sum((1, 2, 3), keepdim=True).clamp_min(1e-6)
    return (grid / typical.clamp_min(1e-6)).clamp_max_(1)


def occupancy_loss(logits: Tensor, measured: Tensor, complete: Tensor) -> Tensor:
    """Cross-entropy of (B, S, S, S) logits against the occupancy of (B, M, 3) points, where `measured` has none."""
    return functional.binary_cross_entropy_with_logits(
        logits,
        occupancy(ops.gridding(complete, logits.shape[1])),
        weight=(measured < MEASURED_VERTEX).to(measured.dtype),
        pos_weight=measured.new_full((), SURFACE_WEIGHT),
    )


@torch.no_grad()
def cell_weights(probabilities: Tensor, measured: Tensor, threshold: float) -> Tensor:
    """(B, (S-1)³) chances of being drawn, where an input point's is 1.

    Args:
        probabilities: (B, S, S, S) predicted occupancy.
        measured: (B, S, S, S) the input's occupancy.
        threshold: The sum over its eight corners that a cell must exceed.
    """
    predicted, seen = ops.cell_sums(probabilities), ops.cell_sums(measured)
    likely = predicted.square().where((predicted > threshold) & (seen < MEASURED_CELL), 0)
    near = ops.cell_sums(widened(measured > 0, SCATTER_CELLS)) > 0
    return likely + (SCATTER_WEIGHT * (predicted - SCATTER_FLOOR).clamp_min(0).sqrt()).where(~near, 0)


@torch.no_grad()
def on_surface(points: Tensor, probabilities: Tensor, measured: Tensor, threshold: float) -> Tensor:
    """(B, N) which of (B, N, 3) points lie in cells over the threshold. The others are scattered guesses."""
    return ops.cubic_feature_sampling(points, probabilities.maximum(measured)[:, None]).sum(2) > threshold
