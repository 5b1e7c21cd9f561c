"""Labelled images to samples: endless random views for training, and whole images for scoring."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from plant3d.datamodules.folders.labelled_images import LabelledImage
from plant3d.datamodules.samples.photo_augmentation import degraded, placed, quarters, recoloured, relit
from plant3d.errors import InputError
from plant3d.io.images import read_image
from plant3d.predictors.detection import ImagePreparation

KEPT_PIXELS = 500e6  # decoded, in each process
CROWN_PIXELS, MOST_ZOOM = (12, 170), 2.6
WIDEST_CROWN = 0.45  # of a view's side


class Boxed(NamedTuple):
    """An image with its boxes (N, 4) in pixels, and their classes' numbers (N,)."""

    number: int
    path: Path
    image: Image.Image
    boxes: np.ndarray
    classes: np.ndarray


class Images(Dataset[Boxed]):
    """Images as a detector is to see them, kept decoded while there is room.

    Attributes:
        labels: One row an image: `image`, `source` (its first folder), and `data` (real or simulated).
    """

    def __init__(self, images: Sequence[LabelledImage], preparation: ImagePreparation) -> None:
        self.images, self.names = images, preparation.classes
        # A photo that is shown whole is never needed at more than twice the network's size.
        self.longest = None if preparation.tiled else 2 * preparation.image_size
        self.classes = [self._numbers(image) for image in images]
        sources = [image.place[0] if image.place else "" for image in images]
        self.labels = pd.DataFrame(
            {
                "image": [image.path.name for image in images],
                "source": sources if len(set(sources)) <= 8 else "",
                "data": ["simulated" if image.simulated else "real" for image in images],
            }
        )
        self._kept: dict[int, Boxed] = {}
        self._room = KEPT_PIXELS

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Boxed:
        if index in self._kept:
            return self._kept[index]
        source = self.images[index]
        image = Image.fromarray(read_image(source.path))
        boxes, size = source.labels.in_pixels(image.size), np.array(image.size)
        drawn = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        if self.longest:
            image.thumbnail((self.longest, self.longest))
        boxes = boxes[drawn] * np.tile(image.size / size, 2)
        boxed = Boxed(index, source.path, image, boxes, self.classes[index][drawn])
        if self._room > 0:
            self._kept[index] = boxed
            self._room -= image.width * image.height
        return boxed

    def rarity(self) -> np.ndarray:
        """(N,) a weight for each image, which grows with its share of each class's boxes, and is never 0."""
        counts = np.array([np.bincount(own, minlength=len(self.names)) for own in self.classes])
        return 0.3 + (counts / counts.mean(axis=0).clip(min=0.01)).mean(axis=1)

    def _numbers(self, image: LabelledImage) -> np.ndarray:
        if len(self.names) == 1:  # whatever the user called them
            return np.zeros(len(image.labels.classes), int)
        known = {_words(key): number for number, name in enumerate(self.names) for key in (name, str(number))}
        if unknown := [name for name in image.labels.classes if _words(name) not in known]:
            raise InputError(
                f"{image.labels.path} has a box called {unknown[0]!r}. Use the names {', '.join(self.names)}."
            )
        return np.array([known[_words(name)] for name in image.labels.classes], int)


class TrainingViews(Dataset[tuple[Tensor, Tensor]]):
    """For any number, a square image (3, S, S) of bytes and its boxes (N, 5): class, xmin, ymin, xmax, ymax."""

    def __init__(
        self,
        images: Images,
        chances: np.ndarray,
        preparation: ImagePreparation,
        *,
        length: int,
        mosaic: float,
        augment: bool,
        seed: int,
        recolour: float = 0.0,
    ) -> None:
        self.recolour = recolour
        self.images, self.chances, self.side, self.tiled = (
            images,
            chances,
            preparation.image_size,
            preparation.tiled,
        )
        self.length, self.mosaic, self.augment, self.seed = length, mosaic, augment, seed

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        rng, side = np.random.default_rng([self.seed, number]), self.side
        canvas, targets = Image.new("RGB", (side, side)), []
        for left, top, *size in quarters(side, rng) if rng.random() < self.mosaic else [(0, 0, side, side)]:
            boxed = self.images[rng.choice(len(self.images), p=self.chances)]
            pose = (self._from_above if self.tiled else self._from_the_side)(boxed, np.array(size), rng)
            view, boxes, kept = placed(boxed.image, boxed.boxes, (size[0], size[1]), *pose)
            if self.recolour and rng.random() < self.recolour:
                view = recoloured(view, rng)
            canvas.paste(relit(view, rng) if self.augment else view, (left, top))
            targets.append(np.column_stack([boxed.classes, boxes + np.tile([left, top], 2)])[kept])
        pixels = degraded(canvas, rng) if self.augment else np.array(canvas)
        return torch.from_numpy(pixels).permute(2, 0, 1), torch.from_numpy(np.concatenate(targets)).float()

    def _from_above(self, boxed: Boxed, size: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Any part at any turn, with crowns of any size that the detector's pyramid will show it."""
        sides = boxed.boxes[:, 2:] - boxed.boxes[:, :2]
        usual = float(np.median(sides.max(axis=1))) if len(sides) else 40.0
        smallest, largest = (
            CROWN_PIXELS[0] / usual,
            min(min(CROWN_PIXELS[1], WIDEST_CROWN * self.side) / usual, MOST_ZOOM),
        )
        # So small that the view would be mostly blank, an image teaches little.
        smallest = min(max(smallest, 0.8 * size.min() / max(boxed.image.size)), largest)
        scale = np.exp(rng.uniform(np.log(smallest), np.log(largest)))
        turn = rng.integers(4) * np.pi / 2 + (rng.uniform(0, np.pi / 2) if rng.random() < 0.25 else 0)
        linear = self._linear(scale, turn, 0.1, rng)
        slack = (np.array(boxed.image.size) / 2 - 0.9 * np.abs(np.linalg.inv(linear)) @ size / 2).clip(min=0)
        return linear, np.array(boxed.image.size) / 2 + rng.uniform(-1, 1, 2) * slack

    def _from_the_side(
        self, boxed: Boxed, size: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """The whole photo, nearly upright."""
        sides = np.array(boxed.image.size)
        scale = max(size) / max(sides) * (rng.uniform(0.85, 1.12) if self.augment else 1)
        linear = self._linear(scale, rng.normal(0, 0.02), 0.06, rng)
        return linear, sides * (0.5 + self.augment * rng.uniform(-0.04, 0.04, 2))

    def _linear(self, scale: float, turn: float, stretch: float, rng: np.random.Generator) -> np.ndarray:
        if not self.augment:
            return scale * np.eye(2)
        spin = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        return scale * spin * [rng.choice([-1, 1]), 1] * rng.lognormal(0, stretch) ** np.array([0.5, -0.5])


def collate_views(views: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Images (B, 3, S, S), and all boxes (N, 6), each after its image's number."""
    numbered = [
        torch.nn.functional.pad(boxes, (1, 0), value=number) for number, (_, boxes) in enumerate(views)
    ]
    return torch.stack([image for image, _ in views]), torch.cat(numbered)


def _words(name: str) -> frozenset[str]:
    """`Unfolded leaf` and `leaf_unfolded` are the same class."""
    return frozenset(re.findall(r"[^\W_]+", name.casefold()))
