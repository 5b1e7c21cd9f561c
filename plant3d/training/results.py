"""A finished run's test scores and pictures, on disk and in W&B."""

from pathlib import Path

import pandas as pd
import wandb
from pytorch_lightning.loggers import WandbLogger

from plant3d.io.tables import write_table
from plant3d.report.completions import Example, draw_completions
from plant3d.report.curves import draw_curves
from plant3d.tasks import CornCompletion
from plant3d.tasks.completion_scores import summarise

RESULT_FILES = SCORES, SCANS, EXAMPLES, CURVES = (
    "test_scores.csv",
    "test_scans.csv",
    "examples.png",
    "curves.png",
)
PANELS = [["train/loss"], ["val/cd", "val/input_cd"], ["val/f_score", "val/input_f_score"]]


def save_results(
    module: CornCompletion, metrics: pd.DataFrame, tracker: WandbLogger, out: Path
) -> pd.DataFrame:
    """Write what the module's latest test found, and return its scores by group."""
    if module.scans.empty:
        return module.scans
    scores = summarise(module.scans)
    caption = f"{module.hparams['network']}, scored on {scores.loc['all', 'data']} plants."
    examples = [Example(scan.name, scan.partial, made.added, scan.complete) for scan, made in module.examples]
    write_table(scores.reset_index(), out / SCORES, overwrite=True)
    write_table(module.scans, out / SCANS, overwrite=True)
    draw_completions(examples, out / EXAMPLES, caption)
    draw_curves(metrics, PANELS, out / CURVES, caption)
    tracker.experiment.log(
        {
            "test/scores": wandb.Table(dataframe=scores.reset_index()),
            "test/examples": wandb.Image(str(out / EXAMPLES), caption=caption),
            "test/clouds": [wandb.Object3D(example.coloured()) for example in examples],
        }
    )
    return scores
