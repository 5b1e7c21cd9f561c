"""What every task shares: its optimiser and schedule, and scoring a DataModule's scans or plain batches."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torchmetrics import Metric, MetricCollection

from plant3d.datamodules.base import PlantData
from plant3d.errors import InputError, check_settings
from plant3d.metrics.scans import ScanScores, summarise
from plant3d.models.registry import Network, Settings
from plant3d.predictors.base import Predictor
from plant3d.tasks.schedules import HALVING_EPOCH, decay_factor
from plant3d.tasks.stored import StoredTask

EXAMPLES = 6


class Task[Built: Predictor](StoredTask[Built]):
    """A predictor with its losses and scores.

    Our DataModules give it one whole scan at a time to score, as users would get it. From any other loader it takes
    batches of inputs and targets, and scores the network's own output.

    Attributes:
        monitor: The validation score that chooses `best.ckpt`: its lowest value, unless `higher_is_better`.
        val_columns: The scores of a validation scan; `test_columns` those of a test scan.
        grouped_columns: The scores that are also logged for each group of scans.
        curves: The logged values in each panel of `curves.png`.
        batch_scores: What `score_batch` updates.
        scans: The latest validation's or test's scores, one row a scan.
        outcomes: What `score` made of each of those scans, by number, if the task `keeps_outcomes`.
        examples: What `score` made of a few of that test's scans.
        time_share: How much of its time a run with `--minutes` has spent; None in other runs.
    """

    monitor: str
    higher_is_better: bool = False
    keeps_outcomes: ClassVar[bool] = False
    val_columns: ClassVar[tuple[str, ...]]
    test_columns: ClassVar[tuple[str, ...]]
    grouped_columns: ClassVar[tuple[str, ...]]
    curves: ClassVar[tuple[tuple[str, ...], ...]]
    batch_scores: Metric | MetricCollection

    def __init__(
        self,
        network: Network,
        training: Settings,
        network_settings: Mapping[str, Any],
        **predictor_settings: Any,
    ) -> None:
        lr, cycle = training["lr"], training.get("lr_cycle_steps", 0)
        usable = cycle == 0 or (cycle > 0 and training["lr_schedule"] == "decay")
        checks = [("lr", lr, lr > 0, "above 0"), ("lr_cycle_steps", cycle, usable, "0, or more with `decay`")]
        check_settings("model", checks)
        super().__init__(network, training, network_settings, **predictor_settings)
        self.val_scores, self.test_scores = ScanScores(self.val_columns), ScanScores(self.test_columns)
        self.scans = pd.DataFrame()
        self.outcomes: dict[int, Any] = {}
        self.examples: list[Any] = []
        self.validated_step: int | None = None
        self.time_share: float | None = None
        self._steps = math.inf
        self._rates: list[float] = []
        self._given_scans = self._given_batches = False

    @property
    def plant_data(self) -> PlantData[Any, Any] | None:
        """The Trainer's DataModule, if it is one of ours."""
        data = getattr(self.trainer, "datamodule", None)
        return data if isinstance(data, PlantData) else None

    @property
    def spent_share(self) -> float:
        """Of the run's steps or minutes. A run with no end is taken to be in its last phase."""
        if self.time_share is None and self._steps == math.inf:
            return 1.0
        return min(max((self.global_step + 1) / self._steps, self.time_share or 0.0), 1.0)

    def losses(self, inputs: Any, targets: Any, /) -> dict[str, Tensor]:
        """A batch's scalars to log; the one named `loss` is minimised."""
        raise NotImplementedError

    def score(self, scan: Any, columns: tuple[str, ...]) -> tuple[dict[str, float], Any]:
        """At least the named scores of one scan, and what `draw_examples` needs to show it."""
        raise NotImplementedError

    def score_batch(self, inputs: Any, targets: Tensor, /) -> None:
        """Update `batch_scores` with a plain batch."""
        raise NotImplementedError

    def predict_scan(self, scan: Any) -> Any:
        """What the predictor makes of one of a DataModule's scans."""
        raise NotImplementedError

    def pooled(self, scans: pd.DataFrame) -> dict[str, float]:
        """The scores of some rows of `scans` that are not means of each one's."""
        return {}

    def summary(self) -> pd.DataFrame:
        """The latest validation's or test's scores, overall and by group."""
        return summarise(self.scans, self.pooled)

    def draw_examples(self, path: Path, caption: str) -> None:
        raise NotImplementedError

    def example_clouds(self) -> list[np.ndarray]:
        """(N, 6) positions and colours, for W&B."""
        return [example.coloured() for example in self.examples if hasattr(example, "coloured")]

    def prepare(self, data: PlantData[Any, Any], fitting: bool = False) -> None:
        """Tell the DataModule how this model's samples are made, and before `fitting` have it check its files."""
        data.prepare_for(self.predictor.preparation)
        if fitting:
            data.setup("fit")
            data.verify()

    def configure_callbacks(self) -> list[Callback]:
        if data := self.plant_data:  # Lightning calls no other hook before the DataModule's own
            self.prepare(data)
        return []

    def setup(self, stage: str) -> None:
        if data := self.plant_data:
            self.prepare(data, fitting=stage == "fit")
            data.setup(stage)

    def on_fit_start(self) -> None:
        if data := self.plant_data:
            self.seen_plants |= data.training_digests()

    def on_train_start(self) -> None:
        # Resuming restores the optimiser's rates, and with them would undo a rate that was given anew.
        for config in self.trainer.lr_scheduler_configs if self._rates else ():
            scheduler: Any = config.scheduler
            scheduler.base_lrs = list(self._rates)
            for group, rate, factor in zip(
                scheduler.optimizer.param_groups, self._rates, scheduler.lr_lambdas, strict=True
            ):
                group["initial_lr"], group["lr"] = rate, rate * factor(scheduler.last_epoch)

    def on_fit_end(self) -> None:
        self.fresh = False

    def training_step(self, batch: tuple[Any, Any], batch_idx: int = 0) -> Tensor:
        losses = self.losses(*batch)
        for name, value in losses.items():
            self.log(f"train/{name}", value, prog_bar=name == "loss")
        return losses["loss"]

    def validation_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._score("val", batch, self.val_scores)

    def test_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._score("test", batch, self.test_scores)

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Any:
        """Of a DataModule's scan, of a batch of inputs with or without targets, or of what `forward` takes."""
        if _is_scan(batch):
            return self.predict_scan(batch)
        with_targets = isinstance(batch, list | tuple) and isinstance(batch[0], Tensor | dict)
        return self(batch[0] if with_targets else batch)

    def on_validation_epoch_end(self) -> None:
        self.validated_step = self.global_step
        if self._finish("val", self.val_scores, self.trainer.val_dataloaders):
            self.calibrate_predictor()
            self._log_scores("val")

    def calibrate_predictor(self) -> None:
        """Set what the predictor learns from the validation scans, such as a threshold."""

    def on_test_epoch_end(self) -> None:
        if self._finish("test", self.test_scores, self.trainer.test_dataloaders):
            self.examples = [
                self.outcomes[number] for number in sorted(self.outcomes) if self._is_shown(number)
            ]
            self._log_scores("test")

    def configure_optimizers(self) -> OptimizerLRScheduler:
        if (optimizer := self._optimizer()) is None:
            return None
        if self.trainer.gradient_clip_val and optimizer.defaults.get("fused"):
            # A fused step unscales gradients itself, so under mixed precision Lightning would refuse to clip them.
            optimizer._step_supports_amp_scaling = False  # type: ignore[attr-defined]
        schedule = self.hparams["lr_schedule"]
        steps = self.trainer.estimated_stepping_batches
        self._steps = steps = steps if steps >= 0 else math.inf
        self._rates = [group["lr"] for group in optimizer.param_groups]
        if schedule == "decay" and steps == math.inf and self.time_share is None:
            raise InputError(
                "The `decay` schedule needs an end. Set --minutes, --trainer.max_epochs or --trainer.max_steps."
            )

        def factor(count: int) -> float:
            if schedule == "decay":
                return self.decay(count, steps)
            return 0.5 if schedule == "halve" and count >= HALVING_EPOCH else 1.0

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        interval = "step" if schedule == "decay" else "epoch"
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": interval}}

    def decay(self, step: int, steps: float) -> float:
        """The share of the highest rate at this step of the `decay` schedule."""
        return decay_factor(step, steps, self.hparams.get("lr_cycle_steps", 0), self.time_share or 0.0)

    def _optimizer(self) -> torch.optim.Optimizer | None:
        """The network's own, with whatever a subclass has added."""
        optimizer = self.predictor.network.optimizer(self.hparams["lr"])  # type: ignore[operator]
        covered = {
            parameter
            for group in (optimizer.param_groups if optimizer else ())
            for parameter in group["params"]
        }
        added = [
            parameter
            for parameter in self.parameters()
            if parameter.requires_grad and parameter not in covered
        ]
        if added and optimizer:
            optimizer.add_param_group({"params": added, "lr": self.hparams["lr"]})
        return torch.optim.Adam(added, self.hparams["lr"]) if added and not optimizer else optimizer

    def _score(self, split: str, batch: Any, metric: ScanScores) -> None:
        if not _is_scan(batch):
            inputs, targets = batch
            size = len(next(iter(inputs.values())) if isinstance(inputs, dict) else inputs)
            loss = self.losses(inputs, targets)["loss"]
            self.log(f"{split}/loss", loss, batch_size=size, sync_dist=True)
            self.score_batch(inputs, targets)
            self._given_batches = True
            return
        if not self._given_scans:
            self._given_scans, self.outcomes = True, {}
        with torch.autocast(self.device.type, enabled=False):  # as users will run it
            scores, outcome = self.score(batch, metric.columns)
        metric.update(batch.number, scores)
        if self.keeps_outcomes or (split == "test" and self._is_shown(batch.number)):
            self.outcomes[batch.number] = outcome

    def _finish(self, split: str, metric: ScanScores, loader: Any) -> bool:
        """Log the scores of plain batches, and gather those of scans. Returns whether there were scans."""
        scans, batches = self._given_scans, self._given_batches
        self._given_scans = self._given_batches = False
        if batches:
            for name, value in self.batch_scores.compute().items():
                self.log(f"{split}/{name}", value, prog_bar=f"{split}/{name}" == self.monitor)
            self.batch_scores.reset()
        if scans:
            self.scans = loader.dataset.labels.join(metric.table(), how="inner")
            metric.reset()
            shares = [
                self.trainer.strategy.broadcast(self.outcomes, rank)
                for rank in range(self.trainer.world_size)
            ]
            self.outcomes = {number: outcome for share in shares for number, outcome in share.items()}
        return scans

    def _is_shown(self, number: int) -> bool:
        stride = math.ceil(len(self.trainer.test_dataloaders.dataset) / EXAMPLES)  # type: ignore[union-attr]
        return number % (stride + (stride % 3 == 0)) == 0  # a plant's occlusions come in threes

    def _log_scores(self, split: str) -> None:
        for group, row in self.summary().drop(columns=["data", "scans"]).iterrows():
            for name in row.index if group == "all" else self.grouped_columns:
                key = f"{split}/{name}" if group == "all" else f"{split}/{group}/{name}"
                self.log(key, float(row[name]), prog_bar=key == self.monitor)


def _is_scan(batch: object) -> bool:
    return hasattr(batch, "number")
