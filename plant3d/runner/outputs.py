"""Placing a table of runs on disk and in W&B."""

import codecs
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import wandb

from plant3d.errors import InputError
from plant3d.io.tables.reading import read_table
from plant3d.runner.jobs import Job
from plant3d.training.loggers import wandb_options


def table_path(name: str, jobs: Sequence[Job], runs: Path, out: str | Path | None, overwrite: bool) -> Path:
    """Where the CSV goes. It may replace an earlier one only if it will keep all that one's finished runs."""
    names = {job.folder.name for job in jobs}
    digest = hashlib.sha256(" ".join(sorted(names)).encode()).hexdigest()[:6]
    path = Path(out or runs / "tables" / f"{name}-{digest}", f"{name}.csv")
    ours = path.is_file() and path.read_bytes().removeprefix(codecs.BOM_UTF8).startswith(b"row,seed,status,")
    endings = (".csv", ".md", ".png", "_curves.png", "_gallery.png")
    if not ours and (taken := [p for end in endings if (p := path.with_name(name + end)).exists()]):
        raise InputError(
            f"{taken[0]} exists, and is not a table of plant3d's. Move it, or choose another --out."
        )
    if ours and not overwrite:
        earlier = {row["run"] for row in read_table(path, key="run") if row.get("status") == "finished"}
        if not earlier <= names:
            raise InputError(
                f"{path} holds results of other runs. Choose another --out, or pass --overwrite."
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def log_table(table: pd.DataFrame, pictures: Sequence[Path], name: str, group: str, runs: Path) -> None:
    """A W&B run of its own, in the group of the runs that it sums up."""
    with wandb.init(name=name, group=group, job_type="table", **wandb_options(runs)) as run:
        media: dict[str, Any] = {picture.stem: wandb.Image(str(picture)) for picture in pictures}
        run.log(media | {"table": wandb.Table(dataframe=table.astype(object).where(table.notna(), None))})
