"""Masking the plant in a photo."""

from functools import cache
from importlib.resources import files

import numpy as np
import torch
from PIL import Image

from plant3d.geometry.silhouette import bounds, outline_of
from plant3d.models.plant_masks import PlantMasks, plant_logits
from plant3d.predictors.checkpoints import choose_device

SIDE, BLOCK = 384, 16  # the longer side at which the network sees a view, and what its sides are multiples of
MARGIN, WORTH_ZOOMING, MOST_LOOKS = 0.2, 0.7, 3
SURE, LEAST_SURE_PIXELS = (
    3.0,
    25,
)  # a logit, and how many pixels of a view must reach it for there to be a plant


class PlantMasker:
    """Looks at the whole photo, and then closer if the plant is small in it."""

    def __init__(self, network: PlantMasks) -> None:
        self.network = network.eval().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """(rows, columns) true on plants, from (rows, columns, 3) bytes."""
        photo, mask = Image.fromarray(pixels), np.zeros(pixels.shape[:2], bool)
        view = np.array([0, 0, *photo.size])
        for look in range(1, MOST_LOOKS + 1):
            sides = view[2:] - view[:2]
            size = (sides * SIDE / sides.max() / BLOCK).round().clip(min=2).astype(int) * BLOCK
            small = self._batch(
                np.array(
                    photo.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, tuple(view.tolist()), 2)
                )
            )
            rules = self.network(small)
            logits = plant_logits(rules, small)[0].cpu().numpy()
            if (logits > (0 if look == 1 else SURE)).sum() < (1 if look == 1 else LEAST_SURE_PIXELS):
                return mask
            box = bounds(outline_of(logits > 0).mask) * np.tile(sides / size, 2) + np.tile(view[:2], 2)
            reach = np.maximum((box[2:] - box[:2]) / 2 + MARGIN * (box[2:] - box[:2]).max(), sides.max() / 8)
            closer = (
                (np.tile(box[:2] + box[2:], 2) / 2 + np.append(-reach, reach))
                .clip(0, np.tile(photo.size, 2))
                .astype(int)
            )
            if look == MOST_LOOKS or (closer[2:] - closer[:2]).max() > WORTH_ZOOMING * sides.max():
                break
            view = closer
        if (logits > SURE).sum() >= LEAST_SURE_PIXELS:
            window = np.s_[view[1] : view[3], view[0] : view[2]]
            mask[window] = plant_logits(rules, self._batch(pixels[window]))[0].cpu().numpy() > 0
        return mask

    def _batch(self, pixels: np.ndarray) -> torch.Tensor:
        return torch.tensor(pixels, device=self.network.output.weight.device).permute(2, 0, 1)[None]


@cache
def bundled_masker(device: str = "auto") -> PlantMasker:
    network = PlantMasks()
    with (files("plant3d") / "weights/plant_masks.npz").open("rb") as file, np.load(file) as stored:
        network.load_state_dict({name: torch.from_numpy(values) for name, values in stored.items()})
    return PlantMasker(network.to(choose_device(device)))
