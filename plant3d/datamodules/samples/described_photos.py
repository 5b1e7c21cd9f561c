"""Described photos to samples: whole for the paper's chain, and cut into organs for the grass model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from plant3d.cloud import Axis
from plant3d.datamodules.samples.photo_augmentation import degraded, relit
from plant3d.errors import InputError, naming
from plant3d.geometry.measurable import measurable_plant
from plant3d.geometry.plant.checks import unit_height
from plant3d.geometry.sampling import random_subset
from plant3d.io import read
from plant3d.io.datasets.described_photos import PhotoRecord
from plant3d.io.datasets.descriptions import STAGES, Description
from plant3d.io.images import Photo, read_image
from plant3d.io.outputs import file_digest
from plant3d.predictors.grass_from_photo import Frames
from plant3d.predictors.wheat_reconstruction import PhotoPreparation

CLOUD_POINTS, LONGEST_SIDE = 2048, 2048
PERIODS = dict(
    zip(STAGES, ["early"] * 2 + ["booting"] * 3 + ["mature"] * 2, strict=True)
)  # the paper's three
VARIED_SHARE, MISSED_SHARE, FOOT_SHARE = 0.6, 0.04, 0.3
Sample = tuple[dict[str, Any], int]


@dataclass(frozen=True)
class KnownPhoto(PhotoRecord):
    def digest(self) -> str:
        return file_digest(self.image)


class DescribedPhoto(NamedTuple):
    """An image (rows, columns, 3), and the plant's (2048, 3) points with its foot at the origin and a height of 1."""

    number: int
    pixels: np.ndarray
    description: Description
    cloud: np.ndarray


class DescribedPhotos(Dataset[DescribedPhoto]):
    """Attributes:
    labels: One row a photo: `image`, `plant`, `stage` (early, booting or mature) and `data` (real or simulated).
    """

    def __init__(self, photos: Sequence[KnownPhoto], up: Axis) -> None:
        self.photos, self.up = photos, up
        self.labels = pd.DataFrame(
            {
                "image": photo.image.name,
                "plant": photo.plant,
                "stage": PERIODS.get(photo.description.stage or "", ""),
                "data": "simulated" if photo.simulated else "real",
            }
            for photo in photos
        )

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> DescribedPhoto:
        photo = self.photos[index]
        return DescribedPhoto(
            index, read_image(photo.image, LONGEST_SIDE), photo.description, self.cloud(index)
        )

    def cloud(self, index: int) -> np.ndarray:
        cloud = read(self.photos[index].cloud, up=self.up)
        with naming(self.photos[index].cloud):
            # A whole plant that a model made may serve as a target.
            points = unit_height(
                measurable_plant(replace(cloud, attributes={}) if cloud.synthetic.all() else cloud).xyz
            )
        return points[np.resize(random_subset(len(points), CLOUD_POINTS), CLOUD_POINTS)].astype(np.float32)


class PhotoSamples(Dataset[Sample]):
    """For any number a photo's `image`, `values` and `cloud`, at times mirrored."""

    collate = staticmethod(default_collate)

    def __init__(
        self, photos: DescribedPhotos, preparation: PhotoPreparation, length: int, seed: int
    ) -> None:
        self.length, self.seed = length, seed
        self.items = []
        for photo in (photos[index] for index in range(len(photos))):
            image = preparation.prepare(Photo(photo.pixels)).half()
            self.items.append(
                (image, torch.from_numpy(photo.description.values()), torch.from_numpy(photo.cloud))
            )

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> Sample:
        rng = np.random.default_rng([self.seed, number])
        image, values, cloud = self.items[rng.integers(len(self.items))]
        if rng.random() < 0.5:
            image, cloud = image.flip(-1), cloud * torch.tensor([-1, 1, 1])
        return {"image": image.float(), "values": values, "cloud": cloud}, number


class OrganSamples(Dataset[Sample]):
    """For any number a plant's growth, and its organs and foot in slightly wrong boxes, as a detector gives them."""

    def __init__(
        self, photos: DescribedPhotos, preparation: PhotoPreparation, length: int, seed: int
    ) -> None:
        self.length, self.seed = length, seed
        if lacking := [photo for photo in photos.photos if not (photo.shapes and photo.growth)]:
            raise InputError(
                f"grass_parameters learns from each organ's true shape, which {lacking[0].image.name} lacks. "
                "Train it on `plant3d simulate wheat`, or choose --model.network attngan_points."
            )
        self.items = [(photo, dict(np.load(str(photo.shapes)))) for photo in photos.photos]
        self.items = [(photo, shapes) for photo, shapes in self.items if len(shapes["boxes"])]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> Sample:
        rng = np.random.default_rng([self.seed, number])
        photo, shapes = self.items[rng.integers(len(self.items))]
        pixels = read_image(photo.image)
        if rng.random() < VARIED_SHARE:
            pixels = degraded(relit(Image.fromarray(pixels), rng), rng)
        lots = rng.random(len(shapes["boxes"]))
        kept = lots >= min(MISSED_SHARE, lots.max())
        boxes, classes, lines, widths = (
            shapes[name][kept] for name in ("boxes", "classes", "lines", "widths")
        )
        sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        frames = Frames.around(boxes + rng.normal(0, rng.uniform(0, 0.04), boxes.shape) * (sides + 20))
        crops, layouts = frames.crops(pixels), frames.layouts(classes)

        areas = widths * np.linalg.norm(np.diff(lines, axis=1), axis=2).sum(axis=1)
        foot = np.tile(np.insert(shapes["foot"], 1, 0), (1, lines.shape[1], 1))
        lines = (np.concatenate([lines, foot]) - np.insert(frames.middles[-1], 1, 0)) / frames.reach
        if rng.random() < 0.5:
            crops, lines[..., 0], layouts[:, 0] = crops.flip(-1), -lines[..., 0], -layouts[:, 0]
        targets = {
            "line": lines,
            "log_width": np.log(np.append(widths, 1) / frames.reach),
            "share": np.append(areas / areas.sum(), FOOT_SHARE),
            "values": [photo.description.values()],
            "growth": [photo.growth],
        }
        floats = {name: torch.tensor(np.array(value, np.float32)) for name, value in targets.items()}
        return floats | {"crop": crops, "layout": layouts, "plant": torch.full([len(lines)], number)}, number

    @staticmethod
    def collate(samples: Sequence[Sample]) -> tuple[dict[str, Tensor], Tensor]:
        """All plants' organs in one row."""
        plants, numbers = zip(*samples, strict=True)
        return {name: torch.cat([plant[name] for plant in plants]) for name in plants[0]}, torch.tensor(
            numbers
        )
