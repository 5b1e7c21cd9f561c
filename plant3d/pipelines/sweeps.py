"""`plant3d sweep`: a W&B sweep file's search, without an account."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from plant3d.errors import InputError
from plant3d.runner.definitions import Experiment, Row, read_definition
from plant3d.runner.jobs import as_flags, refuse_clashes
from plant3d.runner.running import TableResult, run_table
from plant3d.runner.sweep_files import Sweep
from plant3d.training.checkpointing import BEST
from plant3d.training.settings import parse_run

MOST_TRIALS = 10_000


def sweep(
    file: str | Path,
    flags: Sequence[str] = (),
    *,
    count: int | None = None,
    preset: str | None = None,
    out: str | Path | None = None,
    runs: str | Path = "runs/experiments",
    overwrite: bool = False,
) -> TableResult:
    """Run a grid or random search, and name the checkpoint with the best validation score.

    Test scores are left out of the table, so that they cannot sway the choice. The arguments are those of
    `experiment`, and `count` limits the trials in place of the file's `run_cap`.
    """
    file = Path(file)
    search = read_definition(file, Sweep)
    refuse_clashes(flags, set(search.parameters), file)
    count = search.run_cap if count is None else count
    if count is not None and count < 1:
        raise InputError(f"--count must be at least 1, not {count}.")
    trials = list(islice(search.trials(), count or MOST_TRIALS + 1))
    if len(trials) > MOST_TRIALS:
        raise InputError(
            f"{file} has no end, or over {MOST_TRIALS:,} trials. Give --count, or set `run_cap`."
        )
    fixed = [*search.fixed_flags(), *flags]
    config = parse_run([*fixed, *as_flags(trials[0])]).config
    metric, preset = search.metric.name, preset or config["preset"]
    rows = {_name(trial): Row(name=_name(trial), settings=trial) for trial in trials}
    plan = Experiment(
        title=f"Sweep {search.name or file.stem}",
        task=config["task"],
        columns={metric: metric},
        rows=list(rows.values()),
    )
    fixed.append(f"--preset={preset}")
    result = run_table(
        plan, fixed, name=file.stem, preset=preset, runs=Path(runs), out=out, overwrite=overwrite
    )
    scores = pd.to_numeric(result.table[metric]).dropna()
    if scores.empty:
        return result
    best = scores.idxmin() if search.metric.goal == "minimize" else scores.idxmax()
    return replace(result, best=Path(runs, result.table.loc[best, "run"], BEST))


def _name(trial: dict[str, Any]) -> str:
    return ", ".join(f"{k} {v:.6g}" if isinstance(v, float) else f"{k} {v}" for k, v in trial.items())
