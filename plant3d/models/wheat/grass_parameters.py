"""The grass model's parameters from a description, or from all the organs in a photo at once."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from plant3d.errors import check_settings
from plant3d.io.datasets.box_labels import ORGAN_CLASSES
from plant3d.io.datasets.described_photos import GROWTH, MIDRIB_POINTS
from plant3d.io.datasets.descriptions import Description
from plant3d.models.blocks.convolutions import standardised
from plant3d.models.blocks.crops import crop_reader
from plant3d.models.muon import Muon
from plant3d.models.wheat.words import Quantities, forget_some

Batch = dict[str, Tensor]
FOOT = len(ORGAN_CLASSES)  # the plant's foot is found like one more organ
LAYOUT = 6 + FOOT + 1
GROWTH_SPREADS = (4.0, 1.0, 0.15, 0.2)


class Shapes(NamedTuple):
    """Organs in the units of their layouts, as right, away and down.

    Attributes:
        lines: (N, 2, 7, 3) the centre line if the organ points towards the camera, and if it points away.
        away: (N,) the logit that it points away.
        log_width: (N,) the logarithm of its width.
    """

    lines: Tensor
    away: Tensor
    log_width: Tensor

    def expected(self) -> Tensor:
        """(N, 7, 3) between the two lines, as sure as the network is: a wrong side would be twice as far off."""
        return self.lines[:, 0].lerp(self.lines[:, 1], self.away.sigmoid()[:, None, None])


class GrassParameters(nn.Module):
    """Organs attend to each other: leaves alternate, and shading tells a side only against the other leaves'."""

    shares = {"parameters": 1.0}  # noqa: RUF012

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        check_settings("model", [("width", width, width >= 2, "at least 2")])
        self.crop = crop_reader(width)
        self.seen = nn.Linear(36 * width, 8 * width)
        self.layout = nn.Sequential(nn.Linear(LAYOUT, 8 * width), nn.SiLU(), nn.Linear(8 * width, 8 * width))
        self.together = nn.ModuleList(
            nn.TransformerEncoderLayer(8 * width, 4, 16 * width, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(3)
        )
        self.organ_output = nn.Sequential(
            nn.LayerNorm(8 * width), nn.Linear(8 * width, 6 * MIDRIB_POINTS + 2)
        )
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

    def shapes(self, crops: Tensor, layouts: Tensor, plants: Tensor) -> Shapes:
        """From (N, 3, 48, 48) crops, their (N, 10) layouts, and the (N,) numbers of the plants that they are of."""
        organs = self.seen(self.crop(standardised(crops))) + self.layout(layouts)
        for layer in self.together:
            organs = layer(organs, plants[:, None] != plants)
        found = self.organ_output(organs).float()
        middles, halves = layouts[:, :2], layouts[:, 2:4]
        longer = halves.amax(dim=1)
        steps = found[:, 2:].unflatten(1, (2, MIDRIB_POINTS, 3))
        flat = middles[:, None, None] + halves[:, None, None] * steps[..., ::2]
        # A leaf seen end-on reaches far beyond its small box.
        reach = (longer + 0.15)[:, None, None] * steps[..., 1] * torch.linspace(0, 1, MIDRIB_POINTS).to(found)
        depth = 0.1 * steps[..., :1, 1] + reach * found.new_tensor([[-1], [1]])
        lines = torch.stack([flat[..., 0], depth, flat[..., 1]], dim=-1)
        return Shapes(lines, 2 * found[:, 0], found[:, 1] + longer.log() - 2)

    def growth(self, values: Tensor) -> Tensor:
        """(B, 4) the plant's `GROWTH`, from (B, 8) descriptions."""
        found = self.text_output(self.text(self.quantities(values)[0]))
        return found * found.new_tensor(GROWTH_SPREADS) + found.new_tensor([0, 1.5, 1, 0.8])

    def losses(self, batch: Batch, stage: str) -> Batch:
        """`batch` has each organ's `crop`, `layout`, `plant`, `line`, `log_width` and `share` of its plant's
        area, and each plant's `values` and `growth`."""
        found, line = self.shapes(batch["crop"], batch["layout"], batch["plant"]), batch["line"]
        reach = line[:, -1, 1] - line[:, 0, 1]
        own = found.lines[torch.arange(len(line)), (reach > 0).long()]
        side = binary_cross_entropy_with_logits(found.away, (reach > 0).float(), reduction="none")
        errors = self.growth(forget_some(batch["values"], 0.8)) - batch["growth"]
        by_organ = {
            "lines": 3 * (own - line).norm(dim=-1).mean(dim=1)
            + 0.15 * (found.log_width - batch["log_width"]).abs() * (1 - batch["layout"][:, -1]),
            "side": reach.abs().clamp(max=0.6)
            * side,  # that of a leaf which lies across the view is no matter
        }
        parts = {name: (loss * batch["share"]).sum() / len(errors) for name, loss in by_organ.items()}
        parts["growth"] = (errors / errors.new_tensor(GROWTH_SPREADS)).abs().mean()
        return parts | {"loss": torch.stack(list(parts.values())).sum()}

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return Muon.over(self, lr)
