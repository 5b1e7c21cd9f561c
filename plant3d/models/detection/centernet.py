"""CenterNet (Zhou et al. 2019) on the first three stages of a ResNet-18: each object is a peak in a heatmap."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, max_pool2d

from plant3d.models.blocks.resnet_pyramid import STRIDE, ResNetPyramid
from plant3d.models.detection.yolo import complete_iou

USUAL_SIDE = 32  # pixels
PEAK_WIDTH = 0.13  # a peak's standard deviation over its box's side
BOX_WEIGHT = 2.0


class CenterNet(ResNetPyramid):
    """A feature pyramid brings the backbone's maps to a stride of 4, where each cell scores itself and draws a box.

    Args:
        width: Channels of the feature pyramid.
        frozen_stages: Those that keep their pretrained weights, from 0 to 3. The stem counts with the first.
    """

    def __init__(self, classes: int, width: int = 48, frozen_stages: int = 0) -> None:
        super().__init__(width, frozen_stages)
        self.output = nn.Conv2d(width, classes + 4, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([0.0] * 4 + [-4.0] * classes))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, 3, 4 H, 4 W) values up to 255: each cell's logits (B, classes, H, W) and box (B, H, W, 4)."""
        shift, size, logits = self.output(self.features(images)).float().tensor_split([2, 4], dim=1)
        size = USUAL_SIDE * size.permute(0, 2, 3, 1).clamp(max=3).exp()
        middles = _cell_middles(logits) + 2 * STRIDE * shift.permute(0, 2, 3, 1)
        return logits, torch.cat([middles - size / 2, middles + size / 2], dim=-1)

    def detections(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Every cell's box (B, N, 4) in pixels, score (B, N) and class (B, N). Only peaks score."""
        logits, boxes = self(images)
        scores, classes = logits.sigmoid().max(dim=1)
        scores = scores * (scores == max_pool2d(scores, 3, 1, 1))
        return boxes.flatten(1, 2), scores.flatten(1), classes.flatten(1)

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """`targets` (N, 6) are each box's image, class, xmin, ymin, xmax and ymax."""
        logits, boxes = self(images)
        cells, wanted = _cell_middles(logits), torch.zeros_like(logits)
        box = logits.new_zeros(())
        # Every image counts about the same, or those with hundreds of small crowns would be all that is learnt.
        counts = torch.bincount(targets[:, 0].long(), minlength=len(images))
        weights = (counts + 4).rsqrt()
        for image in counts.nonzero()[:, 0]:
            classes, truth = targets[targets[:, 0] == image, 1:].split([1, 4], dim=1)
            spreads = (PEAK_WIDTH * (truth[:, 2:] - truth[:, :2])).clamp(min=STRIDE / 2)
            middles = (truth[:, :2] + truth[:, 2:]) / 2
            across, down = (
                _bell(places, middles[:, axis], spreads[:, axis])
                for axis, places in enumerate([cells[0, :, 0], cells[:, 0, 1]])
            )
            height, owner = (down[:, None] * across).max(dim=2)
            wanted[image].scatter_(0, classes[owner, 0].long()[None], height[None])
            near = height > 0.3
            shares = height[near] / torch.bincount(owner[near], height[near])[owner[near]]
            box = (
                box
                + weights[image] * (shares * (1 - complete_iou(boxes[image][near], truth[owner[near]]))).sum()
            )
        chance = logits.sigmoid()
        focal = torch.where(
            wanted == 1,
            (1 - chance) ** 2 * logsigmoid(logits),
            (1 - wanted) ** 4 * chance**2 * logsigmoid(-logits),
        )
        total = (weights * counts).sum().clamp(min=1)
        parts = {"box": box / total, "objectness": -(weights * focal.sum(dim=(1, 2, 3))).sum() / total}
        return parts | {"loss": BOX_WEIGHT * parts["box"] + parts["objectness"]}


def _cell_middles(maps: Tensor) -> Tensor:
    """(H, W, 2) x and y in pixels."""
    columns, rows = (torch.arange(maps.shape[axis], device=maps.device) for axis in (3, 2))
    return (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1) + 0.5) * STRIDE


def _bell(places: Tensor, middles: Tensor, spreads: Tensor) -> Tensor:
    """(P, N) Gaussians along one axis, each exactly 1 at the place nearest its middle."""
    squared = ((places[:, None] - middles) / spreads).square()
    return (-0.5 * (squared - squared.amin(dim=0)).clamp(max=60)).exp()
