"""Leaf area as the sum, over a crown's points, of the leaf that each one stands for."""

import math

import torch
from torch import Tensor, nn

from plant3d.errors import check_settings
from plant3d.geometry.orchard.crown_traits import (
    COUNTED_FEATURES,
    COUNTED_STATISTICS,
    POINT_FEATURES,
    SHAPE_STATISTICS,
)
from plant3d.models.lai.base import LaiNetwork, Trees
from plant3d.models.muon import Muon

TRAINING_POINTS = 160
SEARCH_STEPS, MOST_YIELD = 10, 8.0


class CanopyFusion(LaiNetwork):
    """A point deep in a crown stands for more leaf than one on top, since more of its like were hidden.

    The network judges that from each point's surroundings, fused with the whole crown's statistics. It only ever
    averages over points, so their order cannot matter.

    Attributes:
        log_yield: How many more points a survey puts on exposed leaves than on open ground.
    """

    inputs = ("surroundings",)
    log_yield: Tensor

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        check_settings("model", [("width", width, width >= 2, "at least 2")])
        self.width = width
        self.register_buffer("log_yield", torch.zeros(()))
        self.point = _layers(POINT_FEATURES, width, width)
        self.crown = _layers(width + SHAPE_STATISTICS, width, width)
        self.output = nn.Sequential(nn.GELU(), nn.Linear(width, 1))

    def forward(self, trees: Trees) -> Tensor:
        return self.describe(trees)[0]

    def describe(self, trees: Trees) -> tuple[Tensor, Tensor]:
        """The trees' LAI (B,), and the mean of their points' features (B, width)."""
        statistics, points = trees["statistics"][:, :SHAPE_STATISTICS].clone(), trees["surroundings"]
        if self.training:
            points = points[:, torch.randperm(points.shape[1])[:TRAINING_POINTS]]
        statistics[:, :COUNTED_STATISTICS] -= self.log_yield
        points = points.to(statistics, copy=True)
        points[..., :COUNTED_FEATURES] -= self.log_yield
        features = self.point(points)
        pooled = features.mean(dim=1)
        crown = self.crown(torch.cat([pooled, statistics], dim=1))
        hidden = self.output(features + crown[:, None])[..., 0]
        return (statistics[:, 0] + hidden.logsumexp(dim=1) - math.log(points.shape[1])).exp(), pooled

    @torch.no_grad()
    def adapt(self, trees: Trees, lai: Tensor, fresh: bool) -> None:
        """Find the yield at which a pretrained network gives these trees their mean LAI."""
        low, high = -MOST_YIELD, MOST_YIELD
        for _ in range(0 if fresh else SEARCH_STEPS):
            self.log_yield.fill_(middle := (low + high) / 2)
            low, high = (middle, high) if self(trees).mean() > lai.mean() else (low, middle)

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return Muon.over(self, lr, decay=0.1)


def _layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))
