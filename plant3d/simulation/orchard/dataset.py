"""Simulated orchards on disk: a survey as a user would bring it, or single trees as training reads them."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plant3d.cloud import Cloud
from plant3d.io import write
from plant3d.io.colour import colour_attributes
from plant3d.io.crs import parse_crs
from plant3d.io.datasets.trees import TABLE, write_tree
from plant3d.io.tables.writing import write_table
from plant3d.simulation.corn.dataset import marked
from plant3d.simulation.orchard.stand import Daylight
from plant3d.simulation.orchard.survey import Flight, Planting, Survey, survey_orchard
from plant3d.workers import share_out

SIMULATOR_VERSION = 2  # part of the cache's name: raise it whenever the trees change
CRS, ORIGIN = "EPSG:32649", np.array([655_000.0, 2_593_000.0, 5.0])
READ_SHARE, READING_ERROR, POSITION_ERROR_M = 0.36, 0.05, 0.2
BLOCK = 110  # trees that are surveyed at once


def write_tree_dataset(folder: Path, trees: int, seed: int = 0, orchards: int = 1) -> None:
    """Fill `folder` with each tree's crop and cloud, and `trees.csv`. Each orchard has its own variety and flight."""
    blocks: list[tuple[Any, ...]] = []
    for site, numbers in enumerate(np.array_split(np.arange(trees), orchards)):
        rng = np.random.default_rng([seed, site])
        if len(numbers) <= BLOCK:
            blocks.append((folder, site, numbers, rng, {}))
            continue
        alike = {
            "planting": Planting.random(rng),
            "light": Daylight.random(rng),
            "flight": Flight.random(rng),
            "spacing": rng.uniform(1.05, 1.6),
            "floor_seed": int(rng.integers(2**31)),
        }
        parts = np.array_split(numbers, -(-len(numbers) // BLOCK))
        blocks += [
            (folder, site, part, own, alike) for part, own in zip(parts, rng.spawn(len(parts)), strict=True)
        ]
    made = share_out(
        _write_block, blocks, len(blocks), "Growing orchards", 0.1 * trees / len(blocks), threads=1
    )
    write_table(pd.DataFrame(chain.from_iterable(made)), folder / TABLE)


def _write_block(
    folder: Path, site: int, numbers: np.ndarray, rng: np.random.Generator, alike: dict[str, Any]
) -> list[dict[str, Any]]:
    rows, survey = [], survey_orchard(rng, len(numbers), **alike)
    for row, number in enumerate(numbers):
        own = np.flatnonzero(survey.owner == row)
        (west, south), (east, north) = np.quantile(survey.xyz[own, :2], [0, 1], axis=0) / survey.pixel_m
        crop = survey.ortho[::-1][max(int(south), 0) : int(north) + 1, max(int(west), 0) : int(east) + 1]
        files = write_tree(folder, f"sim_{number:04d}", _cloud(survey, own), crop[::-1])
        facts = {"lai": survey.trees["lai"][row], "ground_points_per_m2": survey.density}
        rows.append(files | {"site": f"orchard {site + 1}", "source": "simulated"} | facts)
    return rows


def write_survey(folder: Path, trees: int, seed: int = 0) -> None:
    """Fill `folder` with `sim_cloud.laz`, `sim_ortho.tif`, noisy `sim_field_lai.csv` and exact `sim_truth.csv`."""
    import rasterio

    rng = np.random.default_rng(seed)
    survey = survey_orchard(rng, trees)
    write(_cloud(survey, slice(None)), folder / "sim_cloud.laz")
    rows, columns, _ = survey.ortho.shape
    place = rasterio.Affine(
        survey.pixel_m, 0, ORIGIN[0], 0, -survey.pixel_m, ORIGIN[1] + rows * survey.pixel_m
    )
    with rasterio.open(
        folder / "sim_ortho.tif", "w", "GTiff", columns, rows, 3, CRS, place, "uint8", compress="deflate"
    ) as file:
        file.write(survey.ortho.transpose(2, 0, 1))
    truth = survey.trees.assign(x=survey.trees["x"] + ORIGIN[0], y=survey.trees["y"] + ORIGIN[1])
    read = truth[["x", "y", "lai"]].sample(frac=READ_SHARE, random_state=rng)
    read[["x", "y"]] += rng.normal(0, POSITION_ERROR_M, (len(read), 2))
    read["lai"] *= rng.lognormal(0, READING_ERROR, len(read))
    truth.round(3).to_csv(folder / "sim_truth.csv", index=False)
    read.round(2).to_csv(folder / "sim_field_lai.csv", index=False)


def _cloud(survey: Survey, rows: np.ndarray | slice) -> Cloud:
    system = parse_crs(CRS)
    assert system is not None
    return marked(Cloud(survey.xyz[rows] + ORIGIN, colour_attributes(survey.colours[rows]), system.to_wkt()))
