"""Simulated clouds to measure on, in a network's frame: centred, with a longest side of 1."""

import numpy as np
import torch
from torch import Tensor

from plant3d.simulation.corn.maize import grow_maize
from plant3d.simulation.surfaces import sample_surfaces


def cloud_pair(shape: str, batch: int, size: int, device: str, far: bool = False) -> tuple[Tensor, Tensor]:
    """A prediction and its target, (batch, size, 3) each: two samples of one "plant" or "uniform" cube.

    The prediction has noise of 0.005. A far one is instead an untrained network's: it fills the whole grid
    around a plant, and is a small blob well outside a uniform cube.
    """
    rng = np.random.default_rng(0)
    if shape == "plant":
        plants = [
            sample_surfaces(grow_maize(rng, age=0.8).surfaces(), 2 * size, rng).xyz for _ in range(batch)
        ]
        points = np.stack(
            [(xyz - (xyz.min(0) + xyz.max(0)) / 2) / np.ptp(xyz, axis=0).max() for xyz in plants]
        )
    else:
        points = rng.uniform(-0.5, 0.5, (batch, 2 * size, 3))
    predicted, target = points[:, :size], points[:, size:]
    if not far:
        predicted = predicted + rng.normal(0, 0.005, target.shape)
    elif shape == "plant":
        predicted = rng.uniform(-1, 1, target.shape)
    else:
        predicted = rng.normal(1.5, 0.1, target.shape)
    return torch.tensor(predicted, device=device).float(), torch.tensor(target, device=device).float()
