"""Chooses between an op's Triton kernels, its compiled CPU code and its plain torch form."""

import importlib.util
import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ..devices import first_line

log = logging.getLogger(__name__)

_HAS_TRITON = importlib.util.find_spec("triton") is not None
_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"

_torch_only = False
_triton_tried: dict[int, bool] = {}  # by GPU


@contextmanager
def torch_path() -> Iterator[None]:
    """Run every op in plain torch inside the block, in all threads, for comparison or debugging."""
    global _torch_only
    before, _torch_only = _torch_only, True
    try:
        yield
    finally:
        _torch_only = before


def _triton_runs_on(device: torch.device) -> bool:
    if _INTERPRETED:
        return _HAS_TRITON
    if not _HAS_TRITON or device.type != "cuda":
        return False
    if device.index not in _triton_tried:
        if torch.compiler.is_compiling():  # which needs Triton itself
            return True
        _triton_tried[device.index] = _try_triton(device)
    return _triton_tried[device.index]


def _try_triton(device: torch.device) -> bool:
    """Triton builds its launcher with the system's C compiler and Python's headers, which many machines lack."""
    try:
        if torch.cuda.get_device_properties(device).major < 8:
            raise RuntimeError("it needs compute capability 8")
        from .launch_triton import launch_once

        launch_once(device)
    except Exception as error:  # compilers and drivers fail through unrelated types
        log.warning(
            "Triton cannot run here (%s), so the ops use plain torch, which is slower. "
            "It needs a recent GPU, a C compiler and Python's headers.",
            first_line(error),
        )
        return False
    return True


def use_triton(*tensors: Tensor) -> bool:
    """Whether the kernels take these tensors. They add atomically, so deterministic mode does without."""
    return (
        not _torch_only
        and _triton_runs_on(tensors[0].device)
        and not torch.are_deterministic_algorithms_enabled()
        and all(tensor.dtype != torch.float64 and tensor.numel() > 0 for tensor in tensors)
    )


def use_numba(points: Tensor) -> bool:
    """Whether compiled CPU code takes these points."""
    return not _torch_only and points.device.type == "cpu"


def for_each_sample(work: Callable[[int], None], batch: int, points: int) -> None:
    """Call `work(sample)`, which releases the GIL, on torch's number of threads if `points` repay them.

    The threads end with the call, so none spins while the cores are busy and none is lost in a fork.
    """
    threads = min(torch.get_num_threads(), batch, points // 30_000)
    if threads < 2:
        for sample in range(batch):
            work(sample)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(batch)))


def operator(shapes: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Register a function as `torch.ops.plant3d.<its name>`, given one that makes its outputs, unfilled.

    `torch.library.custom_op` would do the same, but its first call spends over a second importing Dynamo.
    """

    def register(function: Callable[..., Any]) -> Any:
        name = function.__name__.lstrip("_")
        torch.library.define(f"plant3d::{name}", torch.library.infer_schema(function, mutates_args=()))
        torch.library.impl(f"plant3d::{name}", "default", function)
        torch.library.register_fake(f"plant3d::{name}", shapes)
        return getattr(torch.ops.plant3d, name).default

    return register
