"""The grid geometry of `cells`, for use inside kernels."""

import triton.language as tl
from triton import jit


@jit
def _along_axis(coordinate: tl.tensor, upper: tl.tensor, side: tl.constexpr) -> tuple:
    position = coordinate * (side / 2)
    position = tl.where(tl.abs(position) < side + 2, position, side + 2.0) + side % 2 / 2
    low = tl.floor(position)
    vertex = low.to(tl.int32) + side // 2 + upper
    return vertex, (vertex >= 0) & (vertex < side), tl.where(upper == 1, position - low, 1 - (position - low))


@jit
def corner_of(
    points: tl.tensor, point: tl.tensor, corner: tl.tensor, real: tl.tensor, side: tl.constexpr
) -> tuple:
    """The flat vertex at a corner (0…7) of a point's cell, whether it counts, and its weight on each axis."""
    x, x_on, x_weight = _along_axis(tl.load(points + 3 * point, real, other=0.0), corner >> 2, side)
    y, y_on, y_weight = _along_axis(tl.load(points + 3 * point + 1, real, other=0.0), corner >> 1 & 1, side)
    z, z_on, z_weight = _along_axis(tl.load(points + 3 * point + 2, real, other=0.0), corner & 1, side)
    return (x * side + y) * side + z, real & x_on & y_on & z_on, x_weight, y_weight, z_weight
