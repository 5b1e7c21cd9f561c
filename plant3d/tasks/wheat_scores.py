"""What each way of making a wheat plant is scored on."""

import functools
import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import interpolate

from plant3d.datamodules.samples.described_photos import DescribedPhoto
from plant3d.errors import InputError
from plant3d.geometry.plant.checks import unit_height
from plant3d.geometry.sampling import random_subset
from plant3d.io.images import Photo, shrink_to
from plant3d.models.wheat.damsm import INCEPTION, INCEPTION_SIDE
from plant3d.models.wheat.structure_points import instability
from plant3d.ops import chamfer_distance
from plant3d.predictors.checkpoints import bundled_model
from plant3d.predictors.wheat_reconstruction import (
    ChainPredictor,
    GrassPredictor,
    Reconstruction,
    WheatPredictor,
)

SAMPLED = (256, 512, 1024)
SCORES = (
    "cd",
    "view_cd",
    "mean_shape_cd",
    "height_error",
    "leaf_error",
    *(f"{kind}instability_{count}" for kind in ("", "squared_") for count in SAMPLED),
)
FLATTENED = np.array([1, 0, 1], np.float32)
SCORED_POINTS, THUMBNAIL = 1024, 256


class WheatOutcome(NamedTuple):
    """What was made of one described photo. Clouds are (N, 3) with a height of 1; `vectors` are the chain's."""

    text: str
    photo: np.ndarray
    truth: np.ndarray
    from_photo: np.ndarray
    image: np.ndarray | None
    from_text: np.ndarray
    vectors: dict[str, np.ndarray]

    def coloured(self) -> np.ndarray:
        return np.hstack([self.from_photo, np.tile([27, 107, 69], (len(self.from_photo), 1))])


def from_photo(predictor: WheatPredictor, pixels: np.ndarray) -> Reconstruction | None:
    """On the bundled detector's boxes, if the predictor needs any."""
    device = str(predictor.mean_shape.device)
    return predictor.from_photo(
        pixels, bundled_model("wheat_detection", device)(pixels) if predictor.needs_boxes else None
    )


@torch.inference_mode()
def score_wheat(
    predictor: WheatPredictor, known: DescribedPhoto, mean_shape: np.ndarray
) -> tuple[dict[str, float], WheatOutcome]:
    """Chamfer distances are ×10⁴, for 1,024 points of plants that are 1 tall. Where no plant is found in the photo,
    the `mean_shape` (N, 3) stands in."""
    seen = from_photo(predictor, known.pixels)
    points = mean_shape if seen is None else _scored(seen)
    scores = dict.fromkeys(SCORES, math.nan) | {"cd": _distance(points, known.cloud)}
    scores["view_cd"] = _distance(points * FLATTENED, known.cloud * FLATTENED)
    scores["mean_shape_cd"] = _distance(mean_shape, known.cloud)
    told = None
    with suppress(InputError):  # a description that no plant fits
        told = predictor.from_text(known.description, known.number)
    own, vectors = _own_scores(predictor, known, told)
    image = None if told is None or told.image is None else _thumbnail(told.image)
    told_points = points[:0] if told is None else _scored(told)
    made = WheatOutcome(
        known.description.text(),
        _thumbnail(known.pixels),
        known.cloud,
        points,
        image,
        told_points,
        vectors,
    )
    return scores | own, made


@functools.singledispatch
def _own_scores(predictor: WheatPredictor, known: DescribedPhoto, told: Any) -> tuple[dict[str, float], dict]:
    return {}, {}


@_own_scores.register(GrassPredictor)
def _(predictor: GrassPredictor, known: DescribedPhoto, told: Any) -> tuple[dict[str, float], dict]:
    asked = known.description
    if told is None:
        return {"height_error": 1.0, "leaf_error": asked.unfolded_leaves or math.nan}, {}
    height = abs(100 * told.cloud.xyz[:, 2].max() / (asked.height_cm or math.nan) - 1)
    leaves = math.nan if asked.unfolded_leaves is None else asked.unfolded_leaves
    return {"height_error": height, "leaf_error": abs(told.grass.counts()["unfolded_leaves"] - leaves)}, {}


@_own_scores.register(ChainPredictor)
def _(predictor: ChainPredictor, known: DescribedPhoto, told: Any) -> tuple[dict[str, float], dict]:
    network, cloud = predictor.network, predictor.tensor(known.cloud)[0]
    moved = instability(
        network.structure, cloud, [cloud[random_subset(len(cloud), count)] for count in SAMPLED]
    ).cpu()
    scores = {
        f"{kind}instability_{count}": 100 * float(shares.pow(power).mean())
        for kind, power in (("", 1), ("squared_", 2))
        for count, shares in zip(SAMPLED, moved, strict=True)
    }
    image, photo = (
        predictor.tensor(predictor.prepare(Photo(pixels))) for pixels in (told.image, known.pixels)
    )
    judge, values = network.judge, predictor.tensor(known.description.values())
    whole = judge.image(image)[1]
    if judge.image.frozen:
        logits = _inception(str(image.device))(interpolate(image, INCEPTION_SIDE, mode="bilinear"))
    else:
        logits = judge.stage_guess(whole)
    vectors = {
        "image": whole,
        "photo": judge.image(photo)[1],
        "sentence": judge.text(values).sentence,
        "own_image": network.image(image)[1],
        "own_sentence": network.text(values).sentence,
        "chances": logits.softmax(dim=1),
    }
    return scores, {name: vector[0].float().cpu().numpy() for name, vector in vectors.items()}


@functools.cache
def _inception(device: str) -> torch.nn.Module:
    import timm

    return timm.create_model(INCEPTION, pretrained=True).to(device).eval()


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    return Photo(pixels).read(shrink=shrink_to(pixels.shape, THUMBNAIL))


def _scored(plant: Any) -> np.ndarray:
    xyz = plant.cloud.xyz if plant.unit == "height" else unit_height(plant.cloud.xyz)
    return xyz[random_subset(len(xyz), SCORED_POINTS)].astype(np.float32)


def _distance(points: np.ndarray, truth: np.ndarray) -> float:
    return 1e4 * float(chamfer_distance(torch.tensor(points)[None], torch.tensor(truth)[None]))
