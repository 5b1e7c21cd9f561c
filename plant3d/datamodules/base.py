"""What every DataModule shares: the simulator's cache, endless training samples, and unseen test items."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from platformdirs import user_cache_path
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from plant3d.devices import cuda_usable
from plant3d.errors import InputError, check_settings
from plant3d.io import atomic_folder
from plant3d.models.registry import REGISTRIES, Network, section

SPLITS = ("train", "val", "test")


class Specimen(Protocol):
    """A plant, tree or photo of a data set."""

    @property
    def simulated(self) -> bool: ...

    def digest(self) -> str: ...


class PlantData[Item: Specimen, Prepared](LightningDataModule):
    """A subclass finds, splits and simulates its items.

    Attributes:
        plants: The items of each split, once `setup` has run.
        simulated_share: Share of the training samples that come from the simulator.
        preparation: How samples are made. A task gives its own, through `prepare_for`.
        tasks: The tasks that it serves, each with the settings that make it do so.
    """

    tasks: ClassVar[dict[str, dict[str, Any]]]

    def __init__(
        self,
        root: str | Path | None,
        batch_size: int,
        samples_per_epoch: int,
        num_workers: int | None,
        seed: int,
        preparation: Prepared,
        **chosen: Any,
    ) -> None:
        """`chosen` are fields of the `preparation` on which the user insists, unless they are None."""
        super().__init__()
        if num_workers is None:
            num_workers = min(8, (os.cpu_count() or 1) - 1) if cuda_usable() else 0
        checks = [
            ("batch_size", batch_size, batch_size >= 1, "at least 1"),
            ("samples_per_epoch", samples_per_epoch, samples_per_epoch >= 1, "at least 1"),
            ("num_workers", num_workers, num_workers >= 0, "0 or more"),
            ("seed", seed, seed >= 0, "0 or more"),
        ]
        check_settings("data", checks)
        self.root = None if root is None else Path(root)
        self.batch_size, self.samples_per_epoch = batch_size, samples_per_epoch
        self.num_workers, self.seed = num_workers, seed
        self.simulated_share = 0.0 if self.root else 1.0
        self.plants: dict[str, list[Item]] = {}
        self._chosen = {name: value for name, value in chosen.items() if value is not None}
        self.preparation: Prepared = replace(preparation, **self._chosen)  # type: ignore[type-var]
        self._scored: dict[str, Any] = {}

    @classmethod
    def from_preset(
        cls,
        preset: str | None = None,
        network: Network | None = None,
        task: str | None = None,
        **settings: Any,
    ) -> Self:
        """With the settings that `plant3d.fit` gives it for this preset, network and task, and then `settings`."""
        if (task := task or next(iter(cls.tasks))) not in cls.tasks:
            raise InputError(f"{cls.__name__} serves {' and '.join(cls.tasks)}, not {task}.")
        flags = REGISTRIES[task].preset(network, preset)
        data = cls(**cls.tasks[task] | section(flags, "data") | settings)
        sizes = {
            name: value for name, value in section(flags, "model").items() if hasattr(data.preparation, name)
        }
        data.preparation = replace(data.preparation, **sizes | data._chosen)  # type: ignore[type-var]
        return data

    def prepare_for(self, preparation: Prepared) -> None:
        """Make samples as a model takes them: give it `model.predictor.preparation`."""
        for name, value in self._chosen.items():
            if (needed := getattr(preparation, name)) != value:
                raise InputError(f"The model's {name} is {needed}, the data's {value}. Give both the same.")
        if preparation != self.preparation:
            self.preparation, self._scored = preparation, {}

    def setup(self, stage: str | None = None) -> None:
        if not self.plants:
            self.prepare_data()
            self.plants = self.split(self.root or self.simulated_folder)

    def split(self, root: Path) -> dict[str, list[Item]]:
        """The items of `train`, `val` and `test`."""
        raise NotImplementedError

    def verify(self) -> None:
        """Read what training will, so that a bad file stops the run now and not an hour in."""

    def simulation(self) -> tuple[str, Callable[[Path], None]]:
        """A name that changes whenever the simulated data do, and what writes them into a folder."""
        raise NotImplementedError

    def find(self, root: Path) -> dict[str, list[Item]]:
        """The items of each split that `root` sets apart; without splits, all of them under the key ''."""
        raise NotImplementedError

    def scored(self, split: str) -> Any:
        """A split as a task scores it. Each item has its `number`, and the set a table of `labels`."""
        if split not in self._scored:
            self._scored[split] = self.to_score(split)
        return self._scored[split]

    def to_score(self, split: str) -> Dataset[Any]:
        raise NotImplementedError

    def val_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self.scored("val"), batch_size=1, collate_fn=itemgetter(0))

    def test_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self.scored("test"), batch_size=1, collate_fn=itemgetter(0))

    def predict_dataloader(self) -> DataLoader[Any]:
        return self.test_dataloader()

    @property
    def simulated_folder(self) -> Path:
        """Where the simulator's data are kept: under `PLANT3D_CACHE`, or else in the user's cache."""
        return Path(os.environ.get("PLANT3D_CACHE") or user_cache_path("plant3d"), self.simulation()[0])

    def prepare_data(self) -> None:
        if self.simulated_share and not (folder := self.simulated_folder).is_dir():
            try:
                with atomic_folder(folder) as scratch:
                    self.simulation()[1](scratch)
            except OSError:
                if not folder.is_dir():  # otherwise another run finished the same data first
                    raise

    def training_digests(self) -> set[str]:
        """Digests of the real items that training and the choice of a checkpoint use."""
        return {item.digest() for split in SPLITS[:2] for item in self.plants[split] if not item.simulated}

    def score_only(self, seen: set[str]) -> int:
        """Test on the test split of `root`, or else on all its items, less those whose digests are `seen`.

        Returns:
            How many were left out. A folder called `val` or `train` is scored whole, as asked.
        """
        assert self.root is not None
        found = self.find(self.root)
        items = found.get("test") or found.get("")
        if not items:
            raise InputError(f"{self.root} has no test folder. Give the folder of the plants to score.")
        named = self.root.resolve().name.lower() in SPLITS[:2]
        self.plants = {"test": [item for item in items if named or item.digest() not in seen]}
        if not self.plants["test"]:
            raise InputError(
                f"The model was trained on every plant in {self.root}. Give plants that it has not seen."
            )
        return len(items) - len(self.plants["test"])

    def training_items(self) -> tuple[list[Item], np.ndarray]:
        """The training items, with the simulator's if they are mixed in, and each one's chance of being drawn."""
        items, share = list(self.plants["train"]), self.simulated_share
        chances = np.full(len(items), 1 / len(items))
        if self.root and share:
            grown = self.find(self.simulated_folder)["train"]
            return items + grown, np.append(chances * (1 - share), np.full(len(grown), share / len(grown)))
        return items, chances

    def training_loader(
        self, samples: Dataset[Any], collate: Callable[..., Any] | None = None
    ) -> DataLoader[Any]:
        """Batches of `samples`, which makes a different one for every number."""
        processes, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        return DataLoader(
            samples,
            self.batch_size,
            sampler=FreshSamples(samples, processes, rank),
            collate_fn=collate,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
            pin_memory=bool(self.trainer and self.trainer.strategy.root_device.type == "cuda"),
        )


class FreshSamples(DistributedSampler[int]):
    """Sample numbers that no other epoch or process gets, so that a resumed run goes on with the same data."""

    def __iter__(self) -> Iterator[int]:
        start = self.epoch * self.total_size
        return iter(range(start + self.rank, start + self.total_size, self.num_replicas))


def check_split(split: str, name: str, root: Path) -> None:
    """Refuse a table's `split` cell that is neither blank nor a split."""
    if split not in ("", *SPLITS):
        raise InputError(f"{root}: the split of {name} is {split!r}. Write train, val or test.")


def draw_splits[Group](
    pool: Sequence[Group], shares: dict[str, float], seed: int, root: Path
) -> dict[str, list[Group]]:
    """The pool divided, the same way every time, into these splits and `train`."""
    rest, drawn = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))], {}
    for split, share in shares.items():
        count = max(1, round(share * len(pool)))
        drawn[split], rest = rest[:count], rest[count:]
    if not rest:
        raise InputError(
            f"{root} has {len(pool)} plants, which leaves none to train on after validation and testing. "
            "Give at least three, or lower --data.val_share and --data.test_share."
        )
    return drawn | {"train": rest}
