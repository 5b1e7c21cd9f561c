"""What stands about a potted plant in real photos: stakes, cages, labels, carriers, and the cabin behind."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from plant3d.simulation.surfaces import Part, Surface, tube
from plant3d.simulation.textures import colour

Painted = tuple[Surface, np.ndarray]


def equipment(rng: np.random.Generator, pot_radius: float, height: float) -> list[Painted]:
    """Things in and under a pot at the origin, each with its (3,) colour, for a plant of this height in metres."""
    things: list[Painted] = []

    def rod(axis: np.ndarray, radius: float, tone: np.ndarray, sides: int = 8) -> None:
        things.append((Surface(tube(axis, np.full(len(axis), radius), sides=sides), Part.EQUIPMENT), tone))

    for _ in range(rng.choice([0, 1, 2], p=[0.5, 0.4, 0.1])):
        foot = np.append(rng.uniform(-0.6, 0.6, 2) * pot_radius, 0)
        top = np.append(rng.normal(0, 0.05, 2), 1) * height * rng.uniform(0.5, 2.5)
        rod(np.linspace(foot, foot + top, 6), height * rng.uniform(0.003, 0.012), _paint(rng))
    if rng.random() < 0.15:
        tone, tall, wire = _paint(rng), height * rng.uniform(0.4, 1.1), height * rng.uniform(0.002, 0.005)
        ring = 1.2 * pot_radius * np.exp(1j * (np.linspace(0, 2 * np.pi, 25) + rng.random()))
        for level in np.linspace(tall, 0, rng.integers(2, 5), endpoint=False):
            rod(np.column_stack([ring.real, ring.imag, level + 1e-3 * ring.real]), wire, tone)
        for place in ring[:-1:6]:
            rod(np.linspace([place.real, place.imag, 0], [place.real, place.imag, tall], 3), wire, tone)
    if rng.random() < 0.35:
        foot, tall = np.append(rng.uniform(-0.8, 0.8, 2) * pot_radius, 0), rng.uniform(0.6, 2.5) * pot_radius
        top = foot + tall * np.array([rng.normal(0, 0.2), 0, 1])
        rod(np.linspace(foot, top, 3), rng.uniform(0.04, 0.15) * pot_radius, _paint(rng), sides=4)
    for shelf in range(rng.integers(0, 3)):
        depths = pot_radius * (-1.2 - shelf * rng.uniform(0.5, 2) - np.array([rng.uniform(0.2, 3), 0]))
        rod(
            np.outer(depths, [0, 0, 1]),
            pot_radius * rng.uniform(0.9, 2),
            _paint(rng),
            int(rng.choice([4, 20])),
        )
    return things


def cabin(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The (rows, columns, 3) wall, from 0 to 1, with a frame, rails, marks and cables, and at times a floor."""
    canvas = Image.fromarray((255 * image.clip(0, 1)).astype(np.uint8))
    draw, size = ImageDraw.Draw(canvas), np.array(canvas.size)

    def line(points: object, width: float, tone: np.ndarray) -> None:
        places = (np.reshape(np.array(points), (-1, 2)) * size).ravel().tolist()
        draw.line(
            places, tuple((255 * tone.clip(0, 1)).astype(int).tolist()), max(1, round(width * size.max()))
        )

    if rng.random() < 0.6:
        line([0, level := rng.uniform(0.9, 1.2), 1, level], 0.5, _paint(rng) * rng.uniform(0.3, 1))
    for _ in range(rng.integers(0, 5)):
        tone, width = _paint(rng), np.exp(rng.uniform(np.log(0.003), np.log(0.07)))
        left, top, bottom = rng.uniform(0, 0.32), rng.uniform(-0.2, 0.15), rng.uniform(0.7, 1.3)
        line([left, top, left, bottom, 1 - left, bottom, 1 - left, top, left, top], width, tone)
        for side in (0, 1) if rng.random() < 0.5 else ():
            line([abs(side - left), bottom, side, bottom + left * rng.uniform(0.5, 2)], width, tone)
    tone = _paint(rng)
    for x, y in rng.random((rng.choice([0, 8]), 2)):
        line([x, y, *np.add((x, y), rng.permutation([0, rng.uniform(0.02, 0.1)]))], 0.012, tone)
    for _ in range(rng.choice([0, 0, 2])):
        sag = np.linspace(-1, 1, 20)
        cable = rng.random(2) + np.column_stack(
            [sag * rng.uniform(0.1, 0.5), sag**2 * rng.uniform(-0.5, 0.1)]
        )
        line(cable, rng.uniform(0.002, 0.008), colour(rng, (190, 400), (0, 0.7), (0.05, 0.8)))
    return np.asarray(canvas.filter(ImageFilter.BoxBlur(rng.uniform(0, 2))), np.float32) / 255


def _paint(rng: np.random.Generator) -> np.ndarray:
    """Metal, plastic of any colour but leaf green, or cane."""
    ranges = (
        ((0, 360), (0, 0.1), (0.03, 1)),
        ((175, 415), (0.4, 1), (0.4, 1)),
        ((30, 50), (0.2, 0.55), (0.5, 0.9)),
    )
    return colour(rng, *ranges[rng.choice(3, p=[0.45, 0.4, 0.15])])
