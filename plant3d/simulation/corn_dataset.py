"""A simulated corn data set, in the layout that training reads."""

from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from plant3d.cloud import Cloud
from plant3d.geometry.frames import plant_frame
from plant3d.geometry.sampling import random_subset
from plant3d.io import write
from plant3d.simulation.grass import shoot_traits
from plant3d.simulation.maize import grow_maize, growth_stage
from plant3d.simulation.occlusion import occlude, turned
from plant3d.simulation.scanner import Scanner
from plant3d.simulation.surfaces import Surface, sample_surfaces

SIMULATOR_VERSION = 1  # part of the cache's name: raise it whenever the plants change
COMPLETE_POINTS, PARTIAL_POINTS = 16384, 5000
MOST_HELD_OUT = 12


def write_corn_dataset(folder: Path, plants: int, seed: int = 0) -> None:
    """Fill `folder` with `train`, `val` and `test` clouds in metres, `plants.csv` and `leaves.csv`."""
    held_out = min(max(1, plants // 10), MOST_HELD_OUT)
    splits = ["test", "val"] * held_out + ["train"] * plants
    plant_rows, leaf_rows = [], []
    for number in tqdm(range(plants), desc="Growing plants", disable=None, leave=False):
        rng = np.random.default_rng([seed, number])
        name, split = f"sim_{number:04d}", splits[number]
        age = (0.6 + number * 0.618034) % 1  # any run of plants covers the season evenly
        shoot = grow_maize(rng, age)
        surfaces = shoot.surfaces()
        cloud = sample_surfaces(surfaces, COMPLETE_POINTS, rng)
        write(cloud, folder / split / "complete" / f"{name}.laz")
        if split != "train":
            points = plant_frame(cloud.xyz).apply(cloud.xyz)
            scans = {
                k: cloud.select(occlude(points, cloud.attributes["organ"], rng, k)) for k in ("holes", "tips")
            }
            scans["canopy"] = _scan_in_rows(surfaces, age, rng)
            for kind, scan in scans.items():
                thinned = scan.xyz[random_subset(len(scan), PARTIAL_POINTS, rng)]
                write(Cloud(thinned), folder / split / "partial" / f"{name}__{kind}.laz")
        traits, leaves = shoot_traits(shoot)
        labels = {"plant": name, "split": split, "source": "simulated", "stage": growth_stage(len(leaves))}
        plant_rows.append(labels | traits)
        leaf_rows += [{"plant": name, "source": "simulated"} | leaf for leaf in leaves]
    for table, rows in (("plants.csv", plant_rows), ("leaves.csv", leaf_rows)):
        pd.DataFrame(rows).to_csv(folder / table, index=False, float_format="%.6g")


def _scan_in_rows(plant: list[Surface], age: float, rng: np.random.Generator) -> Cloud:
    """The plant as two tripod stations see it, in its row and between two others."""
    size = max(float(np.abs(surface.vertices).max()) for surface in plant)
    places = [(0.22 * step, 0.0) for step in (-1, 1)] + [(x, y) for x in (-0.15, 0.15) for y in (-0.7, 0.7)]
    neighbours = [
        Surface(surface.vertices + np.array([x, y, 0]), surface.part)
        for x, y in places
        for surface in grow_maize(rng, age).surfaces()
    ]
    stations = turned(
        np.tile([3.0, 0.0, 1.5], (2, 1)), rng.uniform(0, 2 * np.pi) + np.array([0, rng.uniform(0, 2)])
    )
    return Scanner(stations, beam_step=max(0.0012 * size, 0.0005), range_noise_m=0.0008).scan(
        plant, neighbours, rng
    )
