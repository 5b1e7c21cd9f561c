"""Potted wheat and maize of every age, for teaching a detector what a leaf is."""

from dataclasses import replace

import numpy as np

from plant3d.simulation.corn.maize import grow_maize
from plant3d.simulation.wheat.growth import RIPE, Genotype, Grass, grow_wheat
from plant3d.simulation.wheat.turntable import Rig, Shot, photograph, turned

SIDE = 448
WHORL_ROLL = 0.149  # only a leaf in the whorl is rolled for more of its length


def random_age(genotype: Genotype, rng: np.random.Generator) -> float:
    """Most often one at which the plant still changes quickly."""
    return float(rng.uniform(0, genotype.final_leaves + (RIPE + 1 if rng.random() < 0.3 else 2.5)))


def wheat_photo(rng: np.random.Generator) -> Shot:
    genotype = Genotype.random(rng)
    plant = grow_wheat(genotype, random_age(genotype, rng), rng.uniform(0.4, 1))
    return photograph(
        plant, turned(plant.surfaces(), rng.uniform(0, 7)), Rig.random(rng), SIDE, _fill(rng), rng
    )


def maize_photo(rng: np.random.Generator) -> Shot:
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
    rig = Rig.random(rng)
    rig = replace(rig, pot_radius_m=2 * rig.pot_radius_m, elevation=rig.elevation / 2)
    surfaces = turned(plant.surfaces(), rng.normal(-shoot.plane, 0.3))
    return photograph(plant, surfaces, rig, SIDE, rng.choice([_fill(rng), rng.uniform(0.9, 1.08)]), rng)


def _fill(rng: np.random.Generator) -> float:
    return rng.uniform(0.15, 0.6) if rng.random() < 0.12 else rng.uniform(0.7, 0.95)
