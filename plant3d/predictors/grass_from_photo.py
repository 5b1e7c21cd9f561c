"""A plant's organs from their boxes in a photo. Lengths are in the photo's pixels."""

import numpy as np
import torch
from PIL import Image

from plant3d.io.images import BLANK, Raster
from plant3d.models.wheat.grass_parameters import CROP, FOOT, GrassParameters
from plant3d.simulation.fitting import Organ, fit_grass
from plant3d.simulation.wheat import Grass

MARGIN, NARROWEST = 1.3, 0.3  # a crop around its box, and a frame's shorter side as a share of its longer
WORKING_SIDE = 900


def frames_of(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Middles and half sides (N + 1, 2) of the frames of the (N, 4) boxes, and then of the plant's foot."""
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    reach = (high - low).max()
    middles = np.vstack([(boxes[:, :2] + boxes[:, 2:]) / 2, [(low[0] + high[0]) / 2, high[1] + 0.15 * reach]])
    halves = np.vstack([(boxes[:, 2:] - boxes[:, :2]) / 2, [0.4 * reach, 0.5 * reach]])
    return middles, np.maximum(halves, NARROWEST * halves.max(axis=1, keepdims=True))


def layouts_of(middles: np.ndarray, halves: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(N + 1, 10) each frame's place and size relative to the foot's, and its class."""
    places, sizes = (middles - middles[-1]) / halves[-1, 1], halves / halves[-1, 1]
    return np.hstack([places, sizes, np.log(sizes), np.eye(FOOT + 1)[[*classes, FOOT]]]).astype(np.float32)


def crop_of(image: Image.Image, middle: np.ndarray, half: np.ndarray) -> np.ndarray:
    """(48, 48, 3) bytes."""
    box = np.concatenate([middle - MARGIN * half, middle + MARGIN * half])
    whole = np.concatenate([np.floor(box[:2]), np.ceil(box[2:])]).astype(int)
    part = Image.new("RGB", tuple((whole[2:] - whole[:2]).tolist()), (BLANK,) * 3)
    part.paste(image, tuple((-whole[:2]).tolist()))
    return np.array(part.resize((CROP, CROP), Image.Resampling.BILINEAR, tuple(box - np.tile(whole[:2], 2))))


def plant_in_photo(network: GrassParameters, photo: Raster, boxes: np.ndarray, classes: np.ndarray) -> Grass:
    """The grass model with an organ for each of the (N, 4) boxes."""
    middles, halves = frames_of(boxes)
    shrink = max(1, int(2 * halves[-1, 1]) // WORKING_SIDE)
    image = Image.fromarray(photo.read(shrink=shrink))
    crops = np.stack(
        [crop_of(image, middle / shrink, half / shrink) for middle, half in zip(middles, halves, strict=True)]
    )
    inputs = (
        torch.from_numpy(crops).permute(0, 3, 1, 2),
        torch.from_numpy(layouts_of(middles, halves, classes)),
    )
    shapes = network.shapes(*(part.to(next(network.parameters()).device) for part in inputs))
    flat, reach, away, base_depth, log_width = (part.cpu().numpy() for part in shapes)

    flat, sides = middles[:, None] + flat * halves[:, None], 2 * halves.max(axis=1)
    right, down = (flat - flat[-1].mean(axis=0)).transpose(2, 0, 1)
    depth = (base_depth * sides[-1])[:, None] + (np.sign(away) * sides)[:, None] * (reach - reach[:, :1])
    lines, widths = np.stack([right, depth, -down], axis=-1), np.exp(log_width) * sides
    return fit_grass([Organ(*organ) for organ in zip(lines, widths, classes, strict=False)])
