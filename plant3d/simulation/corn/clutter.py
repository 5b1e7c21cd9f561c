"""What a scan of one plant holds besides plants. Points are in the plant's frame, where its size is about 1."""

import numpy as np


def clutter(plant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(M, 3) points of one or two things about the (N, 3) plant."""
    kinds = rng.choice(len(THINGS), rng.choice([1, 2], p=[0.7, 0.3]), p=list(THINGS.values()))
    things = np.concatenate([list(THINGS)[kind](plant, rng) for kind in kinds])
    return rng.permutation(things + rng.normal(0, rng.uniform(0, 0.002), things.shape)).astype(plant.dtype)


def _stake(plant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, length = rng.integers(150, 700), np.ptp(plant[:, 2]) * rng.uniform(0.4, 1.5)
    radius = rng.uniform(0.002, 0.009)
    place = (radius + 0.012 + rng.exponential(0.04)) * np.exp(2j * np.pi * rng.random())
    rise = rng.uniform(0, length, count)
    xy = place + rise * complex(*rng.normal(0, 0.03, 2)) + radius * np.exp(2j * np.pi * rng.random(count))
    return np.column_stack([xy.real, xy.imag, plant[:, 2].min() + rise])


def _pot_rim(plant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """All or part of the top of a pot, as cropping or a rule for pots leaves it."""
    count = rng.integers(100, 800)
    turn = rng.random() + rng.random(count) * min(1, rng.uniform(0.25, 1.6))
    radius = rng.uniform(0.06, 0.3) + rng.uniform(-1, 1, count) * rng.uniform(0, 0.012)
    xy = complex(*rng.normal(0, 0.02, 2)) + radius * np.exp(2j * np.pi * turn)
    rise = rng.uniform(-0.01, 0.05) - rng.random(count) * rng.uniform(0.005, 0.07)
    return np.column_stack([xy.real, xy.imag, plant[:, 2].min() + rise])


def _clump(plant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centre = rng.uniform(plant.min(axis=0) - 0.1, plant.max(axis=0) + 0.15)
    return centre + rng.normal(size=(rng.integers(30, 300), 3)) * rng.uniform(0.008, 0.03, 3)


THINGS = {_stake: 0.55, _pot_rim: 0.25, _clump: 0.2}
