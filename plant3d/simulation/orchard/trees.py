"""Orchard trees, leaf by leaf, so that their leaf area is exact. Lengths are in metres."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import ConvexHull

from plant3d.simulation.textures import colour

BARK = np.array([0.33, 0.27, 0.2], np.float32)
FOLIAGE = (  # ranges of hue, saturation and value
    ((62, 135), (0.4, 0.85), (0.2, 0.6)),  # glossy green
    ((52, 135), (0.12, 0.5), (0.35, 0.72)),  # grey-green
    ((35, 110), (0.08, 0.5), (0.55, 0.98)),  # silvery, yellowing or in flower
)


@dataclass(frozen=True)
class Variety:
    """What the trees of one kind have in common.

    Attributes:
        radius: Of a typical crown.
        depth: A crown's height as a share of its width.
        clearance: The height of a crown's underside as a share of its radius.
        boxiness: The power of a crown's profile: 2 is an ellipsoid, less a cone, more a drum.
        lobes: How far the outline strays from that profile.
        hollowness: From 0, with leaves throughout, to 1, with leaves in a shell.
        boughs: Clumps of leafy shoots; `bough_spread` and `shoot_length` are shares of the radius.
        leaf_length: Of a blade, which is a rhombus `leaf_shape` times as wide.
        levelness: 0 if leaves point every way, and more the flatter they lie.
        tone: (3,) the leaves' colour; `mottling` is its spread.
    """

    radius: float
    depth: float
    clearance: float
    boxiness: float
    lobes: float
    hollowness: float
    boughs: int
    bough_spread: float
    shoot_length: float
    leaf_length: float
    leaf_shape: float
    levelness: float
    tone: np.ndarray
    mottling: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        return cls(
            radius=rng.uniform(0.9, 1.7),
            depth=rng.uniform(0.6, 1.15),
            clearance=rng.uniform(0.2, 0.6),
            boxiness=rng.uniform(1.5, 3),
            lobes=rng.uniform(0.03, 0.16),
            hollowness=rng.uniform(0, 0.8),
            boughs=int(np.exp(rng.uniform(np.log(14), np.log(120)))),
            bough_spread=rng.uniform(0.06, 0.15),
            shoot_length=rng.uniform(0.1, 0.35),
            leaf_length=rng.uniform(0.08, 0.15),
            leaf_shape=rng.uniform(0.5, 0.8),
            levelness=rng.uniform(0, 1.5),
            tone=colour(rng, *FOLIAGE[rng.integers(len(FOLIAGE))]),
            mottling=rng.uniform(0.08, 0.3),
        )


class Tree(NamedTuple):
    """Triangles (T, 3, 3) about the foot of the trunk, their colours (T, 3), and how many, first, are leaves."""

    triangles: np.ndarray
    colours: np.ndarray
    leaf_triangles: int
    leaf_area_m2: float

    def with_wood(self, share: float) -> Self:
        """The tree with only this share of its trunk and branches."""
        wood = len(self.triangles) - self.leaf_triangles
        kept = np.append(np.ones(self.leaf_triangles, bool), np.arange(wood) * 0.618034 % 1 < share)
        return self._replace(triangles=self.triangles[kept], colours=self.colours[kept])

    def traits(self) -> dict[str, float]:
        """LAI is one-sided leaf area over the convex hull of the crown, seen from above."""
        corners = self.triangles[: self.leaf_triangles].reshape(-1, 3)
        area = ConvexHull(corners[:, :2]).volume
        return {
            "height_m": float(corners[:, 2].max()),
            "crown_area_m2": area,
            "lai": self.leaf_area_m2 / area,
        }


def grow_tree(variety: Variety, rng: np.random.Generator, size: float = 1.0, lai: float = 2.0) -> Tree:
    """A tree `size` times as large as is typical, with roughly that leaf area index."""
    radius = variety.radius * size
    half_depth = radius * variety.depth * rng.lognormal(0, 0.08)
    blade = variety.leaf_length**2 * variety.leaf_shape / 2
    count = max(30, round(lai * np.pi * radius**2 / blade))

    outward = _unit(rng.normal(size=(variety.boughs, 3)))
    profile = (np.hypot(*outward.T[:2]) ** variety.boxiness + np.abs(outward[:, 2]) ** variety.boxiness) ** (
        -1 / variety.boxiness
    )
    bulges = (
        np.sin(outward @ rng.normal(0, 2, (3, 4)) + rng.uniform(0, 7, 4)).sum(axis=1) * variety.lobes / 1.4
    )
    inner = variety.hollowness**3
    reach = profile * (1 + bulges) * rng.uniform(inner, 1, variety.boughs) ** (1 / 3)
    boughs = outward * (reach * (0.92 - variety.bough_spread - variety.shoot_length / 3))[:, None]

    bough = rng.choice(variety.boughs, count // 12 + 1, p=rng.dirichlet(np.full(variety.boughs, 5.0)))
    starts = boughs[bough] + rng.normal(0, variety.bough_spread, (len(bough), 3)).clip(-0.25, 0.25)
    headings = _unit(outward[bough] + rng.normal([0, 0, 0.3], 0.7, (len(bough), 3))) * variety.shoot_length
    shoot = rng.integers(len(bough), size=count)
    places = starts[shoot] + headings[shoot] * rng.uniform(-0.4, 0.6, (count, 1))
    stretch = np.array([radius, radius, half_depth])
    lift = np.array([0, 0, radius * variety.clearance - places[:, 2].min() * half_depth])
    places = places * stretch + lift + rng.uniform(-0.4, 0.4, (count, 3)) * variety.leaf_length

    leaves = _leaves(places, variety, rng)
    fork = np.array([0, 0, radius * variety.clearance])
    wood = np.concatenate(
        [
            _sticks(np.zeros(3), fork[None], 0.06 * radius),
            _sticks(fork, boughs * stretch + lift, 0.012 * radius),
        ]
    )
    shade = rng.normal(0, 1, count) + 0.5 * rng.normal(size=variety.boughs)[bough[shoot]]
    tones = variety.tone * rng.lognormal(0, 0.04, 3) * np.exp(variety.mottling * shade)[:, None]
    colours = np.concatenate([tones.repeat(2, axis=0), np.tile(BARK, (len(wood), 1))])
    triangles = np.concatenate([leaves, wood], dtype=np.float32)
    return Tree(triangles, colours.astype(np.float32), len(leaves), count * blade)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _leaves(places: np.ndarray, variety: Variety, rng: np.random.Generator) -> np.ndarray:
    normal = _unit(rng.normal([0, 0, variety.levelness], 1, places.shape))
    along = _unit(np.cross(normal, rng.normal(size=places.shape))) * variety.leaf_length / 2
    across = np.cross(normal, along) * variety.leaf_shape
    offsets = np.stack([-along, along, across, -along, along, -across], axis=1)
    return (places[:, None] + offsets).reshape(-1, 3, 3)


def _sticks(start: np.ndarray, ends: np.ndarray, radius: float) -> np.ndarray:
    """Crossed strips, which look round enough from the air."""
    strips = []
    for axis in np.eye(3)[:2]:
        side = _unit(np.cross(ends - start, axis)) * radius
        corners = [
            start - side,
            start + side,
            ends + 0.6 * side,
            start - side,
            ends + 0.6 * side,
            ends - 0.6 * side,
        ]
        strips.append(np.stack(corners, axis=1).reshape(-1, 3, 3))
    return np.concatenate(strips)
