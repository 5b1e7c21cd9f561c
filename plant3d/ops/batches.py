"""Padded batches of clouds: checks, masks and indexing."""

import torch
from torch import Tensor


def as_clouds(**clouds: Tensor) -> list[Tensor]:
    """Check that each named tensor is (B, N, 3), and give all one type: float32, or float64 if any has it."""
    first = next(iter(clouds.values()))
    for name, cloud in clouds.items():
        if cloud.ndim != 3 or cloud.shape[2] != 3:
            raise ValueError(f"{name} must have shape (batch, points, 3), not {tuple(cloud.shape)}")
        check_same_batch(name, cloud, first)
    precise = any(cloud.dtype == torch.float64 for cloud in clouds.values())
    return [cloud.to(torch.float64 if precise else torch.float32) for cloud in clouds.values()]


def check_same_batch(name: str, tensor: Tensor, other: Tensor) -> None:
    """Kernels index both by sample without looking, so a mismatch must stop here."""
    if tensor.shape[0] != other.shape[0] or tensor.device != other.device:
        raise ValueError(
            f"{name} is a batch of {tensor.shape[0]} on {tensor.device}, "
            f"but goes with a batch of {other.shape[0]} on {other.device}"
        )


def as_lengths(lengths: Tensor | None, points: Tensor) -> Tensor:
    """(B,) int64 counts of real points, on the points' device and clamped to 0…N; None means N."""
    batch, size = points.shape[:2]
    if lengths is None:
        return torch.full((batch,), size, dtype=torch.int64, device=points.device)
    if lengths.shape != (batch,) or lengths.is_floating_point():
        raise ValueError(
            f"lengths must be {batch} integers, one a cloud, not {lengths.dtype} {tuple(lengths.shape)}"
        )
    return lengths.to(points.device, torch.int64).clamp(0, size)


def nonempty_lengths(lengths: Tensor | None, points: Tensor) -> Tensor:
    """`as_lengths` for a mean over each cloud, which a count of 0 or beyond the cloud would silently falsify."""
    counts = as_lengths(lengths, points)
    if len(points) and not points.shape[1]:
        raise ValueError("a cloud has no points")
    if lengths is not None:
        valid = ((lengths >= 1) & (lengths <= points.shape[1])).all()
        if torch.compiler.is_compiling():
            torch._assert_async(valid, "lengths must be from 1 to the number of points")
        elif not valid:
            raise ValueError(
                f"lengths must be from 1 to the cloud's {points.shape[1]} points, not {lengths.tolist()}"
            )
    return counts


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """(B,) lengths to a (B, size) mask that is true for real points."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Broadcast (..., 3) and (..., 3) to (...), rounding exactly as the compiled CPU code does."""
    x, y, z = ((a[..., axis] - b[..., axis]).square_() for axis in range(3))
    return x.add_(y).add_(z)


def gather_points(values: Tensor, indices: Tensor) -> Tensor:
    """Pick rows of each sample: values (B, N, C) and indices (B, ...) in 0…N-1 give (B, ..., C)."""
    if values.ndim != 3:
        raise ValueError(f"values must have shape (batch, points, channels), not {tuple(values.shape)}")
    check_same_batch("indices", indices, values)
    channels = values.shape[2]
    rows = indices.unsqueeze(-1).flatten(1).long()
    if values.device.type == "cpu" and not values.requires_grad:  # whole rows are copied several times faster
        rows = rows + values.shape[1] * torch.arange(len(values))[:, None]
        return values.flatten(0, 1).index_select(0, rows.flatten()).view(*indices.shape, channels)
    return values.gather(1, rows[..., None].expand(-1, -1, channels)).view(*indices.shape, channels)
