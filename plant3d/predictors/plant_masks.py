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
GLANCE_SIDE = 192  # enough to see where a plant is, in a quarter of the time
BAND_PIXELS = 100_000
MARGIN, WORTH_ZOOMING, MOST_LOOKS = 0.2, 0.7, 3
SURE, LEAST_SURE_PIXELS = 3.0, 25  # a logit, and how many pixels of a view must reach it if there is a plant


class PlantMasker:
    """Looks at the whole photo, and then closer if the plant is small in it."""

    def __init__(self, network: PlantMasks) -> None:
        self.network = network.eval().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """(rows, columns) true on plants, from (rows, columns, 3) bytes."""
        photo, mask = Image.fromarray(pixels), np.zeros(pixels.shape[:2], bool)
        view = whole = np.array([0, 0, *photo.size])
        if _shows_a_plant(logits := self._look(photo, view, GLANCE_SIDE)[1]):
            view = _closer(view, logits, photo.size)
        for look in range(1, MOST_LOOKS + 1):
            rules, logits = self._look(photo, view, SIDE)
            if not (_shows_a_plant(logits) or (view is whole and (logits > 0).any())):
                return mask
            if look == MOST_LOOKS or (closer := _closer(view, logits, photo.size)) is view:
                break
            view = closer
        if _shows_a_plant(logits):
            window = np.s_[view[1] : view[3], view[0] : view[2]]
            self._apply(rules, pixels[window], mask[window])
        return mask

    def _apply(self, rules: torch.Tensor, pixels: np.ndarray, mask: np.ndarray) -> None:
        """Fill the mask a band of rows at a time, since a large photo's floats would take gigabytes."""
        tall = torch.nn.functional.interpolate(rules, (len(pixels), rules.shape[3]), mode="bilinear")
        for top in range(0, len(pixels), step := max(1, BAND_PIXELS // pixels.shape[1])):
            band = slice(top, top + step)
            # With their channels last, three colours would fill no vector register.
            logits = plant_logits(tall[:, :, band].contiguous(), self._batch(pixels[band]).contiguous())
            mask[band] = logits[0].cpu().numpy() > 0

    def _look(self, photo: Image.Image, view: np.ndarray, side: int) -> tuple[torch.Tensor, np.ndarray]:
        """The network's rules for the (4,) box `view`, and the logits of its small copy."""
        sides = view[2:] - view[:2]
        size = (sides * side / sides.max() / BLOCK).round().clip(min=2).astype(int) * BLOCK
        resized = photo.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, tuple(view.tolist()), 2)
        rules = self.network(small := self._batch(np.array(resized)))
        return rules, plant_logits(rules, small)[0].cpu().numpy()

    def _batch(self, pixels: np.ndarray) -> torch.Tensor:
        return torch.tensor(pixels, device=self.network.output.weight.device).permute(2, 0, 1)[None]


def _shows_a_plant(logits: np.ndarray) -> bool:
    return bool((logits > SURE).sum() >= LEAST_SURE_PIXELS)


def _closer(view: np.ndarray, logits: np.ndarray, photo_size: tuple[int, int]) -> np.ndarray:
    """The (4,) box around the plant that a view's logits show, or the view itself if that is hardly larger."""
    sides = view[2:] - view[:2]
    box = bounds(outline_of(logits > 0).mask) * np.tile(sides / logits.shape[::-1], 2) + np.tile(view[:2], 2)
    reach = np.maximum((box[2:] - box[:2]) / 2 + MARGIN * (box[2:] - box[:2]).max(), sides.max() / 8)
    closer = (np.tile(box[:2] + box[2:], 2) / 2 + np.append(-reach, reach)).clip(0, np.tile(photo_size, 2))
    return view if (closer[2:] - closer[:2]).max() > WORTH_ZOOMING * sides.max() else closer.astype(int)


@cache
def bundled_masker(device: str = "auto") -> PlantMasker:
    network = PlantMasks()
    with (files("plant3d") / "weights/plant_masks.npz").open("rb") as file, np.load(file) as stored:
        network.load_state_dict({name: torch.from_numpy(values) for name, values in stored.items()})
    return PlantMasker(network.to(choose_device(device)))
