"""Training and scoring the network that labels a corn plant's stem and leaves."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from plant3d.datamodules.samples.organs import LabelledPlant
from plant3d.errors import InputError
from plant3d.geometry.plant.normalisation import UNCHANGED
from plant3d.metrics.organs import SCORES, LeafScores, score_organs
from plant3d.models.registry import Network
from plant3d.predictors.checkpoints import keys_of, locate, read_checkpoint
from plant3d.predictors.corn_organs import OrganPredictor
from plant3d.report.organs import LabelledExample, draw_labels
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule


class CornOrgans(Task[OrganPredictor]):
    """Labels the stem and each leaf of single corn plants.

    A network's settings are the parameters of its constructor, such as `width`. One left out takes its published
    value, and one that the network does not have is an error.

    Args:
        network: organ_labeller; or any module from (B, N, 3) points to (B, N, K) logits of the stem and leaves.
        lr: The highest learning rate.
        lr_schedule: `decay`, which warms up, holds, and falls to nothing by the last step; `halve`; or `constant`.
        pretrained: organ_labeller: start from the bundled completion model's trunk, which needs its width and depth.
    """

    task = "corn_organs"
    monitor = "val/iou_error"
    val_columns = test_columns = grouped_columns = SCORES
    curves = (("train/loss",), ("val/iou_error", "val/leaf_f1"), ("val/count_error",))

    def __init__(
        self,
        network: Network = "organ_labeller",
        lr: float = 1.5e-3,
        lr_schedule: Schedule = "decay",
        pretrained: bool = True,
        **network_settings: Any,
    ) -> None:
        super().__init__(
            network, {"lr": lr, "lr_schedule": lr_schedule, "pretrained": pretrained}, network_settings
        )
        self.batch_scores = LeafScores()

    def forward(self, points: Tensor | np.ndarray) -> Any:
        """The network's output for a (B, N, 3) tensor; or, for one (N, 3) array with z up, its (N,) organs."""
        return self.predictor.network(points) if isinstance(points, Tensor) else self.predictor(points)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if (
            stage == "fit"
            and self.fresh
            and self.hparams["pretrained"]
            and self.hparams["network"] == "organ_labeller"
        ):
            self._load_trunk()

    def losses(self, points: Tensor, organ: Tensor) -> dict[str, Tensor]:
        return self.predictor.network.losses(points, organ)

    def score(
        self, scan: LabelledPlant, columns: tuple[str, ...]
    ) -> tuple[dict[str, float], LabelledExample]:
        organ = self.predictor(scan.xyz)
        return score_organs(organ, scan.organ), LabelledExample(scan.name, scan.xyz, organ, scan.organ)

    def score_batch(self, points: Tensor, organ: Tensor) -> None:
        found = [self.predictor(plant, UNCHANGED) for plant in points.cpu().double().numpy()]
        self.batch_scores.update(torch.from_numpy(np.stack(found)), organ)

    def predict_scan(self, scan: LabelledPlant) -> np.ndarray:
        return self.predictor(scan.xyz)

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_labels(self.examples, path, caption)

    def _load_trunk(self) -> None:
        completer = read_checkpoint(locate("bundled", "corn_completion"))
        sizes = completer["predictor"]["network_settings"]
        if any(self.hparams[name] != sizes[name] for name in ("width", "depth")):
            raise InputError(
                f"The pretrained trunk has width {sizes['width']} and depth {sizes['depth']}. "
                "For another size, pass --model.pretrained false."
            )
        self.load_state_dict(keys_of(self, completer["state_dict"]), strict=False)
        self.seen_plants |= set(completer["seen_plants"])
