"""Single trees as `citrus_lai` trains on them: a table, and an image crop and a cloud for each row."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from plant3d.cloud import Cloud
from plant3d.errors import InputError
from plant3d.io.clouds.writing import write
from plant3d.io.tables.reading import number_in, path_in, read_table

TABLE = "trees.csv"
SIMULATED_MARK = "simulated "  # before such a tree's digest in a checkpoint
MOST_LAI = 15.0


@dataclass(frozen=True)
class TreeRecord:
    """One row of the table. `density` is the survey's points on a square metre of open ground, if that is known.

    An image that is not `photographed` shows the tree's points from above.
    """

    name: str
    image: Path
    cloud: Path
    lai: float
    density: float | None
    site: str
    split: str
    simulated: bool
    photographed: bool


def write_tree(folder: Path, name: str, cloud: Cloud, crop: np.ndarray) -> dict[str, str]:
    """Write the tree's files, and return the cells that name them."""
    cells = {"tree": name, "image": f"images/{name}.png", "cloud": f"clouds/{name}.laz"}
    write(cloud, folder / cells["cloud"])
    (folder / "images").mkdir(exist_ok=True)
    Image.fromarray(crop).save(folder / cells["image"], compress_level=1)
    return cells


def read_trees(source: Path) -> list[TreeRecord]:
    """The trees that have an LAI, from the table or from the folder that holds it."""
    path = source / TABLE if source.is_dir() else source
    if not path.is_file():
        raise InputError(f"There is no {path}. Give a folder that `plant3d orchard --export-trees` wrote.")
    records = []
    for row in read_table(path, "lai"):
        if not (row.get("image") and row.get("cloud")):
            raise InputError(f"{path} has a row without an image or a cloud. Give each tree both.")
        image, cloud = (path_in(row, column, path) for column in ("image", "cloud"))
        name, column = row.get("tree") or cloud.stem, "ground_points_per_m2"
        density = number_in(row, column, path, name) if row.get(column) else None
        site, split, origin, image_from = (
            row.get(c, "").lower() for c in ("site", "split", "source", "image_from")
        )
        records.append(
            TreeRecord(
                name,
                image,
                cloud,
                lai_in(row, path, name),
                density or None,
                site,
                split,
                origin == "simulated",
                image_from != "cloud",
            )
        )
    if not records:
        raise InputError(
            f"{path} has no tree with an LAI. Fill in the lai column for the trees that you measured."
        )
    return records


def lai_in(row: dict[str, str], path: Path, name: str, column: str = "lai") -> float:
    """The row's leaf area index, which must be one that a tree can have."""
    if not 0 <= (lai := number_in(row, column, path, name)) <= MOST_LAI:
        raise InputError(
            f"{path}: lai of {name} is {lai:g}. Give one from 0 to {MOST_LAI:g}, or leave it blank."
        )
    return lai
