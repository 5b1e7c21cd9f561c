"""Corn plants for training and scoring, from a folder, from the simulator, or both."""

import os
from operator import itemgetter
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from plant3d.cloud import Axis
from plant3d.datamodules.corn_folders import Plant, find_plants, resplit, split_plants
from plant3d.datamodules.corn_samples import FreshSamples, Scan, ScoredScans, Shapes, TrainingPairs
from plant3d.datamodules.organ_samples import LabelledPlant, LabelledPlants, LabelledSamples, check_labelled
from plant3d.errors import InputError, check_settings
from plant3d.io import atomic_folder
from plant3d.predictors.corn import Preparation, Protocol
from plant3d.simulation.corn_dataset import SIMULATOR_VERSION, write_corn_dataset


class CornDataModule(LightningDataModule):
    """Corn plants, split by plant: partial and complete clouds, or organ labels, as the task being run needs.

    Args:
        root: A folder of complete plants, one file each; or one with `complete` and `partial` folders; or one with
            `train`, `val` and `test` folders of either kind. Without it, all plants are simulated.
        batch_size: Samples in a training step, in each process.
        samples_per_epoch: Random samples that make an epoch, whatever the number of plants.
        simulated_share: Share of the training samples that come from the simulator when there is a `root`.
        simulated_plants: Plants that the simulator grows and keeps in the cache.
        val_share: Share of the plants kept for validation, if `root` has no `val` folder.
        test_share: Share of the plants kept for the test, if `root` has no `test` folder.
        train_share: If given, the training and validation plants are pooled, and this share is trained on.
        protocol: `partial` prepares clouds as in real use. `paper` applies the corn paper's Eq. 9, stalk alignment
            and stem offsets, which need the complete plant: for comparison only.
        augment: Vary the training plants' shape, lean, density and noise.
        up: The axis that points to the sky in the files.
        num_workers: Processes that prepare training samples.
        seed: Chooses the split and the samples.
    """

    def __init__(
        self,
        root: str | Path | None = None,
        batch_size: int = 32,
        samples_per_epoch: int = 864,
        simulated_share: float = 0.0,
        simulated_plants: int = 240,
        val_share: float = 0.1,
        test_share: float = 0.1,
        train_share: float | None = None,
        protocol: Protocol = "partial",
        augment: bool = True,
        up: Axis = "z",
        num_workers: int = 0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        checks = [
            ("batch_size", batch_size, batch_size >= 1, "at least 1"),
            ("samples_per_epoch", samples_per_epoch, samples_per_epoch >= 1, "at least 1"),
            ("simulated_share", simulated_share, 0 <= simulated_share <= 1, "from 0 to 1"),
            ("simulated_plants", simulated_plants, simulated_plants >= 3, "at least 3"),
            ("val_share", val_share, 0 < val_share < 1, "between 0 and 1"),
            ("test_share", test_share, 0 < test_share < 1, "between 0 and 1"),
            ("train_share", train_share, train_share is None or 0 < train_share < 1, "between 0 and 1"),
            ("num_workers", num_workers, num_workers >= 0, "0 or more"),
            ("seed", seed, seed >= 0, "0 or more"),
        ]
        check_settings("data", checks)
        self.root = None if root is None else Path(root)
        self.batch_size, self.samples_per_epoch, self.num_workers = batch_size, samples_per_epoch, num_workers
        self.simulated_share = simulated_share if self.root else 1.0
        self.simulated_plants, self.val_share, self.test_share = simulated_plants, val_share, test_share
        self.train_share, self.protocol, self.augment, self.seed = train_share, protocol, augment, seed
        self.up: Axis = up if self.root else "z"
        self.plants: dict[str, list[Plant]] = {}
        self._shapes = Shapes()
        self._scored: dict[str, ScoredScans | LabelledPlants] = {}

    @property
    def simulated_folder(self) -> Path:
        """Where the simulator's plants are kept: under `PLANT3D_CACHE`, or else in the user's cache."""
        cache = Path(os.environ.get("PLANT3D_CACHE") or user_cache_path("plant3d"))
        return cache / f"corn-v{SIMULATOR_VERSION}-{self.simulated_plants}"

    def prepare_data(self) -> None:
        folder = self.simulated_folder
        if self.simulated_share and not folder.is_dir():
            try:
                with atomic_folder(folder) as scratch:
                    write_corn_dataset(scratch, self.simulated_plants)
            except OSError:
                if not folder.is_dir():  # otherwise another run finished the same plants first
                    raise

    def setup(self, stage: str | None = None) -> None:
        if not self.plants:
            self.plants = split_plants(
                self.root or self.simulated_folder, self.up, self.val_share, self.test_share, self.seed
            )
            if self.train_share is not None:
                self.plants = resplit(self.plants, self.train_share, self.seed)
        if stage == "fit":  # a bad file should stop the run now, not an hour in
            for plant in self.plants["train"]:
                if not plant.simulated:
                    organ = self._shapes[plant][1]
                    if self._labels_organs:
                        check_labelled(plant, organ)
            self.val_dataloader(), self.test_dataloader()

    def training_digests(self) -> set[str]:
        """Digests of the real plants that training and the choice of a checkpoint use."""
        return {
            plant.digest()
            for split in ("train", "val")
            for plant in self.plants[split]
            if not plant.simulated
        }

    def score_only(self, seen: set[str]) -> int:
        """Test on the `test` folder of `root`, or else on all its plants, less those whose digests are `seen`.

        Returns:
            How many were left out. A folder called `val` or `train` is scored whole, as asked.
        """
        assert self.root is not None
        found = find_plants(self.root, self.up)
        plants = found.get("test") or found.get("")
        if not plants:
            raise InputError(f"{self.root} has no test folder. Give the folder of the plants to score.")
        named = self.root.resolve().name.lower() in ("train", "val")
        self.plants = {"test": [plant for plant in plants if named or plant.digest() not in seen]}
        if not self.plants["test"]:
            raise InputError(
                f"The model was trained on every plant in {self.root}. Give plants that it has not seen."
            )
        return len(plants) - len(self.plants["test"])

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        plants = list(self.plants["train"])
        chances = np.full(len(plants), 1 / len(plants))
        if self.root and self.simulated_share:
            grown = find_plants(self.simulated_folder)["train"]
            plants += grown
            share = self.simulated_share
            chances = np.append(chances * (1 - share), np.full(len(grown), share / len(grown)))
        pairs = (LabelledSamples if self._labels_organs else TrainingPairs)(
            plants,
            chances,
            self._preparation(),
            length=self.samples_per_epoch,
            augment=self.augment,
            shapes=self._shapes,
            seed=self.seed,
        )
        processes, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        return DataLoader(
            pairs,
            self.batch_size,
            sampler=FreshSamples(pairs, processes, rank),
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
        )

    def val_dataloader(self) -> DataLoader[Scan | LabelledPlant]:
        return self._scans("val")

    def test_dataloader(self) -> DataLoader[Scan | LabelledPlant]:
        return self._scans("test")

    def _scans(self, split: str) -> DataLoader[Scan | LabelledPlant]:
        self._preparation()
        if split not in self._scored:
            self._scored[split] = (LabelledPlants if self._labels_organs else ScoredScans)(self.plants[split])
        return DataLoader(self._scored[split], batch_size=1, collate_fn=itemgetter(0))

    @property
    def _labels_organs(self) -> bool:
        return self.trainer is not None and self.trainer.lightning_module.task == "corn_organs"

    def _preparation(self) -> Preparation:
        """That of the model being trained, or the paper's sizes if there is none."""
        if self.trainer is None:
            return Preparation(protocol=self.protocol)
        preparation: Preparation = self.trainer.lightning_module.predictor.preparation  # type: ignore[assignment, union-attr]
        if preparation.protocol != self.protocol:
            raise InputError(
                f"The model's protocol is {preparation.protocol}, the data's {self.protocol}. Give both the same."
            )
        return preparation
