"""Descriptions as words whose numbers are quantities."""

import math

import torch
from torch import Tensor, nn

from plant3d.io.datasets.descriptions import STAGES, Description

USUAL_SPANS = (len(STAGES), 100.0, 16.0, 4.0, 4.0, 100.0, 30.0, 100.0)  # of each field of a description
FREQUENCIES = (0.5, 1.0, 2.0, 4.0)


class Quantities(nn.Module):
    """A vector for each phrase, such as "31 cm tall", that changes smoothly with its number."""

    def __init__(self, width: int) -> None:
        super().__init__()
        terms = 2 + 2 * len(FREQUENCIES)
        self.weights = nn.Parameter(torch.randn(len(Description._fields), terms, width) / math.sqrt(terms))

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, 8) values, NaN where unknown: (B, 8, width) vectors, and the (B, 8) mask of those known."""
        known = ~values.isnan()
        shares = (values.nan_to_num() / values.new_tensor(USUAL_SPANS))[..., None]
        angles = math.pi * shares * values.new_tensor(FREQUENCIES)
        terms = torch.cat([torch.ones_like(shares), shares, angles.sin(), angles.cos()], dim=-1)
        return torch.einsum("bft,ftw->bfw", terms, self.weights) * known[..., None], known


def forget_some(values: Tensor, share: float = 0.5) -> Tensor:
    """In about this share of the (B, 8) descriptions, some phrases are left out, as users leave them out."""
    chances = torch.rand_like(values[:, :1]) * 0.8 * (torch.rand_like(values[:, :1]) < share)
    lots = torch.rand_like(values).masked_fill(values.isnan(), 0)
    return values.masked_fill((lots < chances) & (lots < lots.amax(dim=1, keepdim=True)), math.nan)
