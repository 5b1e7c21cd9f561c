"""Training and scoring the ways from a description or a photo to a wheat plant."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from plant3d.errors import InputError
from plant3d.metrics.generation import inception_score, r_precision
from plant3d.models.settings import named, with_defaults
from plant3d.models.wheat.chain import OptimizerName
from plant3d.models.wheat.damsm import EncoderName
from plant3d.ops import chamfer_distance
from plant3d.predictors.wheat_reconstruction import (
    MEAN_SHAPE_POINTS,
    NETWORKS,
    Reconstruction,
    WheatPredictor,
)
from plant3d.report.wheat_gallery import draw_gallery
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule, decay_factor
from plant3d.tasks.wheat_scores import SCORES, WheatOutcome, score_wheat

if TYPE_CHECKING:
    from plant3d.datamodules.samples.described_photos import DescribedPhoto

TRAINING_SETTINGS = ("network", "lr", "lr_schedule", "stage")
MONITORS = {"damsm": "val/photo_r_precision", "gan": "val/r_precision", "structure": "val/instability_512"}
MEAN_SHAPE_PLANTS, MEAN_SHAPE_STEPS = 64, 40


class WheatReconstruction(Task):
    """Makes a wheat plant in 3D from a description or from a photo.

    A network setting left at None takes the network's published value. One that it does not use is an error.

    Args:
        network: The paper's attngan_points, or grass_parameters.
        lr: The highest learning rate; for attngan_points, that of the GAN.
        lr_schedule: `constant`; `halve`; or `decay`, which warms up and falls to nothing in each stage.
        stage: Which stages to train, parted by commas, if not all. attngan_points has damsm, gan, points and
            structure, which share the run in that order.
        width: The network's base width, with which all its layers scale.
        image_size: attngan_points: side of the last generated image.
        image_encoder: attngan_points: DAMSM's `inception_v3`, which is downloaded, or a `small` one that is learnt.
        damsm_weight: attngan_points: λ, the weight of the matching loss in the generator's.
        joint_damsm: attngan_points: go on training DAMSM during the GAN's stage.
        steady: attngan_points: paint on the photos' backdrop, and restrain the discriminators; for short runs.
        damsm_lr: attngan_points: the rate of DAMSM's stage.
        points_lr: attngan_points: the rate of the point set generator's stage.
        structure_lr: attngan_points: the rate of the structure points' stage.
        optimizer: attngan_points: `adam` as published, or `muon`, which needs far fewer steps.
    """

    task = "wheat_reconstruction"
    keeps_outcomes = True
    val_columns = test_columns = SCORES
    grouped_columns = ("cd",)
    curves = (
        ("train/damsm", "train/matching", "train/lines"),
        ("train/generator", "train/discriminator", "train/side"),
        ("train/points", "train/structure", "train/growth"),
    )
    predictor: WheatPredictor

    def __init__(
        self,
        network: str = "attngan_points",
        lr: float = 2e-4,
        lr_schedule: Schedule = "constant",
        stage: str = "all",
        width: int | None = None,
        image_size: int | None = None,
        image_encoder: EncoderName | None = None,
        damsm_weight: float | None = None,
        joint_damsm: bool | None = None,
        steady: bool | None = None,
        damsm_lr: float | None = None,
        points_lr: float | None = None,
        structure_lr: float | None = None,
        optimizer: OptimizerName | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        training = {name: given.pop(name) for name in TRAINING_SETTINGS}
        settings = with_defaults(named(NETWORKS, network), network, given)
        super().__init__(training | settings)
        self.build(settings)
        shares = self.predictor.network.shares
        chosen = set(shares) if stage == "all" else {name.strip() for name in stage.split(",")}
        if not chosen <= shares.keys():
            raise InputError(
                f"The network {network} has no stage {stage!r}. Choose from {', '.join(shares)}."
            )
        self.stages = [name for name in shares if name in chosen]
        self._ends = np.cumsum([shares[name] for name in self.stages]) / sum(
            shares[name] for name in self.stages
        )
        self.monitor = "val/cd" if "points" in chosen else MONITORS.get(self.stages[-1], "val/cd")
        self.higher_is_better = self.monitor.endswith("precision")

    def forward(self, text: str, seed: int = 0) -> Reconstruction:
        return self.predictor.from_text(text, seed)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        if self.fresh:
            self.predictor.network.load_pretrained()
        if not self.trainer.ckpt_path:
            photos = self.trainer.datamodule.scored("train")  # type: ignore[attr-defined]
            clouds = [photos.cloud(index) for index in range(min(len(photos), MEAN_SHAPE_PLANTS))]
            self.predictor.mean_shape.copy_(_mean_shape(torch.from_numpy(np.stack(clouds))))
            self.predictor.fit_backdrop(photos[index].pixels for index in range(len(clouds)))

    def losses(self, batch: dict[str, Tensor], numbers: Tensor) -> dict[str, Tensor]:
        return self.predictor.network.losses(batch, self.stages[self._place(self.global_step)[0]])

    def decay(self, step: int, steps: float) -> float:
        return decay_factor(0, math.inf, time_share=self._place(step)[1])

    def score(
        self, scan: "DescribedPhoto", columns: tuple[str, ...]
    ) -> tuple[dict[str, float], WheatOutcome]:
        return score_wheat(self.predictor, scan, self.predictor.mean_shape.cpu().numpy())

    def pooled(self, scans: pd.DataFrame) -> dict[str, float]:
        made = [self.outcomes[number] for number in scans.index]
        if not made[0].vectors:
            return {"follows_text": ((scans["height_error"] <= 0.05) & (scans["leaf_error"] <= 1)).mean()}
        vectors, texts = (
            {name: np.stack([m.vectors[name] for m in made]) for name in made[0].vectors},
            [m.text for m in made],
        )
        return {
            "r_precision": r_precision(vectors["image"], vectors["sentence"], texts),
            "photo_r_precision": r_precision(vectors["photo"], vectors["sentence"], texts),
            "inception_score": inception_score(vectors["chances"]),
        }

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_gallery(self.examples, path, caption, clouds=not set(self.stages) <= {"damsm", "gan"})

    def _place(self, step: int) -> tuple[int, float]:
        """The stage that a step belongs to, and how much of that stage is over."""
        steps: Any = self.trainer.estimated_stepping_batches
        progress = max(step / steps if steps > 0 else 0, self.time_share or 0)
        stage = min(int(np.searchsorted(self._ends, progress, "right")), len(self.stages) - 1)
        start = self._ends[stage - 1] if stage else 0
        return stage, float((progress - start) / (self._ends[stage] - start))


def _mean_shape(clouds: Tensor) -> Tensor:
    """The (1024, 3) points that are nearest, by Chamfer distance, to all of the (B, N, 3) clouds."""
    shape = clouds[
        torch.arange(MEAN_SHAPE_POINTS) % len(clouds), torch.arange(MEAN_SHAPE_POINTS)
    ].requires_grad_()
    optimizer = torch.optim.Adam([shape], 0.01)
    with torch.enable_grad():
        for step in range(MEAN_SHAPE_STEPS):
            some = clouds[step % 4 :: 4] if len(clouds) >= 4 else clouds
            optimizer.zero_grad()
            chamfer_distance(shape.expand(len(some), -1, -1), some).backward()
            optimizer.step()
    return shape.detach()
