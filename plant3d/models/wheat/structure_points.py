"""Structure points: PointNet++ features vote for 1,024 ordered points, each a mix of 128 of the cloud's."""

import torch
from torch import Tensor, nn

from plant3d.models.blocks.mlp import PointBatchNorm
from plant3d.models.blocks.neighbourhoods import neighbour_indices, relative_to, spread_subset
from plant3d.models.blocks.set_abstraction import GlobalAbstraction
from plant3d.ops import gather_points

POINTS = 1024
LEVELS = (  # centres; and each scale's radius, neighbours and layers, at width 32
    (512, ((0.1, 16, (32, 32, 64)), (0.2, 32, (64, 64, 128)), (0.4, 128, (64, 96, 128)))),
    (128, ((0.2, 32, (64, 64, 128)), (0.4, 64, (128, 128, 256)), (0.8, 128, (128, 128, 256)))),
)
FULL_WIDTH = 32


class StructurePoints(nn.Module):
    """A narrower network also groups fewer neighbours and drops fewer features, in proportion."""

    def __init__(self, width: int = FULL_WIDTH) -> None:
        super().__init__()
        self.width, self.levels, channels = width, nn.ModuleList(), 3
        for _, scales in LEVELS:
            layers = [[size * width // FULL_WIDTH for size in sizes] for *_, sizes in scales]
            self.levels.append(nn.ModuleList(GlobalAbstraction(channels, sizes) for sizes in layers))
            channels = sum(sizes[-1] for sizes in layers)
        hidden, dropout = POINTS * width // FULL_WIDTH, 0.2 * width / FULL_WIDTH
        self.head = nn.Sequential(
            *(nn.Dropout(dropout), nn.Linear(channels, hidden), PointBatchNorm(hidden), nn.ReLU()),
            *(nn.Dropout(dropout), nn.Linear(hidden, POINTS), PointBatchNorm(POINTS)),
        )
        # From a gain of 1 it takes thousands of steps before the softmax can choose.
        nn.init.constant_(self.head[-1].weight, 5.0)  # type: ignore[arg-type]

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) to (B, 1024, 3), by the wheat paper's Eq. 6."""
        features = points  # so few neighbours cannot tell where in the plant they are
        for (count, scales), pools in zip(LEVELS, self.levels, strict=True):
            centres, found = spread_subset(points, min(count, points.shape[1])), []
            for (radius, neighbours, _), pool in zip(scales, pools, strict=True):  # type: ignore[call-overload]
                near = neighbour_indices(
                    centres, points, max(2, neighbours * self.width // FULL_WIDTH), radius
                )
                found.append(pool(relative_to(centres, points, near), gather_points(features, near)))
            points, features = centres, torch.cat(found, dim=-1)
        return self.head(features).softmax(dim=1).mT @ points


def instability(network: StructurePoints, cloud: Tensor, subsets: list[Tensor]) -> Tensor:
    """(subsets, 1024) how far structure points move when an (N, 3) cloud is thinned, over its box's diagonal."""
    moved = torch.cat([network(subset[None]) for subset in subsets]) - network(cloud[None])
    return moved.norm(dim=-1) / (cloud.amax(dim=0) - cloud.amin(dim=0)).norm()
