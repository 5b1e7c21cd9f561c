"""Corn plants for training and scoring, from a folder, from the simulator, or both."""

from collections.abc import Callable
from pathlib import Path

from torch import Tensor
from torch.utils.data import DataLoader

from plant3d.cloud import Axis
from plant3d.datamodules.base import PlantData
from plant3d.datamodules.folders.corn import Plant, find_plants, is_pcn_layout, resplit, split_plants
from plant3d.datamodules.samples.completion import ScoredScans, Shapes, TrainingPairs, check_upright
from plant3d.datamodules.samples.organs import LabelledPlants, LabelledSamples, check_labelled
from plant3d.errors import check_settings
from plant3d.predictors.corn_completion import Preparation, Protocol
from plant3d.simulation.corn.dataset import SIMULATOR_VERSION, write_corn_dataset


class CornDataModule(PlantData[Plant, Preparation]):
    """Corn plants, split by plant: partial and complete clouds, or organ labels, as a task needs.

    Args:
        root: A folder of complete plants, one file each; or one with `complete` and `partial` folders; or one with
            `train`, `val` and `test` folders of either kind. The PCN benchmark's layout is read too.
            Without it, all plants are simulated.
        batch_size: Samples in a training step, in each process.
        samples_per_epoch: Random samples that make an epoch, whatever the number of plants.
        simulated_share: Share of the training samples that come from the simulator when there is a `root`.
        simulated_plants: Plants that the simulator grows and keeps in the cache.
        val_share: Share of the plants kept for validation, if `root` has no `val` folder.
        test_share: Share of the plants kept for the test, if `root` has no `test` folder.
        train_share: If given, the training and validation plants are pooled, and this share is trained on.
        protocol: `partial` prepares clouds as in real use. `paper` applies the corn paper's Eq. 9, stalk alignment
            and stem offsets, which need the complete plant: for comparison only. `shapenet` leaves
            coordinates as they are, and is the default for the PCN layout.
        augment: Vary the training plants' shape, lean, density and noise.
        up: The axis that points to the sky in the files.
        check: Refuse the plants if most of them do not look like one upright plant each.
        num_workers: Processes that prepare training samples. None: up to 8 with CUDA, and otherwise 0.
        seed: Chooses the split and the samples.
        organs: Give organ labels in place of complete plants. This and the next two are the model's by default.
        input_points: Points in a partial cloud.
        target_points: Points in a complete one.
    """

    tasks = {"corn_completion": {}, "corn_organs": {"organs": True}}  # noqa: RUF012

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
        protocol: Protocol | None = None,
        augment: bool = True,
        up: Axis = "z",
        num_workers: int | None = 0,
        seed: int = 0,
        check: bool = True,
        organs: bool | None = None,
        input_points: int | None = None,
        target_points: int | None = None,
    ) -> None:
        self.benchmark = root is not None and is_pcn_layout(Path(root))
        super().__init__(
            root,
            batch_size,
            samples_per_epoch,
            num_workers,
            seed,
            Preparation(protocol="shapenet" if self.benchmark else "partial"),
            protocol=protocol,
            organs=organs,
            input_points=input_points,
            target_points=target_points,
        )
        self.benchmark |= protocol == "shapenet"
        checks = [
            ("simulated_share", simulated_share, 0 <= simulated_share <= 1, "from 0 to 1"),
            ("simulated_plants", simulated_plants, simulated_plants >= 3, "at least 3"),
            ("val_share", val_share, 0 < val_share < 1, "between 0 and 1"),
            ("test_share", test_share, 0 < test_share < 1, "between 0 and 1"),
            ("train_share", train_share, train_share is None or 0 < train_share < 1, "between 0 and 1"),
        ]
        check_settings("data", checks)
        self.simulated_share = simulated_share if self.root else 1.0
        self.simulated_plants, self.val_share, self.test_share = simulated_plants, val_share, test_share
        self.train_share, self.augment = train_share, augment
        self.up: Axis = up if self.root else "z"
        self._unchecked = check and not self.benchmark
        self._shapes = Shapes()

    def simulation(self) -> tuple[str, Callable[[Path], None]]:
        count = self.simulated_plants
        return f"corn-v{SIMULATOR_VERSION}-{count}", lambda folder: write_corn_dataset(folder, count)

    def find(self, root: Path) -> dict[str, list[Plant]]:
        return find_plants(root, self.up, self.benchmark) if root == self.root else find_plants(root)

    def split(self, root: Path) -> dict[str, list[Plant]]:
        plants = split_plants(self.find(root), root, self.val_share, self.test_share, self.seed)
        return plants if self.train_share is None else resplit(plants, self.train_share, self.seed)

    def setup(self, stage: str | None = None) -> None:
        super().setup(stage)
        if self._unchecked:
            prefix, accept = ("data.", "--data.check false") if stage == "fit" else ("", "--no-check")
            advice = f"Name the axis that points up with --{prefix}up or, if they are right, pass {accept}."
            check_upright([plant for plants in self.plants.values() for plant in plants], advice)
            self._unchecked = False

    def training_digests(self) -> set[str]:
        return set() if self.benchmark else super().training_digests()  # its own splits are fixed

    def verify(self) -> None:
        for plant in self.plants["train"]:
            if not (plant.simulated or plant.benchmark):  # a benchmark is too large to hold
                organ = self._shapes[plant][1]
                if self.preparation.organs:
                    check_labelled(plant, organ)
        self.scored("val"), self.scored("test")

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        pairs = (LabelledSamples if self.preparation.organs else TrainingPairs)(
            *self.training_items(),
            self.preparation,
            length=self.samples_per_epoch,
            augment=self.augment,
            shapes=self._shapes,
            seed=self.seed,
        )
        return self.training_loader(pairs)

    def to_score(self, split: str) -> ScoredScans | LabelledPlants:
        return (LabelledPlants if self.preparation.organs else ScoredScans)(self.plants[split])
