"""Starts Triton kernels. Like every `*_triton` module, it is imported only when a kernel is to run."""

from typing import Any

import torch
import triton.language as tl
from triton import jit


def launch(kernel: Any, programs: int, *arguments: Any, **constants: Any) -> None:
    """Run on the device of the first argument, which need not be the current one.

    The grid has one axis, because CUDA limits the other two to 65,535. Multiplies and adds are not fused,
    so distances round as they do on the CPU and a box is never farther away than a point inside it.
    """
    with torch.cuda.device_of(arguments[0]):
        kernel[(programs,)](*arguments, enable_fp_fusion=False, **constants)


@jit
def program() -> tl.tensor:
    """The program's number in 64 bits, so that no offset computed from it overflows."""
    return tl.program_id(0).to(tl.int64)


def launch_once(device: torch.device) -> None:
    """Build and run the smallest kernel, which raises whatever would keep the others from running."""
    launch(_write_number, 1, number := torch.empty(1, dtype=torch.int64, device=device))
    number.item()


@jit
def _write_number(number: tl.tensor) -> None:
    tl.store(number, program())
