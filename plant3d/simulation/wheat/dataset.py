"""Simulated wheat on disk: described photos with clouds for training, or a trial as a breeder would bring it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from plant3d.io import write
from plant3d.io.datasets.box_labels import EAR, ORGAN_CLASSES
from plant3d.io.datasets.described_photos import GROWTH, MIDRIB_POINTS, TABLE
from plant3d.io.datasets.descriptions import Description
from plant3d.simulation.corn.dataset import marked
from plant3d.simulation.photo_sets import splits, write_classes, write_photo
from plant3d.simulation.surfaces import Surface, sample_surfaces
from plant3d.simulation.wheat.growth import Genotype, Grass, grow_wheat, plant_height
from plant3d.simulation.wheat.leaf_photos import SIDE, random_age
from plant3d.simulation.wheat.turntable import Rig, Shot, photograph, turned
from plant3d.workers import share_out

SIMULATOR_VERSION = 1  # part of the cache's name: raise it whenever the plants change
CLOUD_POINTS = 2048
DRY_PCT, MOIST_PCT = 10, 55
SOWN, VIEWS, MOST_DAYS = pd.Timestamp("2027-03-01"), 3, 140


@dataclass(frozen=True)
class Climate:
    """A room's mean temperature and soil humidity, which set the pace of growth and its vigour."""

    temperature_c: float
    humidity_pct: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        return cls(rng.uniform(14, 26), rng.uniform(25, 80))

    @property
    def water(self) -> float:
        return float(np.interp(self.humidity_pct, [DRY_PCT, MOIST_PCT], [0, 1]))


def write_wheat_dataset(folder: Path, plants: int, seed: int = 0, studio: int = 0) -> None:
    """Fill `folder` with a photo of each plant, its boxes, cloud and organs' shapes, and `photos.csv`.

    The first `studio` photos have the same light, pot and background.
    """
    write_classes(folder, ORGAN_CLASSES)
    pieces = (
        (folder, seed, number, split, number < studio) for number, split in enumerate(splits(plants, 120))
    )
    rows = share_out(_write_plant, pieces, plants, "Growing wheat", 0.03, threads=1)
    pd.DataFrame(rows).to_csv(folder / TABLE, index=False, float_format="%.4g")


def _write_plant(folder: Path, seed: int, number: int, split: str, in_studio: bool) -> dict[str, Any]:
    """Returns its row of the table."""
    rng, name = np.random.default_rng([seed, number, 1]), f"{split}/sim_{number:05d}"
    genotype, climate = Genotype.random(rng), Climate.random(rng)
    plant = grow_wheat(genotype, age := random_age(genotype, rng), climate.water)
    surfaces = turned(plant.surfaces(), rng.uniform(0, 7))
    cloud = sample_surfaces(surfaces, CLOUD_POINTS, rng)
    shot = photograph(plant, surfaces, Rig.studio() if in_studio else Rig.random(rng), SIDE)
    write_photo(folder / f"{name}.jpg", shot.image, shot.boxes, shot.classes)
    write(marked(cloud), folder / f"{name}.ply")
    np.savez(folder / f"{name}.npz", **_shapes(shot, surfaces))
    description = Description(
        stage=genotype.stage(age),
        height_cm=100 * plant_height(surfaces),
        days=genotype.degree_days(age) / climate.temperature_c,
        **plant.counts() | vars(climate),
    )
    growth = age - genotype.final_leaves, genotype.tillers, genotype.stature, climate.water
    files = {"image": f"{name}.jpg", "cloud": f"{name}.ply", "shapes": f"{name}.npz"}
    facts = {"plant": number, "split": split, "source": "simulated", "description": description.text()}
    return files | facts | dict(zip(GROWTH, growth, strict=True))


def write_wheat_trial(folder: Path, plants: int, seed: int = 0) -> None:
    """Fill `folder` with daily photos from three sides until the ears are out, `sim_manifest.csv`, an hourly
    `sim_sensors.csv`, and the exact dates in `sim_stages.csv`."""
    rng = np.random.default_rng(seed)
    climate, hours = Climate.random(rng), np.arange(24 * MOST_DAYS)
    weather = np.interp(hours, hours[::72], rng.normal(0, 2, len(hours[::72])))
    temperature = climate.temperature_c + weather - 4 * np.cos(2 * np.pi * (hours - 3) / 24)
    humidity = climate.humidity_pct + 8 - 16 * (hours % 96) / 96  # watered every fourth day
    times, degree_days = SOWN + pd.to_timedelta(hours, "h"), temperature.cumsum() / 24
    log = pd.DataFrame(
        {"time": times, "temperature_c": temperature.round(1), "soil_humidity": humidity.round()}
    )
    log.to_csv(folder / "sim_sensors.csv", index=False)
    photos, stages = [], []
    for number in tqdm(range(1, plants + 1), desc="Photographing", disable=None, leave=False):
        genotype, rig, name = Genotype.random(rng), Rig.random(rng), f"plant{number}"
        ages, starts = np.array([genotype.age(total) for total in degree_days]), genotype.zadoks_ages()
        stages += [
            {"plant": name, "zadoks": code, "time": times[np.searchsorted(ages, at)]}
            for code, at in starts.items()
        ]
        for hour in hours[(hours % 24 == 12) & (ages >= 0) & (ages < starts[55] + 1)]:
            plant = grow_wheat(genotype, ages[hour], climate.water)
            for view, shot, height in _views(plant, rig, rng):
                image = f"{name}/sim_{times[hour]:%Y-%m-%d}_{view}.jpg"
                write_photo(folder / "photos" / image, shot.image, shot.boxes, shot.classes)
                facts = {
                    "plant": name,
                    "time": times[hour],
                    "sowing_date": SOWN.date(),
                    "mm_per_pixel": 1000 * shot.pixel_m,
                }
                photos.append({"image": image} | facts | {"true_height_m": height})
    pd.DataFrame(photos).to_csv(folder / "sim_manifest.csv", index=False, float_format="%.4g")
    pd.DataFrame(stages).to_csv(folder / "sim_stages.csv", index=False)


def _views(plant: Grass, rig: Rig, rng: np.random.Generator) -> list[tuple[int, Shot, float]]:
    surfaces, start = plant.surfaces(), rng.uniform(0, 7)
    shots = (
        photograph(plant, turned(surfaces, start + np.pi * view / VIEWS), rig, SIDE) for view in range(VIEWS)
    )
    return [(view, shot, plant_height(surfaces)) for view, shot in enumerate(shots, start=1)]


def _shapes(shot: Shot, surfaces: list[Surface]) -> dict[str, Any]:
    """Each boxed organ's centre line and width in pixels, as column, depth and row from the image's corner."""
    firsts = {
        surface.organ: surface.vertices for surface in reversed(surfaces)
    }  # an ear comes before its awns
    lines, widths = [], []
    for organ, kind in zip(shot.organs, shot.classes, strict=True):
        vertices = firsts[organ] / shot.pixel_m
        line = vertices[:, :-1].mean(axis=1) if kind == EAR else vertices[:, vertices.shape[1] // 2]
        lines.append(line[np.linspace(0, len(line) - 1, MIDRIB_POINTS).round().astype(int)])
        widths.append(
            np.linalg.norm(np.diff(vertices, axis=1), axis=2).sum(axis=1).max()
            / (np.pi if kind == EAR else 1)
        )
    placed = np.reshape(lines, (-1, MIDRIB_POINTS, 3)) * [1, 1, -1] + [shot.foot[0], 0, shot.foot[1]]
    return {
        "boxes": shot.boxes,
        "classes": shot.classes,
        "lines": placed,
        "widths": np.array(widths),
        "foot": shot.foot,
    }
