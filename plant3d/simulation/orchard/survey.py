"""A drone survey of an orchard whose every leaf is known: a coloured cloud and an orthophoto."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from plant3d.geometry.meshes import sample_triangles
from plant3d.geometry.sampling import voxel_downsample
from plant3d.simulation.camera import NOTHING, direction, normals, unshaded
from plant3d.simulation.orchard.floor import orchard_floor
from plant3d.simulation.orchard.stand import Daylight, Orchard, Relief, pixel_places
from plant3d.simulation.orchard.trees import Tree, Variety, grow_tree
from plant3d.simulation.textures import as_bytes

SIGHT_PIXEL_M = 0.035


@dataclass(frozen=True)
class Flight:
    """How photos become points.

    Attributes:
        views: (V, 3) directions of the cameras.
        density: Points on a square metre of surface that every camera sees.
        pickiness: The power of the share of cameras that see a spot, which is its chance of becoming a point.
        fewest_views: The cameras that must see a spot for it to become a point at all.
        noise_m: The points' error along each axis.
        thinning_m: The side of the voxels in which only one point is kept.
    """

    views: np.ndarray
    density: float
    pickiness: float
    fewest_views: int
    noise_m: float
    thinning_m: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        count, turn = rng.integers(4, 7), rng.uniform(0, 7)
        oblique = [direction(turn + 2 * np.pi * i / count, rng.uniform(0.45, 0.9)) for i in range(count)]
        return cls(
            views=np.array([[0, 0, 1], *oblique]),
            density=np.exp(rng.uniform(np.log(250), np.log(2500))),
            pickiness=rng.uniform(0, 1) ** 2,
            fewest_views=int(rng.integers(1, 3)),
            noise_m=rng.uniform(0.005, 0.03),
            thinning_m=0.001 if rng.random() < 0.3 else rng.uniform(0.02, 0.07),
        )


class Survey(NamedTuple):
    """In metres from the south-west corner.

    Attributes:
        xyz: (N, 3) points, with their `colours` (N, 3) as bytes and their `owner` (N,), a row of `trees` or -1.
        ortho: (rows, columns, 3) bytes with north up and pixels of `pixel_m`.
        trees: Each tree's `x`, `y`, `height_m`, `crown_area_m2` and `lai`.
        density: Points on a square metre of open ground.
    """

    xyz: np.ndarray
    colours: np.ndarray
    owner: np.ndarray
    ortho: np.ndarray
    pixel_m: float
    trees: pd.DataFrame
    density: float


@dataclass(frozen=True)
class Planting:
    """What the trees of one orchard have in common.

    Attributes:
        mixture: The share of the second of the two `varieties`.
        unevenness: How far a tree's size strays from the usual, as a share.
        by_leaf_size: At 0.5, sparse trees have smaller leaves and not fewer.
        wood: The share of the branches that a reconstruction keeps; thin ones are mostly lost.
    """

    varieties: tuple[Variety, Variety]
    mixture: float
    usual_lai: float
    unevenness: float
    by_leaf_size: float
    wood: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        first = _variety(rng)
        return cls(
            (first, replace(_variety(rng), radius=first.radius * rng.uniform(0.85, 1.15), tone=first.tone)),
            mixture=float(rng.choice([0, 0.5])),
            usual_lai=rng.uniform(1.3, 3.2),
            unevenness=rng.uniform(0.15, 0.4),
            by_leaf_size=rng.uniform(0, 0.5),
            wood=0.4 * rng.uniform(0, 1) ** 2,
        )

    def grow(self, rng: np.random.Generator) -> Tree:
        variety, vigour = self.varieties[int(rng.random() < self.mixture)], rng.uniform(0.35, 1.6)
        variety = replace(variety, leaf_length=variety.leaf_length * vigour**self.by_leaf_size)
        size = 1 + self.unevenness * rng.uniform(-1, 1)
        return grow_tree(variety, rng, size, self.usual_lai * vigour).with_wood(self.wood)


def survey_orchard(
    rng: np.random.Generator,
    trees: int,
    spacing: float | None = None,
    pixel_m: float = 0.04,
    flight: Flight | None = None,
    planting: Planting | None = None,
    light: Daylight | None = None,
    floor_seed: int | None = None,
) -> Survey:
    """Rows of one or two varieties. `spacing` is that within a row, in crown widths: under 1, crowns touch."""
    planting = planting or Planting.random(rng)
    grown, radius = [planting.grow(rng) for _ in range(trees)], planting.varieties[0].radius
    gap = 2 * radius * (spacing or rng.uniform(1.05, 1.6))
    gaps, a_row = np.array([gap, max(1.2 * gap, 3 * radius)]), int(np.ceil(np.sqrt(trees * 1.1)))
    cells = np.column_stack(np.divmod(np.arange(trees), a_row)[::-1])
    places = (cells + 1) * gaps + rng.normal(0, 0.1, (trees, 2))
    orchard = Orchard.of(grown, places, Relief.random(rng), light or Daylight.random(rng))

    columns, rows = np.ceil((cells.max(axis=0) + 2) * gaps / pixel_m).astype(int)
    floor_rng = rng if floor_seed is None else np.random.default_rng(floor_seed)
    floor = orchard_floor(floor_rng, *pixel_places((rows, columns), pixel_m), gaps[1], pixel_m)
    flight = flight or Flight.random(rng)
    truth = pd.DataFrame(places, columns=["x", "y"]).join(pd.DataFrame([tree.traits() for tree in grown]))
    ortho = as_bytes(orchard.photograph(floor, pixel_m)[0])[::-1]
    return Survey(*_reconstruct(orchard, floor, pixel_m, flight, rng), ortho, pixel_m, truth, flight.density)


def _variety(rng: np.random.Generator) -> Variety:
    """More often than not a full, even crown, as citrus has."""
    variety = Variety.random(rng)
    if rng.random() < 0.6:
        return replace(variety, hollowness=rng.uniform(0, 0.3), boughs=int(rng.integers(80, 300)))
    return variety


def _reconstruct(
    orchard: Orchard, floor: np.ndarray, pixel: float, flight: Flight, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    on_trees, triangle = sample_triangles(orchard.triangles, lambda area: round(area * flight.density), rng)
    size = np.array(floor.shape[1::-1]) * pixel
    xy = rng.uniform(0, size, (round(size.prod() * flight.density), 2))
    soil = floor[tuple((xy / pixel).astype(int).T[::-1])]
    grass = (soil[:, 1] > soil[:, 0]) * rng.uniform(0, rng.uniform(0, 0.2), len(xy))
    xyz = np.concatenate(
        [on_trees, np.column_stack([xy, orchard.relief.at(*xy.T) + grass])], dtype=np.float32
    )

    seen = np.mean([unshaded(xyz, orchard.triangles, view, SIGHT_PIXEL_M) for view in flight.views], axis=0)
    lit = unshaded(xyz, orchard.triangles, orchard.light.sun, SIGHT_PIXEL_M)
    facing = np.append(
        np.abs(normals(orchard.triangles[triangle]) @ orchard.light.sun), np.full(len(xy), 0.78)
    )
    colours = orchard.light.on(
        np.concatenate([orchard.colours[triangle], soil]), lit, facing, 0.45 + 0.55 * seen
    )
    owner = np.append(orchard.owner[triangle], np.full(len(xy), NOTHING))

    xyz += rng.normal(0, flight.noise_m, xyz.shape)
    kept = np.flatnonzero(
        rng.random(len(xyz))
        < seen**flight.pickiness * (seen > (flight.fewest_views - 0.5) / len(flight.views))
    )
    kept = kept[voxel_downsample(xyz[kept], flight.thinning_m)]
    return xyz[kept].astype(np.float64), as_bytes(colours[kept]), owner[kept]
