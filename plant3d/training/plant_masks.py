"""Train the network that masks a plant in a photo: python -m plant3d.training.plant_masks OUT.npz"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, max_pool2d
from torch.utils.data import Dataset
from tqdm import trange

from plant3d.datamodules.samples.photo_augmentation import degraded, recoloured, relit
from plant3d.io.images import read_image
from plant3d.io.paths import find_images
from plant3d.models.plant_masks import PlantMasks, plant_logits
from plant3d.simulation.wheat.leaf_photos import maize_photo, wheat_photo
from plant3d.training.small_networks import add_arguments, decaying, save_arrays, train_once

SMALL, LARGE, PHOTO_SIDE = (
    192,
    288,
    576,
)  # what the network sees, what its rules are applied to, and a whole photo
BATCH, RATE = 12, 2e-3
REAL_SHARE, PASTED_SHARE, EMPTY_SHARE, GREY_SHARE = 0.1, 0.15, 0.1, 0.1
Masked = tuple[Image.Image, Image.Image]


class MaskedViews(Dataset[tuple[Tensor, Tensor]]):
    """Random views (3, LARGE, LARGE) in bytes, and the plant's share (LARGE, LARGE) of each pixel."""

    def __init__(
        self, length: int, simulated: Sequence[Masked], real: Sequence[Masked], scenery: Sequence[Image.Image]
    ) -> None:
        self.length, self.simulated, self.real, self.scenery = length, simulated, real, scenery

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng(number)
        source = self.real if self.real and rng.random() < REAL_SHARE else self.simulated
        photo, mask = _view(source[int(rng.integers(len(source)))], rng)
        if self.scenery and (chance := rng.random()) < PASTED_SHARE + EMPTY_SHARE:
            scene = recoloured(_view([self.scenery[int(rng.integers(len(self.scenery)))]], rng)[0], rng)
            mask = mask if chance < PASTED_SHARE else Image.new("L", mask.size)
            photo = Image.composite(
                photo, scene.filter(ImageFilter.BoxBlur(int(rng.choice([0, 1, 3])))), mask
            )
        photo = relit(photo, rng)
        photo = photo.convert("L").convert("RGB") if rng.random() < GREY_SHARE else photo
        return torch.from_numpy(degraded(photo, rng)).permute(2, 0, 1), torch.from_numpy(np.array(mask)) / 255


class MaskTraining(LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = PlantMasks().to(memory_format=torch.channels_last)

    def training_step(self, batch: tuple[Tensor, Tensor], number: int) -> Tensor:
        photos, masks = batch
        logits = plant_logits(
            self.network(interpolate(photos, SMALL, mode="bilinear", antialias=True)), photos
        )
        chance, each = logits.sigmoid(), (1, 2)
        dice = 1 - (2 * (chance * masks).sum(each) + 50) / ((chance + masks).sum(each) + 50)
        # Thin leaves are few pixels, and the pixels beside them decide their width.
        weights = 1 + 3 * interpolate(max_pool2d(masks[:, None], 6), LARGE)[:, 0]
        return dice.mean() + 3 * binary_cross_entropy_with_logits(logits, masks, weights)

    def configure_optimizers(self) -> Any:
        return decaying(self.network.optimizer(RATE), self.trainer)


def _view(images: Sequence[Image.Image], rng: np.random.Generator) -> list[Image.Image]:
    """The same square of each, at any scale from the whole image to a small part, and mirrored or not."""
    size = np.array(images[0].size)
    side = min(size.max() * np.exp(rng.uniform(-1.3, -0.15)), size.min())
    corner = rng.random(2) * (size - side)
    box = (*corner.tolist(), *(corner + side).clip(max=size).tolist())
    views = [image.resize((LARGE, LARGE), Image.Resampling.BILINEAR, box) for image in images]
    return (
        [view.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for view in views] if rng.random() < 0.5 else views
    )


def _simulated(count: int) -> list[Masked]:
    rngs = (
        np.random.default_rng([7, number]) for number in trange(count, desc="Photographing", disable=None)
    )
    shots = ((maize_photo if rng.random() < 0.35 else wheat_photo)(rng, PHOTO_SIDE) for rng in rngs)
    return [(Image.fromarray(shot.image), Image.fromarray(shot.mask)) for shot in shots]


def _real(folder: Path) -> list[Masked]:
    paths = find_images(folder / "images").values()
    masks = (read_image(folder / "masks" / f"{path.stem}.png").any(axis=2) for path in paths)
    return [
        (Image.fromarray(read_image(p)), Image.fromarray(m).convert("L"))
        for p, m in zip(paths, masks, strict=True)
    ]


def train(
    out: Path, samples: int, precision: str, photos: int, real: Path | None, scenery: list[Path]
) -> None:
    scenes = [Image.fromarray(read_image(path)) for path in find_images(scenery).values()] if scenery else []
    views = MaskedViews(samples, _simulated(photos), _real(real) if real else [], scenes)
    (module := MaskTraining()).network.load_pretrained()
    train_once(module, views, BATCH, precision)
    save_arrays({name: values.cpu().numpy() for name, values in module.network.state_dict().items()}, out)


if __name__ == "__main__":
    parser = add_arguments(argparse.ArgumentParser(description=__doc__), samples=18_000)
    parser.add_argument("--photos", type=int, default=1200, help="simulated ones")
    parser.add_argument("--real", type=Path, metavar="DIR", help="with images/ and masks/")
    parser.add_argument(
        "--scenery", type=Path, nargs="*", default=[], metavar="DIR", help="photos of no potted plant"
    )
    train(**vars(parser.parse_args()))
