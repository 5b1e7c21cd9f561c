"""YOLOv5 proposes boxes from a glance, and a second network looks closely at each.

Ears and young leaves are a few pixels wide. Enlarging only their boxes costs far less than a larger image.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, one_hot, pad

from plant3d.io.images import BLANK
from plant3d.models.blocks.convolutions import standardised
from plant3d.models.blocks.crops import crop_reader, cut_crops
from plant3d.models.detection.yolo import STRIDES, OptimizerName, box_iou, complete_iou, scored
from plant3d.models.detection.yolov5 import YoloV5

GLANCE = 5 / 7  # of the image's side
MARGIN, MARGIN_PIXELS = 1.25, 6
CANDIDATES, SAME_PROPOSAL, LOWEST_PROPOSAL = 400, 0.6, 0.003
MOST_PROPOSALS, TRAINING_PROPOSALS = 80, 24  # in an image
NEAR_IOU, GOOD_IOU = 0.3, 0.75


class CloseLook(nn.Module):
    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.crop = crop_reader(width)
        self.seen, self.known = nn.Linear(36 * width, 12 * width), nn.Linear(3 + classes, 12 * width)
        self.mix = nn.Sequential(nn.SiLU(), nn.Linear(12 * width, 12 * width), nn.SiLU())
        self.output = nn.Linear(12 * width, 4 + classes)
        nn.init.zeros_(self.output.weight)

    def forward(self, crops: Tensor, boxes: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Better boxes (N, 4) and each class's logit (N, C), from proposals and their (N, 1 + C) logits."""
        sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
        known = torch.cat([sides.log() - 3.5, logits / 3], dim=1)
        found = self.output(self.mix(self.seen(self.crop(standardised(crops))) + self.known(known))).float()
        return boxes + found[:, :4] * _halves(boxes).repeat(1, 2) / 4, found[:, 4:] - 2


class Cascade(YoloV5):
    """`width` is the number of channels in the first layer of YOLOv5; the second network has half as many more."""

    def __init__(self, classes: int = 1, width: int = 16, optimizer: OptimizerName = "muon") -> None:
        super().__init__(classes, width, optimizer)
        self.close_look = CloseLook(classes, 3 * width // 2)

    def fit_anchors(self, sizes: np.ndarray) -> None:
        super().fit_anchors(GLANCE * sizes)

    def detections(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """With test-time augmentation: of each image and then of its mirror image, in which other organs are missed."""
        boxes, scores, classes = self._detections(images.flip(-1))
        left, top, right, bottom = boxes.unbind(dim=-1)
        boxes = torch.stack([images.shape[-1] - right, top, images.shape[-1] - left, bottom], dim=-1)
        own = self._detections(images)
        return torch.cat([own[0], boxes], 1), torch.cat([own[1], scores], 1), torch.cat([own[2], classes], 1)

    def _detections(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, logits, scores = self._proposals(self._glance(images))
        count = int((scores > LOWEST_PROPOSAL).sum(dim=1).max().clamp(1, MOST_PROPOSALS))
        best = scores.topk(count, dim=1).indices[..., None]
        boxes, logits = boxes.take_along_dim(best, dim=1), logits.take_along_dim(best, dim=1)
        crops = torch.cat([_crops(image, own) for image, own in zip(images, boxes, strict=True)])
        boxes, logits = self.close_look(crops, boxes.flatten(0, 1), logits.flatten(0, 1))
        surest, classes = logits.view(len(images), count, -1).sigmoid().max(dim=-1)
        return boxes.view(len(images), count, 4), surest, classes

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        raws = self._glance(images)
        parts = self.anchor_losses(raws, targets * targets.new_tensor([1, 1, *[GLANCE] * 4]))
        with torch.no_grad():
            boxes, logits, scores = self._proposals(raws)
            # The best of the whole batch, so that crowded plants get more.
            chosen = scores.flatten().topk(TRAINING_PROPOSALS * len(images)).indices.sort().values
            boxes, logits = boxes.flatten(0, 1)[chosen], logits.flatten(0, 1)[chosen]
            owners = chosen // scores.shape[1]
            boxes = boxes + 0.04 * torch.randn_like(boxes) * _halves(boxes).repeat(1, 2)
            shares = boxes.split(owners.bincount(minlength=len(images)).tolist())
            crops = torch.cat([_crops(image, own) for image, own in zip(images, shares, strict=True)])
            targets = pad(targets, (0, 0, 0, 1), value=-1)  # one that nothing matches, in case there are none
            overlaps = box_iou(boxes[:, None], targets[:, 2:]) * (owners[:, None] == targets[:, 0])
            overlap, nearest = overlaps.max(dim=1)
        better, logits = self.close_look(crops, boxes, logits)
        near, truth = overlap > NEAR_IOU, targets[nearest]
        misfit = (1 - complete_iou(better[near], truth[near, 2:])).sum() / near.sum().clamp(min=1)
        quality = ((box_iou(better.detach(), truth[:, 2:]) - NEAR_IOU) / (GOOD_IOU - NEAR_IOU)).clamp(0, 1)
        wanted = one_hot(truth[:, 1].long().clamp(min=0), self.classes) * (quality * near)[:, None]
        close = misfit + 3 * binary_cross_entropy_with_logits(logits, wanted)
        return parts | {"close_look": close, "loss": parts["loss"] + close}

    def _glance(self, images: Tensor) -> list[Tensor]:
        size = [round(GLANCE * side) for side in images.shape[2:]]
        small = interpolate(images.float(), size, mode="bilinear", antialias=True)
        return self(pad(small, (0, -size[1] % STRIDES[-1], 0, -size[0] % STRIDES[-1]), value=BLANK))

    def _proposals(self, raws: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes (B, N, 4) in the image, logits (B, N, 1 + C), and scores (B, N), which are 0 for repeats."""
        boxes, logits = self.flattened(raws)
        scores, best = scored(logits)[0].topk(min(CANDIDATES, logits.shape[1]), dim=1)
        boxes, logits = (part.take_along_dim(best[..., None], dim=1) for part in (boxes / GLANCE, logits))
        repeats = box_iou(boxes[:, :, None], boxes[:, None]).triu(1).amax(dim=1) > SAME_PROPOSAL
        return boxes, logits, scores * ~repeats


def _halves(boxes: Tensor) -> Tensor:
    """(N, 2) half the sides of the boxes' crops."""
    return MARGIN * (boxes[:, 2:] - boxes[:, :2]) / 2 + MARGIN_PIXELS


def _crops(image: Tensor, boxes: Tensor) -> Tensor:
    return cut_crops(image, (boxes[:, :2] + boxes[:, 2:]) / 2, _halves(boxes))
