"""`plant3d evaluate`: a checkpoint's test scores on a folder."""

import inspect
import logging
from pathlib import Path

import pandas as pd
from pytorch_lightning import Trainer

from plant3d.cloud import Axis
from plant3d.errors import InputError
from plant3d.io.paths import Checkpoint
from plant3d.predictors.checkpoints import choose_device, read_checkpoint
from plant3d.training.distribution import with_launcher
from plant3d.training.quiet import quiet_lightning
from plant3d.training.task_plans import TASKS

log = logging.getLogger(__name__)


def evaluate(
    checkpoint: Checkpoint,
    data: str | Path,
    *,
    task: str | None = None,
    device: str = "auto",
    up: Axis = "z",
    check: bool = True,
) -> pd.DataFrame:
    """Mean scores overall and by group. Under torchrun or srun, the processes share out the scans.

    Args:
        checkpoint: A checkpoint's path, or `bundled`.
        data: A data set with a `test` folder, or the folder to score. Plants that the model was trained on are
            left out.
        task: Which bundled model is meant; by default the completion model. A file names its own task.
        check: Refuse corn plants if most of them do not look like one upright plant each.
    """
    task = task or (next(iter(TASKS)) if checkpoint == "bundled" else read_checkpoint(checkpoint)["task"])
    if task not in TASKS:
        raise InputError(f"There is no task called {task!r}. Choose one of {', '.join(TASKS)}.")
    plan = TASKS[task]
    module = plan.module.from_checkpoint(checkpoint)
    settings = {name: module.hparams[name] for name in plan.linked}
    for name, flag, value, usual in (("up", "--up", up, "z"), ("check", "--no-check", check, True)):
        if value != usual:
            if name not in inspect.signature(plan.data).parameters:
                raise InputError(f"{flag} means nothing to {task}. Leave it out.")
            settings[name] = value
    plants = plan.data(data, **settings)
    module.prepare(plants)
    if left_out := plants.score_only(module.seen_plants):
        log.warning("Leaving out %d plants that the model was trained on.", left_out)
    where = choose_device(device)
    devices = 1 if where.index is None else [where.index]
    with quiet_lightning():
        trainer = Trainer(
            **with_launcher({"accelerator": where.type, "devices": devices}),
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        )
        trainer.test(module, plants, verbose=False)
    return module.summary()
