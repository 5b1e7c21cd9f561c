"""Described photos to samples: whole for the paper's chain, and an organ at a time for the grass model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from plant3d.cloud import Axis
from plant3d.datamodules.photo_augmentation import degraded, relit
from plant3d.errors import InputError, naming
from plant3d.geometry.sampling import random_subset
from plant3d.geometry.single_plant import check_extent, unit_height, upright_matrix
from plant3d.io import read
from plant3d.io.descriptions import STAGES, Description
from plant3d.io.images import Photo, read_image
from plant3d.io.paths import file_digest
from plant3d.io.photo_sets import PhotoRecord
from plant3d.predictors.grass_from_photo import crop_of, frames_of, layouts_of

CLOUD_POINTS, LONGEST_SIDE = 2048, 2048
PERIODS = dict(
    zip(STAGES, ["early"] * 2 + ["booting"] * 3 + ["mature"] * 2, strict=True)
)  # the paper's three
ORGANS_A_PHOTO = 4  # drawn together, since decoding a photo takes longer than learning from one organ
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
            check_extent(cloud.xyz)
        points = unit_height(cloud.xyz @ upright_matrix(cloud))
        return points[np.resize(random_subset(len(points), CLOUD_POINTS), CLOUD_POINTS)].astype(np.float32)


class PhotoSamples(Dataset[Sample]):
    """For any number a photo's `image`, `values` and `cloud`, at times mirrored."""

    def __init__(self, photos: DescribedPhotos, predictor: Any, length: int, seed: int) -> None:
        self.length, self.seed = length, seed
        self.items = []
        for photo in (photos[index] for index in range(len(photos))):
            image = predictor.prepare(Photo(photo.pixels)).half()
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
    """For any number an organ or a foot in a slightly wrong box, as a detector gives it, and the plant's growth."""

    def __init__(self, photos: DescribedPhotos, predictor: Any, length: int, seed: int) -> None:
        self.length, self.seed = length, seed
        if lacking := [photo for photo in photos.photos if not (photo.shapes and photo.growth)]:
            raise InputError(
                f"grass_parameters learns from each organ's true shape, which {lacking[0].image.name} lacks. "
                "Train it on `plant3d simulate wheat`, or choose --model.network attngan_points."
            )
        self.items = [(photo, dict(np.load(str(photo.shapes)))) for photo in photos.photos]
        self.items = [(photo, shapes) for photo, shapes in self.items if len(shapes["boxes"])]
        counts = np.array([1 + len(shapes["boxes"]) for _, shapes in self.items])
        self.chances = counts / counts.sum()
        self._open: tuple[int, Image.Image] | None = None

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> Sample:
        index = np.random.default_rng([self.seed, number // ORGANS_A_PHOTO, 1]).choice(
            len(self.items), p=self.chances
        )
        photo, shapes = self.items[index]
        if self._open is None or self._open[0] != index:
            self._open = index, Image.fromarray(read_image(photo.image))
        rng, image, boxes = np.random.default_rng([self.seed, number]), self._open[1], shapes["boxes"]
        sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
        middles, halves = frames_of(boxes + rng.normal(0, 0.025, boxes.shape) * sides)
        row = rng.choice(len(middles), p=np.append(np.full(len(boxes), 0.8 / len(boxes)), 0.2))
        crop = degraded(relit(Image.fromarray(crop_of(image, middles[row], halves[row])), rng), rng)
        foot = np.tile([shapes["foot"][0], 0, shapes["foot"][1]], (1, shapes["lines"].shape[1], 1))
        line, side = np.concatenate([shapes["lines"], foot])[row], 2 * halves[row].max()
        flat, layout = (
            (line[:, ::2] - middles[row]) / halves[row],
            layouts_of(middles, halves, shapes["classes"])[row],
        )
        if rng.random() < 0.5:
            crop, flat[:, 0], layout[0] = crop[:, ::-1].copy(), -flat[:, 0], -layout[0]
        away = line[-1, 1] > line[0, 1]
        targets = {
            "flat": flat,
            "reach": (line[:, 1] - line[0, 1]) * (1 if away else -1) / side,
            "away": away,
            "base_depth": line[0, 1] / (2 * halves[-1].max()),
            "log_width": np.log(np.append(shapes["widths"], 1)[row] / side),
            "layout": layout,
            "values": photo.description.values(),
            "growth": photo.growth,
        }
        floats: dict[str, Tensor] = {
            name: torch.tensor(np.array(value, np.float32)) for name, value in targets.items()
        }
        return floats | {"crop": torch.from_numpy(crop).permute(2, 0, 1)}, number
