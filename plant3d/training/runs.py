"""Training one run from its settings, and testing its best checkpoint."""

from pathlib import Path
from typing import Any

import pandas as pd
import torch
import wandb
import yaml
from pytorch_lightning import LightningDataModule, Trainer, seed_everything
from pytorch_lightning.callbacks import LearningRateMonitor, TQDMProgressBar
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from plant3d.errors import InputError
from plant3d.io import atomic_path
from plant3d.predictors.checkpoints import read_checkpoint
from plant3d.tasks import CornCompletion
from plant3d.training.checkpointing import BEST, LAST, KeepBestAndLast, WholeFiles
from plant3d.training.loggers import MetricsFile, wandb_logger
from plant3d.training.presets import TASKS
from plant3d.training.quiet import quiet_lightning
from plant3d.training.results import RESULT_FILES, save_results
from plant3d.training.settings import CONFIG, Run

METRICS = "metrics.csv"
RUN_FILES = (CONFIG, METRICS, BEST, LAST, *RESULT_FILES)


def train(run: Run) -> pd.DataFrame:
    """Fill the run's folder, and return its test scores."""
    task, out = TASKS[run.config["task"]], run.out
    last = out / LAST if run.resume and (out / LAST).exists() else None
    with quiet_lightning():
        seed_everything(run.config["seed"], verbose=False)
        torch.set_flush_denormal(True)  # far-off attention weights would otherwise slow a CPU severalfold
        module = _module(run, last or run.config["init_from"])
        data = task.data(**run.config["data"])
        config = run.config | {"model": {k: v for k, v in module.hparams.items() if k != "protocol"}}
        metrics = MetricsFile(out / METRICS, read_checkpoint(last)["global_step"] if last else 0)
        keeper = KeepBestAndLast(out, task.monitor, metrics)
        tracker = wandb_logger(out, config)
        progress = [] if config["trainer"]["enable_progress_bar"] is False else [TQDMProgressBar()]
        try:
            trainer = Trainer(
                **config["trainer"],
                logger=[metrics, tracker],
                callbacks=[keeper, LearningRateMonitor(), *progress],
                plugins=[WholeFiles()],
                default_root_dir=out,
            )
        except (ValueError, MisconfigurationException) as error:
            raise InputError(f"The --trainer settings do not work here: {error}") from error
        if trainer.is_global_zero:
            _start_folder(run, config, data)
        try:
            trainer.fit(module, data, ckpt_path=last, weights_only=True)
            if module.validated_step != trainer.global_step:
                trainer.validate(module, data, verbose=False)
            chosen = out / BEST if (out / BEST).exists() else out / LAST
            module.load_state_dict(read_checkpoint(chosen)["state_dict"])
            trainer.test(module, data, verbose=False)
            return (
                save_results(module, metrics.table(), tracker, out)
                if trainer.is_global_zero
                else pd.DataFrame()
            )
        finally:
            wandb.finish()


def _module(run: Run, weights: Path | str | None) -> CornCompletion:
    module = TASKS[run.config["task"]].module
    settings = run.config["model"] | {"protocol": run.config["data"]["protocol"]}
    return module.from_checkpoint(weights, **settings) if weights else module(**settings)


def _start_folder(run: Run, config: dict[str, Any], data: LightningDataModule) -> None:
    if not (run.resume or run.overwrite) and any((run.out / name).exists() for name in RUN_FILES):
        raise InputError(
            f"{run.out} holds an earlier run. Pass --resume or --overwrite, or choose another --out."
        )
    # An earlier run is replaced only once the data are known to be usable.
    data.prepare_data()
    data.setup("fit")
    if not run.resume:
        for name in RUN_FILES:
            (run.out / name).unlink(missing_ok=True)
    with atomic_path(run.out / CONFIG, overwrite=True) as temporary:
        temporary.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
