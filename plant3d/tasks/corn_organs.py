"""Training and scoring the network that labels a corn plant's stem and leaves."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from plant3d.errors import InputError
from plant3d.metrics.organs import SCORES, score_organs
from plant3d.predictors.checkpoints import locate, read_checkpoint
from plant3d.predictors.corn_organs import OrganPredictor
from plant3d.report.organs import LabelledExample, draw_labels
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule

if TYPE_CHECKING:
    from plant3d.datamodules.samples.organs import LabelledPlant


class CornOrgans(Task):
    """Labels the stem and each leaf of single corn plants.

    Args:
        network: organ_labeller.
        lr: The highest learning rate.
        lr_schedule: `decay`, which warms up, holds, and falls to nothing by the last step; `halve`; or `constant`.
        pretrained: Start from the trunk of the bundled completion model, which needs its width and depth.
        width: Channels of a token; a multiple of 32.
        depth: Attention blocks.
        tokens: Anchors on the plant.
        input_points: Points given to the network.
    """

    task = "corn_organs"
    monitor = "val/iou_error"
    val_columns = test_columns = grouped_columns = SCORES
    curves = (("train/loss",), ("val/iou_error", "val/leaf_f1"), ("val/count_error",))
    predictor: OrganPredictor

    def __init__(
        self,
        network: str = "organ_labeller",
        lr: float = 1.5e-3,
        lr_schedule: Schedule = "decay",
        pretrained: bool = True,
        width: int = 128,
        depth: int = 8,
        tokens: int = 256,
        input_points: int = 2048,
    ) -> None:
        sizes = {"width": width, "depth": depth, "tokens": tokens, "input_points": input_points}
        super().__init__(
            {"network": network, "lr": lr, "lr_schedule": lr_schedule, "pretrained": pretrained} | sizes
        )
        self.build(sizes)

    def forward(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) organs of one (N, 3) plant with z up: 0 for the stem, and 1 and up for leaves."""
        return self.predictor(xyz)

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.fresh and self.hparams["pretrained"]:
            self._borrow_trunk()

    def losses(self, points: Tensor, organ: Tensor) -> dict[str, Tensor]:
        return self.predictor.network.losses(points, organ)

    def score(
        self, scan: "LabelledPlant", columns: tuple[str, ...]
    ) -> tuple[dict[str, float], LabelledExample]:
        organ = self.predictor(scan.xyz)
        return score_organs(organ, scan.organ), LabelledExample(scan.name, scan.xyz, organ, scan.organ)

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_labels(self.examples, path, caption)

    def _borrow_trunk(self) -> None:
        completer = read_checkpoint(locate("bundled", "corn_completion"))
        sizes = completer["predictor"]["network_settings"]
        if any(self.hparams[name] != sizes[name] for name in ("width", "depth")):
            raise InputError(
                f"The pretrained trunk has width {sizes['width']} and depth {sizes['depth']}. "
                "For another size, pass --model.pretrained false."
            )
        self.load_state_dict(
            {k: v for k, v in completer["state_dict"].items() if k in self.state_dict()}, strict=False
        )
        self.seen_plants |= set(completer["seen_plants"])
