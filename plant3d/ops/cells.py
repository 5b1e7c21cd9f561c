"""The geometry that the grid ops share.

A grid of side S covers -1…1: vertex i of an axis lies at 2i/S - 1, so the last one is at 1 - 2/S. Grids are
indexed x, y, z, and a cell's eight corners come in the same order, with z fastest.
"""

import torch
from torch import Tensor


def locate(points: Tensor, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Find the cell of each of (B, N, 3) points.

    Returns:
        The corners' flat vertex indices (B, 8, N), whether each lies on the grid (B, 8, N), and the point's
        position within the cell, 0…1 (B, 3, N). Corners off the grid get some valid index.
    """
    position = points.mT.contiguous() * (side / 2)
    # Far and non-finite points go to a cell just off the grid, so that integers cannot overflow.
    position = position.where(position.abs() < side + 2, side + 2) + side % 2 / 2
    low = position.detach().floor()
    ends = (low.int() + side // 2)[:, :, None] + torch.arange(2, dtype=torch.int32, device=points.device)[
        :, None
    ]
    clamped = ends.clamp(0, side - 1)
    x, y, z = per_corner(clamped.long())
    x_on, y_on, z_on = per_corner(clamped == ends)
    return ((x * side + y) * side + z).flatten(1, 3), (x_on & y_on & z_on).flatten(1, 3), position - low


def per_corner(ends: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split (B, 3, 2, N) values at each axis's two ends into three that broadcast to (B, 2, 2, 2, N)."""
    x, y, z = ends.unbind(1)
    return x[:, :, None, None], y[:, None, :, None], z[:, None, None]
