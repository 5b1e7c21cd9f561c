"""Showing how far a run has come."""

import sys

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import ProgressBar, TQDMProgressBar


class EpochLines(ProgressBar):
    """A line an epoch. In a log file, a bar would leave one for every step."""

    def disable(self) -> None:
        """Only the first process prints in any case."""

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            scores = ", ".join(f"{name} {value:.4g}" for name, value in trainer.progress_bar_metrics.items())
            print(f"Epoch {trainer.current_epoch + 1}, step {trainer.global_step}: {scores}", flush=True)


def progress_display() -> ProgressBar:
    return TQDMProgressBar() if sys.stdout.isatty() else EpochLines()
