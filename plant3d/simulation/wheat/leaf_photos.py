"""Potted wheat and maize of every age, for teaching a detector what a leaf is."""

from dataclasses import replace

import numpy as np

from plant3d.simulation.corn.maize import grow_maize
from plant3d.simulation.surfaces import Part
from plant3d.simulation.wheat.growth import RIPE, Genotype, Grass, grow_wheat
from plant3d.simulation.wheat.turntable import Rig, Shot, photograph, turned

SIDE = 448
EMPTY_SHARE, CLOSE_SHARE = 0.05, 0.25  # the second of those with ears
WHORL_ROLL = 0.149  # only a leaf in the whorl is rolled for more of its length


def random_age(genotype: Genotype, rng: np.random.Generator) -> float:
    """Most often one at which the plant still changes quickly."""
    return float(rng.uniform(0, genotype.final_leaves + (RIPE + 1 if rng.random() < 0.3 else 2.5)))


def wheat_photo(rng: np.random.Generator, side: int = SIDE) -> Shot:
    """Mostly a whole plant; at times only the top of a shoot, close up, or a pot with nothing in it."""
    genotype = Genotype.bushy(rng) if rng.random() < 0.25 else Genotype.random(rng)
    plant = grow_wheat(genotype, random_age(genotype, rng), rng.uniform(0.4, 1))
    surfaces, framed, chance = turned(plant.surfaces(), rng.uniform(0, 7)), None, rng.random()
    if chance < EMPTY_SHARE:
        surfaces, framed = [], np.array([[-0.1, 0, -0.12], [0.1, 0, rng.uniform(0.1, 0.5)]])
    elif ears := [surface for surface in surfaces if surface.part == Part.EAR and chance > 1 - CLOSE_SHARE]:
        framed = ears[0].vertices.mean(axis=(0, 1)) + np.outer([-1, 0.7], [0.6, 0, 1]) * rng.uniform(
            0.06, 0.15
        )
    return photograph(plant, surfaces, Rig.workplace(rng), side, _fill(rng), rng, framed)


def maize_photo(rng: np.random.Generator, side: int = SIDE) -> Shot:
    """From the side on which the leaves spread, as phenotyping platforms take it."""
    shoot = grow_maize(rng, rng.uniform(0.02, 0.8))
    longer, narrower, flatter, limper = rng.uniform([0.9, 0.5, 0.2, 0.9], [1.6, 1.1, 1, 1.35])
    blades = []
    for blade in shoot.blades:
        stray = (blade.midrib.azimuth - shoot.plane + np.pi / 2) % np.pi - np.pi / 2
        midrib = replace(
            blade.midrib,
            length=blade.midrib.length * longer,
            azimuth=blade.midrib.azimuth - (1 - flatter) * stray,
            droop=min(blade.midrib.droop * limper, 3.3 - blade.midrib.angle),
        )
        blades.append(replace(blade, midrib=midrib, width=blade.width * narrower))
    stem = replace(shoot.stem, length=shoot.stem.length * rng.uniform(1, 2))
    shoot = replace(
        shoot, stem=stem, blades=tuple(blades), radii=tuple(np.multiply(shoot.radii, rng.uniform(0.7, 1.1)))
    )
    folded = tuple(bool(blade.roll > WHORL_ROLL) for blade in blades)
    plant = Grass((shoot,), folded, (rng.uniform(0, 1) ** 3, *[0.0] * (len(blades) - 1)))
    rig = Rig.workplace(rng)
    rig = replace(rig, pot_radius_m=2 * rig.pot_radius_m, elevation=rig.elevation / 2)
    surfaces = turned(plant.surfaces(), rng.normal(-shoot.plane, 0.3))
    fill = float(rng.choice([_fill(rng), rng.uniform(0.9, 1.08)]))
    return photograph(plant, surfaces, rig, side, fill, rng)


def _fill(rng: np.random.Generator) -> float:
    return rng.uniform(0.15, 0.6) if rng.random() < 0.25 else rng.uniform(0.7, 0.95)
