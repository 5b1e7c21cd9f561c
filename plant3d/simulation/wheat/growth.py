"""Wheat from emergence to ripe ears, as parameters of the grass model.

Development is counted in phyllochrons: `age` is 0 at emergence and rises by 1 with each leaf of the main stem.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plant3d.io.datasets.descriptions import STAGES
from plant3d.simulation.grass import Blade, Curve, Shoot, Spike
from plant3d.simulation.surfaces import Part, Surface

EMERGENCE_DEGREE_DAYS = 110.0
FIRST_TILLER, TILLER_GAP, MOST_TILLERS = 3.4, 0.7, 3
TILLERING, MOST_BUSHY_TILLERS = 2.4, 13  # phyllochrons from the first tiller to the last, at most
JOINTING, LEAF_LIFE, LASTING_LEAVES = 4.8, 4.7, 3
# Phyllochrons after the flag leaf has unfolded:
HEADING, EAR_OUT, FLOWERING, RIPENING, RIPE = 1.2, 2.0, 2.6, 5.5, 8.0
# From the first leaf to the flag leaf, in metres:
BLADE_LENGTHS = (0.09, 0.14, 0.19, 0.23, 0.27, 0.27, 0.21)
BLADE_WIDTHS = (0.0045, 0.0055, 0.007, 0.009, 0.012, 0.014, 0.016)
NEW_COLLARS = (0.025, 0.05, 0.075, 0.115, 0.19, 0.3, 0.44)
LAST_COLLARS = (0.025, 0.05, 0.08, 0.14, 0.26, 0.41, 0.57)


@dataclass(frozen=True)
class Genotype:
    """One plant's nature, which is the same at every age. `seed` decides each organ's own quirks."""

    phyllochron: float
    final_leaves: int
    tillers: int
    stature: float
    leafiness: float
    angle: float
    droop: float
    awned: bool
    seed: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        return cls(
            phyllochron=rng.uniform(85, 110),
            final_leaves=int(rng.integers(7, 9)),
            tillers=int(rng.choice(MOST_TILLERS + 1, p=[0.15, 0.35, 0.35, 0.15])),
            stature=rng.uniform(0.75, 1.25),
            leafiness=rng.uniform(0.85, 1.2),
            angle=rng.uniform(0.4, 0.85),
            droop=rng.uniform(0.5, 1.9),
            awned=bool(rng.random() < 0.5),
            seed=int(rng.integers(2**31)),
        )

    @classmethod
    def bushy(cls, rng: np.random.Generator) -> Self:
        """One that tillers freely, as a plant does that has a pot to itself."""
        return replace(cls.random(rng), tillers=int(rng.integers(MOST_TILLERS + 1, MOST_BUSHY_TILLERS + 1)))

    def birth(self, order: int) -> float:
        """The age at which the tiller of this order appears; 0 for the main stem."""
        return (
            FIRST_TILLER + min(TILLER_GAP, TILLERING / max(self.tillers - 1, 1)) * (order - 1)
            if order
            else 0.0
        )

    def age(self, degree_days: float) -> float:
        return (degree_days - EMERGENCE_DEGREE_DAYS) / self.phyllochron

    def degree_days(self, age: float) -> float:
        return EMERGENCE_DEGREE_DAYS + age * self.phyllochron

    def stage_ages(self) -> dict[str, float]:
        """The age at which each of `STAGES` begins."""
        flag = self.final_leaves
        starts = 0, FIRST_TILLER, JOINTING, flag, flag + HEADING, flag + FLOWERING, flag + RIPENING + 1
        return dict(zip(STAGES, starts, strict=True))

    def stage(self, age: float) -> str:
        return [stage for stage, start in self.stage_ages().items() if age >= start][-1]

    def zadoks_ages(self) -> dict[int, float]:
        """The age at which the plant reaches each of the Zadoks codes that photos can show."""
        codes = {10: 0.0, 11: 1.0, 12: 2.0, 13: 3.0} | ({21: FIRST_TILLER} if self.tillers else {})
        return codes | {39: self.final_leaves, 55: self.final_leaves + (HEADING + EAR_OUT) / 2}


@dataclass(frozen=True)
class Grass:
    """A plant of one or more shoots from one foot at the origin.

    Attributes:
        folded: For each blade, shoot by shoot, whether it is still unfolding.
        yellowing: For each blade, from 0 (green) to 1 (straw); `ripeness` is the same for stems and ears.
    """

    shoots: tuple[Shoot, ...]
    folded: tuple[bool, ...]
    yellowing: tuple[float, ...]
    ripeness: float = 0.0

    def surfaces(self, scale: float = 1.0) -> list[Surface]:
        """Organs are numbered through the whole plant: its blades from 1, and then its ears with their awns."""
        found, blades, ears = [], 0, len(self.folded)
        for shoot in self.shoots:
            ears += any(spike.part == Part.EAR for spike in shoot.spikes)
            numbers = {Part.EAR: ears}
            for surface in shoot.surfaces():
                organ = blades + surface.organ if surface.part == Part.LEAF else numbers.get(surface.part, 0)
                found.append(replace(surface, vertices=scale * surface.vertices, organ=organ))
            blades += len(shoot.blades)
        return found

    def counts(self) -> dict[str, int]:
        ears = sum(any(spike.part == Part.EAR for spike in shoot.spikes) for shoot in self.shoots)
        return {"unfolded_leaves": self.folded.count(False), "folded_leaves": sum(self.folded), "ears": ears}


def grow_wheat(genotype: Genotype, age: float, water: float = 1.0) -> Grass:
    """The plant at this age. `water`, from 0 to 1, is how much of its need was met: drought stunts and withers it."""
    plane = np.random.default_rng(genotype.seed).uniform(0, 2 * np.pi)
    tillers = [order for order in range(1, genotype.tillers + 1) if age >= genotype.birth(order)]
    parts = [_shoot(genotype, order, age, water, plane) for order in (0, *tillers)]
    ripeness = _ramp(age - genotype.final_leaves, RIPENING - 2 * (1 - water), RIPE)
    leaves = [leaf for _, states in parts for leaf in states]
    folded, yellowing = zip(*leaves, strict=True)
    return Grass(tuple(shoot for shoot, _ in parts), folded, tuple(np.maximum(yellowing, ripeness)), ripeness)


def wheat_blade(midrib: Curve, width: float, opened: float) -> Blade:
    """`opened` runs from 0, when the leaf is still rolled up, to 1."""
    roll = 0.04 + 0.6 * (1 - min(1.0, 1.4 * opened)) ** 2
    return Blade(midrib, width, base_width=0.75, widest_at=0.3, taper=3.0, fold=0.45, roll=roll)


def plant_height(surfaces: list[Surface]) -> float:
    return max(float(surface.vertices[..., 2].max()) for surface in surfaces)


def _ramp(value: float, start: float, end: float) -> float:
    return float(np.clip((value - start) / (end - start), 0, 1))


def _shoot(
    genotype: Genotype, order: int, age: float, water: float, plane: float
) -> tuple[Shoot, list[tuple[bool, float]]]:
    """The main stem, or a tiller, which has fewer leaves and nearly catches up by the flag leaf."""
    rng, flag, birth = (
        np.random.default_rng([genotype.seed, order]),
        genotype.final_leaves,
        genotype.birth(order),
    )
    count = max(3, round(flag - birth))
    own_age = (
        (age - birth) * count / (flag + 0.05 * order - birth)
        if age < flag
        else count + age - flag - 0.05 * order
    )
    size = (0.7 + 0.3 * water) * (rng.uniform(0.8, 0.97) if order else 1)
    ranks = np.linspace(0.25 if order else 0, 1, count)

    def profile(values: tuple[float, ...]) -> np.ndarray:
        return size * np.interp(ranks, np.linspace(0, 1, len(values)), values)

    new, last = (
        profile(values) * genotype.stature ** np.sqrt(ranks) for values in (NEW_COLLARS, LAST_COLLARS)
    )
    since = own_age - 1 - np.arange(count)  # each leaf's unfolding
    collars = new + (last - new) * (since / 2).clip(0, 1)
    top = float(np.interp(own_age, np.arange(count + 1), [0.3 * new[0], *collars]))
    if order:
        plane += rng.normal(np.pi / 2, 0.6)
    past_flag = own_age - count
    ear = rng.uniform(0.075, 0.11) * size
    rise = ear * _ramp(past_flag, HEADING, EAR_OUT) + rng.uniform(0.05, 0.15) * _ramp(
        past_flag, EAR_OUT, EAR_OUT + 1.5
    )
    length = top + max(0.0, rise - ear)

    blades, states = [], []
    for index, (reach, width) in enumerate(zip(profile(BLADE_LENGTHS), profile(BLADE_WIDTHS), strict=True)):
        azimuth = plane + np.pi * index + rng.normal(0, 0.45)
        blade = _blade(genotype, min(collars[index], top) / length, azimuth, reach, width, since[index], rng)
        life = LEAF_LIFE - (1 - water) if index < count - LASTING_LEAVES else np.inf
        if -1 <= since[index] < life - 1:
            blades.append(blade)
            states.append((bool(since[index] < 0), _ramp(since[index], min(life - 2, 4.5), min(life - 1, 7))))

    lean = rng.uniform(0.25 if order <= MOST_TILLERS else 0.08, 0.5) if order else abs(rng.normal(0, 0.04))
    side = np.random.default_rng(genotype.seed).uniform(0, 2 * np.pi) + np.pi / 2 + 2.4 * order
    stem = Curve(
        0,
        length,
        side,
        lean,
        droop=-0.55 * lean * _ramp(length, 0.1, 0.4),
        droop_at=0.2,
        sweep=rng.normal(0, 0.04),
    )
    radii = np.full(17, 0.0012 + 0.0013 * _ramp(own_age + birth, 0, 6))
    below_top = top - length * np.linspace(0, 1, len(radii))
    booting = _ramp(past_flag, 0, 0.8 * HEADING) * (1 - _ramp(past_flag, HEADING, EAR_OUT))
    radii += 0.0035 * booting * np.exp(-(((below_top - 0.05) / 0.04) ** 2))
    radii[below_top < 0] *= 0.6
    spikes = (
        _ear(min(rise, ear), genotype.awned, _ramp(past_flag, RIPENING, RIPE), rng)
        if rise > 0.15 * ear
        else ()
    )
    return Shoot(stem, tuple(radii), tuple(blades), spikes, plane=plane), states


def _blade(
    genotype: Genotype,
    node: float,
    azimuth: float,
    length: float,
    width: float,
    since: float,
    rng: np.random.Generator,
) -> Blade:
    """`since` is the age since it unfolded: from -1, when its tip shows, to 0 it grows upright and rolled."""
    length *= genotype.leafiness * rng.lognormal(0, 0.07)
    opened = 0.3 * _ramp(since, -0.7, 0) + 0.45 * _ramp(since, -0.1, 0.1) + 0.25 * _ramp(since, 0, 2.5)
    angle = genotype.angle * rng.lognormal(0, 0.2) * opened
    droop = genotype.droop * rng.lognormal(0, 0.3) * (length / 0.22) ** 0.5 * opened
    midrib = Curve(
        node=node,
        length=length * min(1.0, 0.22 + 0.78 * (since + 1)),
        azimuth=azimuth,
        angle=angle,
        droop=min(droop, 3.0 - angle),
        droop_at=rng.uniform(0.35, 0.7),
        droop_spread=rng.uniform(0.1, 0.6),
        sweep=rng.normal(0, 0.25) * opened,
    )
    width *= rng.lognormal(0, 0.1) * (0.65 + 0.35 * min(1.0, 1.4 * opened))
    return replace(wheat_blade(midrib, width, opened), twist=rng.normal(0, 1.6))


def _ear(length: float, awned: bool, ripeness: float, rng: np.random.Generator) -> tuple[Spike, ...]:
    axis = Curve(
        1, length, rng.uniform(0, 7), 0.0, droop=rng.uniform(0, 0.25) + rng.uniform(0, 0.9) * ripeness
    )
    radius = rng.uniform(0.005, 0.0075)
    awns = [
        replace(
            axis,
            length=length * rng.uniform(1.1, 1.7),
            sweep=rng.normal(0, 0.3),
            droop=axis.droop + rng.normal(0, 0.3),
        )
        for _ in range(8 * awned)
    ]
    return (Spike(axis, radius, Part.EAR, bumps=0.16), *(Spike(awn, 0.0005, Part.EAR) for awn in awns))
