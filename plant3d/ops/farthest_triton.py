"""Farthest-point sampling's kernel. Its rounds depend on each other, so one program takes a whole cloud."""

import triton.language as tl
from torch import Tensor
from triton import jit, next_power_of_2

from .launch_triton import launch, program

LARGEST_BLOCK = 4096


def sample(axes: Tensor, gaps: Tensor, chosen: Tensor) -> None:
    """Fill (B, count) `chosen` from its second column on, given (B, 3, N) coordinates and (B, N) gaps."""
    batch, size = gaps.shape
    block = min(max(next_power_of_2(size), 256), LARGEST_BLOCK)
    launch(
        _sample, batch, axes, gaps, chosen, size, chosen.shape[1], block=block, num_warps=max(1, block // 256)
    )


@jit(do_not_specialize=["count"])
def _sample(
    axes: tl.tensor, gaps: tl.tensor, chosen: tl.tensor, size: int, count: int, block: tl.constexpr
) -> None:
    xs = axes + program() * 3 * size
    ys = xs + size
    zs = ys + size
    gaps += program() * size
    latest = 0
    for turn in range(1, count):
        x, y, z = tl.load(xs + latest), tl.load(ys + latest), tl.load(zs + latest)
        widest = -2.0
        for start in range(0, size, block):
            point = start + tl.arange(0, block)
            inside = point < size
            dx = tl.load(xs + point, inside, other=0.0) - x
            dy = tl.load(ys + point, inside, other=0.0) - y
            dz = tl.load(zs + point, inside, other=0.0) - z
            distance = dx * dx + dy * dy + dz * dz
            gap = tl.load(gaps + point, inside, other=-1.0)
            gap = tl.where(distance < gap, distance, gap)
            tl.store(gaps + point, gap, inside)
            best, index = tl.max(gap, 0, return_indices=True, return_indices_tie_break_left=True)
            latest = tl.where(best > widest, start + index, latest)
            widest = tl.maximum(best, widest)
        tl.store(chosen + program() * count + turn, latest)
        tl.debug_barrier()  # the next round reads the gaps that this one wrote
