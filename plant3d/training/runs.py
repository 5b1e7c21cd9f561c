"""Training one run from its settings, and testing its best checkpoint."""

import gc
import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import yaml
from filelock import FileLock, Timeout
from pytorch_lightning import Callback, Trainer, seed_everything
from pytorch_lightning.callbacks import LearningRateMonitor, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from plant3d.datamodules.base import PlantData
from plant3d.errors import InputError
from plant3d.io import atomic_path
from plant3d.io.mappings import read_mapping
from plant3d.predictors.checkpoints import keys_of, read_checkpoint
from plant3d.tasks.base import Task
from plant3d.training.checkpointing import BEST, LAST, KeepBestAndLast, WholeFiles
from plant3d.training.clock import Clock
from plant3d.training.cost import describe_hardware
from plant3d.training.denormals import FlushDenormals
from plant3d.training.distribution import with_launcher
from plant3d.training.flags import ADDITIONS, additions
from plant3d.training.loggers import MetricsFile, log_checkpoint, wandb_logger, wandb_run_ends
from plant3d.training.progress import progress_display
from plant3d.training.quiet import quiet_lightning
from plant3d.training.results import RESULT_FILES, SUMMARY, save_results
from plant3d.training.settings import CONFIG, Run, flatten
from plant3d.training.task_plans import TASKS

log = logging.getLogger(__name__)

METRICS, LOCK = "metrics.csv", ".lock"
RUN_FILES = (*RESULT_FILES, CONFIG, METRICS, BEST, LAST)


def train(run: Run, callbacks: Sequence[Callback] = (), loggers: Sequence[Logger] = ()) -> pd.DataFrame:
    """Fill the run's folder, and return its test scores. Of several processes, only the first does either.

    The `callbacks` and `loggers` join ours, and those that the run's settings name. If a batch does not fit
    the GPU, the run goes on with each one in parts, whose gradients add up.
    """
    batch = run.config["data"]["batch_size"]
    for parts in (n for n in range(1, max(batch // 2, 1) + 1) if batch % n == 0):  # batch norm needs two
        if parts > 1:
            log.warning("The GPU's memory is full. Going on with each batch of %d in %d parts.", batch, parts)
            gc.collect()
            torch.cuda.empty_cache()
        with suppress(torch.OutOfMemoryError):
            return _train(run, parts, callbacks, loggers)
        run = replace(run, resume=True) if _has_begun(run) else run
    raise InputError(
        "The GPU's memory ran out even in the smallest batches. Stop other programs on it, "
        "or pass --trainer.precision bf16-mixed or --preset small."
    )


def _has_begun(run: Run) -> bool:
    return (run.out / CONFIG).is_file() and read_mapping(run.out / CONFIG).get("run_id") == run.config[
        "run_id"
    ]


def _train(run: Run, parts: int, callbacks: Sequence[Callback], loggers: Sequence[Logger]) -> pd.DataFrame:
    plan, out = TASKS[run.config["task"]], run.out
    last = out / LAST if run.resume and (out / LAST).exists() else None
    with quiet_lightning(), ExitStack() as held:
        seed_everything(run.config["seed"], verbose=False)
        module = build_module(run.config, None if last else run.config["init_from"])
        if run.config["warm_start"] and not last:
            module.warm_start(run.config["warm_start"])
        data = plan.data(**run.config["data"])
        data.batch_size //= parts
        config = run.config | {"model": {k: v for k, v in module.hparams.items() if k not in plan.linked}}
        metrics = MetricsFile(out / METRICS, _steps_taken(last, module) if last else 0)
        keeper, clock = KeepBestAndLast(out, metrics), Clock(run.config["minutes"])
        tracker = wandb_logger(out, config)
        added = additions(config["trainer"])
        callbacks, loggers = [*added["callbacks"], *callbacks], [*added["logger"], *loggers]
        if config["trainer"]["enable_progress_bar"] is not False and not _has(callbacks, ProgressBar):
            callbacks.append(progress_display())
        if not _has(callbacks, LearningRateMonitor):
            callbacks.append(LearningRateMonitor())
        settings = {name: value for name, value in config["trainer"].items() if name not in ADDITIONS}
        settings["accumulate_grad_batches"] *= parts
        try:
            trainer = Trainer(
                **with_launcher(settings | {"plugins": [WholeFiles()]}),
                logger=[metrics, tracker, *loggers],
                callbacks=[FlushDenormals(), keeper, clock, *callbacks],
                default_root_dir=out,
            )
        except (ValueError, MisconfigurationException) as error:
            raise InputError(f"The --trainer settings do not work here: {error}") from error
        if trainer.is_global_zero:
            _start_folder(run, config, module, data, held)
            for logger in loggers:
                logger.log_hyperparams(flatten(config))
        held.enter_context(wandb_run_ends())
        try:
            trainer.fit(module, data, ckpt_path=last, weights_only=True)
        except torch.OutOfMemoryError:
            if trainer.world_size == 1:
                raise
            raise InputError(  # the processes cannot agree to start again
                "A GPU's memory ran out. Halve --data.batch_size, and double --trainer.accumulate_grad_batches."
            ) from None
        if module.validated_step != trainer.global_step:
            trainer.validate(module, data, verbose=False)
        _load_best(trainer, module, out)
        trainer.test(module, data, verbose=False)
        if not trainer.is_global_zero:
            return pd.DataFrame()
        facts = {
            "steps": trainer.global_step,
            "samples": clock.samples,
            "training_minutes": clock.seconds / 60,
            "hardware": describe_hardware(trainer.strategy.root_device, trainer.world_size),
        } | {f"{split}_plants": len(plants) for split, plants in data.plants.items()}
        log_checkpoint(tracker, out / BEST if (out / BEST).exists() else out / LAST, keeper.best_scores)
        return save_results(module, metrics.table(), facts | keeper.best_scores, tracker, out)


def build_module(config: dict[str, Any], weights: Path | str | None = None) -> Task:
    """The task that a run's settings describe, fresh or with a checkpoint's weights."""
    plan = TASKS[config["task"]]
    settings = config["model"] | {name: config["data"][name] for name in plan.linked}
    return plan.module.from_checkpoint(weights, **settings) if weights else plan.module(**settings)


def _has(callbacks: Sequence[Callback], kind: type[Callback]) -> bool:
    return any(isinstance(callback, kind) for callback in callbacks)


def _steps_taken(last: Path, module: Task) -> int:
    checkpoint = read_checkpoint(last, module.task)
    module.load_weights(checkpoint, last)  # Lightning will too, but would not explain a mismatch
    return checkpoint["global_step"]


def _load_best(trainer: Trainer, module: Task, out: Path) -> None:
    """The other processes may be on machines that cannot see the first one's folder."""
    weights = None
    if trainer.is_global_zero:
        weights = read_checkpoint(out / BEST if (out / BEST).exists() else out / LAST)["state_dict"]
    module.load_state_dict(keys_of(module, trainer.strategy.broadcast(weights)))  # type: ignore[arg-type]


def _start_folder(
    run: Run, config: dict[str, Any], module: Task, data: PlantData[Any, Any], held: ExitStack
) -> None:
    if present := [run.out / name for name in RUN_FILES if (run.out / name).exists()]:
        _check_replaceable(run, present)
    # An earlier run is replaced only once the data are known to be usable.
    module.prepare(data, fitting=True)
    try:
        held.enter_context(FileLock(run.out / LOCK, timeout=0))
    except Timeout:
        raise InputError(f"Another run is writing to {run.out}. Stop it, or choose another --out.") from None
    for name in (SUMMARY,) if run.resume else RUN_FILES:
        (run.out / name).unlink(missing_ok=True)
    with atomic_path(run.out / CONFIG, overwrite=True) as temporary:
        temporary.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def _check_replaceable(run: Run, present: list[Path]) -> None:
    config = run.out / CONFIG
    if not (config.is_file() and {"task", "run_id"} <= read_mapping(config).keys()):
        raise InputError(
            f"{present[0]} exists, and is not of a run of plant3d. Move it, or choose another --out."
        )
    if not (run.resume or run.overwrite):
        raise InputError(
            f"{run.out} holds an earlier run. Pass --resume or --overwrite, or choose another --out."
        )
    for path in () if run.resume else run.inputs:
        if path.exists() and any(map(path.samefile, present)):
            raise InputError(f"The run would replace its own input {path}. Choose another --out.")
