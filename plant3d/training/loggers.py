"""Where a run's figures go: `metrics.csv`, and W&B."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import wandb
from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.utilities import rank_zero_only

from plant3d.io.tables.writing import write_table


class MetricsFile(Logger):
    """One CSV row a logged step. Unlike Lightning's CSV logger, it keeps its rows when a run resumes."""

    name, version = "metrics", 0

    def __init__(self, path: Path, resumed_step: int = 0) -> None:
        super().__init__()
        self.path = path
        self.rows: dict[int, dict[str, Any]] = {}
        if resumed_step and path.exists():
            # Steps after the checkpoint will be taken again.
            earlier = pd.read_csv(path).query(f"step < {resumed_step}")
            self.rows = {int(row["step"]): row.dropna().to_dict() for _, row in earlier.iterrows()}

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.rows.setdefault(step or 0, {"step": step or 0}).update(metrics)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in `config.yaml`."""

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.rows.values()))

    @rank_zero_only
    def flush(self) -> None:
        if self.rows:
            write_table(self.table().astype({"step": int}), self.path, overwrite=True)

    def finalize(self, status: str) -> None:
        self.flush()


def wandb_options(out: Path) -> dict[str, Any]:
    """Arguments of `wandb.init`: online if the user is logged in, otherwise offline, and never prompting."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    mode = os.environ.get("WANDB_MODE") or (
        "online" if wandb.login(prompt=False, verify=False) else "offline"
    )
    return {
        "project": os.environ.get("WANDB_PROJECT", "plant3d"),
        "dir": out,
        "mode": mode,
        "settings": wandb.Settings(console="off"),
    }


def wandb_logger(out: Path, config: dict[str, Any]) -> WandbLogger:
    options = wandb_options(out)
    logger = WandbLogger(
        name=out.name,
        id=config["run_id"],
        save_dir=options.pop("dir"),
        config=config,
        job_type=config["task"],
        resume="allow",
        **options,
    )
    logger._wandb_init.pop("anonymous", None)  # Lightning always passes it, and W&B then warns of it
    return logger


@contextmanager
def wandb_run_ends() -> Iterator[None]:
    """Close W&B's run after the block: as failed, if that did not reach its end."""
    status = 1
    try:
        yield
        status = 0
    finally:
        wandb.finish(exit_code=status)


def log_checkpoint(tracker: WandbLogger, path: Path, scores: Mapping[str, float]) -> None:
    """As an artifact of an online run. An offline one would only keep a second copy on the disk."""
    run = tracker.experiment
    if not (run.offline or run.disabled):
        artifact = wandb.Artifact(f"model-{run.id}", type="model", metadata=dict(scores))
        artifact.add_file(str(path))
        run.log_artifact(artifact, aliases=["best"])
