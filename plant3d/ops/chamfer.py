"""How far apart two clouds are: Chamfer distance and F-score."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ..errors import InputError
from .batches import as_clouds, length_mask, nonempty_lengths
from .chamfer_pytorch3d import INSTALL_HINT, pytorch3d_chamfer, pytorch3d_nearest
from .neighbours import mutual_nearest

BACKENDS = ("auto", "native", "pytorch3d")
_HAS_PYTORCH3D = importlib.util.find_spec("pytorch3d") is not None
_default_backend = "auto"


@contextmanager
def chamfer_backend(name: str) -> Iterator[None]:
    """Make `name` the backend of every `chamfer_distance(backend="auto")` inside the block."""
    global _default_backend
    before, _default_backend = _default_backend, _checked(name)
    try:
        yield
    finally:
        _default_backend = before


def _checked(backend: str) -> str:
    if backend not in BACKENDS:
        raise InputError(f"There is no Chamfer backend {backend!r}. Choose from {', '.join(BACKENDS)}.")
    if backend == "pytorch3d" and not _HAS_PYTORCH3D:
        raise InputError(INSTALL_HINT)
    return backend


def resolve_backend(backend: str, device: torch.device) -> str:
    """What `backend` means for clouds on `device`: "native" or "pytorch3d"."""
    backend = _checked(_default_backend if backend == "auto" else backend)
    if backend == "auto":
        # Our kernel has not been measured on a GPU, so the established one goes first there.
        return "pytorch3d" if _HAS_PYTORCH3D and device.type == "cuda" else "native"
    return backend


def chamfer_distance(
    a: Tensor,
    b: Tensor,
    a_lengths: Tensor | None = None,
    b_lengths: Tensor | None = None,
    squared: bool = True,
    backend: str = "auto",
) -> Tensor:
    """The Chamfer distance, averaged over the batch. Not finite if a real point is not.

    Args:
        a: (B, N, 3).
        b: (B, M, 3).
        a_lengths: (B,) real points in each sample of `a`.
        b_lengths: (B,) real points in each sample of `b`.
        squared: True gives CD-L2, the corn paper's Eq. 7: mean squared distances, the two directions added.
            False gives CD-L1: mean distances, the two directions averaged.
        backend: "native", "pytorch3d", or "auto": the enclosing `chamfer_backend`, else PyTorch3D for CUDA
            tensors where it is installed, else native.
    """
    a, b = as_clouds(a=a, b=b)
    a_lengths, b_lengths = nonempty_lengths(a_lengths, a), nonempty_lengths(b_lengths, b)
    if resolve_backend(backend, a.device) == "native":
        (there, _), (back, _) = mutual_nearest(a, b, a_lengths, b_lengths)
    elif squared:
        return pytorch3d_chamfer(a, b, a_lengths, b_lengths)
    else:
        there, back = (
            pytorch3d_nearest(a, b, a_lengths, b_lengths),
            pytorch3d_nearest(b, a, b_lengths, a_lengths),
        )
    if not squared:
        there, back = _root(there) / 2, _root(back) / 2
    return (_mean(there, a_lengths) + _mean(back, b_lengths)).mean()


def f_score(
    predicted: Tensor,
    target: Tensor,
    threshold: float = 0.01,
    predicted_lengths: Tensor | None = None,
    target_lengths: Tensor | None = None,
) -> Tensor:
    """The harmonic mean of precision and recall, for each sample: (B, N, 3) and (B, M, 3) give (B,) in 0…1.

    A point counts when the other cloud is strictly closer than `threshold`, in the clouds' own unit.
    """
    predicted, target = as_clouds(predicted=predicted.detach(), target=target.detach())
    lengths = nonempty_lengths(predicted_lengths, predicted), nonempty_lengths(target_lengths, target)
    precision, recall = (
        _mean((distances.sqrt() < threshold).to(distances.dtype), length)
        for (distances, _), length in zip(mutual_nearest(predicted, target, *lengths), lengths, strict=True)
    )
    return harmonic_mean(precision, recall)


def harmonic_mean(precision: Tensor, recall: Tensor) -> Tensor:
    """The F-score of a precision and a recall; 0 if both are."""
    return 2 * precision * recall / (precision + recall).clamp_min(1e-30)


def _root(squares: Tensor) -> Tensor:
    """The square root, with a gradient of zero instead of infinity at zero."""
    zero = squares == 0
    return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def _mean(values: Tensor, lengths: Tensor) -> Tensor:
    return values.where(length_mask(lengths, values.shape[1]), 0).sum(1) / lengths.clamp_min(1)
