"""`plant3d reconstruct`: `python -m benchmarks.turntable real DIR [--photos DIR]`, or `simulated`.

DIR holds `masks`, `manifest.csv`, and each plant's reference voxels. The photos are of its first plant.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import plant3d
from plant3d.geometry.sampling import random_subset, voxel_downsample
from plant3d.pipelines import reconstruct
from plant3d.simulation import sample_surfaces
from plant3d.simulation.occlusion import turned
from plant3d.simulation.wheat.growth import Genotype, grow_wheat
from plant3d.simulation.wheat.silhouettes import TurntableRig

WITHIN_M = 0.01


def distances(ours, true, count=4000):
    return [KDTree(b).query(a[random_subset(len(a), count)])[0] for a, b in ((ours, true), (true, ours))]


def aligned(ours, true):
    """By the best rigid motion from six turns, since the reference has its own axes."""
    tree, ours, fits = KDTree(true), ours[voxel_downsample(ours, 0.003)], []
    ours = ours - ours.mean(axis=0)
    for angle in np.arange(6) * np.pi / 3:
        moved = turned(ours, angle) + true.mean(axis=0)
        for _ in range(25):
            distance, nearest = tree.query(sample := moved[random_subset(len(moved), 300)])
            turn = Rotation.align_vectors(
                true[nearest] - true[nearest].mean(axis=0), sample - sample.mean(axis=0)
            )[0]
            moved = (moved - sample.mean(axis=0)) @ turn.as_matrix().T + true[nearest].mean(axis=0)
        fits.append((distance.mean(), moved))
    return min(fits, key=lambda fit: fit[0])[1]


def real(options, scratch):
    manifest = pd.read_csv(options.folder / "manifest.csv")
    runs = {"masks": ([options.folder / "masks"], {"manifest": options.folder / "manifest.csv"})}
    if options.photos:
        runs["photos"] = [options.photos], {"mm_per_pixel": manifest["mm_per_pixel"][0]}
    for name, (images, settings) in runs.items():
        start, plants = time.perf_counter(), reconstruct(images, scratch / name, **settings).plants
        print(f"From {name}, {(time.perf_counter() - start) / len(plants):.1f} s a plant:")
        for plant, row in zip(manifest["plant"].unique(), plants.itertuples(), strict=False):
            true = plant3d.read(options.folder / f"{plant}.laz").xyz
            ours = aligned(plant3d.read(scratch / name / "clouds" / row.cloud).xyz, true)
            precision, recall = ((gaps < WITHIN_M).mean() for gaps in distances(ours, true))
            print(f"  {plant}: F-score {2 * precision * recall / (precision + recall):.3f} {row.flags}")


def simulated(options, scratch):
    """Chamfer distance is the sum of both mean squared distances, ×10⁴, for a plant 1 tall."""
    errors = []
    for number in range(options.plants):
        genotype = Genotype.random(rng := np.random.default_rng([9000, number]))
        surfaces = grow_wheat(genotype, rng.uniform(1.5, genotype.final_leaves + 4)).surfaces()
        rig, angles = TurntableRig.random(rng), np.arange(options.views) * 360 / options.views
        masks, pixel_m = rig.masks(surfaces, angles, 1024)
        (folder := scratch / f"plant{number}").mkdir()
        for view, mask in enumerate(masks):
            Image.fromarray(mask).save(folder / f"view_a{view}.png")
        row = reconstruct(folder, folder / "out", mm_per_pixel=1000 * pixel_m).plants.iloc[0]
        true, ours = (
            sample_surfaces(surfaces, 30_000, rng).xyz,
            plant3d.read(folder / "out/clouds" / row["cloud"]).xyz,
        )
        errors.append(1e4 * sum(np.square(gaps / true[:, 2].max()).mean() for gaps in distances(ours, true)))
        print(f"CD {errors[-1]:.2f}, height {row['height_m'] / true[:, 2].max() - 1:+.1%} {row['flags']}")
    print(f"Mean CD {np.mean(errors):.2f}, median {np.median(errors):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["real", "simulated"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--plants", type=int, default=12)
    parser.add_argument("--views", type=int, default=12)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"real": real, "simulated": simulated}[options.check](options, Path(scratch))


if __name__ == "__main__":
    main()
