"""Finding a folder's plants and splitting them, by plant, for training, validation and testing."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from plant3d.cloud import Axis
from plant3d.datamodules.base import SPLITS, draw_splits
from plant3d.errors import InputError
from plant3d.io.outputs import file_digest
from plant3d.io.paths import clouds_by_place, readable
from plant3d.io.tables.dates import DATE_IN_NAME
from plant3d.io.tables.reading import read_table

SYNSET = re.compile(r"0\d{7}")
OCCASION = re.compile(rf"{DATE_IN_NAME}|(?<![a-z])(day|das|dap|week)[ _-]?\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Plant:
    """One plant's complete cloud, its ready partial scans, and what `plants.csv` says about it.

    A `benchmark`'s shape is no plant, and is taken as it is.
    """

    name: str
    complete: Path
    partials: tuple[Path, ...] = ()
    up: Axis = "z"
    stage: str = ""
    source: str = ""
    benchmark: bool = False

    @property
    def simulated(self) -> bool:
        return self.source.lower() == "simulated"

    def digest(self) -> str:
        return file_digest(self.complete)


def is_pcn_layout(root: Path) -> bool:
    """Whether a split has `complete/<category>/<shape>`, with scans in `partial/<category>/<shape>/` or WordNet ids."""
    for folder in (root, *(root / split for split in SPLITS)):
        shape = next(folder.glob("complete/[!.]*/[!.]*.*"), None)
        if shape and (
            SYNSET.fullmatch(shape.parent.name)
            or (folder / "partial" / shape.parent.name / shape.stem).is_dir()
        ):
            return True
    return False


def find_plants(root: Path, up: Axis = "z", benchmark: bool = False) -> dict[str, list[Plant]]:
    """The plants of each split folder in `root`; without such folders, all of them under the key ''."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give a folder of complete plants, one file each.")
    inside = _subfolders(root)
    folders = {split: inside[split] for split in SPLITS if split in inside} or {"": root}
    facts = _plant_facts(root.resolve().parent if root.resolve().name.lower() in SPLITS else root)
    found = {split: _plants_in(folder, up, facts) for split, folder in folders.items()}
    if benchmark:
        return {
            split: [replace(plant, source=plant.name.rpartition("/")[0], benchmark=True) for plant in plants]
            for split, plants in found.items()
        }
    first: dict[str, Plant] = {}
    for plant in (plant for plants in found.values() for plant in plants):
        for key in (plant.name, plant.digest()):
            if first.setdefault(key, plant) is not plant:
                raise InputError(
                    f"{first[key].complete} and {plant.complete} have the same name or contents, so one plant "
                    "could be both trained on and scored. Remove or rename one."
                )
    return found


def split_plants(
    found: dict[str, list[Plant]], root: Path, val_share: float, test_share: float, seed: int
) -> dict[str, list[Plant]]:
    """All three splits. Those that `root` lacks are drawn from its training plants, the same way every time."""
    pool = found.pop("", None) or found.pop("train", None)
    if not pool:
        raise InputError(f"{root} has no train folder. Add one, or give a plain folder of complete plants.")
    shares = {
        split: share for split, share in (("test", test_share), ("val", val_share)) if split not in found
    }
    drawn = draw_splits(_individuals(pool), shares, seed, root)
    found |= {split: [plant for scans in chosen for plant in scans] for split, chosen in drawn.items()}
    return {split: sorted(plants, key=lambda p: p.name) for split, plants in found.items()}


def resplit(splits: dict[str, list[Plant]], train_share: float, seed: int) -> dict[str, list[Plant]]:
    """The same test plants, with the training and validation plants pooled and divided anew.

    A source that was kept out of training stays out: its licence, or its use as a check, may demand that.
    """
    pool = splits["train"] + splits["val"]
    sources = {plant.source for plant in splits["train"]}
    individuals = _individuals(pool)
    shuffled = [individuals[i] for i in np.random.default_rng(seed).permutation(len(individuals))]
    count = int(np.clip(round(train_share * len(individuals)), 1, len(individuals) - 1))
    train = {
        plant
        for scans in [scans for scans in shuffled if scans[0].source in sources][:count]
        for plant in scans
    }
    return splits | {"train": [p for p in pool if p in train], "val": [p for p in pool if p not in train]}


def _individuals(plants: list[Plant]) -> list[list[Plant]]:
    """Scans whose names differ only by a date or a day's number are of one plant, and stay in one split."""
    groups = defaultdict(list)
    for plant in plants:
        groups[OCCASION.sub("", plant.name).strip(" _-/") or plant.name].append(plant)
    return list(groups.values())


def _subfolders(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}


def _plants_in(folder: Path, up: Axis, facts: dict[str, dict[str, Any]]) -> list[Plant]:
    inside = _subfolders(folder)
    scans = _clouds(inside["partial"]) if "partial" in inside else {}
    complete = _clouds(inside.get("complete", folder))
    complete = {name: path for name, path in complete.items() if inside.get("partial") not in path.parents}
    partials: dict[str, list[Path]] = {name: [] for name in complete}
    for scan, path in scans.items():
        owners = (scan, scan.rpartition("__")[0], scan.rpartition("/")[0])
        if (name := next((name for name in owners if name in partials), None)) is None:
            raise InputError(
                f"{path} has no complete plant. Name it <plant>__<occlusion>, after a file in {folder / 'complete'}."
            )
        partials[name].append(path)
    return [
        Plant(name, path, tuple(partials[name]), up, **facts.get(name, {})) for name, path in complete.items()
    ]


def _clouds(folder: Path) -> dict[str, Path]:
    """By their paths from the folder, without a suffix."""
    found: dict[str, Path] = {}
    for path, place in clouds_by_place(folder).items():
        if found.setdefault(readable(place.with_suffix("").as_posix()), path) != path:
            raise InputError(f"{path} has the same name as another cloud beside it. Remove or rename one.")
    return found


def _plant_facts(root: Path) -> dict[str, dict[str, Any]]:
    path = next((path for path in root.iterdir() if path.name.lower() == "plants.csv"), None)
    if path is None:
        return {}
    return {
        row["plant"]: {"stage": row.get("stage", "").lower(), "source": row.get("source", "")}
        for row in read_table(path, key="plant")
    }
