"""Chamfer distance beside PyTorch3D, SciPy and `torch.cdist`."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from plant3d import ops

from . import textbook
from .clouds import cloud_pair
from .measure import NO_GPU, Row, Settings, Work, medians, with_backward

native = partial(ops.chamfer_distance, backend="native")


def rows(settings: Settings, device: str) -> Iterator[Row]:
    if device == "cuda" and not torch.cuda.is_available():
        yield Row("Chamfer, 32 × 16,384, CUDA", "PyTorch3D", 2, skipped=NO_GPU)
        yield Row("Chamfer, 32 × 16,384, CUDA", "chunked `cdist`", 10, skipped=NO_GPU)
        return
    batch = 32 if device == "cuda" else 1
    for size, shape, far in product((16384, 2048), ("plant", "uniform"), (False, True)):
        a, b = cloud_pair(shape, batch, size // settings.shrink, device, far)
        work = f"Chamfer, {batch} × {a.shape[1]:,}, {shape}{', far' * far}, {device.upper()}"
        targets = (2, 10) if device == "cuda" else (50 if far else 150, 2)
        target, other_target = targets if size == 16384 else (None, None)
        yield _beside_pytorch3d(work, target, a.requires_grad_(), b, settings)
        ours = with_backward(native, a, b)
        peer: Work
        if device == "cuda":
            beside, peer = "chunked `cdist`", with_backward(textbook.chunked_chamfer, a, b)
        else:
            beside, peer = "SciPy, forward only", partial(_scipy, a.detach()[0].numpy(), b[0].numpy())
        yield Row(work, beside, other_target, *medians([ours, peer], device, settings.repeats))


def _scipy(a: np.ndarray, b: np.ndarray) -> float:
    return sum(np.mean(KDTree(y).query(x, workers=1)[0] ** 2) for x, y in ((a, b), (b, a)))


def _beside_pytorch3d(work: str, target: float | None, a: Tensor, b: Tensor, settings: Settings) -> Row:
    """Also checks that both give the same value and gradient."""
    if settings.pytorch3d_python is None:
        return Row(work, "PyTorch3D", target, skipped="not installed")
    ours = with_backward(native, a, b)
    with tempfile.TemporaryDirectory() as folder:
        source, destination = Path(folder, "clouds.npz"), Path(folder, "result.npz")
        np.savez(source, a=a.detach().cpu().numpy(), b=b.cpu().numpy())
        script = Path(__file__).with_name("pytorch3d_peer.py")
        arguments = script, source, destination, a.device.type, torch.get_num_threads(), settings.repeats
        subprocess.run([settings.pytorch3d_python, *map(str, arguments)], check=True)
        with np.load(destination) as saved:
            peer = dict(saved)
    value, gradient = (tensor.cpu().numpy() for tensor in ours())
    np.testing.assert_allclose(value, peer["value"], rtol=1e-4)
    # A near tie can go either way under another rounding, so a few points may differ.
    np.testing.assert_array_less(0.999, np.isclose(gradient, peer["gradient"], rtol=1e-3, atol=1e-10).mean())
    (time,) = medians([ours], a.device.type, settings.repeats)
    return Row(work, f"PyTorch3D {peer['version']}", target, time, float(peer["seconds"]))
