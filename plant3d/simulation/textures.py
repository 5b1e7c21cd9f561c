"""Random patterns and colours for the surroundings of simulated plants."""

import colorsys

import numpy as np
from PIL import Image


def noise(
    rng: np.random.Generator, shape: tuple[int, ...], grain: float, octaves: int = 1, fading: float = 0.6
) -> np.ndarray:
    """(rows, columns) smooth noise of about unit spread, whose largest blotches are `grain` pixels wide."""
    total = np.zeros(shape[:2], np.float32)
    for octave in range(octaves):
        coarse = [int(side / max(grain / 2.5**octave, 1)) + 2 for side in shape[:2]]
        values = Image.fromarray(rng.standard_normal(coarse, np.float32))
        total += fading**octave * np.asarray(values.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))
    return total / np.float32(np.linalg.norm(fading ** np.arange(octaves)))


def colour(
    rng: np.random.Generator,
    hue_deg: tuple[float, float],
    saturation: tuple[float, float],
    value: tuple[float, float],
) -> np.ndarray:
    """(3,) red, green and blue from 0 to 1, drawn from these ranges."""
    hue = rng.uniform(*hue_deg) / 360 % 1
    return np.array(colorsys.hsv_to_rgb(hue, rng.uniform(*saturation), rng.uniform(*value)), np.float32)


def paint(image: np.ndarray, tone: np.ndarray, cover: np.ndarray) -> None:
    """Blend a colour, or another (rows, columns, 3) image, in where `cover` is above 0; wholly where it is 1."""
    image += (tone - image) * cover.clip(0, 1)[..., None]


def as_bytes(image: np.ndarray) -> np.ndarray:
    return (image * 255 + 0.5).clip(0, 255).astype(np.uint8)
