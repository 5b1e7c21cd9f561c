"""Train the network that finds crowns in a canopy height model: python -m plant3d.training.crown_network OUT.npz"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid
from torch.utils.data import Dataset

from plant3d.geometry.orchard.crown_network import (
    BLOCK,
    CELL_M,
    INPUTS,
    OFFSET_CELLS,
    filled,
    network_input,
    u_net,
)
from plant3d.models.muon import Muon
from plant3d.simulation.orchard.height_models import NO_TREE, height_model
from plant3d.training.small_networks import add_arguments, decaying, save_arrays, train_once

SIDE, BATCH, RATE = 128, 8, 4e-3
FEWEST_CELLS, PEAK_WIDTH = 4, 0.25  # the second is a share of the crown's radius


class SimulatedStands(Dataset[tuple[Tensor, Tensor]]):
    """Inputs (X, Y, INPUTS), and targets (X, Y, 5): crown, its middle's peak, the offset to that, its radius."""

    def __init__(self, length: int) -> None:
        self.length = length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        tops, owner = height_model(np.random.default_rng(number), SIDE, CELL_M)
        cells, tree = np.indices(owner.shape).transpose(1, 2, 0), owner + 1
        area = np.bincount(tree.ravel())
        middles = np.column_stack([np.bincount(tree.ravel(), cells[..., axis].ravel()) for axis in (0, 1)])
        middles, radii = middles / area.clip(min=1)[:, None], np.sqrt(area / np.pi).clip(min=2)
        peaks = np.zeros(owner.shape)
        for (x, y), radius in zip(
            *(part[1:][area[1:] >= FEWEST_CELLS] for part in (middles.round(), radii)), strict=True
        ):
            window = np.s_[
                max(int(x - radius), 0) : int(x + radius) + 1, max(int(y - radius), 0) : int(y + radius) + 1
            ]
            squared = np.square(cells[window] - [x, y]).sum(axis=-1) / max(PEAK_WIDTH * radius, 1) ** 2
            np.maximum(peaks[window], np.exp(-squared / 2), out=peaks[window])
        targets = np.dstack([owner != NO_TREE, peaks, middles[tree] - cells, radii[tree]])
        return torch.from_numpy(network_input(tops, filled(tops))), torch.from_numpy(targets).float()


class CrownNetwork(LightningModule):
    """`u_net` on torch's convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        self(torch.zeros(1, BLOCK, BLOCK, INPUTS))  # makes the layers
        self.get_parameter("layers.output.bias").data.view(4, -1)[:, 1] = -4  # few cells are middles
        self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Tensor) -> Tensor:
        return u_net(inputs, self._convolve).float()

    def training_step(self, batch: tuple[Tensor, Tensor], number: int) -> Tensor:
        crown, middle, offset = self(batch[0]).tensor_split([1, 2], dim=-1)
        in_crown, peak, wanted, radius = batch[1].tensor_split([1, 2, 4], dim=-1)
        chance = middle.sigmoid()
        focal = torch.where(
            peak == 1,
            (1 - chance) ** 2 * logsigmoid(middle),
            (1 - peak) ** 4 * chance**2 * logsigmoid(-middle),
        )
        miss = ((OFFSET_CELLS * offset - wanted).square().sum(dim=-1, keepdim=True) + 0.1).sqrt() / radius
        # Each stand counts the same, whether it has five trees or two hundred.
        each = (1, 2, 3)
        parts = {
            "crown": 4 * binary_cross_entropy_with_logits(crown, in_crown),
            "middle": -(focal.sum(each) / ((peak == 1).sum(each) + 4)).mean(),
            "offset": 3 * ((miss * in_crown).sum(each) / (in_crown.sum(each) + 200)).mean(),
        }
        self.log_dict(parts, prog_bar=True)
        return torch.stack(list(parts.values())).sum()

    def configure_optimizers(self) -> Any:
        return decaying(Muon.over(self, RATE), self.trainer)

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights as `crown_maps` takes them."""
        laid_out = {
            name: w.permute(2, 3, 1, 0) if w.ndim > 1 else w for name, w in self.layers.state_dict().items()
        }
        return {name: weights.contiguous().cpu().numpy() for name, weights in laid_out.items()}

    def _convolve(self, name: str, x: Tensor, width: int, kernel: int) -> Tensor:
        if name not in self.layers:
            self.layers[name] = nn.Conv2d(x.shape[-1], width, kernel, padding="same")
        return self.layers[name](x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def train(out: Path, samples: int, precision: str) -> None:
    torch.manual_seed(0)
    train_once(network := CrownNetwork(), SimulatedStands(samples), BATCH, precision)
    save_arrays(network.arrays(), out)


if __name__ == "__main__":
    train(**vars(add_arguments(argparse.ArgumentParser(description=__doc__), samples=36_000).parse_args()))
