"""Gridding reverse, which turns each cell of a grid into a point."""

import torch
from torch import Tensor

from .batches import check_same_batch
from .dispatch import operator, use_triton

# GRNet's threshold: a cell whose corners weigh less than this in all yields no point.
LEAST_WEIGHT = 1e-6


def gridding_reverse(grid: Tensor, cells: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The weighted mean of each cell's corner positions (the corn paper's Eq. 3).

    Args:
        grid: (B, S, S, S) non-negative weights, laid out as by `gridding`.
        cells: (B, K) indices into the (S-1)³ cells, to compute only those. An index out of range counts as
            an empty cell.

    Returns:
        Points (B, K, 3) within -1…1, differentiable in the grid, and a mask (B, K) that is false for empty
        cells, whose points are zero. Without `cells`, K is (S-1)³, with z fastest.
    """
    grid = _as_grid(grid)
    if cells is not None:
        if cells.ndim != 2 or cells.is_floating_point():
            raise ValueError(f"cells must be (batch, count) integers, not {cells.dtype} {tuple(cells.shape)}")
        check_same_batch("cells", cells, grid)
        cells = cells.long()
    if use_triton(grid, grid if cells is None else cells):
        return _gridding_reverse(grid, cells)

    side = grid.shape[1]
    if cells is None:
        cells = torch.arange((side - 1) ** 3, device=grid.device)[None]
        corners = [corner.flatten(1) for corner in _corners(grid)]
    else:
        exists = (cells >= 0) & (cells < (side - 1) ** 3)
        x, y, z = _lowest_corner(cells.where(exists, 0), side)
        steps = [(i * side + j) * side + k for i in (0, 1) for j in (0, 1) for k in (0, 1)]
        vertices = torch.cat([(x * side + y) * side + z + step for step in steps], dim=1)
        weights = grid.flatten(1).gather(1, vertices).unflatten(1, (8, cells.shape[1]))
        corners = list(weights.where(exists[:, None], 0).unbind(1))

    total = _add(corners)
    mask = total >= LEAST_WEIGHT
    upper = torch.stack([_add([corners[i] for i in range(8) if i & bit]) for bit in (4, 2, 1)], dim=2)
    position = torch.stack(_lowest_corner(cells, side), dim=2) + upper / total.where(mask, 1)[..., None]
    return (position * (2 / side) - 1).where(mask[..., None], 0), mask


def occupied_cells(grid: Tensor) -> Tensor:
    """The mask of `gridding_reverse` alone, (B, (S-1)³), from which to choose its `cells`."""
    return (_add(_corners(_as_grid(grid.detach()))) >= LEAST_WEIGHT).flatten(1)


def cell_sums(grid: Tensor) -> Tensor:
    """Each cell's eight corners added up: (B, S, S, S) to (B, (S-1)³), in the order of `gridding_reverse`."""
    grid = _as_grid(grid)
    for axis in (1, 2, 3):
        grid = grid.narrow(axis, 0, grid.shape[axis] - 1) + grid.narrow(axis, 1, grid.shape[axis] - 1)
    return grid.flatten(1)


def _as_grid(grid: Tensor) -> Tensor:
    if grid.ndim != 4 or not grid.shape[1] == grid.shape[2] == grid.shape[3] >= 2:
        raise ValueError(f"grid must have shape (batch, side, side, side), not {tuple(grid.shape)}")
    return grid.to(torch.promote_types(grid.dtype, torch.float32))


def _corners(grid: Tensor) -> list[Tensor]:
    ends = slice(None, -1), slice(1, None)
    return [grid[:, x, y, z] for x in ends for y in ends for z in ends]


def _add(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def _lowest_corner(cells: Tensor, side: int) -> tuple[Tensor, Tensor, Tensor]:
    return cells // (side - 1) ** 2, cells // (side - 1) % (side - 1), cells % (side - 1)


def _unfilled(grid: Tensor, cells: Tensor | None) -> tuple[Tensor, Tensor]:
    shape = grid.shape[0], (grid.shape[1] - 1) ** 3 if cells is None else cells.shape[1]
    return grid.new_empty(*shape, 3), grid.new_empty(shape, dtype=torch.bool)


@operator(_unfilled)
def _gridding_reverse(grid: Tensor, cells: Tensor | None) -> tuple[Tensor, Tensor]:
    from . import reverse_triton

    points, mask = _unfilled(grid, cells)
    reverse_triton.reverse(grid, cells, LEAST_WEIGHT, points, mask)
    return points, mask


@operator(lambda gradient, grid, cells: grid.new_empty(grid.shape))
def _gridding_reverse_backward(gradient: Tensor, grid: Tensor, cells: Tensor | None) -> Tensor:
    from . import reverse_triton

    return reverse_triton.reverse_backward(gradient, grid, cells, LEAST_WEIGHT)


torch.library.register_autograd(
    _gridding_reverse,
    lambda ctx, gradient, _: (_gridding_reverse_backward(gradient, *ctx.saved_tensors), None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
