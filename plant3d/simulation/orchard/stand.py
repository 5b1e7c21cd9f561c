"""A stand of trees on its ground, as a drone photographs it. Lengths are in metres, and z is up."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from plant3d.simulation.camera import NOTHING, direction, normals, rasterise, unshaded
from plant3d.simulation.orchard.trees import Tree


@dataclass(frozen=True)
class Relief:
    """Ground that slopes and undulates: `slope` (2,), and `waves` (W, 4) of wave numbers, phase and height."""

    slope: np.ndarray
    waves: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator, steepness: float = 0.08) -> Self:
        numbers = rng.normal(0, 1, (6, 2)) * np.geomspace(0.08, 1.2, 6)[:, None]
        heights = rng.uniform(0, 0.4, 6) * steepness / np.hypot(*numbers.T).clip(min=0.05)
        return cls(rng.normal(0, steepness, 2), np.column_stack([numbers, rng.uniform(0, 7, 6), heights]))

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        height = float(self.slope[0]) * x + float(self.slope[1]) * y
        for kx, ky, phase, amplitude in self.waves.tolist():
            height = height + amplitude * np.sin(kx * x + ky * y + phase)
        return height


@dataclass(frozen=True)
class Daylight:
    """The direction (3,) of the sun, the colour (3,) of the sky's share of the light, and the gloss of leaves."""

    sun: np.ndarray
    sky: np.ndarray
    gloss: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        share = rng.uniform(0.7, 0.95) if rng.random() < 0.25 else rng.uniform(0.12, 0.55)
        sky = share * (1 + rng.uniform(0, 0.35) * (1 - share) * np.array([-1, 0, 1.3]))
        return cls(
            direction(rng.uniform(0, 7), rng.uniform(0.1, 1.25)),
            np.array(sky, np.float32),
            rng.uniform(0, 0.3),
        )

    def on(
        self, colours: np.ndarray, lit: np.ndarray, facing: np.ndarray, openness: np.ndarray
    ) -> np.ndarray:
        """(..., 3) colours as seen, given how much of the sun and the sky reach them, and their cosine to the sun."""
        direct = (lit * (0.3 + 0.9 * facing))[..., None] * (1 - self.sky)
        return (
            colours * (direct + openness[..., None] * self.sky) + self.gloss * direct * facing[..., None] ** 8
        )


@dataclass(frozen=True)
class Orchard:
    """All trees' triangles (T, 3, 3), colours (T, 3) and tree numbers (T,), on the ground."""

    triangles: np.ndarray
    colours: np.ndarray
    owner: np.ndarray
    relief: Relief
    light: Daylight

    @classmethod
    def of(cls, trees: list[Tree], places: np.ndarray, relief: Relief, light: Daylight) -> Self:
        """The trees, with their feet at (N, 2) places."""
        feet = np.column_stack([places, relief.at(*places.T)]).astype(np.float32)
        return cls(
            np.concatenate([tree.triangles + foot for tree, foot in zip(trees, feet, strict=True)]),
            np.concatenate([tree.colours for tree in trees]),
            np.repeat(np.arange(len(trees)), [len(tree.triangles) for tree in trees]),
            relief,
            light,
        )

    def photograph(self, floor: np.ndarray, pixel: float) -> tuple[np.ndarray, np.ndarray]:
        """The (rows, columns, 3) view from above, and the tree in each pixel, or -1.

        The image covers `floor`, the ground's colours. Its first pixel's corner is the origin, and rows go up y.
        """
        x, y = pixel_places(floor.shape, pixel)
        depth, seen = rasterise(self.triangles * np.array([1 / pixel, 1 / pixel, -1], np.float32), *x.shape)
        ground, tree = self.relief.at(x, y), seen != NOTHING
        z = np.where(tree, -depth, ground)
        places = np.stack([x, y, z], axis=-1).reshape(-1, 3)
        lit = unshaded(places, self.triangles, self.light.sun, pixel).reshape(x.shape).astype(np.float32)
        lit = np.where(tree, lit, ndimage.gaussian_filter(lit, max(0.6, 0.03 / pixel)))
        # What lies below its surroundings sees less of the sky.
        sunk = ndimage.uniform_filter(z - ground, max(3, round(0.9 / pixel))) - (z - ground)
        facing = np.full(x.shape, 0.78, np.float32)
        facing[tree] = np.abs(normals(self.triangles[seen[tree]]) @ self.light.sun)
        colours = np.where(tree[..., None], self.colours[seen], floor)
        image = self.light.on(colours, lit, facing, np.exp(-0.7 * sunk.clip(min=-0.3)))
        return image, np.where(tree, self.owner[seen], NOTHING)


def pixel_places(shape: tuple[int, ...], pixel: float) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns) x and y of the pixels' centres."""
    y, x = (np.indices(shape[:2], np.float32) + 0.5) * np.float32(pixel)
    return x, y
