"""A simulated corn data set, in the layout that training reads."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from shapely.geometry import box, mapping
from tqdm import tqdm

from plant3d.cloud import Cloud
from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.geometry.sampling import random_subset
from plant3d.io import write
from plant3d.simulation.corn.maize import grow_maize, growth_stage
from plant3d.simulation.corn_field import grow_field
from plant3d.simulation.grass import shoot_traits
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
        write(marked(cloud), folder / split / "complete" / f"{name}.laz")
        if split != "train":
            points = plant_frame(cloud.xyz).apply(cloud.xyz)
            scans = {
                k: cloud.select(occlude(points, cloud.attributes["organ"], rng, k)) for k in ("holes", "tips")
            }
            scans["canopy"] = _scan_in_rows(surfaces, age, rng)
            for kind, scan in scans.items():
                thinned = scan.xyz[random_subset(len(scan), PARTIAL_POINTS, rng)]
                write(marked(Cloud(thinned)), folder / split / "partial" / f"{name}__{kind}.laz")
        traits, leaves = shoot_traits(shoot)
        labels = {"plant": name, "split": split, "source": "simulated", "stage": growth_stage(len(leaves))}
        plant_rows.append(labels | traits)
        leaf_rows += [{"plant": name, "source": "simulated"} | leaf for leaf in leaves]
    for table, rows in (("plants.csv", plant_rows), ("leaves.csv", leaf_rows)):
        pd.DataFrame(rows).to_csv(folder / table, index=False, float_format="%.6g")


def write_corn_field(folder: Path, plants: int, seed: int = 0) -> None:
    """Fill `folder` with a plot's four `scans`, its `layout.geojson`, and the exact `plants.csv` and `leaves.csv`."""
    rng = np.random.default_rng(seed)
    rows = max(2, round(np.sqrt(plants / 3)))
    a_row, (between, within) = -(-plants // rows), (0.75, 0.25)
    field = grow_field(rng, rows, a_row, age=0.6, spacing_m=(between, within))
    cloud = field.scan(rng, beam_step=0.003)
    for station in range(len(field.stations)):
        seen = Cloud(cloud.xyz[cloud.attributes["station"] == station])
        write(marked(seen), folder / "scans" / f"sim_station_{station + 1}.laz")
    for table, records in (("plants.csv", field.plants), ("leaves.csv", field.leaves)):
        frame = pd.DataFrame(records)
        frame.insert(1, "source", "simulated")
        frame.to_csv(folder / table, index=False, float_format="%.6g")
    outlines = (
        box((r - 0.5) * between, -within / 2, (r + 0.5) * between, (a_row - 0.5) * within)
        for r in range(rows)
    )
    features = [
        {
            "type": "Feature",
            "properties": {"plot": f"row {n}", "source": "simulated"},
            "geometry": mapping(outline),
        }
        for n, outline in enumerate(outlines, start=1)
    ]
    (folder / "layout.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def marked(cloud: Cloud) -> Cloud:
    """The cloud with the attribute by which reports know that it is simulated."""
    return replace(cloud, attributes=cloud.attributes | {"simulated": np.ones(len(cloud), np.uint8)})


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
