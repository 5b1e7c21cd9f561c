"""Finishing a table's runs, and writing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from plant3d.io import atomic_path
from plant3d.io.tables.writing import write_table
from plant3d.report.curves import draw_curves
from plant3d.report.experiments import draw_table, draw_trends, markdown, method
from plant3d.runner.definitions import Experiment
from plant3d.runner.galleries import GALLERIES
from plant3d.runner.outputs import log_table, table_path
from plant3d.runner.tables import Line, plan_lines, tabulate, unknown_columns
from plant3d.training.runs import METRICS


@dataclass(frozen=True)
class TableResult:
    """A table of runs, its Markdown file, a message for each run that failed, and a sweep's best checkpoint."""

    table: pd.DataFrame
    page: Path
    failures: list[str]
    best: Path | None = None


def run_table(
    plan: Experiment,
    flags: Sequence[str],
    *,
    name: str,
    preset: str,
    runs: Path,
    out: str | Path | None,
    overwrite: bool,
) -> TableResult:
    """Run the rows in turn, going on past those that fail. The files are called `name`."""
    lines = plan_lines(plan, preset, flags, runs)
    path = table_path(name, [line.job for line in lines if line.job], runs, out, overwrite)
    group = f"{plan.group or name}-{preset}"
    failures: dict[Path, str | None] = {}
    for number, line in enumerate(lines, start=1):
        if line.job:
            if line.job.folder not in failures:
                failures[line.job.folder] = line.job.finish(group, f"[{number}/{len(lines)}] {line.name}")
            line.failure = failures[line.job.folder]
            if number < len(lines) and not lines[number].finished:  # so that a kill leaves the table so far
                _write_text(plan, tabulate(plan, lines), path, [])
    table = tabulate(plan, lines)
    pictures = _draw(plan, lines, table, path)
    _write_text(plan, table, path, pictures)
    log_table(table, pictures, name, group, runs)
    failed = [f"{line.name}: {line.failure}" for line in lines if line.failure]
    failed += [f"No run has a value for {name}. Check its spelling." for name in unknown_columns(plan, lines)]
    return TableResult(table, path.with_suffix(".md"), failed)


def _write_text(plan: Experiment, table: pd.DataFrame, path: Path, pictures: Sequence[Path]) -> None:
    write_table(table, path, overwrite=True)
    after = [plan.notes, *(f"![](<{picture.name}>)" for picture in pictures)]
    with atomic_path(path.with_suffix(".md"), overwrite=True) as temporary:
        temporary.write_text(markdown(table, plan.title, plan.columns, after), encoding="utf-8")


def _draw(plan: Experiment, lines: Sequence[Line], table: pd.DataFrame, path: Path) -> list[Path]:
    plot, curves, gallery = (path.with_name(f"{path.stem}{end}.png") for end in ("", "_curves", "_gallery"))
    for stale in (curves, gallery):
        stale.unlink(missing_ok=True)
    plotted = {name: plan.columns[name] for name in plan.plot or list(plan.columns)[:2]}
    if plan.against:
        draw_trends(
            table,
            plan.title,
            plotted,
            plan.against,
            [line.row.settings[plan.against] for line in lines],
            plot,
        )
    else:
        draw_table(table, plan.title, plotted, plot)
    finished = [(line, job) for line in lines if (job := line.finished) and not line.row.read]
    # A run that several rows report on is drawn once, under its network's name.
    folders = [job.folder for _, job in finished]
    jobs = {
        line.name if folders.count(job.folder) == 1 else job.recipe["network"]: job for line, job in finished
    }
    caption = f"{method(table)['Data']}; {method(table)['Budget a run']}."
    if jobs and plan.curves:
        logs = {
            name: pd.read_csv(job.folder / METRICS, index_col="step").filter(plan.curves)
            for name, job in jobs.items()
        }
        metrics = pd.concat([log.add_prefix(f"{name}: ") for name, log in logs.items()], axis=1).sort_index()
        panels = [[f"{name}: {value}" for name in jobs] for value in plan.curves]
        draw_curves(metrics.reset_index(), panels, curves, caption)
    if jobs and plan.gallery and plan.task in GALLERIES:
        GALLERIES[plan.task](jobs, plan.gallery, gallery, caption)
    return [picture for picture in (plot, curves, gallery) if picture.exists()]
