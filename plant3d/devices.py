"""Which device can be used here, and arithmetic that its shortcuts must not touch."""

import functools
import logging
import os
import shutil

import torch
from torch import Tensor

from plant3d.errors import InputError

log = logging.getLogger(__name__)


@functools.cache
def cuda_usable() -> bool:
    """Whether torch can compute on a GPU. If one is present but cannot be used, a line says why, once."""
    if not torch.cuda.is_available():
        if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
            log.warning("This machine has an NVIDIA driver, but torch is a CPU build. Using the CPU.")
        return False
    try:  # each of several processes tries its own, or all would take memory on the first
        own = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
        torch.ones(2, device=f"cuda:{own}").sum().item()
    except RuntimeError as error:
        log.warning("torch cannot compute on this GPU (%s). Using the CPU.", first_line(error))
        return False
    return True


def choose_device(name: str) -> torch.device:
    """The named device, if this machine has it; `auto` is CUDA or else the CPU."""
    if name == "auto":
        return torch.device("cuda" if cuda_usable() else "cpu")
    try:
        return torch.ones(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"This machine has no device {name!r} that torch can use. Use --device cpu."
        ) from error


def has_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU that multiplies in bfloat16 itself. Others emulate it slowly."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def exact_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` to float32's precision, also under TF32, which ruins sums whose terms nearly cancel."""
    backend = torch.backends.cuda if a.is_cuda else torch.backends.mkldnn
    if a.device.type in ("cpu", "cuda") and backend.matmul.fp32_precision in ("tf32", "bf16"):
        return (a.double() @ b.double()).to(a.dtype)
    return a @ b


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
