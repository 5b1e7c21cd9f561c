"""Images with boxes for training and scoring, from a folder, from a simulator, or both."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader

from plant3d.datamodules.base import PlantData
from plant3d.datamodules.folders.labelled_images import LabelledImage, find_labelled, split_labelled
from plant3d.datamodules.samples.boxes import Images, TrainingViews, collate_views
from plant3d.errors import check_settings
from plant3d.predictors.detection import ImagePreparation, Objects
from plant3d.simulation.photo_sets import SIMULATOR_VERSION, write_crown_photos, write_leaf_photos

ANCHOR_VIEWS = 200


class DetectionDataModule(PlantData[LabelledImage, ImagePreparation]):
    """Images labelled in Pascal VOC, YOLO or COCO format: of crowns or of leaves, as a task needs.

    Args:
        root: A folder of images and labels, with or without `train`, `val` and `test` folders. Without it, all
            images are simulated.
        batch_size: Samples in a training step, in each process.
        samples_per_epoch: Random views that make an epoch, whatever the number of images.
        simulated_share: Share of the training views that come from the simulator when there is a `root`.
        simulated_photos: Images that the simulator makes and keeps in the cache.
        val_share: Share of the images, or of their folders, kept for validation if `root` sets none apart.
        test_share: The same for the test.
        mosaic: Share of the samples that are put together from four images.
        favour_rare: Show an image more often the more boxes it has, and the rarer their classes are.
        augment: Vary the views' turn, light, sharpness and noise.
        recolour: Share of the views that get any hue or none, and far more or less contrast and blur.
        num_workers: Processes that prepare training samples. None: up to 8 with CUDA, and otherwise 0.
        seed: Chooses the split and the samples.
        objects: `crowns` or `leaves`. This and the next are the model's by default.
        image_size: Side of the training views.
    """

    tasks = {"citrus_detection": {"objects": "crowns"}, "wheat_detection": {"objects": "leaves"}}  # noqa: RUF012

    def __init__(
        self,
        root: str | Path | None = None,
        batch_size: int = 16,
        samples_per_epoch: int = 640,
        simulated_share: float = 0.0,
        simulated_photos: int = 250,
        val_share: float = 0.1,
        test_share: float = 0.1,
        mosaic: float = 0.5,
        favour_rare: bool = False,
        augment: bool = True,
        num_workers: int | None = 0,
        seed: int = 0,
        objects: Objects | None = None,
        image_size: int | None = None,
        recolour: float = 0.0,
    ) -> None:
        super().__init__(
            root,
            batch_size,
            samples_per_epoch,
            num_workers,
            seed,
            ImagePreparation(),
            objects=objects,
            image_size=image_size,
        )
        checks = [
            ("simulated_share", simulated_share, 0 <= simulated_share <= 1, "from 0 to 1"),
            ("simulated_photos", simulated_photos, simulated_photos >= 3, "at least 3"),
            ("val_share", val_share, 0 < val_share < 1, "between 0 and 1"),
            ("test_share", test_share, 0 < test_share < 1, "between 0 and 1"),
            ("mosaic", mosaic, 0 <= mosaic <= 1, "from 0 to 1"),
            ("recolour", recolour, 0 <= recolour <= 1, "from 0 to 1"),
        ]
        check_settings("data", checks)
        self.simulated_share = simulated_share if self.root else 1.0
        self.simulated_photos, self.val_share, self.test_share = simulated_photos, val_share, test_share
        self.mosaic, self.favour_rare, self.augment, self.recolour = mosaic, favour_rare, augment, recolour

    def prepare_for(self, preparation: ImagePreparation) -> None:
        if self.root is None and preparation.objects != self.preparation.objects:
            self.plants = {}  # they are of the other simulator
        super().prepare_for(preparation)

    def simulation(self) -> tuple[str, Callable[[Path], None]]:
        count = self.simulated_photos
        name, write = (
            ("crowns", write_crown_photos) if self.preparation.tiled else ("leaves", write_leaf_photos)
        )
        return f"{name}-v{SIMULATOR_VERSION}-{count}", lambda folder: write(folder, count)

    def find(self, root: Path) -> dict[str, list[LabelledImage]]:
        return find_labelled(root)

    def split(self, root: Path) -> dict[str, list[LabelledImage]]:
        return split_labelled(self.find(root), self.val_share, self.test_share, self.seed, root)

    def verify(self) -> None:
        for split, images in self.plants.items():
            for index, image in enumerate(images):
                if not image.simulated:
                    self.scored(split)[index]

    def box_sizes(self) -> np.ndarray:
        """(N, 2) widths and heights, in pixels, of boxes as training shows them."""
        views = self._views()
        boxes = np.concatenate([views[number][1] for number in range(ANCHOR_VIEWS)])
        return boxes[:, 3:] - boxes[:, 1:3]

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        return self.training_loader(self._views(), collate_views)

    def _views(self) -> TrainingViews:
        images, chances = self.scored("train"), self.training_items()[1]
        if self.favour_rare:  # within the user's images and the simulator's, whose shares must stay
            weights, own = images.rarity(), len(self.plants["train"])
            for part in filter(len, np.split(np.arange(len(images)), [own])):
                chances[part] *= weights[part] / weights[part].mean()
        return TrainingViews(
            images,
            chances,
            self.preparation,
            length=self.samples_per_epoch,
            mosaic=self.mosaic,
            augment=self.augment,
            recolour=self.recolour,
            seed=self.seed,
        )

    def to_score(self, split: str) -> Images:
        return Images(self.training_items()[0] if split == "train" else self.plants[split], self.preparation)
