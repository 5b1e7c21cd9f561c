"""What YOLOv4 and YOLOv5 share: anchors at three strides, the loss, and decoding."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from plant3d.models.blocks.convolutions import standardised
from plant3d.models.muon import Muon

STRIDES = (8, 16, 32)
LEVEL_WEIGHTS = (4.0, 1.0, 0.4)
LOSS_WEIGHTS = {"box": 0.05, "class": 0.06, "objectness": 1.0}  # the published 0.5 is for 80 classes
WEIGHT_DECAY = 5e-4
OptimizerName = Literal["sgd", "muon"]


class Yolo(nn.Module):
    """A subclass supplies the feature maps, and its rules for decoding and matching.

    Attributes:
        anchors: (levels, 3, 2) widths and heights in pixels.
    """

    anchors: Tensor
    momentum: ClassVar[float]

    def __init__(
        self, channels: Sequence[int], anchors: Sequence[float], classes: int, optimizer: OptimizerName
    ) -> None:
        super().__init__()
        self.classes, self.optimizer_name = classes, optimizer
        self.register_buffer("anchors", torch.tensor(anchors, dtype=torch.float32).view(3, 3, 2))
        self.outputs = nn.ModuleList(nn.Conv2d(width, 3 * (5 + classes), 1) for width in channels)
        for output in self.outputs:
            assert isinstance(output.bias, Tensor)
            nn.init.constant_(output.bias.view(3, -1)[:, 4], -4.5)  # nearly every cell is empty

    def features(self, images: Tensor) -> list[Tensor]:
        """A map for each stride from (B, 3, H, W) images of about unit spread."""
        raise NotImplementedError

    def decode(self, raw: Tensor, anchors: Tensor, level: int) -> tuple[Tensor, Tensor]:
        """From (..., 4) outputs: a box's middle in cells from its cell's corner, and its size in pixels."""
        raise NotImplementedError

    def match(self, middles: Tensor, sizes: Tensor, level: int) -> tuple[Tensor, Tensor, Tensor]:
        """Who predicts the boxes with (N, 2) middles in cells and sizes in pixels: rows, anchors and (K, 2) cells."""
        raise NotImplementedError

    def ignored(self, raw: Tensor, targets: Tensor, level: int) -> Tensor | None:
        """A mask (B, H, W, 3) of the predictions that are not to be punished for seeing an object."""
        return None

    def fit_anchors(self, sizes: np.ndarray) -> None:
        """Make the anchors nine typical ones of these (N, 2) widths and heights, if there are enough."""
        from scipy.cluster.vq import kmeans

        typical = np.exp(kmeans(np.log(sizes), 9, rng=0)[0]) if len(sizes) >= 9 else sizes
        if len(typical) == 9:
            self.anchors.copy_(torch.from_numpy(typical[np.argsort(typical.prod(axis=1))]).view(3, 3, 2))

    def forward(self, images: Tensor) -> list[Tensor]:
        """For each stride (B, H, W, 3, 5 + classes), from (B, 3, H, W) values up to 255, with sides of 32 n."""
        maps = self.features(standardised(images))
        raws = (output(found).permute(0, 2, 3, 1) for output, found in zip(self.outputs, maps, strict=True))
        return [raw.unflatten(-1, (3, -1)).float() for raw in raws]

    def detections(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Every anchor's box (B, N, 4) in pixels, score (B, N) and class (B, N)."""
        boxes, logits = self.flattened(self(images))
        return boxes, *scored(logits)

    def flattened(self, raws: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Every anchor's box (B, N, 4), and its logits (B, N, 1 + classes) of an object and of each class."""
        boxes = torch.cat([self.all_boxes(raw, level).flatten(1, 3) for level, raw in enumerate(raws)], 1)
        return boxes, torch.cat([raw[..., 4:].flatten(1, 3) for raw in raws], 1)

    def all_boxes(self, raw: Tensor, level: int) -> Tensor:
        columns, rows = (torch.arange(raw.shape[axis], device=raw.device) for axis in (2, 1))
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        return self._boxes(raw, cells[:, :, None], self.anchors[level], level)

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """`targets` (N, 6) are each box's image, class, xmin, ymin, xmax and ymax."""
        return self.anchor_losses(self(images), targets)

    def anchor_losses(self, raws: list[Tensor], targets: Tensor) -> dict[str, Tensor]:
        middles, sizes = (targets[:, 2:4] + targets[:, 4:]) / 2, targets[:, 4:] - targets[:, 2:4]
        box = kind = presence = raws[0].new_zeros(())
        for level, raw in enumerate(raws):
            rows, anchor, cells = self.match(middles / STRIDES[level], sizes, level)
            on_map = (cells >= 0).all(dim=1) & (cells[:, 0] < raw.shape[2]) & (cells[:, 1] < raw.shape[1])
            inside = on_map.nonzero()[:, 0]  # a GPU is waited for at each use of a mask
            rows, anchor, cells = rows[inside], anchor[inside], cells[inside]
            where = targets[rows, 0].long(), cells[:, 1], cells[:, 0], anchor
            wanted, chosen = torch.zeros_like(raw[..., 4]), raw[where]
            if len(rows):
                fit = complete_iou(
                    self._boxes(chosen, cells, self.anchors[level, anchor], level), targets[rows, 2:]
                )
                box = box + (1 - fit).mean()
                # Where boxes share an anchor, the one that it fits best counts.
                places = torch.arange(wanted.numel(), device=raw.device).view_as(wanted)[where]
                wanted = wanted.flatten().scatter_reduce(0, places, fit.detach(), "amax").view_as(wanted)
                if self.classes > 1:
                    truth = one_hot(targets[rows, 1].long(), self.classes).float()
                    kind = kind + binary_cross_entropy_with_logits(chosen[:, 5:], truth)
            ignored = self.ignored(raw.detach(), targets, level)
            counted = None if ignored is None else (~ignored | (wanted > 0)).float()
            presence = presence + LEVEL_WEIGHTS[level] * binary_cross_entropy_with_logits(
                raw[..., 4], wanted, counted
            )
        parts = {"box": box, "class": kind, "objectness": presence}
        total = torch.stack([LOSS_WEIGHTS[name] * part for name, part in parts.items()]).sum()
        return parts | {"loss": total * len(raws[0])}  # the published rates are for a sum over the batch

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        if self.optimizer_name == "muon":
            return Muon.over(self, lr)
        groups = [
            {
                "params": [p for p in self.parameters() if (p.ndim > 1) == decays],
                "weight_decay": WEIGHT_DECAY * decays,
            }
            for decays in (True, False)
        ]
        return torch.optim.SGD(groups, lr, self.momentum, nesterov=True)

    def _boxes(self, raw: Tensor, cells: Tensor, anchors: Tensor, level: int) -> Tensor:
        offsets, sizes = self.decode(raw[..., :4], anchors, level)
        middles = (cells + offsets) * STRIDES[level]
        return torch.cat([middles - sizes / 2, middles + sizes / 2], dim=-1)


def scored(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The scores and classes of (..., 1 + classes) logits."""
    chances = logits.sigmoid()
    surest, classes = chances[..., 1:].max(dim=-1)
    return chances[..., 0] * (surest if logits.shape[-1] > 2 else 1), classes


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """Of (..., 4) boxes, which broadcast."""
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0)
    areas = [
        sides[..., 0] * sides[..., 1] for sides in (shared, a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2])
    ]
    return areas[0] / (areas[1] + areas[2] - areas[0] + 1e-7)


def complete_iou(found: Tensor, truth: Tensor) -> Tensor:
    """CIoU: (N,) one minus the wheat paper's Eq. 2, for (N, 4) boxes."""
    from torchvision.ops import complete_box_iou_loss  # slow to import, and only training needs it

    # A box of no size has no aspect ratio.
    far = torch.maximum(found[:, 2:], found[:, :2] + 1e-3)
    return 1 - complete_box_iou_loss(torch.cat([found[:, :2], far], dim=1), truth)
