"""The plant that a description asks for, starting from a network's guess at how it grew."""

from dataclasses import replace

import numpy as np

from plant3d.errors import InputError
from plant3d.io.datasets.descriptions import Description
from plant3d.simulation.wheat.growth import MOST_TILLERS, RIPE, Genotype, Grass, grow_wheat, plant_height

TRIES = 250
MOST_STRETCH = 2.5


def described_plant(description: Description, growth: np.ndarray, seed: int) -> tuple[Grass, float]:
    """A plant at the stated stage whose counts are within one of those stated, and the scale that gives its height.

    Args:
        growth: (4,) the guess, as `GROWTH`. Plants ever further from it are tried until one fits.
    """
    rng = np.random.default_rng(seed)
    past_flag, tillers, stature, water = growth.tolist()
    nature = replace(Genotype.random(rng), stature=float(np.clip(stature, 0.6, 1.4)))
    wanted = {
        name: count
        for name, count in description._asdict().items()
        if name.endswith(("leaves", "ears")) and count is not None
    }
    best: tuple[float, Grass] | None = None
    for spread in np.linspace(0, 1, TRIES):
        count = int(np.clip(round(tillers + 2.5 * spread * rng.normal()), 0, MOST_TILLERS))
        genotype = replace(
            nature, tillers=count, final_leaves=int(rng.integers(7, 9)) if spread else nature.final_leaves
        )
        earliest, latest = _ages(genotype, description.stage)
        age = np.clip(genotype.final_leaves + past_flag, earliest, latest)
        age += spread * (rng.uniform(earliest, latest) - age)
        plant = grow_wheat(genotype, float(age), float(np.clip(water, 0.2, 1)))
        misses = [plant.counts()[name] - count for name, count in wanted.items()]
        leaves = sum(miss for name, miss in zip(wanted, misses, strict=True) if name != "ears")
        misfit = max(np.abs([*misses, leaves])) + 0.01 * np.abs(misses).sum()
        if best is None or misfit < best[0]:
            best = misfit, plant
        if misfit == 0:
            break
    assert best is not None
    misfit, plant = best
    nearest = Description(
        description.stage, 100 * (height := plant_height(plant.surfaces())), **plant.counts()
    )
    scale = description.height_cm / 100 / height if description.height_cm else 1.0
    if misfit >= 2 or not 1 / MOST_STRETCH < scale < MOST_STRETCH:
        raise InputError(
            f'No wheat that the model knows fits all of that. The nearest is "{nearest.text()}".'
        )
    return plant, scale


def _ages(genotype: Genotype, stage: str | None) -> tuple[float, float]:
    starts = genotype.stage_ages()
    earliest = starts[stage] if stage else 0.0
    later = [start for start in starts.values() if stage and start > earliest]
    return earliest + 0.01, min(later, default=genotype.final_leaves + RIPE + 1) - 0.01
