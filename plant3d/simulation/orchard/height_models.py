"""Canopy height models of every kind of stand, with each cell's tree. Lengths are in metres.

A crown is a few dozen ellipsoids, so that a stand takes milliseconds and training never sees one twice.
"""

from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from plant3d.simulation.textures import noise

NO_TREE = -1


class Habit(NamedTuple):
    """How the trees of a stand grow, and how they were planted.

    Attributes:
        drop: How far below its top a crown's rim lies, in radii. Below 0, the middle is lower: an open vase.
        profile: The power of that drop: 1 is a cone, and 3 a flat dome.
        limbs: The boughs crowd about this many directions; 0 for none.
        bough: A bough's radius, as a share of the crown's.
        gaps: Within and between rows, in crown widths.
        disorder: How far trees stray from their places, as a share of the gap.
        unevenness: The spread of their sizes, and `rise` that of their heights besides.
    """

    radius: float
    height: float
    drop: float
    profile: float
    limbs: int
    bough: float
    gaps: tuple[float, float]
    disorder: float
    unevenness: float
    rise: float


def random_habit(rng: np.random.Generator) -> Habit:
    """Round or open-vase fruit trees, hedgerows, a closed plantation, or a wood."""
    u = rng.uniform
    kind = rng.choice(["round", "vase", "hedgerow", "plantation", "wood"], p=[0.29, 0.26, 0.08, 0.22, 0.15])
    gap = float(rng.choice([u(0.8, 1.15), u(1, 1.6), u(1.3, 3)], p=[0.45, 0.35, 0.2]))
    planted = partial(
        Habit,
        gaps=(gap, max(gap * u(1, 1.4), u(0.9, 1.3))),
        disorder=u(0.01, 0.1),
        unevenness=u(0.04, 0.22),
        rise=0.06,
    )
    if kind == "round":
        radius = np.exp(u(np.log(0.55), np.log(4.5)))
        return planted(
            radius=radius,
            height=0.3 + radius * u(1.2, 3),
            drop=u(0.4, 1.3),
            profile=u(1.3, 3),
            limbs=int(rng.choice([0, 0, 5, 8])),
            bough=u(0.13, 0.45) if rng.random() < 0.8 else u(0.7, 1.1),  # the second is clipped smooth
        )
    if kind == "vase":
        radius = u(1.5, 5.2)
        return planted(
            radius=radius,
            height=u(0.6, 1.5) + radius * u(0.3, 1.1),
            drop=u(-0.7, 0.2),
            profile=u(0.7, 2),
            limbs=int(rng.integers(3, 13)),
            bough=u(0.08, 0.26),
        )
    if kind == "hedgerow":
        radius = u(0.8, 2.5)
        return Habit(
            radius=radius,
            height=radius * u(1.6, 3),
            drop=u(0.6, 1.5),
            profile=u(1, 2.5),
            limbs=0,
            bough=u(0.2, 0.45),
            gaps=(u(0.55, 0.85), u(1.3, 2.4)),
            disorder=0.05,
            unevenness=0.1,
            rise=0.06,
        )
    if kind == "plantation":
        gaps = u(0.5, 0.95), u(0.65, 1.3)
        return Habit(
            radius=u(1.3, 2.5),
            height=u(6, 33),
            drop=u(0.6, 2.5),
            profile=u(1, 2),
            limbs=0,
            bough=u(0.25, 0.5),
            gaps=gaps,
            disorder=u(0.05, 0.2),
            unevenness=u(0.08, 0.2),
            rise=u(0.01, 0.06),
        )
    radius, gap = u(2, 5.5), u(0.7, 1.3)
    return Habit(
        radius=radius,
        height=radius * u(2.5, 7),
        drop=u(0.5, 3),
        profile=u(1, 2.5),
        limbs=0,
        bough=u(0.2, 0.45),
        gaps=(gap, gap),
        disorder=0.24,
        unevenness=u(0.15, 0.35),
        rise=0.08,
    )


def height_model(rng: np.random.Generator, side: int, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The highest return (side, side) in each cell, or NaN; and the number of the tree there, or `NO_TREE`."""
    shape, extent = (side, side), side * cell
    places = (np.arange(side)[:, None] + 1j * np.arange(side) + 0.5 + 0.5j) * cell
    surface = (
        rng.uniform(0, 0.12) * noise(rng, shape, rng.uniform(2, 40), 3, 0.8) + rng.uniform(0, 0.15)
    ).astype(float)
    owner, first = np.full(shape, NO_TREE), 0
    edge, turn = rng.uniform(-0.3, 0.3) * extent, np.exp(2j * np.pi * rng.random())
    habit = random_habit(rng)
    younger = habit._replace(
        radius=habit.radius * (age := rng.uniform(0.25, 0.7)),
        height=habit.height * age**0.5,
        gaps=(habit.gaps[0] / age, habit.gaps[1] / age),
    )
    second = [None, None, None, younger, random_habit(rng), "bare"][rng.integers(6)]
    for stand, sign in ((habit, 1), (second, -1)):
        if isinstance(stand, Habit):
            feet = _feet(stand, extent, rng)
            feet = feet[(second is None) | (sign * (feet.imag - edge) > 0.6 * stand.radius * stand.gaps[1])]
            boughs = _boughs(stand, feet * turn + (1 + 1j) * extent / 2, rng)
            _draw(boughs, first, cell, surface, owner)
            first += len(boughs)
    surface += (owner != NO_TREE) * max(rng.uniform(-0.1, 0.2), 0) * noise(rng, shape, rng.uniform(1, 4), 2)
    for _ in range(rng.choice([0, 0, 1, 3])):
        thing = _thing(places - complex(*rng.uniform(0, extent, 2)), rng)
        if (owner[thing > 0] != NO_TREE).mean() < 0.25 if thing.any() else False:
            owner[thing > surface], surface = NO_TREE, np.maximum(surface, thing)
    tops = _sensed(surface, owner != NO_TREE, habit.height > 9, rng)
    if rng.random() < 0.35:
        outside = (
            np.abs(places - (1 + 1j) * extent / 2) > rng.uniform(0.25, 0.5) * extent
            if rng.random() < 0.4
            else ((places - (1 + 1j) * extent / 2) * np.exp(2j * np.pi * rng.random())).real
            > rng.uniform(0, 0.4) * extent
        )
        tops[outside], owner[outside] = np.nan, NO_TREE
    return tops.astype(np.float32), owner


def _feet(habit: Habit, extent: float, rng: np.random.Generator) -> np.ndarray:
    """(N,) places along + i·across the rows, about the middle."""
    gap, row_gap = 2 * habit.radius * np.array(habit.gaps)
    steps, rows = (int(0.75 * extent / apart) + 2 for apart in (gap, row_gap))
    step, row = np.mgrid[-steps:steps, -rows:rows].reshape(2, -1)
    feet = (step + rng.random() + row * rng.choice([0, 0.5, rng.random()]) % 1) * gap + 1j * (
        row + rng.random()
    ) * row_gap
    feet += rng.normal(0, habit.disorder * gap, (len(feet), 2)) @ [1, 1j]
    missing = rng.choice([0, 0.05, 0.15, 0.6], p=[0.4, 0.35, 0.18, 0.07])
    return feet[(np.abs(feet) < 0.72 * extent + habit.radius) & (rng.random(len(feet)) > missing)]


def _boughs(habit: Habit, feet: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N, boughs, 5) each one's x, y and top, and its level and upright radii."""
    shape = (
        len(feet),
        int(np.clip(rng.uniform(1.3, 3) / habit.bough**2, 8, 200))
        if habit.bough < 0.7
        else rng.integers(1, 4),
    )
    size = rng.lognormal(0, habit.unevenness, (len(feet), 1))
    size *= np.where(
        rng.random(size.shape) < rng.choice([0, 0.05, 0.2]), rng.uniform(0.3, 0.7, size.shape), 1
    )
    radius, height = habit.radius * size, habit.height * size ** (0.25 if habit.height > 9 else 0.7)
    height *= rng.lognormal(0, habit.rise, size.shape)
    out, bearing, limb_rise = np.sqrt(rng.random(shape)), rng.random(shape), 0.0
    out[:, 0] = 0
    reach = np.ones(shape)
    if habit.limbs:
        limb = rng.integers(habit.limbs, size=shape)

        def by_limb(spread: float) -> np.ndarray:
            return np.take_along_axis(rng.normal(0, spread, (len(feet), habit.limbs)), limb, axis=1)

        bearing = (
            limb + by_limb(0.2) + rng.normal(0, rng.uniform(0.06, 0.25), shape)
        ) / habit.limbs + rng.random(size.shape)
        reach, limb_rise = np.exp(by_limb(0.12)), by_limb(rng.uniform(0.03, 0.15)) * out
    offset = out * reach * (1 - 0.7 * habit.bough) * np.exp(2j * np.pi * bearing)
    offset += offset.conjugate() * (rng.normal(0, 0.06, (len(feet), 2)) @ [1, 1j])[:, None]
    place = feet[:, None] + radius * offset
    drop = (
        habit.drop * out**habit.profile
        - min(habit.drop, 0)
        + limb_rise
        + np.abs(rng.normal(0, rng.uniform(0.03, 0.2), shape))
    )
    top = np.maximum(height - radius * drop, 0.3 * height)
    level = np.maximum(radius * habit.bough * rng.uniform(0.6, 1.25, shape), 0.15)
    return np.stack(
        [
            place.real,
            place.imag,
            top,
            level,
            np.minimum(level * rng.uniform(0.5, 1.2) * max(habit.drop, 1), 0.5 * top),
        ],
        axis=-1,
    )


@numba.njit(cache=True)
def _draw(boughs: np.ndarray, first: int, cell: float, surface: np.ndarray, owner: np.ndarray) -> None:
    for tree in range(len(boughs)):
        for x, y, top, level, upright in boughs[tree]:
            reach = level + 0.3 * cell  # a cell's highest point may lie at its side
            for i in range(max(int((x - reach) / cell), 0), min(int((x + reach) / cell) + 1, len(surface))):
                for j in range(
                    max(int((y - reach) / cell), 0), min(int((y + reach) / cell) + 1, len(surface))
                ):
                    inside = 1 - (((i + 0.5) * cell - x) ** 2 + ((j + 0.5) * cell - y) ** 2) / reach**2
                    height = top - upright * (1 - np.sqrt(max(inside, 0.0)))
                    if inside > 0 and height > surface[i, j]:
                        surface[i, j], owner[i, j] = height, first + tree


def _thing(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Heights at these places from the middle of a vehicle, shed, tank, pole, wall or clipped hedge."""
    u, kind = rng.uniform, rng.choice(5, p=[0.3, 0.2, 0.25, 0.1, 0.15])
    places = places * np.exp(2j * np.pi * rng.random())
    along, across = places.real, np.abs(places.imag)
    if kind == 0:
        length, cabin = u(1.5, 3.5), u(-0.4, 0.6)
        return (
            (across < u(0.8, 1.25))
            * (np.abs(along) < length)
            * (u(0.9, 2) + u(0, 1.2) * (np.abs(along / length - cabin) < 0.35))
        )
    if kind == 1:
        half = u(1, 5)
        return (
            (across < half)
            * (np.abs(along) < half * u(1, 2))
            * (u(2, 5) + rng.choice([0, u(0, 0.6)]) * (half - across))
        )
    if kind == 2:
        radius = u(0.7, 4)
        return (np.abs(places) < radius) * (u(1, 5) + rng.choice([0, u(0, 0.25)]) * (radius - np.abs(places)))
    if kind == 3:
        return (np.abs(places) < 0.22) * u(2, 9)
    return (
        (across < u(0.15, 1.8))
        * (np.abs(along) < u(6, 30))
        * (u(1, 5) + u(0, 0.12) * noise(rng, along.shape, u(2, 20), 2))
    )


def _sensed(surface: np.ndarray, leafy: np.ndarray, tall: bool, rng: np.random.Generator) -> np.ndarray:
    """As photogrammetry gives it, smoothed; or as LiDAR does, sparse, and often from within or under a crown."""
    shape = surface.shape
    if rng.random() < (0.2 if tall else 0.55):
        surface = ndimage.gaussian_filter(surface, rng.choice([0, rng.uniform(0.3, 1.1)]))
        return np.where(rng.random(shape) < rng.choice([0, 0, 0.05, 0.4]), np.nan, surface)
    pulses = np.exp(rng.uniform(np.log(0.15), np.log(2.5 if tall else 10)))
    pulses = rng.poisson(pulses * np.exp(rng.uniform(0, 0.6) * noise(rng, shape, rng.uniform(2, 12), 2)))
    porosity = (
        0.55 * rng.random() ** 2 + 0.3 * (ndimage.maximum_filter(surface, 5) - surface > 1.5)
    ) ** pulses
    depth = rng.exponential(rng.uniform(0.05, 1.2 if tall else 0.5), shape) / pulses.clip(min=1)
    under = surface * rng.uniform(-1.5, 1, shape).clip(min=0)
    inside = np.where(rng.random(shape) < porosity, under, (surface - depth).clip(min=0))
    return np.where(pulses > 0, np.where(leafy, inside, surface) + rng.normal(0, 0.03, shape), np.nan)
