"""What every task shares: checkpoints, the learning rate's schedule, and scoring one scan at a time."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from plant3d.errors import InputError, check_settings
from plant3d.metrics.scans import ScanScores, summarise
from plant3d.predictors.checkpoints import (
    FORMAT_VERSION,
    build_predictor,
    check_checkpoint,
    locate,
    read_checkpoint,
)
from plant3d.tasks.schedules import HALVING_EPOCH, decay_factor

EXAMPLES = 6


class Task(LightningModule):
    """A predictor with its losses and scores. A subclass's constructor ends with `build`.

    Attributes:
        task: The name that `--task` takes.
        monitor: The validation score that chooses `best.ckpt`: its lowest value, unless `higher_is_better`.
        val_columns: The scores of a validation scan; `test_columns` those of a test scan.
        grouped_columns: The scores that are also logged for each group of scans.
        curves: The logged values in each panel of `curves.png`.
        recipe: The plain values from which the predictor is built.
        scans: The latest validation's or test's scores, one row a scan.
        outcomes: What `score` made of each of those scans, by number, if the task `keeps_outcomes` them.
        examples: What `score` made of a few of that test's scans.
        seen_plants: Digests of the plants that training has used, so that evaluation can leave them out.
        fresh: Whether its weights are still as they were initialised, and not a checkpoint's or trained.
        time_share: How much of its time a run with `--minutes` has spent; None in other runs.
    """

    task: ClassVar[str]
    monitor: str
    higher_is_better: bool = False
    keeps_outcomes: ClassVar[bool] = False
    val_columns: ClassVar[tuple[str, ...]]
    test_columns: ClassVar[tuple[str, ...]]
    grouped_columns: ClassVar[tuple[str, ...]]
    curves: ClassVar[tuple[tuple[str, ...], ...]]
    recipe: dict[str, Any]
    predictor: Any

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        lr, cycle = settings["lr"], settings.get("lr_cycle_steps", 0)
        usable = cycle == 0 or (cycle > 0 and settings["lr_schedule"] == "decay")
        checks = [("lr", lr, lr > 0, "above 0"), ("lr_cycle_steps", cycle, usable, "0, or more with `decay`")]
        check_settings("model", checks)
        # A NumPy scalar would keep the checkpoint from loading with weights_only=True.
        self.save_hyperparameters({k: np.asarray(v).item() for k, v in settings.items()}, logger=False)
        self.val_scores, self.test_scores = ScanScores(self.val_columns), ScanScores(self.test_columns)
        self.scans = pd.DataFrame()
        self.outcomes: dict[int, Any] = {}
        self.examples: list[Any] = []
        self.seen_plants: set[str] = set()
        self.fresh = True
        self.validated_step: int | None = None
        self.time_share: float | None = None
        self._steps = math.inf
        self._rates: list[float] = []

    def build(self, network_settings: Iterable[str], **others: Any) -> None:
        """Make the predictor, giving its network the settings of these names."""
        plain = {name: self.hparams[name] for name in network_settings}
        self.recipe = {"network": self.hparams["network"], "network_settings": plain} | others
        self.predictor = build_predictor(self.task, self.recipe)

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

    @classmethod
    def from_checkpoint(cls, source: str | Path, **settings: Any) -> Self:
        """`load_from_checkpoint` on the CPU, for a path or `bundled`, with clear errors."""
        path = locate(source, cls.task)
        checkpoint = read_checkpoint(path, cls.task)
        module = cls(**checkpoint["hyper_parameters"] | settings)
        module.load_weights(checkpoint, path)
        return module

    def load_weights(self, checkpoint: dict[str, Any], path: Path) -> None:
        """Take on the weights, and the plants seen, of the checkpoint that was read from `path`."""
        self.on_load_checkpoint(checkpoint)
        try:
            self.load_state_dict(checkpoint["state_dict"])
        except RuntimeError as error:
            raise InputError(
                f"The weights in {path} do not fit this network. Leave out the --model settings that change its "
                f"layers; the checkpoint has {checkpoint['predictor']}."
            ) from error

    def on_fit_start(self) -> None:
        data = getattr(self.trainer, "datamodule", None)
        self.seen_plants |= getattr(data, "training_digests", set)()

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

    def training_step(self, batch: tuple[Any, Any]) -> Tensor:
        losses = self.losses(*batch)
        for name, value in losses.items():
            self.log(f"train/{name}", value, prog_bar=name == "loss")
        return losses["loss"]

    def on_validation_start(self) -> None:
        self.outcomes = {}

    def on_test_start(self) -> None:
        self.outcomes = {}

    def validation_step(self, scan: Any) -> None:
        scores, outcome = self.score(scan, self.val_columns)
        self.val_scores.update(scan.number, scores)
        if self.keeps_outcomes:
            self.outcomes[scan.number] = outcome

    def test_step(self, scan: Any) -> None:
        scores, outcome = self.score(scan, self.test_columns)
        self.test_scores.update(scan.number, scores)
        if self.keeps_outcomes or self._is_shown(scan.number):
            self.outcomes[scan.number] = outcome

    def on_validation_epoch_end(self) -> None:
        self.validated_step = self.global_step
        self._collect(self.val_scores, self.trainer.val_dataloaders)
        self.calibrate_predictor()
        self._log_scores("val")

    def calibrate_predictor(self) -> None:
        """Set what the predictor learns from the validation scans, such as a threshold."""

    def on_test_epoch_end(self) -> None:
        self._collect(self.test_scores, self.trainer.test_dataloaders)
        self.examples = [self.outcomes[number] for number in sorted(self.outcomes) if self._is_shown(number)]
        self._log_scores("test")

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.predictor.network.optimizer(self.hparams["lr"])
        if optimizer is None:
            return None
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

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(
            task=self.task,
            format_version=FORMAT_VERSION,
            predictor=self.recipe,
            seen_plants=sorted(self.seen_plants),
        )
        checkpoint["hyper_parameters"] = dict(self.hparams)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_checkpoint(checkpoint, "This file", self.task)
        self.seen_plants, self.fresh = set(checkpoint["seen_plants"]), False

    def _is_shown(self, number: int) -> bool:
        stride = math.ceil(len(self.trainer.test_dataloaders.dataset) / EXAMPLES)  # type: ignore[union-attr]
        return number % (stride + (stride % 3 == 0)) == 0  # a plant's occlusions come in threes

    def _collect(self, metric: ScanScores, loader: Any) -> None:
        self.scans = loader.dataset.labels.join(metric.table(), how="inner")
        metric.reset()
        shares = [
            self.trainer.strategy.broadcast(self.outcomes, rank) for rank in range(self.trainer.world_size)
        ]
        self.outcomes = {number: outcome for share in shares for number, outcome in share.items()}

    def _log_scores(self, split: str) -> None:
        for group, row in self.summary().drop(columns=["data", "scans"]).iterrows():
            for name in row.index if group == "all" else self.grouped_columns:
                key = f"{split}/{name}" if group == "all" else f"{split}/{group}/{name}"
                self.log(key, float(row[name]), prog_bar=key == self.monitor)
