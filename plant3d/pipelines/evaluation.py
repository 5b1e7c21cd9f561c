"""`plant3d evaluate`: a checkpoint's test scores on a folder."""

import logging
from pathlib import Path

import pandas as pd
from pytorch_lightning import Trainer

from plant3d.cloud import Axis
from plant3d.datamodules import CornDataModule
from plant3d.predictors.checkpoints import choose_device
from plant3d.tasks import CornCompletion
from plant3d.tasks.completion_scores import summarise
from plant3d.training.quiet import quiet_lightning

log = logging.getLogger(__name__)


def evaluate(
    checkpoint: str | Path, data: str | Path, *, device: str = "auto", up: Axis = "z"
) -> pd.DataFrame:
    """Mean scores overall and by group, each beside those of the uncompleted input.

    Args:
        checkpoint: A checkpoint's path, or `bundled`.
        data: A data set with a `test` folder, or the folder to score. Plants that the model was trained on are
            left out.
    """
    module = CornCompletion.from_checkpoint(checkpoint)
    plants = CornDataModule(data, protocol=module.hparams["protocol"], up=up)
    if left_out := plants.score_only(module.seen_plants):
        log.warning("Leaving out %d plants that the model was trained on.", left_out)
    where = choose_device(device)
    with quiet_lightning():
        trainer = Trainer(
            accelerator=where.type,
            devices=1 if where.index is None else [where.index],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        )
        trainer.test(module, plants, verbose=False)
    return summarise(module.scans)
