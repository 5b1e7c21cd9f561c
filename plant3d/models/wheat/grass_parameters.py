"""The grass model's parameters from a description, or organ by organ from a photo."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, l1_loss

from plant3d.errors import check_settings
from plant3d.io.box_labels import ORGAN_CLASSES
from plant3d.io.descriptions import Description
from plant3d.io.photo_sets import GROWTH, MIDRIB_POINTS
from plant3d.models.blocks.convolutions import convolution
from plant3d.models.muon import Muon
from plant3d.models.wheat.words import Quantities, forget_some

Batch = dict[str, Tensor]
CROP, FOOT = 48, len(ORGAN_CLASSES)  # the plant's foot is found like one more organ
LAYOUT = 6 + FOOT + 1
GROWTH_SPREADS = (4.0, 1.0, 0.15, 0.2)


class Shapes(NamedTuple):
    """Organs in their boxes.

    Attributes:
        flat: (B, 7, 2) the centre line's columns and rows, from -1 to 1 across the box.
        reach: (B, 7) how far it runs towards the camera or away, in the box's longer sides.
        away: (B,) the logit that it runs away.
        base_depth: (B,) how far its base lies behind the plant's foot, in the plant's heights.
        log_width: (B,) the logarithm of its width, in the box's longer sides.
    """

    flat: Tensor
    reach: Tensor
    away: Tensor
    base_depth: Tensor
    log_width: Tensor


class GrassParameters(nn.Module):
    shares = {"parameters": 1.0}  # noqa: RUF012

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        check_settings("model", [("width", width, width >= 2, "at least 2")])
        layers = ((3, width, 2), (width, 2 * width, 2), (2 * width, 2 * width, 1), (2 * width, 4 * width, 2))
        layers += ((4 * width, 4 * width, 1), (4 * width, 6 * width, 2))  # type: ignore[assignment]
        self.crop = nn.Sequential(*(convolution(i, o, 3, stride) for i, o, stride in layers), nn.Flatten())
        self.seen, self.layout = nn.Linear(54 * width, 16 * width), nn.Linear(LAYOUT, 16 * width)
        self.organ = nn.Sequential(nn.SiLU(), nn.Linear(16 * width, 16 * width), nn.SiLU())
        self.organ_output = nn.Linear(16 * width, 3 * MIDRIB_POINTS + 3)
        self.quantities = Quantities(width)
        self.text = nn.Sequential(
            nn.Flatten(),
            nn.Linear(len(Description._fields) * width, 8 * width),
            nn.SiLU(),
            nn.Linear(8 * width, 8 * width),
            nn.SiLU(),
        )
        self.text_output = nn.Linear(8 * width, len(GROWTH))

    def load_pretrained(self) -> None:
        """It builds on no other network."""

    def shapes(self, crops: Tensor, layouts: Tensor) -> Shapes:
        """From (B, 3, 48, 48) bytes around each box, and (B, 10) its class and its place in the plant."""
        seen = self.seen(
            self.crop(((crops.float() - 114) / 60).contiguous(memory_format=torch.channels_last))
        )
        found = self.organ_output(self.organ(seen + self.layout(layouts)))
        line = found[:, 3:].unflatten(1, (MIDRIB_POINTS, 3))
        return Shapes(line[..., :2], line[..., 2], found[:, 0], found[:, 1] / 10, found[:, 2] - 2.5)

    def growth(self, values: Tensor) -> Tensor:
        """(B, 4) the plant's `GROWTH`, from (B, 8) descriptions."""
        found = self.text_output(self.text(self.quantities(values)[0]))
        return found * found.new_tensor(GROWTH_SPREADS) + found.new_tensor([0, 1.5, 1, 0.8])

    def losses(self, batch: Batch, stage: str) -> Batch:
        """`batch` has `crop`, `layout`, `values` and `growth`, and the fields of `Shapes`, with `away` as 0 or 1."""
        found, organ = self.shapes(batch["crop"], batch["layout"]), 1 - batch["layout"][:, -1]
        sideways = batch["reach"][:, -1].clamp(max=0.5)  # the side of a leaf that lies flat does not matter
        depth = (
            (found.reach - batch["reach"]).abs().mean(dim=1)
            + 0.3 * sideways * binary_cross_entropy_with_logits(found.away, batch["away"], reduction="none")
            + 2 * (found.base_depth - batch["base_depth"]).abs()
            + 0.15 * (found.log_width - batch["log_width"]).abs()
        )
        errors = self.growth(forget_some(batch["values"], 0.8)) - batch["growth"]
        parts = {
            "flat": l1_loss(found.flat, batch["flat"]),
            "depth": (depth * organ).mean(),
            "growth": (errors / errors.new_tensor(GROWTH_SPREADS)).abs().mean(),
        }
        return parts | {"loss": torch.stack(list(parts.values())).sum()}

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return Muon.over(self, lr)
