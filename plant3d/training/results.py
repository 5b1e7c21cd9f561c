"""A finished run's test scores, pictures and summary, on disk and in W&B."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import wandb
from pytorch_lightning.loggers import WandbLogger

from plant3d.io import atomic_path
from plant3d.io.tables.writing import write_table
from plant3d.report.curves import draw_curves
from plant3d.tasks.base import Task

RESULT_FILES = SUMMARY, SCORES, SCANS, EXAMPLES, CURVES = (
    "summary.json",
    "test_scores.csv",
    "test_scans.csv",
    "examples.png",
    "curves.png",
)


def save_results(
    module: Task, metrics: pd.DataFrame, facts: dict[str, Any], tracker: WandbLogger, out: Path
) -> pd.DataFrame:
    """Write what the module's latest test found, and return its scores by group.

    The summary holds the run's `facts` and comes last, so that it marks a finished run.
    """
    scores = module.scans
    if not scores.empty:
        scores = module.summary()
        facts = facts | {"data": scores.loc["all", "data"]}
        _save_test(module, scores, metrics, tracker, out)
    # A sweep ranks runs by W&B's summary, which would otherwise hold the last validation and not the best.
    tracker.experiment.summary.update(facts)
    with atomic_path(out / SUMMARY, overwrite=True) as temporary:
        temporary.write_text(pd.Series(facts).to_json(indent=2), encoding="utf-8")
    return scores


def read_summary(out: Path) -> dict[str, Any] | None:
    """The summary of the run in this folder, if it has finished."""
    return json.loads((out / SUMMARY).read_bytes()) if (out / SUMMARY).exists() else None


def _save_test(
    module: Task, scores: pd.DataFrame, metrics: pd.DataFrame, tracker: WandbLogger, out: Path
) -> None:
    caption = f"{module.hparams['network']}, scored on {scores.loc['all', 'data']} plants."
    write_table(scores.reset_index(), out / SCORES, overwrite=True)
    write_table(module.scans, out / SCANS, overwrite=True)
    module.draw_examples(out / EXAMPLES, caption)
    draw_curves(metrics, module.curves, out / CURVES, caption)
    tracker.experiment.log(
        {
            "test/scores": wandb.Table(dataframe=scores.reset_index()),
            "test/examples": wandb.Image(str(out / EXAMPLES), caption=caption),
            "test/clouds": [wandb.Object3D(cloud) for cloud in module.example_clouds()],
        }
    )
