"""What one side view says of its plant: sizes from its mask, and organs from the boxes that lie on it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from plant3d.geometry.silhouette import Outline, bounds, foot_and_top, hull_area
from plant3d.pipelines.trials.flags import raised
from plant3d.pipelines.wheat_photos.columns import SIZES
from plant3d.predictors.detection import Detections
from plant3d.predictors.wheat_detection import FILL

NEEDS_WHOLE = dict(
    zip(SIZES, ({"top", "bottom"}, {"left", "right"}, *[{"left", "top", "right"}] * 2), strict=True)
)
LEAST_ON_PLANT = 0.4  # of a box's length
LEAST_VIEW_PIXELS = 180  # a smaller view, once enlarged, only shows the detector blur
PALE_WALL, LEAF_GREEN = 232, np.array([64, 128, 41])
GREY_SPREAD = 6  # levels, between a pixel's channels


def is_grey(pixels: np.ndarray) -> bool:
    return bool(np.quantile(np.ptp(pixels[::8, ::8], axis=2), 0.999) < GREY_SPREAD)


def view_flags(outline: Outline, grey: bool = False) -> tuple[str, ...]:
    return raised(
        no_plant=not outline.plants,
        several_plants=outline.plants > 1,
        cut_by_edge=outline.cut,
        grey_photo=grey and outline.plants,
    )


def mask_traits(outline: Outline, pixels: np.ndarray, pixel_m: float) -> dict[str, float]:
    """`SIZES` and `greenness`, of those that can be known, for a photo of one plant."""
    left, top, right, bottom = bounds(outline.mask)
    mask, colours = outline.mask[top:bottom, left:right], pixels[outline.mask].sum(axis=0, dtype=float)
    lengths = np.array([np.subtract(*foot_and_top(mask)), right - left]) * pixel_m
    values = *lengths, mask.sum() * pixel_m**2, hull_area(mask) * pixel_m**2
    sizes = {
        name: float(v) for name, v in zip(SIZES, values, strict=True) if not outline.cut & NEEDS_WHOLE[name]
    }
    return sizes | ({} if is_grey(pixels) else {"greenness": colours[1] / max(colours.sum(), 1)})


def greened(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A grey photo's plant in green on a pale wall, since the detector relies on colour."""
    shades = pixels[mask].mean(axis=1, keepdims=True)
    painted = np.full_like(pixels, PALE_WALL)
    painted[mask] = LEAF_GREEN * np.sqrt((shades / max(shades.mean(), 1)).clip(0.6, 1.5))
    return painted


def organs_on(
    detector: Callable[[np.ndarray], Detections], pixels: np.ndarray, mask: np.ndarray
) -> Detections:
    """The plant's leaves and ears. Its mask says where to look, which saves the detector a pass."""
    low, high = np.split(bounds(mask), 2)
    reach = max((high - low).max() / FILL, LEAST_VIEW_PIXELS) / 2
    left, top, right, bottom = (
        (np.tile(low + high, 2) / 2 + reach * np.array([-1, -1, 1, 1])).clip(0)
    ).astype(int)
    found = detector(pixels[top:bottom, left:right])
    return on_plant(found._replace(boxes=found.boxes + np.array([left, top] * 2)), mask)


def on_plant(found: Detections, mask: np.ndarray) -> Detections:
    """The boxes in which the plant runs along much of the longer side."""
    edges = found.boxes.round().astype(int).clip(max=np.tile(mask.shape[::-1], 2) - 1)
    windows = (mask[top : bottom + 1, left : right + 1] for left, top, right, bottom in edges)
    shares = [window.any(axis=int(np.argmin(window.shape))).mean() for window in windows]
    return found.select(np.array(shares) >= LEAST_ON_PLANT)


def write_mask(mask: np.ndarray, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(mask * np.uint8(255)).save(path, compress_level=1)
