"""The ground of an orchard from above: soil, furrows, grass, weeds, and what lies beyond the trees."""

import numpy as np

from plant3d.simulation.textures import colour, noise, paint


def orchard_floor(
    rng: np.random.Generator, along: np.ndarray, across: np.ndarray, row_gap: float, pixel: float
) -> np.ndarray:
    """(rows, columns, 3) colours from 0 to 1.

    Args:
        along: (rows, columns) each pixel's place along the rows of trees, in metres; `across` is that across
            them, with a row at every multiple of `row_gap`.
        pixel: A pixel's side in metres.
    """
    shape = along.shape
    image = np.tile(_soil(rng), (*shape, 1))
    paint(image, _soil(rng), rng.uniform(0, 0.5) * noise(rng, shape, rng.uniform(3, 15) / pixel, 3))
    patches = noise(rng, shape, rng.uniform(0.5, 8) / pixel, 5, rng.uniform(0.6, 1))
    lanes = np.cos(2 * np.pi / row_gap * across)
    if rng.random() < 0.75:
        strips = rng.choice([0, 0, -1, 1]) * rng.uniform(0.5, 3) * lanes
        paint(image, _grass(rng), rng.uniform(0.3, 1.5) * (patches + strips + rng.normal(0.3, 1.7)))
    if rng.random() < 0.4:  # weeds and stones, far smaller than a crown
        specks = noise(rng, shape, rng.uniform(0.1, 0.4) / pixel, 2) + 0.3 * patches
        paint(image, _grass(rng) if rng.random() < 0.7 else _soil(rng), 2 * (specks - rng.uniform(1, 2)))
    shading = rng.uniform(0.02, 0.22) * noise(rng, shape, rng.uniform(0.1, 1) / pixel, 4, 0.95)
    for place in (across, along):
        if rng.random() < 0.5:  # furrows and wheel tracks
            grooves = rng.standard_normal(4096, np.float32)
            step = (place + 0.03 * patches) / max(rng.uniform(0.08, 0.5), pixel)
            shading += rng.uniform(0.02, 0.12) * grooves[step.astype(np.intp) % len(grooves)]
    return image * np.exp(shading)[..., None]


def add_sward(image: np.ndarray, rng: np.random.Generator, pixel: float) -> None:
    """Paint tall, tufted grass, which may be greener and darker than the crowns."""
    tufts = noise(rng, image.shape, rng.uniform(0.15, 1.2) / pixel, 4, 0.9)
    tone = _grass(rng) * rng.uniform(0.5, 1.1) * np.exp(rng.uniform(0.08, 0.3) * tufts)[..., None]
    paint(image, tone, rng.uniform(0.5, 2.5) + noise(rng, image.shape, rng.uniform(1, 10) / pixel, 4, 0.8))


def add_surroundings(
    image: np.ndarray, rng: np.random.Generator, beyond: np.ndarray, sideways: np.ndarray, pixel: float
) -> None:
    """Paint a track, another field and sheds where `beyond`, the metres past the last trees, is above 0."""
    shape = beyond.shape
    grain = noise(rng, shape, rng.uniform(0.2, 4) / pixel, 4, 0.9)
    crop = np.sin(sideways * rng.uniform(1, 12)) * rng.uniform(0, 0.15)
    tone = colour(rng, (0, 360), (0, 0.5), (0.1, 0.8)) if rng.random() < 0.2 else _grass(rng)
    paint(image, tone * np.exp(rng.uniform(0.03, 0.2) * grain + crop)[..., None], beyond / pixel)
    width = rng.uniform(0.5, 3)
    track = colour(rng, (20, 60), (0, 0.3), (0.35, 0.95))
    paint(image, track, (width - np.abs(beyond - width) + 0.1 * grain) / pixel / 2)
    for _ in range(rng.integers(0, 5)):
        half = rng.uniform(0.6, 4, 2)
        middle = half[0] + rng.uniform(0, max(beyond.max(), 1)), rng.uniform(sideways.min(), sideways.max())
        for shift, roof in ((0.5, np.float32(0.08)), (0, colour(rng, (-130, 40), (0, 0.6), (0.3, 1)))):
            inside = np.minimum(
                half[0] - np.abs(beyond - middle[0] - shift), half[1] - np.abs(sideways - middle[1] - shift)
            )
            paint(image, np.asarray(roof), inside / pixel)


def _soil(rng: np.random.Generator) -> np.ndarray:
    return colour(rng, (12, 48), (0.08, 0.75), (0.3, 0.9))


def _grass(rng: np.random.Generator) -> np.ndarray:
    return colour(rng, (42, 125), (0.25, 0.9), (0.2, 0.8))
