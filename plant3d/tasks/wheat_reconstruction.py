"""Training and scoring the ways from a description or a photo to a wheat plant."""

import math
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torchmetrics import MetricCollection

from plant3d.datamodules.samples.described_photos import DescribedPhoto
from plant3d.errors import InputError
from plant3d.io.paths import Checkpoint
from plant3d.metrics.completion import CD_SCALE, ChamferDistance
from plant3d.metrics.generation import inception_score, r_precision
from plant3d.models.registry import Network
from plant3d.ops import chamfer_distance
from plant3d.predictors.wheat_reconstruction import (
    MEAN_SHAPE_POINTS,
    Reconstruction,
    WheatPredictor,
)
from plant3d.report.wheat_gallery import draw_gallery
from plant3d.tasks.base import Task
from plant3d.tasks.schedules import Schedule, decay_factor
from plant3d.tasks.wheat_scores import SCORES, WheatOutcome, from_photo, score_wheat

MONITORS = {"damsm": "val/photo_r_precision", "gan": "val/r_precision", "structure": "val/instability_512"}
MEAN_SHAPE_PLANTS, MEAN_SHAPE_STEPS = 64, 40


class WheatReconstruction(Task[WheatPredictor]):
    """Makes a wheat plant in 3D from a description or from a photo.

    A network's settings are the parameters of its constructor, such as `width`. One left out takes its published
    value, and one that the network does not have is an error.

    Args:
        network: The paper's attngan_points; grass_parameters; or any module from (B, 3, S, S) to (B, M, 3).
        lr: The highest learning rate; for attngan_points, that of the GAN.
        lr_schedule: `constant`; `halve`; or `decay`, which warms up and falls to nothing in each stage.
        stage: Which stages to train, parted by commas, if not all. attngan_points has damsm, gan, points and
            structure, which share the run in that order.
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

    def __init__(
        self,
        network: Network = "attngan_points",
        lr: float = 2e-4,
        lr_schedule: Schedule = "constant",
        stage: str = "all",
        **network_settings: Any,
    ) -> None:
        super().__init__(network, {"lr": lr, "lr_schedule": lr_schedule, "stage": stage}, network_settings)
        self.batch_scores = MetricCollection(
            {} if self.predictor.needs_boxes else {"cd": ChamferDistance(scale=CD_SCALE)}
        )
        shares = self.predictor.network.shares
        chosen = set(shares) if stage == "all" else {name.strip() for name in stage.split(",")}
        if not chosen <= shares.keys():
            raise InputError(
                f"The network {self.hparams['network']} has no stage {stage!r}. Choose from {', '.join(shares)}."
            )
        self.stages = [name for name in shares if name in chosen]
        self._ends = np.cumsum([shares[name] for name in self.stages]) / sum(
            shares[name] for name in self.stages
        )
        self.monitor = "val/cd" if "points" in chosen else MONITORS.get(self.stages[-1], "val/cd")
        self.higher_is_better = self.monitor.endswith("precision")

    def forward(self, given: Tensor | dict[str, Tensor] | str, seed: int = 0) -> Any:
        """The `Reconstruction` of a description; or the network's (B, M, 3) for (B, 3, S, S) images within ±1."""
        if isinstance(given, str):
            return self.predictor.from_text(given, seed)
        if self.predictor.needs_boxes:
            raise InputError(
                "grass_parameters builds on a detector's boxes. Use its predictor's `from_photo`."
            )
        return self.predictor.network(given["image"] if isinstance(given, dict) else given)

    def warm_start(self, source: Checkpoint) -> None:
        """A DAMSM that is to be learnt alongside the GAN gets no trained image encoder."""
        encoder = self.network.image if self.hparams.get("joint_damsm") else None
        untrained = deepcopy(dict(encoder.named_parameters())) if isinstance(encoder, nn.Module) else {}
        super().warm_start(source)
        learning = {f"image.{name}": weights for name, weights in untrained.items() if weights.requires_grad}
        self.network.load_state_dict(learning, strict=False)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        if self.fresh:
            self.predictor.network.load_pretrained()
        if self.plant_data and not self.trainer.ckpt_path:
            photos = self.plant_data.scored("train")
            clouds = [photos.cloud(index) for index in range(min(len(photos), MEAN_SHAPE_PLANTS))]
            self.predictor.mean_shape.copy_(_mean_shape(torch.from_numpy(np.stack(clouds))))
            self.predictor.fit_backdrop(photos[index].pixels for index in range(len(clouds)))

    def losses(self, batch: dict[str, Tensor] | Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Of a DataModule's batch; or of plain images and their clouds, which train the stages that need no text."""
        stage = self.stages[self._place(self.global_step)[0]]
        if isinstance(batch, Tensor):
            if self.predictor.needs_boxes:
                raise InputError(
                    "grass_parameters learns from each organ's true shape. Give it a WheatDataModule."
                )
            batch, stage = {"image": batch, "cloud": targets}, stage if stage == "structure" else "points"
        return self.predictor.network.losses(batch, stage)

    def score_batch(self, batch: dict[str, Tensor] | Tensor, targets: Tensor) -> None:
        if not self.predictor.needs_boxes:
            self.batch_scores.update(self(batch), batch["cloud"] if isinstance(batch, dict) else targets)

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Any:
        """A plant is given as its (N, 3) points, since Lightning cannot carry a `Cloud`."""
        found = super().predict_step(batch)
        return found.cloud.xyz if isinstance(found, Reconstruction) else found

    def predict_scan(self, scan: DescribedPhoto) -> Reconstruction | None:
        return from_photo(self.predictor, scan.pixels)

    def decay(self, step: int, steps: float) -> float:
        return decay_factor(0, math.inf, time_share=self._place(step)[1])

    def score(self, scan: DescribedPhoto, columns: tuple[str, ...]) -> tuple[dict[str, float], WheatOutcome]:
        return score_wheat(self.predictor, scan, self.predictor.mean_shape.cpu().numpy())

    def pooled(self, scans: pd.DataFrame) -> dict[str, float]:
        made = [self.outcomes[number] for number in scans.index]
        if not made[0].vectors and not self.predictor.needs_boxes:
            return {}
        if not made[0].vectors:
            return {"follows_text": ((scans["height_error"] <= 0.05) & (scans["leaf_error"] <= 1)).mean()}
        vectors, texts = (
            {name: np.stack([m.vectors[name] for m in made]) for name in made[0].vectors},
            [m.text for m in made],
        )
        return {
            "r_precision": r_precision(vectors["image"], vectors["sentence"], texts),
            "own_r_precision": r_precision(vectors["own_image"], vectors["own_sentence"], texts),
            "photo_r_precision": r_precision(vectors["photo"], vectors["sentence"], texts),
            "inception_score": inception_score(vectors["chances"]),
        }

    def draw_examples(self, path: Path, caption: str) -> None:
        draw_gallery(self.examples, path, caption, clouds=not set(self.stages) <= {"damsm", "gan"})

    def _place(self, step: int) -> tuple[int, float]:
        """The stage that a step belongs to, and how much of that stage is over."""
        steps = self._steps
        progress = max(step / max(steps, 1), self.time_share or 0)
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
