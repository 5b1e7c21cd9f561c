"""Plants with organ labels: endless random samples for training, and whole plants for scoring."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset

from plant3d.datamodules.folders.corn import Plant
from plant3d.datamodules.samples.cloud_augmentation import degrade, lean, reshape_leaves, warp
from plant3d.datamodules.samples.completion import TrainingPairs, load_plant, scan_labels
from plant3d.errors import InputError
from plant3d.geometry.sampling import spread_sample
from plant3d.models.organs.organ_labeller import CLUTTER
from plant3d.predictors.corn_completion import INPUT_SPACING
from plant3d.predictors.corn_organs import FOREIGN
from plant3d.simulation.corn.clutter import clutter
from plant3d.simulation.corn.dataset import COMPLETE_POINTS
from plant3d.simulation.occlusion import occlude, turned

SOURCE_POINTS = 6144


class LabelledPlant(NamedTuple):
    """A whole plant (N, 3) in its file's coordinates with z up, and its (N,) organs."""

    number: int
    name: str
    xyz: np.ndarray
    organ: np.ndarray


def check_labelled(plant: Plant, organ: np.ndarray | None) -> np.ndarray:
    if organ is None or not organ.any():
        raise InputError(
            f"{plant.complete} has no leaf labels. Give it an `organ` attribute: 0 for the stem, 1 and up for leaves."
        )
    return organ


class LabelledPlants(Dataset[LabelledPlant]):
    """Whole plants to score, with `labels` as in `ScoredScans`."""

    def __init__(self, plants: Sequence[Plant]) -> None:
        self.plants: list[LabelledPlant] = []
        for number, plant in enumerate(plants):
            xyz, organ, _ = load_plant(plant, 4 * COMPLETE_POINTS)
            self.plants.append(LabelledPlant(number, plant.name, xyz, check_labelled(plant, organ)))
        self.labels = pd.DataFrame(scan_labels(p.name, p, self[i].organ) for i, p in enumerate(plants))

    def __len__(self) -> int:
        return len(self.plants)

    def __getitem__(self, index: int) -> LabelledPlant:
        return self.plants[index]


class LabelledSamples(TrainingPairs):
    """Points (N, 3) in the network's frame with their labels (N,): whole, scanned, completed, or with other things."""

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, index])
        points, organ = self._plant(rng)
        if self.augment:
            if rng.random() < 0.45:
                points, organ = _scanned(points, organ, rng)
            if rng.random() < 0.3:
                pieces = _pieces_of(*self._plant(rng), rng) if rng.random() < 0.85 else _soil(points, rng)
                points, organ = _among(points, organ, pieces, FOREIGN, rng)
            if rng.random() < 0.25:
                points, organ = _among(points, organ, clutter(points, rng), CLUTTER, rng)
            points = degrade(points, rng) @ lean(rng)
            organ = np.resize(organ, len(points))  # strays are copies of the first points
        points = self.preparation.frame(points).apply(points)
        chosen = spread_sample(points, self.preparation.input_points, INPUT_SPACING, rng)
        return torch.from_numpy(points[chosen]), torch.from_numpy(organ[chosen].astype(np.int64))

    def _plant(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        points, organ, _ = self.pick(rng)
        assert organ is not None
        points, organ = points[:SOURCE_POINTS], organ[:SOURCE_POINTS]
        if self.augment:
            points = warp(reshape_leaves(points, organ, rng) if rng.random() < 0.8 else points, rng)
        return points / max(np.ptp(column) for column in points.T), organ


def _among(
    points: np.ndarray, organ: np.ndarray, others: np.ndarray, label: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    others = others[: len(points) // 2]
    order = rng.permutation(len(points) + len(others))
    return np.concatenate([points, others])[order], np.append(organ, np.full(len(others), label))[order]


def _scanned(
    points: np.ndarray, organ: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An occluded plant, most often with its gaps filled as completion fills them: sparsely and a little wrongly."""
    seen = occlude(points, organ, rng)
    if rng.random() < 0.3:
        return points[seen], organ[seen]
    guess = warp(points, rng, stretch=False) + rng.normal(0, rng.uniform(0, 0.004), points.shape)
    kept = seen | (rng.random(len(points)) < rng.uniform(0.2, 1, organ.max() + 1)[organ])
    return np.where(seen[:, None], points, guess.astype(points.dtype))[kept], organ[kept]


def _pieces_of(neighbour: np.ndarray, organ: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Leaf ends of plants on either side, such as cutting a row into plants leaves behind."""
    pieces = [neighbour[:0]]
    bearing, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.08, 0.45)
    for side in (0, np.pi)[: rng.integers(1, 3)]:
        place = distance * np.array([np.cos(bearing + side), np.sin(bearing + side), rng.normal(0, 0.2)])
        leaves = turned(neighbour, rng.uniform(0, 2 * np.pi))
        from_own = np.hypot(leaves[:, 0], leaves[:, 1])
        leaves = leaves + place.astype(leaves.dtype)
        margin = rng.normal(0, 0.04, organ.max() + 1)[organ]
        lost = (rng.random(organ.max() + 1) < rng.uniform(0.15, 0.7))[organ] & (organ > 0) & (from_own > 0.04)
        pieces.append(leaves[lost & (np.hypot(leaves[:, 0], leaves[:, 1]) < from_own + margin)])
    return rng.permutation(np.concatenate(pieces))


def _soil(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Clods and weeds about the stem's foot."""
    spread = rng.uniform(0.015, 0.06) * np.array([1, 1, rng.uniform(0.03, 0.3)])
    return (points[points[:, 2].argmin()] + rng.normal(size=(rng.integers(20, 300), 3)) * spread).astype(
        points.dtype
    )
