"""Aerial photos of every kind of orchard, with a box around each crown."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from plant3d.geometry.boxes import box_areas
from plant3d.io.images import BLANK
from plant3d.simulation.occlusion import turned
from plant3d.simulation.orchard.floor import add_surroundings, add_sward, orchard_floor
from plant3d.simulation.orchard.stand import Daylight, Orchard, Relief, pixel_places
from plant3d.simulation.orchard.trees import Tree, Variety, grow_tree
from plant3d.simulation.textures import as_bytes, colour

SIDE, FINER = 384, 1.5  # drawn finer than it is kept, so that leaves blend as in a camera
CROWN_PIXELS = (20, 95)
PROTOTYPES = 5
BOX_MARGIN = 0.05  # of a crown's width, on each side
LEAST_IN_VIEW = 0.25


def aerial_photo(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB image (384, 384, 3), and its crowns' boxes (N, 4) as xmin, ymin, xmax, ymax in pixels."""
    variety, side = _variety(rng), round(SIDE * FINER)
    pixel = 2 * variety.radius / np.exp(rng.uniform(*np.log(CROWN_PIXELS))) / FINER
    variety = replace(variety, leaf_length=max(variety.leaf_length * rng.uniform(1, 1.4), 3 * pixel))
    extent, width = side * pixel, 2 * variety.radius
    gap = width * rng.choice(
        [rng.uniform(0.85, 1.3), rng.uniform(1.2, 2.0), rng.uniform(1.5, 3.0), rng.uniform(1, 5)]
    )
    row_gap = max(gap * rng.uniform(1, 1.4), 1.15 * width)
    turn = rng.uniform(0, np.pi) if rng.random() < 0.7 else rng.choice([0, np.pi / 2]) + rng.normal(0, 0.02)
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]], np.float32)

    x, y = pixel_places((side, side), pixel)
    along, across = (a * (x - extent / 2) + b * (y - extent / 2) for a, b in axes.tolist())
    floor = orchard_floor(rng, along, across, row_gap, pixel)
    if rng.random() < 0.25:
        add_sward(floor, rng, pixel)
    grid = _planting(rng, extent, gap, row_gap)
    if rng.random() < 0.3:
        edge = rng.uniform(-0.15, 0.4) * extent
        add_surroundings(floor, rng, across - edge, along, pixel)
        grid = grid[grid[:, 1] < edge - 0.3 * width]
    places = grid @ axes + extent / 2
    places = places[(np.abs(places - extent / 2) < extent / 2 + width).all(axis=1)]
    parcel = _parcel(rng, extent)
    places = places[parcel(*places.T) > -0.1 * width]
    if not len(places):
        return aerial_photo(rng)

    orchard = Orchard.of(
        _trees(variety, len(places), rng), places, Relief.random(rng, 0), Daylight.random(rng)
    )
    if rng.random() < 0.3:  # away from the middle of a photo, trees lean
        orchard.triangles[..., :2] += orchard.triangles[..., 2:] * np.array(rng.normal(0, 0.4, 2), np.float32)
    image = as_bytes(orchard.photograph(floor, pixel)[0])
    image[parcel(x, y) < 0] = rng.choice([0, BLANK, 255])
    shrunk = Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    return np.asarray(shrunk), _boxes(orchard, pixel * FINER)


def _variety(rng: np.random.Generator) -> Variety:
    """An ordinary one; or one that is star-shaped, as open vases are; and at times nearly black."""
    variety = Variety.random(rng)
    if rng.random() < 0.3:
        variety = replace(
            variety,
            boughs=int(rng.integers(5, 16)),
            depth=rng.uniform(0.35, 0.8),
            hollowness=0.8,
            bough_spread=rng.uniform(0.1, 0.18),
            shoot_length=rng.uniform(0.2, 0.5),
        )
    if rng.random() < 0.3:
        variety = replace(variety, tone=colour(rng, (50, 190), (0.05, 0.6), (0.1, 0.33)))
    return replace(variety, mottling=variety.mottling * rng.uniform(0.5, 1.6))


def _parcel(rng: np.random.Generator, extent: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """How far a place lies inside the strip to which an orthophoto is at times clipped."""
    half = extent * (rng.uniform(0.12, 0.45) if rng.random() < 0.15 else 9)
    turn = rng.uniform(0, np.pi)
    return lambda x, y: half - np.abs((x - extent / 2) * np.cos(turn) + (y - extent / 2) * np.sin(turn))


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
    lai, unevenness = rng.uniform(1.6, 5), rng.uniform(0.04, 0.25)
    saplings = rng.choice([0.03, 0.25], p=[0.8, 0.2])
    prototypes = [
        grow_tree(variety, rng, lai=lai * rng.lognormal(0, 0.2)).with_wood(0.4)
        for _ in range(min(count, PROTOTYPES))
    ]
    trees = []
    for number in range(count):
        tree, turn = prototypes[number % PROTOTYPES], rng.uniform(0, 7)
        size = rng.uniform(0.35, 0.7) if rng.random() < saplings else min(rng.lognormal(0, unevenness), 1.3)
        spin = turned(np.eye(3), turn)
        change = np.array(size * rng.lognormal(0, 0.06, (3, 1)) * spin, np.float32)
        triangles = (tree.triangles.reshape(-1, 3) @ change).reshape(-1, 3, 3)
        tint = np.array(rng.lognormal(0, 0.1) * rng.lognormal(0, 0.03, 3), np.float32)
        trees.append(tree._replace(triangles=triangles, colours=tree.colours * tint))
    return trees


def _boxes(orchard: Orchard, pixel: float) -> np.ndarray:
    """Around all but the outermost leaves, with a margin, as people draw them."""
    middles = orchard.triangles[:, :2, :2].mean(axis=1) / pixel
    firsts = np.flatnonzero(np.diff(orchard.owner, prepend=-1))
    whole = np.array(
        [np.quantile(tree, [0.005, 0.995], axis=0).ravel() for tree in np.split(middles, firsts[1:])]
    )
    whole += BOX_MARGIN * np.hstack([whole[:, :2] - whole[:, 2:], whole[:, 2:] - whole[:, :2]])
    boxes = whole.clip(0, SIDE)
    return boxes[box_areas(boxes) >= LEAST_IN_VIEW * box_areas(whole)]
