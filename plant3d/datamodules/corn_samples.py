"""Plants to samples: endless random pairs for training, and fixed scans for scoring."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler

from plant3d.cloud import Axis
from plant3d.datamodules.augmentation import degrade, lean, reshape_leaves, warp
from plant3d.datamodules.corn_folders import Plant
from plant3d.errors import naming
from plant3d.geometry.frames import Frame, plant_frame
from plant3d.geometry.sampling import random_subset
from plant3d.geometry.single_plant import check_extent, check_single_plant, upright_matrix
from plant3d.io import read
from plant3d.predictors.corn import Preparation
from plant3d.simulation.maize import growth_stage
from plant3d.simulation.occlusion import occlude

COMPLETE_POINTS, PARTIAL_POINTS = 16384, 5000
SCORED_OCCLUSIONS = ("canopy", "holes", "tips")


class Scan(NamedTuple):
    """A partial scan (N, 3) and its complete plant (M, 3), in float64, in their files' coordinates with z up."""

    number: int
    name: str
    partial: np.ndarray
    complete: np.ndarray


def load_plant(path: Path, up: Axis, most: int, whole: bool = True) -> tuple[np.ndarray, np.ndarray | None]:
    """At most `most` measured points with z up, in random order, and their organ labels if the file has them."""
    cloud = read(path, up=up)
    # Points that a model added are no truth to learn from.
    measured = np.flatnonzero(~cloud.synthetic)
    cloud = cloud.select(measured[random_subset(len(measured), most, np.random.default_rng(0))])
    with naming(path):
        xyz = cloud.xyz @ upright_matrix(cloud)
        check_extent(xyz)
        if whole:
            check_single_plant(xyz, cloud.up)
    labels = cloud.attributes.get("organ")
    if labels is None or labels.ndim != 1 or labels.dtype.kind not in "iuf":
        return xyz, None
    return xyz, np.unique(np.append(np.nan_to_num(labels).clip(min=0), 0), return_inverse=True)[1][
        :-1
    ].astype(np.int16)


class TrainingPairs(Dataset[tuple[Tensor, Tensor]]):
    """Random partial and complete clouds in the network's frame. Sample `i` depends on `i` and the seed alone."""

    def __init__(
        self,
        plants: Sequence[Plant],
        chances: np.ndarray,
        preparation: Preparation,
        *,
        length: int,
        augment: bool,
        up: Axis,
        seed: int,
    ) -> None:
        self.plants, self.chances, self.preparation = plants, chances, preparation
        self.length, self.augment, self.up, self.seed = length, augment, up, seed
        self._loaded: dict[Plant, tuple[np.ndarray, np.ndarray | None, list[np.ndarray]]] = {}
        for plant in plants:
            if not plant.simulated:  # a bad file should stop the run now, not an hour in
                self._load(plant)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, index])
        complete, organ, scans = self._load(self.plants[rng.choice(len(self.plants), p=self.chances)])
        as_in_paper = self.preparation.protocol == "paper"
        augment = self.augment and not as_in_paper
        if scans:
            both = np.concatenate([complete, scans[rng.integers(len(scans))]])
            complete, partial = np.split(warp(both, rng) if augment else both, [len(complete)])
        else:
            if augment:
                complete = warp(complete if organ is None else reshape_leaves(complete, organ, rng), rng)
                complete /= max(np.ptp(column) for column in complete.T)
            partial = complete[occlude(complete, organ, rng)]
        if augment:
            tilt = lean(rng)
            partial, complete = degrade(partial, rng) @ tilt, complete @ tilt
        frame = self.preparation.frame(partial, complete)
        if as_in_paper and self.augment:
            frame = _slid_along_stem(frame, rng)
        prepare = self.preparation.prepare
        return prepare(frame.apply(partial), rng), prepare(frame.apply(complete), rng, target=True)

    def _load(self, plant: Plant) -> tuple[np.ndarray, np.ndarray | None, list[np.ndarray]]:
        if plant not in self._loaded:
            up: Axis = "z" if plant.simulated else self.up
            most = min(COMPLETE_POINTS, 2 * self.preparation.target_points)
            xyz, organ = load_plant(plant.complete, up, most, whole=not plant.simulated)
            frame = plant_frame(xyz)
            scans = [frame.apply(load_plant(path, up, most, whole=False)[0]) for path in plant.partials]
            self._loaded[plant] = frame.apply(xyz), organ, scans
        return self._loaded[plant]


def _slid_along_stem(frame: Frame, rng: np.random.Generator) -> Frame:
    """The corn paper's augmentation: an offset of 1 to 5% of the height, up or down the stem."""
    offset = rng.uniform(0.01, 0.05) * rng.choice([-1, 1]) * frame.scale[2] * frame.rotation[2]
    return Frame(frame.origin + offset, frame.rotation, frame.scale)


class FreshSamples(DistributedSampler[int]):
    """Sample numbers that no other epoch or process gets, so that a resumed run goes on with the same data."""

    def __iter__(self) -> Iterator[int]:
        start = self.epoch * self.total_size
        return iter(range(start + self.rank, start + self.total_size, self.num_replicas))


class ScoredScans(Dataset[Scan]):
    """Each plant's ready partial scans or, without any, three occlusions that are the same every time.

    Attributes:
        labels: One row a scan: `scan`, `plant`, `occlusion`, `stage`, `source`, and `data` (real or simulated).
    """

    def __init__(self, plants: Sequence[Plant], up: Axis) -> None:
        self.scans: list[Scan] = []
        rows = []
        for plant in plants:
            axis: Axis = "z" if plant.simulated else up
            complete, organ = load_plant(plant.complete, axis, 4 * COMPLETE_POINTS, whole=not plant.simulated)
            partials = {
                p.stem: load_plant(p, axis, 4 * COMPLETE_POINTS, whole=False)[0] for p in plant.partials
            }
            leaves = 0 if organ is None else int(organ.max())
            for name, partial in (partials or _occlusions(plant.name, complete, organ)).items():
                self.scans.append(Scan(len(self.scans), name, partial, complete))
                rows.append(
                    {
                        "scan": name,
                        "plant": plant.name,
                        "occlusion": name.removeprefix(plant.name).removeprefix("__"),
                        "stage": plant.stage or (growth_stage(leaves) if leaves else ""),
                        "source": plant.source,
                        "data": "simulated" if plant.simulated else "real",
                    }
                )
        self.labels = pd.DataFrame(rows)

    def __len__(self) -> int:
        return len(self.scans)

    def __getitem__(self, index: int) -> Scan:
        return self.scans[index]


def _occlusions(name: str, complete: np.ndarray, organ: np.ndarray | None) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    points = plant_frame(complete).apply(complete)
    return {
        f"{name}__{k}": complete[occlude(points, organ, rng, k)][:PARTIAL_POINTS] for k in SCORED_OCCLUSIONS
    }
