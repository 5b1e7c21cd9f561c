"""Described photos of wheat with their clouds, from a table or from the simulator."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from plant3d.cloud import Axis
from plant3d.datamodules.base import SPLITS, PlantData, check_split, draw_splits
from plant3d.datamodules.samples.described_photos import (
    DescribedPhotos,
    KnownPhoto,
    OrganSamples,
    PhotoSamples,
)
from plant3d.errors import InputError, check_settings
from plant3d.io.datasets.described_photos import read_photo_set
from plant3d.predictors.wheat_reconstruction import PhotoPreparation
from plant3d.simulation.wheat.dataset import SIMULATOR_VERSION, write_wheat_dataset


class WheatDataModule(PlantData[KnownPhoto, PhotoPreparation]):
    """Photos of single plants, each with a description and a cloud, split by plant.

    Args:
        root: A CSV with the columns `image`, `plant`, `description` and `cloud`, or the folder with such a
            `photos.csv`. Without it, all plants are simulated.
        batch_size: Samples in a training step, in each process.
        samples_per_epoch: Random samples that make an epoch, whatever the number of photos.
        simulated_plants: Plants that the simulator photographs and keeps in the cache.
        studio_share: Share of them that have one light, pot and background, as all of the paper's had.
        val_share: Share of the plants kept for validation, if the table has no `split` that does.
        test_share: The same for the test.
        up: The axis that points to the sky in the clouds.
        num_workers: Processes that prepare training samples. None: up to 8 with CUDA, and otherwise 0.
        seed: Chooses the split and the samples.
        organs: Give crops of the organs in place of whole photos. This and the next are the model's by default.
        image_size: Side of a whole photo.
    """

    tasks = {"wheat_reconstruction": {}}  # noqa: RUF012

    def __init__(
        self,
        root: str | Path | None = None,
        batch_size: int = 20,
        samples_per_epoch: int = 2000,
        simulated_plants: int = 2000,
        studio_share: float = 0.0,
        val_share: float = 0.1,
        test_share: float = 0.1,
        up: Axis = "z",
        num_workers: int | None = 0,
        seed: int = 0,
        organs: bool | None = None,
        image_size: int | None = None,
    ) -> None:
        super().__init__(
            root,
            batch_size,
            samples_per_epoch,
            num_workers,
            seed,
            PhotoPreparation(),
            organs=organs,
            image_size=image_size,
        )
        checks = [
            ("batch_size", batch_size, batch_size >= 2, "at least 2"),
            ("simulated_plants", simulated_plants, simulated_plants >= 3, "at least 3"),
            ("studio_share", studio_share, 0 <= studio_share <= 1, "from 0 to 1"),
            ("val_share", val_share, 0 < val_share < 1, "between 0 and 1"),
            ("test_share", test_share, 0 < test_share < 1, "between 0 and 1"),
        ]
        check_settings("data", checks)
        # Batch norm cannot take a last batch of one.
        self.samples_per_epoch += -samples_per_epoch % batch_size
        self.simulated_plants, self.studio_share = simulated_plants, studio_share
        self.shares = {"test": test_share, "val": val_share}
        self.up: Axis = up if self.root else "z"

    def simulation(self) -> tuple[str, Callable[[Path], None]]:
        count, studio = self.simulated_plants, round(self.studio_share * self.simulated_plants)
        name = f"wheat-v{SIMULATOR_VERSION}-{count}-{studio}"
        return name, lambda folder: write_wheat_dataset(folder, count, studio=studio)

    def find(self, root: Path) -> dict[str, list[KnownPhoto]]:
        found, splits = defaultdict(list), dict[str, str]()
        for photo in (KnownPhoto(**vars(record)) for record in read_photo_set(root)):
            check_split(photo.split, photo.image.name, root)
            if splits.setdefault(photo.plant, photo.split) != photo.split:
                raise InputError(
                    f"{root}: the plant {photo.plant} is in two splits. Keep all its photos in one."
                )
            found[photo.split].append(photo)
        return dict(found)

    def split(self, root: Path) -> dict[str, list[KnownPhoto]]:
        found, plants = self.find(root), defaultdict(list)
        for photo in found.pop("train", []) + found.pop("", []):
            plants[photo.plant].append(photo)
        shares = {split: share for split, share in self.shares.items() if split not in found}
        drawn = draw_splits(list(plants.values()), shares, self.seed, root)
        return found | {
            split: [photo for plant in chosen for photo in plant] for split, chosen in drawn.items()
        }

    def verify(self) -> None:
        self._samples()
        for split in SPLITS[1:]:
            for index, photo in enumerate(self.plants[split]):
                if not photo.simulated:
                    self.scored(split)[index]

    def to_score(self, split: str) -> DescribedPhotos:
        return DescribedPhotos(self.plants[split], self.up)

    def train_dataloader(self) -> DataLoader[Any]:
        return self.training_loader(samples := self._samples(), samples.collate)

    def _samples(self) -> PhotoSamples | OrganSamples:
        if "samples" not in self._scored:
            kind = OrganSamples if self.preparation.organs else PhotoSamples
            self._scored["samples"] = kind(
                self.scored("train"), self.preparation, self.samples_per_epoch, self.seed
            )
        return self._scored["samples"]
