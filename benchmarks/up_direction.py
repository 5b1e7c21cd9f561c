"""How often `--up auto` is right: `python -m benchmarks.up_direction SPLIT_DIR`.

SPLIT_DIR holds upright plants, in any subfolders. With `--fit`, they and simulated ones, occluded and potted, give
the `WEIGHTS` of `plant3d/geometry/plant/upright.py`.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from scipy.special import expit

import plant3d
from plant3d.datamodules.samples.cloud_augmentation import lean, reshape_leaves
from plant3d.geometry.directions import AXES
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.geometry.plant.upright import DIAGONALS, SAMPLE, find_up, stance
from plant3d.geometry.sampling import random_subset
from plant3d.io import find_clouds
from plant3d.simulation import grow_maize, sample_surfaces
from plant3d.simulation.occlusion import occlude

RIGHT, WRONG = np.cos(np.radians([20, 45]))


def potted(points, rng):
    """On a pot, a patch of ground, or both."""
    radius, depth, count = rng.uniform(0.08, 0.3), rng.uniform(0.05, 0.4), len(points)
    turn, down = np.exp(2j * np.pi * rng.random(count)), rng.random(count)
    wall = radius * (1 - 0.2 * down) * turn, -depth * down
    soil = radius * np.sqrt(down[::3]) * turn[::3], 0 * down[::3]
    ground = rng.uniform(0.2, 0.8) * np.sqrt(down) * turn, 0 * down
    parts = [[wall, soil], [ground], [wall, soil, (ground[0], ground[1] - depth)]][rng.integers(3)]
    under = np.vstack([np.column_stack([xy.real, xy.imag, z]) for xy, z in parts])
    return np.vstack([points, under + rng.normal(0, 0.002, under.shape) + [0, 0, points[:, 2].min()]])


def varied(cloud, rng):
    points, organ = plant_frame(cloud.xyz).apply(cloud.xyz), cloud.attributes["organ"].astype(int).clip(min=0)
    points = reshape_leaves(points, organ, rng) if rng.random() < 0.5 else points
    chance = rng.random()
    points = points[occlude(points, organ, rng)] if chance < 0.4 else points
    points = potted(points, rng) if chance > 0.85 else points @ lean(rng)
    points = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).apply(points)
    return points[random_subset(len(points), SAMPLE, rng)]


def fit(clouds, plants):
    """Logistic regression of whether a stance is upright."""
    rng, evidence, upright = np.random.default_rng(0), [], []
    for number in range(plants):
        if number % 3:
            cloud = clouds[rng.integers(len(clouds))]
        else:
            cloud = sample_surfaces(grow_maize(rng, rng.random() ** 2).surfaces(), 6000, rng)
        points = varied(cloud, rng)
        for direction in [AXES["z"], AXES["-z"], AXES["x"], *rng.choice(DIAGONALS, 2)]:
            found = stance(points, direction)
            if not WRONG < found.up[2] < RIGHT:
                evidence.append(found.evidence)
                upright.append(found.up[2] >= RIGHT)
    evidence, upright = np.array(evidence), np.array(upright)

    def loss(weights):
        odds = evidence @ weights
        value = np.logaddexp(0, np.where(upright, -odds, odds)).sum() + 0.02 * weights @ weights
        return value, (expit(odds) - upright) @ evidence + 0.04 * weights

    weights = minimize(loss, np.zeros(evidence.shape[1]), jac=True).x
    print(f"{((evidence @ weights > 0) != upright).mean():.1%} of {len(upright)} stances misjudged")
    print(weights.round(2).tolist())


def report(clouds):
    turns = {"as it is": np.eye(3), "upside down": np.diag([1, -1, -1]), "y up": np.eye(3)[:, [1, 2, 0]]}
    for name in [*turns, "any way"]:
        right, sure = np.zeros((2, len(clouds)), bool)
        for number, cloud in enumerate(clouds):
            turn = turns.get(name, Rotation.random(rng=number).as_matrix())
            up = find_up(cloud.xyz @ turn)
            right[number], sure[number] = (
                up.direction @ turn[2] > (0.999 if name in turns else RIGHT),
                up.sure,
            )
        print(
            f"{name:12} {right.sum()} of {len(clouds)} right; {(~sure).sum()} flagged; "
            f"{(sure & ~right).sum()} wrong and not flagged"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--fit", type=int, nargs="?", const=900, metavar="PLANTS")
    options = parser.parse_args()
    clouds = [plant3d.read(path) for path in find_clouds([options.split])]
    fit(clouds, options.fit) if options.fit else report(clouds)


if __name__ == "__main__":
    main()
