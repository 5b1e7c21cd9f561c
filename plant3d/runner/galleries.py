"""The same test scans as every row of a table treats them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from plant3d.datamodules import CornDataModule
from plant3d.datamodules.samples.completion import ScoredScans
from plant3d.io.images import read_image
from plant3d.predictors.checkpoints import load_model
from plant3d.report.agreement import draw_agreement
from plant3d.report.completions import Example, draw_comparison
from plant3d.report.figures import save_sheet
from plant3d.runner.jobs import Job
from plant3d.training.checkpointing import BEST
from plant3d.training.results import EXAMPLES, SCANS


def corn_gallery(jobs: Mapping[str, Job], groups: Sequence[str], path: Path, caption: str) -> None:
    """Of each group, the scan whose uncompleted Chamfer distance is the median: no result is picked for its looks."""
    first = next(iter(jobs.values()))
    data = CornDataModule(**first.config["data"])
    data.setup()
    scans = ScoredScans(data.plants["test"])
    table = scans.labels.assign(difficulty=pd.read_csv(first.folder / SCANS)["input_cd"])
    models = {
        name: load_model(job.folder / BEST, "corn_completion", "auto", job.recipe["network"])
        for name, job in jobs.items()
    }
    comparisons = []
    for group in groups:
        column, _, value = group.partition("/")
        members = (table[table[column] == value] if column in table else table).sort_values("difficulty")
        if members.empty:
            continue
        scan = scans[members.index[len(members) // 2]]
        made = {
            n: m(scan.partial, m.preparation.frame(scan.partial, scan.complete)) for n, m in models.items()
        }
        example = Example(f"{value or group}: {scan.name}", scan.partial, scan.partial[:0], scan.complete)
        comparisons.append((example, {name: (done.added, done.raw) for name, done in made.items()}))
    if comparisons:
        draw_comparison(comparisons, path, caption)


def lai_gallery(jobs: Mapping[str, Job], groups: Sequence[str], path: Path, caption: str) -> None:
    """Each row's estimates of the test trees against their known LAI."""
    draw_agreement({name: pd.read_csv(job.folder / SCANS) for name, job in jobs.items()}, path, caption)


def stacked_examples(jobs: Mapping[str, Job], groups: Sequence[str], path: Path, caption: str) -> None:
    """Each run's own picture of the same test items."""
    pictures = {name: read_image(job.folder / EXAMPLES) for name, job in jobs.items()}
    save_sheet(pictures, path, caption, columns=min(2, len(pictures)), inches=9)


GALLERIES: dict[str, Callable[[Mapping[str, Job], Sequence[str], Path, str], None]] = {
    "corn_completion": corn_gallery,
    "citrus_lai": lai_gallery,
    **dict.fromkeys(["citrus_detection", "wheat_detection", "wheat_reconstruction"], stacked_examples),
}
