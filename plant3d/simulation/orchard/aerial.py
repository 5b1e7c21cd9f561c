"""Aerial photos of every kind of orchard, with a box around each crown."""

from dataclasses import replace

import numpy as np
from PIL import Image

from plant3d.geometry.boxes import box_areas
from plant3d.simulation.occlusion import turned
from plant3d.simulation.orchard.floor import add_surroundings, orchard_floor
from plant3d.simulation.orchard.stand import Daylight, Orchard, Relief, pixel_places
from plant3d.simulation.orchard.trees import Tree, Variety, grow_tree
from plant3d.simulation.textures import as_bytes

SIDE, FINER = 384, 1.5  # drawn finer than it is kept, so that leaves blend as in a camera
CROWN_PIXELS = (17, 150)
PROTOTYPES = 7
LEAST_IN_VIEW = 0.25


def aerial_photo(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB image (384, 384, 3), and its crowns' boxes (N, 4) as xmin, ymin, xmax, ymax in pixels."""
    variety, side = Variety.random(rng), round(SIDE * FINER)
    pixel = 2 * variety.radius / np.exp(rng.uniform(*np.log(CROWN_PIXELS))) / FINER
    variety = replace(variety, leaf_length=max(variety.leaf_length, 3 * pixel))
    extent, width = side * pixel, 2 * variety.radius
    gap = width * rng.choice([rng.uniform(0.85, 1.3), rng.uniform(1.2, 2.0), rng.uniform(1.5, 3.0)])
    row_gap = max(gap * rng.uniform(1, 1.4), 1.15 * width)
    turn = rng.uniform(0, np.pi) if rng.random() < 0.7 else rng.choice([0, np.pi / 2]) + rng.normal(0, 0.02)
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]], np.float32)

    x, y = pixel_places((side, side), pixel)
    along, across = (a * (x - extent / 2) + b * (y - extent / 2) for a, b in axes.tolist())
    floor = orchard_floor(rng, along, across, row_gap, pixel)
    grid = _planting(rng, extent, gap, row_gap)
    if rng.random() < 0.3:
        edge = rng.uniform(-0.1, 0.4) * extent
        add_surroundings(floor, rng, across - edge, along, pixel)
        grid = grid[grid[:, 1] < edge - 0.3 * width]
    places = grid @ axes + extent / 2
    places = places[(np.abs(places - extent / 2) < extent / 2 + width).all(axis=1)]
    if not len(places):
        return aerial_photo(rng)

    orchard = Orchard.of(
        _trees(variety, len(places), rng), places, Relief.random(rng, 0), Daylight.random(rng)
    )
    if rng.random() < 0.3:  # away from the middle of a photo, trees lean
        orchard.triangles[..., :2] += orchard.triangles[..., 2:] * np.array(rng.normal(0, 0.3, 2), np.float32)
    image = as_bytes(orchard.photograph(floor, pixel)[0])
    shrunk = Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    return np.asarray(shrunk), _boxes(orchard, pixel * FINER)


def _planting(rng: np.random.Generator, extent: float, gap: float, row_gap: float) -> np.ndarray:
    """(N, 2) places along and across the rows, with gaps and strays."""
    count = int(0.75 * extent / gap) + 2
    step, row = np.mgrid[-count : count + 1, -count : count + 1].reshape(2, -1)
    stagger = rng.choice([0, 0.5, rng.random()])
    places = np.column_stack([(step + rng.random() + row * stagger % 1) * gap, row * row_gap])
    places += rng.normal(0, gap * rng.choice([0.02, 0.05, 0.1, 0.16]), places.shape)
    return places[rng.random(len(places)) > rng.choice([0, 0.03, 0.1, 0.4], p=[0.3, 0.35, 0.25, 0.1])]


def _trees(variety: Variety, count: int, rng: np.random.Generator) -> list[Tree]:
    """A few trees, turned, stretched and tinted into many."""
    lai, unevenness = rng.uniform(1.2, 5), rng.uniform(0.04, 0.2)
    prototypes = [
        grow_tree(variety, rng, lai=lai * rng.lognormal(0, 0.2)).with_wood(0.4)
        for _ in range(min(count, PROTOTYPES))
    ]
    trees = []
    for number in range(count):
        tree, turn = prototypes[number % PROTOTYPES], rng.uniform(0, 7)
        size = rng.uniform(0.4, 0.7) if rng.random() < 0.05 else min(rng.lognormal(0, unevenness), 1.3)
        spin = turned(np.eye(3), turn)
        change = np.array(size * rng.lognormal(0, 0.06, (3, 1)) * spin, np.float32)
        triangles = (tree.triangles.reshape(-1, 3) @ change).reshape(-1, 3, 3)
        tint = np.array(rng.lognormal(0, 0.1) * rng.lognormal(0, 0.03, 3), np.float32)
        trees.append(tree._replace(triangles=triangles, colours=tree.colours * tint))
    return trees


def _boxes(orchard: Orchard, pixel: float) -> np.ndarray:
    """Around all but the outermost leaves, as people draw them."""
    middles = orchard.triangles[:, :2, :2].mean(axis=1) / pixel
    firsts = np.flatnonzero(np.diff(orchard.owner, prepend=-1))
    whole = np.array(
        [np.quantile(tree, [0.005, 0.995], axis=0).ravel() for tree in np.split(middles, firsts[1:])]
    )
    boxes = whole.clip(0, SIDE)
    return boxes[box_areas(boxes) >= LEAST_IN_VIEW * box_areas(whole)]
