"""Maize from seedling to silking, as parameters of the grass model."""

from dataclasses import dataclass, replace

import numpy as np

from plant3d.simulation.grass import Blade, Curve, Shoot, Spike
from plant3d.simulation.surfaces import Part

# Typical plants along the season; each row is interpolated at a plant's age.
AGES = (0.0, 0.2, 0.45, 0.7, 0.85, 1.0)
LEAF_COUNT = (3.6, 5.7, 8.8, 10.8, 11.0, 11.5)
WHORL_LEAVES = (1.8, 2.4, 3.2, 3.0, 1.5, 0.0)
STEM_LENGTH_M = (0.055, 0.14, 0.4, 0.95, 1.35, 1.75)
STEM_RADIUS_M = (0.0028, 0.006, 0.013, 0.016, 0.015, 0.014)
LONGEST_LEAF_M = (0.15, 0.34, 0.62, 0.72, 0.72, 0.72)
WIDEST_LEAF_M = (0.016, 0.042, 0.088, 0.1, 0.098, 0.095)
LONGEST_AT = (0.75, 0.72, 0.66, 0.55, 0.45, 0.4)  # 0 is the lowest leaf and 1 the highest
LOWEST_SIZE = (0.3, 0.3, 0.42, 0.62, 0.72, 0.75)  # early leaves have died by the end
TASSEL_AGE, EAR_AGE = 0.82, 0.9


@dataclass(frozen=True)
class Habit:
    """What the leaves of one plant have in common, as those of one variety do. Angles are in radians."""

    angle: float
    droop: float
    droop_at: float
    scatter: float
    spiral: float
    twist: float
    wave: float
    fold: float
    taper: float
    unruliness: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Habit":
        return cls(
            angle=rng.uniform(0.3, 0.75),
            droop=rng.uniform(0.25, 1.1) if rng.random() < 0.15 else rng.uniform(1.3, 2.3),
            droop_at=rng.uniform(0.35, 0.65),
            scatter=rng.uniform(0.08, 0.45),
            spiral=rng.normal(0, 0.09),
            twist=rng.uniform(0.25, 0.9),
            wave=rng.uniform(0.05, 0.24),
            fold=rng.uniform(0.15, 0.7),
            taper=rng.uniform(2.0, 3.8),
            unruliness=rng.uniform(0.5, 1.3),
        )


def grow_maize(rng: np.random.Generator, age: float | None = None) -> Shoot:
    """A random plant. `age` runs from 0 (three leaves) to 1 (silking), and is random if not given."""
    when = rng.random() if age is None else age

    def typical(row: tuple[float, ...], spread: float = 0.0) -> float:
        return float(np.interp(when, AGES, row) * rng.lognormal(0, spread))

    habit, plane = Habit.random(rng), rng.uniform(0, 2 * np.pi)
    count = int(np.clip(round(typical(LEAF_COUNT, 0.14)), 3, 18))
    whorl = min(round(typical(WHORL_LEAVES, 0.2)), count - 1)
    length, width = typical(LONGEST_LEAF_M, 0.14), typical(WIDEST_LEAF_M, 0.16)
    rank = np.linspace(0, 1, count)
    peak = typical(LONGEST_AT, 0.1)
    shortfall = np.where(rank < peak, 1 - typical(LOWEST_SIZE, 0.15), rng.uniform(0.25, 0.55))
    sizes = 1 - shortfall * np.abs((rank - peak) / np.where(rank < peak, peak, 1 - peak)) ** 1.6
    nodes = _nodes(count, whorl, when, rng)

    blades = []
    for i in range(count):
        size = sizes[i] * rng.lognormal(0, 0.06)
        azimuth = plane + i * (np.pi + habit.spiral) + rng.normal(0, habit.scatter)
        blade = _blade(habit, nodes[i], azimuth, length * size, width * size**0.7, rank[i], rng)
        if i >= count - whorl:
            blade = _in_whorl(blade, (i - count + whorl + rng.uniform(0.3, 1)) / whorl, rng)
        blades.append(blade)

    stem = Curve(
        node=0,
        length=typical(STEM_LENGTH_M, 0.18),
        azimuth=rng.uniform(0, 2 * np.pi),
        angle=abs(rng.normal(0, 0.04)),
        droop=rng.normal(0, 0.05),
        sweep=rng.normal(0, 0.04),
        wobble=tuple(rng.normal(0, 0.012, 4)),
    )
    top = np.interp(when, [0, 0.6, 0.8, 1], [1.15, 1.0, 0.55, 0.35])
    radii = (
        typical(STEM_RADIUS_M, 0.18)
        * (1 + (top - 1) * np.linspace(0, 1, 9) ** 1.5)
        * rng.lognormal(0, 0.06, 9)
    )
    spikes = (_tassel(when, rng) if when > TASSEL_AGE else []) + (
        _ears(blades, rng) if when > EAR_AGE else []
    )
    return Shoot(stem, tuple(radii), tuple(blades), tuple(spikes), rng.uniform(0.65, 1), plane)


def _nodes(count: int, whorl: int, age: float, rng: np.random.Generator) -> np.ndarray:
    """Each leaf's place on the stem, 0 to 1. Whorl leaves all rise from the top."""
    gaps = rng.lognormal(0, 0.16, count) * np.linspace(1, rng.uniform(0.55, 1.2), count)
    gaps[0] *= rng.uniform(0.6, 3)
    gaps[count - whorl :] *= 0.5 ** np.arange(1, whorl + 1) * (0.4 + age)
    return gaps.cumsum() / gaps.sum() * (rng.uniform(0.9, 0.98) if age > TASSEL_AGE else 0.99)


def _blade(
    habit: Habit,
    node: float,
    azimuth: float,
    length: float,
    width: float,
    rank: float,
    rng: np.random.Generator,
) -> Blade:
    def noise(spread: float) -> float:
        return rng.normal(0, spread * habit.unruliness)

    kinked = rng.random() < 0.08
    angle = float(np.clip(habit.angle * (1.25 - 0.45 * rank) + noise(0.1), 0.12, 1.4))
    droop = habit.droop * (1.15 - 0.4 * rank) * np.exp(noise(0.2)) + 0.5 * kinked
    midrib = Curve(
        node=node,
        length=length,
        azimuth=azimuth,
        angle=angle,
        droop=min(droop, 3.3 - angle),
        droop_at=float(np.clip(habit.droop_at + noise(0.12), 0.15, 0.9)),
        droop_spread=rng.uniform(0.03, 0.12) if kinked else rng.uniform(0.25, 0.8),
        sweep=noise(0.25),
        wobble=tuple(noise(0.06) for _ in range(6)),
    )
    return Blade(
        midrib,
        width=width * np.exp(noise(0.08)),
        base_width=rng.uniform(0.4, 0.75),
        widest_at=rng.uniform(0.28, 0.5),
        taper=habit.taper,
        fold=habit.fold + noise(0.1),
        curl=noise(0.4),
        roll=rng.uniform(0.04, 0.12),
        twist=rng.laplace(0, habit.twist * 0.8),
        wave=habit.wave * np.exp(noise(0.25)) * min(1.0, 0.3 + length / 0.5),
        wave_count=(rng.uniform(3, 8), rng.uniform(3, 8)),
        wave_phase=(rng.uniform(0, 20), rng.uniform(0, 20)),
    )


def _in_whorl(blade: Blade, youth: float, rng: np.random.Generator) -> Blade:
    """The blade before it has unfolded: upright, stiff and rolled, fully so when `youth` is 1."""
    midrib = blade.midrib
    upright = replace(
        midrib,
        angle=midrib.angle * 0.55 * (1 - youth) + rng.normal(0, 0.03),
        droop=midrib.droop * (1.1 - youth**1.5),
        droop_at=min(0.9, midrib.droop_at + 0.15),
        sweep=midrib.sweep * (1.3 - youth),
        wobble=tuple(amplitude * (1.2 - youth) for amplitude in midrib.wobble),
    )
    roll = 0.15 + youth**3 * rng.uniform(0.1, 0.8)
    return replace(blade, midrib=upright, width=blade.width * 1.15, widest_at=0.5, roll=roll)


def _tassel(age: float, rng: np.random.Generator) -> list[Spike]:
    emerged = min(1.0, 0.3 + 5 * (age - TASSEL_AGE))
    length, spread = rng.uniform(0.25, 0.42) * emerged, rng.uniform(0.2, 0.9) * emerged
    radius = rng.uniform(0.0025, 0.005)
    axes = [Curve(1, length, 0, 0, droop=rng.normal(0, 0.15))]
    for _ in range(rng.integers(0, 11)):
        reach, azimuth = length * rng.uniform(0.45, 0.75), rng.uniform(0, 2 * np.pi)
        angle, droop = spread * rng.uniform(0.5, 1.3, 2)
        axes.append(Curve(rng.uniform(0.98, 1), reach, azimuth, angle, droop))
    return [Spike(axis, radius, Part.TASSEL) for axis in axes]


def _ears(blades: list[Blade], rng: np.random.Generator) -> list[Spike]:
    """One or two husked ears in the axils of the middle leaves, each with its silks."""
    spikes = []
    highest = int(len(blades) * rng.uniform(0.4, 0.55))
    for order in range(rng.integers(1, 3)):
        leaf, size = blades[highest - order].midrib, rng.uniform(0.7, 1.1) * 0.75**order
        axis = Curve(leaf.node, 0.27 * size, leaf.azimuth, leaf.angle * rng.uniform(0.2, 0.5))
        spikes.append(Spike(axis, 0.026 * size, Part.EAR))
        for _ in range(4):
            silk = replace(
                axis, length=axis.length * 1.3, sweep=rng.normal(0, 0.06), droop=rng.uniform(0.5, 2)
            )
            spikes.append(Spike(replace(silk, droop_at=0.9, droop_spread=0.02), 0.002, Part.EAR))
    return spikes


def growth_stage(leaf_count: int) -> str:
    """`early` up to 7 leaves, `middle` up to 10, and `late` above."""
    return "early" if leaf_count <= 7 else "middle" if leaf_count <= 10 else "late"
