"""`plant3d experiment`: a results table from one YAML file."""

from collections.abc import Sequence
from pathlib import Path

from plant3d.errors import InputError
from plant3d.models.registry import default_preset
from plant3d.runner.definitions import Experiment, read_definition
from plant3d.runner.galleries import GALLERIES
from plant3d.runner.jobs import refuse_clashes
from plant3d.runner.running import TableResult, run_table


def experiment(
    file: str | Path,
    flags: Sequence[str] = (),
    *,
    preset: str | None = None,
    out: str | Path | None = None,
    runs: str | Path = "runs/experiments",
    overwrite: bool = False,
) -> TableResult:
    """Train each row that is not finished yet, and write the table as CSV, Markdown and a plot.

    Args:
        file: The experiment's YAML file.
        flags: Arguments of `plant3d.fit` for every row, such as `["--data.root", "my_plants"]`.
        preset: `paper` or `small`; by default as in `plant3d.fit`.
        out: The folder for the table; by default a new one in `runs`.
        runs: Where runs are kept. Tables with the same `runs` share those that they have in common.
    """
    file, runs, preset = Path(file), Path(runs), preset or default_preset()
    plan = read_definition(file, Experiment)
    if plan.gallery and plan.task not in GALLERIES:
        raise InputError(f"{file}: the task {plan.task} has no gallery. Remove `gallery`.")
    varied = {
        name
        for row in plan.rows
        for name in (*row.settings_for(preset), *["seed", "data.seed"] * bool(row.seeds))
    }
    refuse_clashes(flags, varied, file)
    return run_table(plan, flags, name=file.stem, preset=preset, runs=runs, out=out, overwrite=overwrite)
