"""From patches, which say where surface is likely, to points on thin sheets."""

import math

import torch
from torch import Tensor

from plant3d.models.completion.patches import Patches, missing_share, monomials
from plant3d.ops import nearest

P = dict(
    n=2500,
    blur=0.004,
    spacing=0.006,
    sure=0.4,
    radius=1.7,
    gain=1.0,
    hedge=1.0,
    snaps=2,
    near=0.006,
    rounds=4,
)
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def sheet_points(patches: Patches, measured: Tensor) -> tuple[Tensor, Tensor]:
    """Points (M, 3) and confidences (M,) for one plant's patches (B = 1) and measured points (N, 3)."""
    patches = _thinnest_last(patches.select(torch.nonzero(patches.area[0] > 0.02).mT))
    blurred = patches._replace(spread=(patches.spread**2 + P["blur"] ** 2).sqrt())
    points, mass = _scatter(patches, P["n"])
    quadrics, peak = blurred.quadrics()[0], blurred.peak()[0]
    normal, centre, thickness = blurred.axes[0, :, 2], blurred.centre[0], blurred.spread[0, :, 2]
    projector = (normal[:, :, None] * normal[:, None]).flatten(1) / thickness[:, None] ** 2
    pull = normal * (normal * centre).sum(-1, keepdim=True) / thickness[:, None] ** 2
    table = (
        torch.cat([projector, pull, thickness[:, None] ** -2, torch.ones_like(peak[:, None])], dim=1)
        * peak[:, None]
    )
    for _ in range(P["snaps"]):
        sums = (monomials(points) @ quadrics.T).reciprocal_().square_().square_() @ table
        points = (
            points + (sums[:, 9:12] - (sums[:, :9].view(-1, 3, 3) * points[:, None]).sum(-1)) / sums[:, 12:13]
        )
    gap = nearest(points[None], measured[None])[0][0].sqrt()
    confidence = sums[:, 13] / missing_share(gap).clamp(min=0.35)
    return points, confidence, mass, gap


def _thinnest_last(patches: Patches) -> Patches:
    spread, order = patches.spread.sort(dim=-1, descending=True)
    return patches._replace(spread=spread, axes=patches.axes.take_along_dim(order[..., None], dim=-2))


def _scatter(patches: Patches, count: int) -> tuple[Tensor, Tensor]:
    """Sunflower spirals on the patches' middle planes."""
    area, centre, axes, spread = (field[0] for field in patches)
    counts = (area * min(4.0, count / float(area.sum()))).round().long().clamp(min=1)
    parent = torch.repeat_interleave(counts)
    rank = torch.arange(len(parent), device=area.device) - (counts.cumsum(0) - counts)[parent]
    radius = P["radius"] * (rank / counts[parent]).sqrt()
    angle = (rank + parent) * GOLDEN_ANGLE
    disc = torch.stack([angle.cos(), angle.sin()], dim=-1) * radius[:, None] * spread[parent, :2]
    return centre[parent] + (disc[..., None] * axes[parent, :2]).sum(dim=1), (area / counts)[parent]
