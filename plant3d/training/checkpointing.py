"""Writing `best.ckpt` and `last.ckpt`."""

import math
import time
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from plant3d.errors import InputError
from plant3d.predictors.checkpoints import save_checkpoint
from plant3d.tasks.base import Task
from plant3d.training.loggers import MetricsFile

BEST, LAST = "best.ckpt", "last.ckpt"
SAVING_SHARE = 0.05  # of the training time, at most; at paper size a checkpoint is 700 MB


class WholeFiles(TorchCheckpointIO):
    """A kill while saving leaves the earlier checkpoint as it was."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_checkpoint(checkpoint, Path(path), overwrite=True)


class KeepBestAndLast(Checkpoint):
    """The weights with the best validation score, and all that resuming needs after each epoch.

    Lightning's own callback would write its file paths into every checkpoint.
    """

    def __init__(self, out: Path, metrics: MetricsFile) -> None:
        self.out, self.metrics = out, metrics
        self.best = math.inf
        self.best_scores: dict[str, float] = {}
        self._next_save = 0.0

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Task)
        score = float(trainer.callback_metrics.get(pl_module.monitor, math.nan))
        score = -score if pl_module.higher_is_better else score
        if not trainer.sanity_checking and score < self.best:
            self.best = score
            self.best_scores = {
                k: float(v) for k, v in trainer.callback_metrics.items() if k.startswith("val/")
            }
            trainer.save_checkpoint(self.out / BEST, weights_only=True)
            self._next_save = 0.0  # or a resumed run would not know the score to beat

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.strategy.broadcast(time.monotonic() >= self._next_save):
            self._save_last(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_last(trainer, pl_module)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "best_scores": self.best_scores}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.best_scores = state_dict["best"], state_dict.get("best_scores", {})

    def _save_last(self, trainer: Trainer, module: LightningModule) -> None:
        if not all(parameter.isfinite().all() for parameter in module.parameters()):
            raise InputError(f"Training diverged by step {trainer.global_step}. Lower --model.lr.")
        start = time.monotonic()
        self.metrics.flush()
        trainer.save_checkpoint(self.out / LAST, weights_only=False)
        self._next_save = start + (time.monotonic() - start) / SAVING_SHARE
