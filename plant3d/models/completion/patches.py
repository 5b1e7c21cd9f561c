"""Missing surface as a sum of flat, heavy-tailed blobs: the intensity of a Poisson point process."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from plant3d.devices import exact_product
from plant3d.ops import gather_points, nearest

VOXEL = 0.01  # of the plant's size; areas are counted in the voxels that a surface passes through
SLIGHT_GAPS = 0.1  # of the measured area: few whole plants are thought to lack more
# Student's t with five degrees of freedom: one wrong guess does not blur all the right ones, and in three
# dimensions its density is a plain fourth power.
FREEDOM = 5.0
PEAK = math.gamma(4) / (math.gamma(FREEDOM / 2) * (FREEDOM * math.pi) ** 1.5)


def missing_share(distance: Tensor) -> Tensor:
    """How far, 0 to 1, surface at this distance from the nearest measured point counts as missing."""
    return ((distance - 0.8 * VOXEL) / (0.8 * VOXEL)).clamp(0, 1)


def monomials(points: Tensor) -> Tensor:
    """(..., 13) products of coordinates, with which all distances to patches take one matrix product."""
    products = (points[..., None] * points[..., None, :]).flatten(-2)
    return torch.cat([products, points, torch.ones_like(points[..., :1])], dim=-1)


class _Intensity(torch.autograd.Function):
    """Sum over patches of peak / quadric⁴. Autograd would make five more (B, S, K) tensors."""

    @staticmethod
    def forward(ctx: Any, terms: Tensor, quadrics: Tensor, peak: Tensor) -> Tensor:
        inverse = exact_product(terms, quadrics.mT).reciprocal_()
        falloff = inverse.square().square_()
        ctx.save_for_backward(terms, peak, falloff, inverse.mul_(falloff))
        return (falloff @ peak[..., None])[..., 0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        terms, peak, falloff, slope = ctx.saved_tensors
        return (
            None,
            exact_product(slope.mT, terms * grad[..., None]) * (-4 * peak[..., None]),
            (grad[:, None] @ falloff)[:, 0],
        )


class Patches(NamedTuple):
    """K patches for each of B plants, in the plant's frame.

    Attributes:
        area: (B, K) expected missing surface, in voxels.
        centre: (B, K, 3).
        axes: (B, K, 3, 3) with unit axes as rows.
        spread: (B, K, 3) scale along each axis.
    """

    area: Tensor
    centre: Tensor
    axes: Tensor
    spread: Tensor

    def select(self, index: Tensor) -> "Patches":
        """The patches at the (B, Q) indices."""
        flat = (gather_points(field.reshape(*self.area.shape, -1), index) for field in self)
        return Patches(*(new.view(*index.shape, *old.shape[2:]) for new, old in zip(flat, self, strict=True)))

    def quadrics(self) -> Tensor:
        """(B, K, 13) coefficients of `monomials` that give 1 + squared Mahalanobis distance / FREEDOM."""
        whiten = self.axes / (self.spread[..., None] * FREEDOM**0.5)
        precision = exact_product(whiten.mT, whiten)
        pull = (precision * self.centre[..., None, :]).sum(dim=-1)
        return torch.cat(
            [precision.flatten(2), -2 * pull, 1 + (pull * self.centre).sum(-1, keepdim=True)], -1
        )

    def peak(self) -> Tensor:
        """(B, K) each patch's intensity at its centre, in voxels of surface per voxel of space."""
        return self.area * PEAK / (self.spread / VOXEL).prod(dim=-1)

    def leave_one_out_nll(self, points: Tensor, area: Tensor) -> Tensor:
        """(B,) negative log-likelihood of the (B, S, 3) missing points, each standing for `area` (B, 1)."""
        intensity = _Intensity.apply(monomials(points), self.quadrics(), self.peak())
        return self.area.sum(dim=1) - (area * (intensity + 1e-9).log()).sum(dim=1)


@torch.no_grad()
def missing_surface(partial: Tensor, complete: Tensor, count: int = 384) -> tuple[Tensor, Tensor]:
    """A sample (B, count, 3) of what `partial` lacks, and the area (B, 1), in voxels, that each point stands for."""
    cells = (complete / VOXEL).floor().long() & 1023
    plant = torch.arange(len(cells), device=cells.device)[:, None]
    keys = ((plant * 1024 + cells[..., 0]) * 1024 + cells[..., 1]) * 1024 + cells[..., 2]
    _, voxel, crowd = keys.unique(return_inverse=True, return_counts=True)
    area = missing_share(nearest(complete, partial)[0].sqrt()) / crowd[voxel]
    totals = area.cumsum(dim=1)
    quantiles = (torch.arange(count, device=area.device) + 0.5) / count
    chosen = torch.searchsorted(totals, quantiles * totals[:, -1:]).clamp(max=area.shape[1] - 1)
    return gather_points(complete, chosen), totals[:, -1:] / count
