"""From patches, which say where surface is likely, to points on thin sheets.

Lengths are shares of the plant's size. The constants were chosen on validation plants.
"""

import math

import numpy as np
import torch
from torch import Tensor

from plant3d.devices import exact_product
from plant3d.geometry.sampling import voxel_downsample
from plant3d.models.completion.base import NEAR_COPY, Proposal
from plant3d.models.completion.patches import VOXEL, Patches, missing_share, monomials
from plant3d.ops import nearest

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
FAINTEST_PATCH = 0.05  # voxels
CANDIDATES = 4000
DISC_RADIUS = 2.0  # spreads
BLUR = 0.004  # lets guesses that nearly agree merge into one sheet
# The least intensity and the spacing of each tier: the likelier the surface, the denser it is drawn.
TIERS = ((0.35, 0.007), (0.14, 0.011), (0.07, 0.017))
DOUBT = 2.6  # a point's odds of being right are its intensity over this times its distance from the scan
LEAST_GAIN = 4e-3  # voxels of surface times the fall in their squared distance
MOST_TRACED = 400
SLICE = 288  # candidates; a multiple of 12
NEGLIGIBLE = 0.002  # of the intensity


def sheet_points(patches: Patches, measured: Tensor) -> Proposal:
    """From one plant's patches (B = 1) and its measured points (N, 3)."""
    likely = torch.nonzero(patches.area[0] > FAINTEST_PATCH).mT
    if not likely.numel():
        return Proposal(measured[:0], measured[:0, 0], measured.new_empty(0, 4))
    patches = patches.select(likely)
    cells = (patches.centre[0] / 0.2).floor()
    patches = _thinnest_axis_last(
        patches.select((cells @ cells.new_tensor([400, 1, 20])).argsort(stable=True)[None])
    )
    points, area = _scatter(patches)
    points, intensity = _settle(points, patches._replace(spread=(patches.spread**2 + BLUR**2).sqrt()))
    gap = nearest(points[None], measured[None])[0][0].sqrt()
    # Beside measured points the network was taught to count only part of the surface as missing.
    intensity, order = (intensity / missing_share(gap).clamp(min=0.35)).sort(descending=True, stable=True)
    points, area, gap = points[order], area[order], gap[order]
    chosen = _choose(*(values.cpu().numpy() for values in (points, intensity, area, gap)))
    confidence = intensity / (intensity + DOUBT * (gap + BLUR))
    return Proposal(points[chosen], confidence[chosen], torch.column_stack([points, area * VOXEL**2]))


def _thinnest_axis_last(patches: Patches) -> Patches:
    spread, order = patches.spread.sort(dim=-1, descending=True)
    return patches._replace(spread=spread, axes=patches.axes.take_along_dim(order[..., None], dim=-2))


def _scatter(patches: Patches) -> tuple[Tensor, Tensor]:
    """Sunflower spirals (C, 3) on the patches' middle planes, and the area (C,) that each point stands for."""
    area, centre, axes, spread = (field[0] for field in patches)
    counts = (area * min(6.0, CANDIDATES / float(area.sum()))).round().long().clamp(min=1)
    parent = torch.repeat_interleave(counts)
    rank = torch.arange(len(parent), device=area.device) - (counts.cumsum(0) - counts)[parent]
    radius = DISC_RADIUS * (rank / counts[parent]).sqrt()
    angle = (rank + parent) * GOLDEN_ANGLE
    disc = torch.stack([angle.cos(), angle.sin()], dim=-1) * radius[:, None] * spread[parent, :2]
    return centre[parent] + (disc[..., None] * axes[parent, :2]).sum(dim=1), (area / counts)[parent]


def _settle(points: Tensor, patches: Patches) -> tuple[Tensor, Tensor]:
    """Move points across the patches, never along them, to where the intensity (C,) peaks."""
    quadrics, peak = patches.quadrics()[0], patches.peak()[0]
    normal = patches.axes[0, :, 2] / patches.spread[0, :, 2:]
    per_patch = [
        (normal[:, :, None] * normal[:, None]).flatten(1),
        normal * (normal * patches.centre[0]).sum(dim=-1, keepdim=True),
        normal.square().sum(dim=-1, keepdim=True),
        torch.ones_like(peak[:, None]),
    ]
    table = torch.cat(per_patch, dim=1) * peak[:, None]
    # Neighbouring candidates feel few of the patches, and every twelfth of them tells which.
    felt = _falloff(monomials(points[::12]), quadrics).mul_(peak)
    felt = felt > NEGLIGIBLE * felt.sum(dim=1, keepdim=True)
    nears = [torch.nonzero(part.any(dim=0))[:, 0] for part in felt.split(SLICE // 12)]
    slices = [(quadrics[near], table[near]) for near in nears]
    for _ in range(2):
        parts = zip(monomials(points).split(SLICE), slices, strict=True)
        sums = torch.cat([exact_product(_falloff(part, near), values) for part, (near, values) in parts])
        across, pull, stiffness, intensity = sums.split([9, 3, 1, 1], dim=1)
        points = points + (pull - (across.unflatten(1, (3, 3)) * points[:, None]).sum(dim=-1)) / stiffness
    return points, intensity[:, 0]


def _falloff(terms: Tensor, quadrics: Tensor) -> Tensor:
    return exact_product(terms, quadrics.T).reciprocal_().square_().square_()


def _choose(points: np.ndarray, intensity: np.ndarray, area: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The (C,) mask of the candidates to keep; they come in order of falling intensity."""
    chosen = np.zeros(len(points), dtype=bool)
    for least, spacing in TIERS:
        tier = np.flatnonzero((intensity > least) & (gap > NEAR_COPY))
        chosen[tier[voxel_downsample(points[tier], spacing)]] = True
    rest = np.flatnonzero((intensity <= TIERS[-1][0]) & (gap > 0.015))
    if len(rest):
        chosen[rest[_trace(points[rest], area[rest], gap[rest], points[chosen])]] = True
    return chosen


def _trace(points: np.ndarray, area: np.ndarray, gap: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Indices of a few points that mark the course of surface which is surely missing but hard to place.

    Drawn in full, such surface would be haze. Each point is the one that most lowers the expected squared
    distance from the missing surface to the cloud.
    """
    _, first, cell = np.unique(
        np.floor(points / 0.015).astype(int) @ [2**40, 2**20, 1], return_index=True, return_inverse=True
    )
    weight, squared = np.bincount(cell, area).astype(np.float32), gap[first] ** 2
    if len(drawn):
        to_drawn = nearest(torch.from_numpy(points[first])[None], torch.from_numpy(drawn)[None])[0][0]
        squared = np.minimum(squared, to_drawn.numpy())
    neediest = np.argsort(-weight * squared)[:MOST_TRACED]
    first, weight, squared = first[neediest], weight[neediest], squared[neediest]
    places = torch.from_numpy(points[first])
    between = torch.cdist(places, places).square().numpy()
    gain = weight @ np.maximum(squared[:, None] - between, 0)
    picked = []
    while gain[best := gain.argmax()] > LEAST_GAIN:
        picked.append(best)
        nearer = np.flatnonzero(between[best] < squared)
        before, after = squared[nearer, None], between[best, nearer, None]
        gain -= weight[nearer] @ (before - np.clip(between[nearer], after, before))
        squared[nearer], gain[best] = after[:, 0], 0
    return first[picked]
