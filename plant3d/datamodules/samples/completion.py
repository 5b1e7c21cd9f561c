"""Plants to samples: endless random pairs for training, and fixed scans for scoring."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor
from torch.utils.data import Dataset

from plant3d.cloud import Axis
from plant3d.datamodules.folders.corn import Plant
from plant3d.datamodules.samples.cloud_augmentation import degrade, lean, reshape_leaves, warp
from plant3d.errors import InputError, naming
from plant3d.geometry.measurable import MeasurablePlant, is_measured, measurable_plant
from plant3d.geometry.plant.checks import ShapeError, check_not_lying, check_one_plant
from plant3d.geometry.plant.normalisation import Frame, plant_frame
from plant3d.geometry.sampling import random_subset
from plant3d.io import read
from plant3d.predictors.corn_completion import Preparation
from plant3d.simulation.corn.clutter import clutter
from plant3d.simulation.corn.dataset import COMPLETE_POINTS, PARTIAL_POINTS
from plant3d.simulation.corn.maize import growth_stage
from plant3d.simulation.occlusion import occlude

log = logging.getLogger(__name__)

SCORED_OCCLUSIONS = ("canopy", "holes", "tips")


class Scan(NamedTuple):
    """A partial scan (N, 3) and its complete plant (M, 3), in float64, in metres with z up.

    A `benchmark`'s are as in its files.
    """

    number: int
    name: str
    partial: np.ndarray
    complete: np.ndarray
    benchmark: bool = False


def load_plant(plant: Plant, most: int) -> tuple[np.ndarray, np.ndarray | None, dict[str, np.ndarray]]:
    """The complete plant, its organ labels if it has them, and its ready scans by name.

    Clouds are measured points with z up. The plant is at most `most` of them, in random order, with its leaves
    numbered from 1. Scans are as in their files, so that they are scored just as `plant3d complete` treats them.
    """
    if plant.benchmark:
        scans = {f"{plant.name}/{path.stem}": _as_stored(path) for path in plant.partials}
        return (xyz := _as_stored(plant.complete))[random_subset(len(xyz), most)], None, scans
    whole = _measurable(plant.complete, plant.up)
    labels, organ = whole.cloud.attributes.get("organ"), None
    labels = (
        labels[whole.measured]
        if labels is not None and labels.ndim == 1 and labels.dtype.kind in "iuf"
        else None
    )
    # In our own results, -1 marks the pot and whatever else is no part of the plant.
    own = (
        np.arange(len(whole.xyz))
        if labels is None or not (labels > 0).any()
        else np.flatnonzero(~(labels < 0))
    )
    chosen = own[random_subset(len(own), most)]
    xyz = whole.xyz[chosen]
    if labels is not None:
        numbers = np.append(np.nan_to_num(labels[chosen]).clip(min=0), 0)
        organ = np.unique(numbers, return_inverse=True)[1][:-1].astype(np.int16)
    ready = {path.stem: _measurable(path, plant.up) for path in plant.partials}
    return xyz, organ, {n: whole.frame.to_local(scan.cloud.xyz[scan.measured]) for n, scan in ready.items()}


def check_upright(plants: Sequence[Plant], advice: str) -> None:
    """Refuse a set in which most real plants do not look like one upright plant. A few may be misjudged."""
    real, faults = [plant for plant in plants if not plant.simulated], {}
    for plant in real:
        try:
            scan = _measurable(plant.complete, plant.up)
            check_not_lying(scan.xyz, scan.frame)
            check_one_plant(scan.xyz)
        except ShapeError as error:
            faults[plant.complete] = error.finding
    if faults:
        path, finding = next(iter(faults.items()))
        message = (
            f"{len(faults)} of {len(real)} plants do not look like one upright plant. {path}: {finding}."
        )
        if 2 * len(faults) > len(real):
            raise InputError(f"{message} {advice}")
        log.warning("%s They are used all the same; remove any that are wrong.", message)


def _as_stored(path: Path) -> np.ndarray:
    """Benchmarks pad their scans with zeros."""
    cloud = read(path)
    return cloud.xyz[is_measured(cloud)]


def _measurable(path: Path, up: Axis) -> MeasurablePlant:
    cloud = read(path, up=up)
    with naming(path):
        return measurable_plant(cloud)


Shape = tuple[np.ndarray, np.ndarray | None, list[np.ndarray]]


class Shapes(dict[Plant, Shape]):
    """Each plant's points, organ labels and ready scans in its own frame, read when first asked for."""

    def __missing__(self, plant: Plant) -> Shape:
        xyz, organ, scans = load_plant(plant, COMPLETE_POINTS)
        frame = plant_frame(xyz)
        self[plant] = (
            frame.apply(xyz),
            organ,
            [frame.apply(s[random_subset(len(s), COMPLETE_POINTS)]) for s in scans.values()],
        )
        return self[plant]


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
        shapes: Shapes,
        seed: int,
    ) -> None:
        self.plants, self.chances, self.preparation = plants, chances, preparation
        self.length, self.augment, self.shapes, self.seed = length, augment, shapes, seed

    def __len__(self) -> int:
        return self.length

    def pick(self, rng: np.random.Generator) -> Shape:
        plant = self.plants[rng.choice(len(self.plants), p=self.chances)]
        if not plant.benchmark:
            return self.shapes[plant]
        one_scan = (
            replace(plant, partials=(plant.partials[rng.integers(len(plant.partials))],))
            if plant.partials
            else plant
        )
        complete, _, scans = load_plant(one_scan, COMPLETE_POINTS)
        return complete.astype(np.float32), None, [scan.astype(np.float32) for scan in scans.values()]

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, index])
        complete, organ, scans = self.pick(rng)
        if rng.random() < 0.7:  # quicker, and a sparser scan; the points are in random order
            enough = slice(2 * self.preparation.target_points)
            complete, organ = complete[enough], None if organ is None else organ[enough]
        as_in_paper = self.preparation.protocol == "paper"
        augment = self.augment and self.preparation.protocol == "partial"
        if scans:
            both = np.concatenate([complete, scans[rng.integers(len(scans))]])
            complete, partial = np.split(warp(both, rng) if augment else both, [len(complete)])
        else:
            if augment:
                complete = warp(complete if organ is None else reshape_leaves(complete, organ, rng), rng)
                complete /= max(np.ptp(column) for column in complete.T)
            partial = complete[occlude(complete, organ, rng)]
        if augment:
            if rng.random() < 0.06:
                partial = rng.permutation(np.concatenate([partial, clutter(complete, rng)]))
            tilt = lean(rng)
            partial, complete = degrade(partial, rng) @ tilt, complete @ tilt
        frame = self.preparation.frame(partial, complete)
        if as_in_paper and self.augment:
            frame = _slid_along_stem(frame, rng)
        if self.preparation.protocol == "shapenet" and self.augment:  # GRNet's mirroring, with y up
            frame = replace(frame, scale=rng.choice([-1.0, 1.0], 3) ** np.array([1, 0, 1]))
        prepare = self.preparation.prepare
        return prepare(frame.apply(partial), rng), prepare(frame.apply(complete), rng, target=True)


def _slid_along_stem(frame: Frame, rng: np.random.Generator) -> Frame:
    """The corn paper's augmentation: an offset of 1 to 5% of the height, up or down the stem."""
    offset = rng.uniform(0.01, 0.05) * rng.choice([-1, 1]) * frame.scale[2] * frame.rotation[2]
    return Frame(frame.origin + offset, frame.rotation, frame.scale)


class ScoredScans(Dataset[Scan]):
    """Each plant's ready partial scans or, without any, three occlusions that are the same every time.

    Attributes:
        labels: One row a scan: `scan`, `plant`, `occlusion`, `stage`, `source`, and `data` (real or simulated).
    """

    def __init__(self, plants: Sequence[Plant]) -> None:
        self.scans: list[Scan] = []
        rows = []
        for plant in plants:
            complete, organ, partials = load_plant(plant, 4 * COMPLETE_POINTS)
            for name, partial in (partials or _occlusions(plant.name, complete, organ)).items():
                self.scans.append(Scan(len(self.scans), name, partial, complete, plant.benchmark))
                rows.append(scan_labels(name, plant, organ))
        self.labels = pd.DataFrame(rows)

    def __len__(self) -> int:
        return len(self.scans)

    def __getitem__(self, index: int) -> Scan:
        return self.scans[index]


def scan_labels(name: str, plant: Plant, organ: np.ndarray | None) -> dict[str, str]:
    """What a scan's scores are grouped by."""
    leaves = 0 if organ is None else int(organ.max())
    return {
        "scan": name,
        "plant": plant.name,
        "occlusion": ""
        if plant.benchmark
        else name.rpartition("__")[2] * ("__" in name.rpartition("/")[2].removeprefix(Path(plant.name).name)),
        "stage": plant.stage or (growth_stage(leaves) if leaves else ""),
        "source": plant.source,
        "data": "simulated" if plant.simulated else "real",
    }


def _occlusions(name: str, complete: np.ndarray, organ: np.ndarray | None) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    points = plant_frame(complete).apply(complete)
    return {
        f"{name}__{k}": complete[occlude(points, organ, rng, k)][:PARTIAL_POINTS] for k in SCORED_OCCLUSIONS
    }
