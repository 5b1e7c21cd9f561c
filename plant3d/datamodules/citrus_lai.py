"""Trees with a known leaf area index, from a table or from the simulator."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from plant3d.cloud import Axis
from plant3d.datamodules.base import SPLITS, PlantData, check_split
from plant3d.errors import InputError, check_settings, naming
from plant3d.geometry.measurable import measurable_plant
from plant3d.geometry.orchard.crown_traits import FEWEST_POINTS
from plant3d.geometry.sampling import random_subset
from plant3d.io import read
from plant3d.io.colour import colours_of
from plant3d.io.datasets.trees import SIMULATED_MARK, TreeRecord, read_trees
from plant3d.io.images import read_image
from plant3d.io.outputs import file_digest
from plant3d.models.lai.base import Normalisation, Trees
from plant3d.predictors.lai import TreePreparation, TreeScan
from plant3d.simulation.occlusion import turned
from plant3d.simulation.orchard.dataset import SIMULATOR_VERSION, write_tree_dataset

FOLDS, VAL_FOLDS = 10, 2


@dataclass(frozen=True)
class KnownTree(TreeRecord):
    def digest(self) -> str:
        return SIMULATED_MARK * self.simulated + file_digest(self.cloud)


class Reading(NamedTuple):
    number: int
    inputs: Trees
    lai: float


class PreparedTrees(Dataset[Reading]):
    """Trees as a network takes them.

    Attributes:
        labels: One row a tree: `tree`, `site`, and `data` (real or simulated).
    """

    def __init__(self, trees: Sequence[KnownTree], preparation: TreePreparation, up: Axis) -> None:
        self.preparation = preparation
        self.inputs, self._thinned = map(
            list, zip(*(_prepare(tree, preparation, up) for tree in trees), strict=True)
        )
        self.lai = np.array([tree.lai for tree in trees], np.float32)
        self.labels = pd.DataFrame(
            [{"tree": t.name, "site": t.site, "data": "simulated" if t.simulated else "real"} for t in trees]
        )

    def __len__(self) -> int:
        return len(self.lai)

    def __getitem__(self, index: int) -> Reading:
        return Reading(index, self.inputs[index], float(self.lai[index]))

    def turned(self, index: int, rng: np.random.Generator) -> Trees:
        """The tree's inputs, with its image and its points each turned about the vertical, and at times mirrored."""
        inputs, scan = dict(self.inputs[index]), self._thinned[index]
        if "image" in inputs:
            image = inputs["image"].rot90(int(rng.integers(4)), (1, 2))
            inputs["image"] = image.flip(2) if rng.random() < 0.5 else image
        if "points" in inputs:
            rows, middle = (
                rng.permutation(len(scan.xyz))[: 2 * self.preparation.input_points],
                scan.xyz.mean(axis=0),
            )
            xyz = (
                turned((scan.xyz[rows] - middle) * [rng.choice([-1, 1]), 1, 1], rng.uniform(0, 2 * np.pi))
                + middle
            )
            inputs["points"] = torch.from_numpy(self.preparation.points(TreeScan(xyz, scan.colours[rows])))
        return inputs


class ShuffledTrees(Dataset[tuple[Trees, np.float32]]):
    """For any number a tree, with its `site`'s number, such that each one comes once before any comes again."""

    def __init__(self, trees: PreparedTrees, length: int, by_site: bool, augment: bool, seed: int) -> None:
        self.augment = augment
        self.trees, self.length, self.by_site, self.seed = trees, length, by_site, seed
        self.sites = pd.factorize(trees.labels["site"])[0]
        self._turn, self._order = -1, np.empty(0, int)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> tuple[Trees, np.float32]:
        turn, place = divmod(number, len(self.trees))
        if turn != self._turn:
            rng = np.random.default_rng([self.seed, turn])
            keys = (
                rng.random(len(self.sites)) + self.by_site * rng.permutation(self.sites.max() + 1)[self.sites]
            )
            self._turn, self._order = turn, np.argsort(keys)
        index = self._order[place]
        inputs = self.trees.inputs[index]
        if self.augment:
            inputs = self.trees.turned(index, np.random.default_rng([self.seed, turn, place, 1]))
        return inputs | {"site": torch.tensor(self.sites[index])}, self.trees.lai[index]


class CitrusDataModule(PlantData[KnownTree, TreePreparation]):
    """Trees with an image crop, an XYZRGB cloud and an LAI each, split 7:2:1 by tree or by site.

    Args:
        root: A CSV with the columns `image`, `cloud` and `lai`, or the folder with such a `trees.csv`. Without it,
            all trees are simulated.
        batch_size: Trees in a training step, in each process.
        samples_per_epoch: Trees that make an epoch; the paper has 77.
        simulated_trees: Trees that the simulator grows and keeps in the cache.
        simulated_orchards: Among how many orchards, each with its own varieties and flight, they are divided.
        readings: If given, only this many trees are used for training and validation together.
        by_site: Draw each site's trees one after another, as `--model.loss within_site` needs.
        up: The axis that points to the sky in the files.
        num_workers: Processes that prepare training samples. None: up to 8 with CUDA, and otherwise 0.
        seed: Chooses the split. Seeds 0 to 9 are one ten-fold cross-validation, 10 to 19 its first repeat, and so on.
        inputs: What a sample holds beside its `statistics`. This and the next three are the model's by default.
        image_size: Side of the `image`.
        input_points: Rows of the `points`.
        normalisation: How they are scaled.
        augment: Turn and mirror the training trees' images and points.
    """

    tasks = {"citrus_lai": {}}  # noqa: RUF012

    def __init__(
        self,
        root: str | Path | None = None,
        batch_size: int = 16,
        samples_per_epoch: int = 80,
        simulated_trees: int = 110,
        simulated_orchards: int = 1,
        readings: int | None = None,
        by_site: bool = False,
        up: Axis = "z",
        num_workers: int | None = 0,
        seed: int = 0,
        inputs: tuple[str, ...] | None = None,
        image_size: int | None = None,
        input_points: int | None = None,
        normalisation: Normalisation | None = None,
        augment: bool = False,
    ) -> None:
        sizes = {"image_size": image_size, "input_points": input_points, "normalisation": normalisation}
        super().__init__(
            root,
            batch_size,
            samples_per_epoch,
            num_workers,
            seed,
            TreePreparation(),
            inputs=inputs and tuple(inputs),
            **sizes,
        )
        checks = [
            ("simulated_trees", simulated_trees, simulated_trees >= 4, "at least 4"),
            (
                "simulated_orchards",
                simulated_orchards,
                1 <= simulated_orchards <= simulated_trees,
                "at least 1",
            ),
            ("readings", readings, readings is None or readings >= 3, "at least 3"),
        ]
        check_settings("data", checks)
        self.simulated_trees, self.simulated_orchards, self.readings = (
            simulated_trees,
            simulated_orchards,
            readings,
        )
        self.by_site, self.augment = by_site, augment
        self.up: Axis = up if self.root else "z"

    def simulation(self) -> tuple[str, Callable[[Path], None]]:
        trees, orchards = self.simulated_trees, self.simulated_orchards
        name = f"trees-v{SIMULATOR_VERSION}-{trees}-{orchards}"
        return name, lambda folder: write_tree_dataset(folder, trees, orchards=orchards)

    def find(self, root: Path) -> dict[str, list[KnownTree]]:
        found, first = defaultdict(list), dict[str, KnownTree]()
        for tree in (KnownTree(**asdict(record)) for record in read_trees(root)):
            check_split(tree.split, tree.name, root)
            if first.setdefault(tree.digest(), tree) is not tree:
                raise InputError(
                    f"{root}: {first[tree.digest()].name} and {tree.name} have one cloud. Keep one row."
                )
            found[tree.split].append(tree)
        return dict(found)

    def training_digests(self) -> set[str]:
        """Of a folder's simulated trees too, since no test split of theirs stands apart."""
        return {tree.digest() for split in SPLITS[:2] for tree in self.plants[split] if self.root}

    def split(self, root: Path) -> dict[str, list[KnownTree]]:
        return _split(self.find(root), self.readings, self.seed, root)

    def verify(self) -> None:
        for split in SPLITS:
            self.scored(split)

    def to_score(self, split: str) -> PreparedTrees:
        return PreparedTrees(self.plants[split], self.preparation, self.up)

    def train_dataloader(self) -> DataLoader[tuple[Trees, Tensor]]:
        return self.training_loader(
            ShuffledTrees(self.scored("train"), self.samples_per_epoch, self.by_site, self.augment, self.seed)
        )


def _prepare(tree: KnownTree, preparation: TreePreparation, up: Axis) -> tuple[Trees, TreeScan]:
    """The network's inputs, and enough of the tree's points to draw others from."""
    cloud = read(tree.cloud, up=up)
    image = read_image(tree.image, 1024) if "image" in preparation.inputs else None
    with naming(tree.cloud):
        scan = measurable_plant(cloud, FEWEST_POINTS, gridded=True)
        own = scan.cloud.select(scan.measured)
        # Not moved to the origin, since the paper's Table 8 compares with raw coordinates.
        whole = TreeScan(own.xyz @ scan.frame.matrix, colours_of(own), image, tree.density)
        rows = random_subset(len(own), 8 * preparation.input_points if "points" in preparation.inputs else 0)
        return preparation.prepare(whole), TreeScan(whole.xyz[rows], whole.colours[rows])


def _split(
    found: dict[str, list[KnownTree]], readings: int | None, seed: int, root: Path
) -> dict[str, list[KnownTree]]:
    """The splits that the table gives, and the others as one fold of the remaining trees or sites."""
    pool = found.get("train", []) + found.get("", [])
    by_site, groups = len({tree.site for tree in pool}) >= 3, defaultdict(list)
    for tree in pool:
        groups[tree.site if by_site else tree.cloud].append(tree)
    repeat, fold = divmod(seed, FOLDS)
    edges = np.round(np.array([fold, fold + 1]) * len(groups) / FOLDS).astype(int)
    order = np.roll(np.random.default_rng(repeat).permutation(len(groups)), -edges[0])
    members = list(groups.values())
    rest = [members[index] for index in order]
    if "test" not in found:
        count = max(1, edges[1] - edges[0])
        found, rest = found | {"test": [tree for group in rest[:count] for tree in group]}, rest[count:]
    if readings:
        known = [tree for group in rest for tree in group] + found.pop("val", [])
        if readings > len(known):
            raise InputError(f"{root} has {len(known)} trees besides its test trees. Lower --data.readings.")
        rest = [[known[index]] for index in np.random.default_rng(seed).permutation(len(known))[:readings]]
    count = 0 if "val" in found else max(1, round(len(rest) * VAL_FOLDS / (FOLDS - 1)))
    val, train = ([tree for group in part for tree in group] for part in (rest[:count], rest[count:]))
    if len(train) < 2:
        raise InputError(
            f"{root} has too few trees with an LAI to train, validate and test. Give at least four."
        )
    return {"train": train, "val": found.get("val", val), "test": found["test"]}
