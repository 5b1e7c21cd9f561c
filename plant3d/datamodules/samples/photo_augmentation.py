"""Varying photos and their boxes: placement, mosaics, light, and a camera's faults."""

import io

import numpy as np
from PIL import Image, ImageFilter, ImageStat
from scipy.spatial.transform import Rotation

from plant3d.geometry.boxes import box_areas
from plant3d.io.images import BLANK

LEAST_IN_VIEW = 0.25
GREY = np.array([0.3, 0.59, 0.11])


def placed(
    image: Image.Image, boxes: np.ndarray, size: tuple[int, int], linear: np.ndarray, middle: np.ndarray
) -> tuple[Image.Image, np.ndarray, np.ndarray]:
    """A view of `size` pixels, its (N, 4) boxes, and the (N,) mask of those that show enough to be kept.

    Args:
        linear: (2, 2) scaling, turning and mirroring, from the image to the view.
        middle: (2,) the place in the image that the view centres on.
    """
    back, half = np.linalg.inv(linear), np.array(size) / 2
    shrink = max(1, round(np.sqrt(abs(np.linalg.det(back)))))  # or fine texture would alias
    reach = np.abs(back) @ half + 2 * shrink
    low = np.clip(middle - reach, 0, np.array(image.size) - 1).astype(int)
    high = np.clip(middle + reach, low + 1, image.size).astype(int)
    source = np.column_stack([back, middle - low - back @ half]) / shrink
    view = image.reduce(shrink, (*low.tolist(), *high.tolist())).transform(
        size,
        Image.Transform.AFFINE,
        source.ravel().tolist(),
        Image.Resampling.BILINEAR,
        fillcolor=(BLANK,) * 3,
    )
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2 - middle) @ linear.T + half
    # Turned as the ellipse within it, a box stays tight.
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ linear.T**2)
    whole = np.hstack([centres - halves, centres + halves])
    seen = whole.clip(0, np.tile(size, 2))
    kept = (box_areas(seen) > LEAST_IN_VIEW * box_areas(whole)) & (seen[:, 2:] - seen[:, :2] > 1).all(axis=1)
    return view, seen, kept


def quarters(side: int, rng: np.random.Generator) -> list[tuple[int, int, int, int]]:
    """The left, top, width and height of a mosaic's four parts."""
    x, y = (side * rng.uniform(0.25, 0.75, 2)).astype(int).tolist()
    return [(0, 0, x, y), (x, 0, side - x, y), (0, y, x, side - y), (x, y, side - x, side - y)]


def relit(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """With another hue, saturation, white balance, contrast and gamma."""
    hue = Rotation.from_rotvec(np.full(3, rng.normal(0, 0.1))).as_matrix()
    saturation, contrast = rng.lognormal(0, [0.3, 0.2])
    mix = (saturation * hue + (1 - saturation) * GREY) * rng.lognormal(0, 0.04, (3, 1)) * contrast
    matrix = np.column_stack([mix, np.full(3, (1 - contrast) * rng.uniform(20, 130))])
    gamma = 255.5 * np.linspace(0, 1, 256) ** rng.lognormal(0, 0.22)
    return image.convert("RGB", tuple(matrix.ravel())).point(gamma.astype(int).tolist() * 3)


def recoloured(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """As another camera, season or satellite might show it: so changed that only shape and pattern can be trusted."""
    hue = Rotation.from_rotvec(
        np.full(3, rng.normal(0, 0.25) if rng.random() < 0.7 else rng.uniform(0, 3.6))
    ).as_matrix()
    saturation, contrast = (
        rng.choice([0, 0.5, 1, 1.5], p=[0.15, 0.3, 0.35, 0.2]),
        np.exp(rng.uniform(-1, 0.5)),
    )
    mix, mean = (saturation * hue + (1 - saturation) * GREY) * contrast, np.mean(ImageStat.Stat(image).mean)
    matrix = np.column_stack([mix, np.full(3, mean * (rng.lognormal(-0.1, 0.25) - contrast))])
    image = image.convert("RGB", tuple(matrix.ravel()))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 1.8))) if rng.random() < 0.4 else image


def degraded(image: Image.Image, rng: np.random.Generator) -> np.ndarray:
    """(rows, columns, 3), at times blurred, sharpened, compressed, or with Gaussian or salt-and-pepper noise."""
    if rng.random() < 0.3:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.1)))
    if rng.random() < 0.25:
        image = image.filter(ImageFilter.UnsharpMask(rng.uniform(1, 5), int(rng.uniform(40, 180)), 0))
    if rng.random() < 0.35:
        image.save(stored := io.BytesIO(), "JPEG", quality=int(rng.uniform(30, 90)))
        image = Image.open(stored)
    pixels = np.array(image)
    if rng.random() < 0.25:
        noise = rng.standard_normal(pixels.shape, np.float32) * rng.uniform(1, 9)
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.08:
        specks = rng.integers(pixels.shape[:2], size=(int(pixels.size * rng.uniform(0, 0.002)), 2))
        pixels[tuple(specks.T)] = 255 * rng.integers(2, size=(len(specks), 1))
    return pixels
