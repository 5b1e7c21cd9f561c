"""Simulated photos with their boxes, in YOLO's layout."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from plant3d.io.datasets.box_labels import ORGAN_CLASSES
from plant3d.simulation.orchard.aerial import aerial_photo
from plant3d.simulation.wheat.leaf_photos import maize_photo, wheat_photo
from plant3d.workers import share_out

SIMULATOR_VERSION = 2  # part of the caches' names: raise it whenever the photos change
MOST_HELD_OUT = 40
MAIZE_SHARE = 0.25


def write_crown_photos(folder: Path, photos: int, seed: int = 0) -> None:
    """Fill `folder` with aerial photos of as many different orchards."""
    write_classes(folder, ["tree"])
    pieces = ((folder, seed, *numbered) for numbered in enumerate(splits(photos)))
    list(share_out(_write_crown_photo, pieces, photos, "Flying", 0.3, threads=1))


def _write_crown_photo(folder: Path, seed: int, number: int, split: str) -> None:
    image, boxes = aerial_photo(np.random.default_rng([seed, number]))
    write_photo(folder / split / f"sim_{number:05d}.jpg", image, boxes, np.zeros(len(boxes), int))


def write_leaf_photos(folder: Path, photos: int, seed: int = 0) -> None:
    """Fill `folder` with side views of as many different plants: wheat, and some maize among those to train on."""
    write_classes(folder, ORGAN_CLASSES)
    pieces = ((folder, seed, *numbered) for numbered in enumerate(splits(photos, 150)))
    list(share_out(_write_leaf_photo, pieces, photos, "Photographing", 0.05, threads=1))


def _write_leaf_photo(folder: Path, seed: int, number: int, split: str) -> None:
    rng = np.random.default_rng([seed, number])
    shot = maize_photo(rng) if split == "train" and rng.random() < MAIZE_SHARE else wheat_photo(rng)
    write_photo(folder / split / f"sim_{number:05d}.jpg", shot.image, shot.boxes, shot.classes)


def splits(count: int, most_held_out: int = MOST_HELD_OUT) -> list[str]:
    """Each item's split. The test and validation items come first, so that a larger set keeps them."""
    return (["test", "val"] * min(max(1, count // 10), most_held_out) + ["train"] * count)[:count]


def write_classes(folder: Path, classes: Sequence[str]) -> None:
    (folder / "data.yaml").write_text(yaml.safe_dump({"names": list(classes), "source": "simulated"}))


def write_photo(path: Path, image: np.ndarray, boxes: np.ndarray, classes: np.ndarray) -> None:
    """A JPEG of the (rows, columns, 3) image, and beside it the label file of its (N, 4) boxes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=94, subsampling=0)
    low, high = boxes[:, :2] / image.shape[1::-1], boxes[:, 2:] / image.shape[1::-1]
    np.savetxt(
        path.with_suffix(".txt"), np.column_stack([classes, (low + high) / 2, high - low]), "%d" + " %.5f" * 4
    )
