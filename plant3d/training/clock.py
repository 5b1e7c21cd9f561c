"""Timing a run's training, and ending it when its minutes are spent."""

import time
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer


class Clock(Callback):
    """Counts the samples, and the time in training steps and in loading their batches, across resumes.

    On a CPU it reads the training thread's processor time, so that other programs take nothing from a budget.
    """

    def __init__(self, minutes: float | None = None) -> None:
        self.minutes = minutes
        self.seconds = 0.0
        self.samples = 0
        self._last = 0.0

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._now = time.thread_time if trainer.strategy.root_device.type == "cpu" else time.monotonic
        if self.minutes is not None:
            pl_module.time_share = 0.0  # type: ignore[assignment]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last = self._now()
        if not self.samples:  # the first release did not store them
            batch = trainer.train_dataloader.batch_size  # type: ignore[union-attr]
            self.samples = trainer.global_step * batch * trainer.world_size * trainer.accumulate_grad_batches
        self._check_budget(trainer, pl_module)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last = self._now()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last = self._now()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        before, self._last = self._last, self._now()
        self.seconds += self._last - before
        self.samples += trainer.train_dataloader.batch_size * trainer.world_size  # type: ignore[union-attr]
        self._check_budget(trainer, pl_module)

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "samples": self.samples}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = state_dict["seconds"]
        self.samples = state_dict.get("samples", 0)

    def _check_budget(self, trainer: Trainer, module: LightningModule) -> None:
        if self.minutes is not None:
            # Every process must use the same rate, and stop at the same step.
            share = trainer.strategy.broadcast(self.seconds / (60 * self.minutes))
            module.time_share = share  # type: ignore[assignment]
            trainer.should_stop |= share >= 1
