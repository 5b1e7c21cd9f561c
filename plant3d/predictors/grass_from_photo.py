"""A plant's organs from their boxes in a photo. Lengths are in the photo's pixels."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from plant3d.io.images import Raster
from plant3d.models.blocks.crops import cut_crops
from plant3d.models.wheat.grass_parameters import FOOT, GrassParameters
from plant3d.simulation.wheat.fitting import Organ, fit_grass
from plant3d.simulation.wheat.growth import Grass

MARGIN, LEAST_MARGIN = 1.2, 0.02  # of a crop: in its box's sides, and in the plant's
WORKING_SIDE = 400


class Frames(NamedTuple):
    """The middles and half sides (N + 1, 2) of each organ's crop, and then of the one around the plant's foot.

    Layouts and lines are measured from that last middle, in units of `reach`, the longer side of all boxes together.
    """

    middles: np.ndarray
    halves: np.ndarray
    reach: float

    @classmethod
    def around(cls, boxes: np.ndarray) -> Self:
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        reach = float((high - low).max())
        foot = [(low[0] + high[0]) / 2, high[1] + 0.2 * reach]
        halves = MARGIN * np.abs(boxes[:, 2:] - boxes[:, :2]) / 2 + LEAST_MARGIN * reach
        return cls(
            np.vstack([(boxes[:, :2] + boxes[:, 2:]) / 2, foot]),
            np.vstack([halves, [0.5 * reach, 0.65 * reach]]),
            reach,
        )

    def layouts(self, classes: np.ndarray) -> Tensor:
        """(N + 1, 10) each frame's place, size and class."""
        places, sizes = (self.middles - self.middles[-1]) / self.reach, self.halves / self.reach
        kinds = np.eye(FOOT + 1)[[*classes, FOOT]]
        return torch.tensor(np.hstack([places, sizes, np.log(sizes) / 2 + 1, kinds])).float()

    def crops(self, pixels: np.ndarray, shrink: int = 1) -> Tensor:
        """(N + 1, 3, 48, 48) from the photo's (rows, columns, 3) bytes, which are `shrink` times smaller than it."""
        frames = (torch.tensor(part / shrink).float() for part in (self.middles, self.halves))
        return cut_crops(torch.tensor(pixels).permute(2, 0, 1), *frames)


def plant_in_photo(network: GrassParameters, photo: Raster, boxes: np.ndarray, classes: np.ndarray) -> Grass:
    """The grass model with an organ for each of the (N, 4) boxes."""
    frames = Frames.around(boxes)
    shrink = max(1, int(frames.reach) // WORKING_SIDE)
    inputs = frames.crops(photo.read(shrink=shrink), shrink), frames.layouts(classes)
    crops, layouts = (part.to(next(network.parameters()).device) for part in inputs)
    shapes = network.shapes(crops, layouts, layouts.new_zeros(len(layouts)))
    lines, widths = (
        frames.reach * part.cpu().numpy() for part in (shapes.expected(), shapes.log_width.exp())
    )
    lines = (lines - lines[-1].mean(axis=0) * [1, 0, 1]) * [1, 1, -1]
    return fit_grass([Organ(*organ) for organ in zip(lines, widths, classes, strict=False)])
