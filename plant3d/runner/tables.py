"""From an experiment's rows to jobs, and from finished jobs to a table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from plant3d.errors import InputError
from plant3d.runner.definitions import Experiment, Row
from plant3d.runner.jobs import Job, as_flags
from plant3d.training.cost import network_cost
from plant3d.training.results import SCORES, read_summary

COSTS = ("parameters_m", "gmacs")
SPENT = ("steps", "samples", "training_minutes")
METHOD = ("data", "preset", "budget", "steps", "samples", "training_minutes", "hardware", "run")


@dataclass
class Line:
    """A row at one seed. Without a `job`, its settings were refused."""

    row: Row
    job: Job | None
    failure: str | None = None
    _known: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        seeded = self.job and len(self.row.seeds) > 1
        return f"{self.row.name}, seed {self.job.config['seed']}" if self.job and seeded else self.row.name

    @property
    def finished(self) -> Job | None:
        return self.job if self.job and read_summary(self.job.folder) is not None else None

    def values(self, wanted: dict[str, str]) -> dict[str, Any]:
        """All that is known of its run, once that has finished. It is read, and its costs counted, only once."""
        if not self._known and (job := self.finished):
            self._known = _values(job, self.row.scans, wanted)
        return self._known


def plan_lines(experiment: Experiment, preset: str, flags: Sequence[str], runs: Path) -> list[Line]:
    """A job for each row and seed. A row's settings outrank `flags`, which outrank the table's."""
    shared = [f"--task={experiment.task}", f"--preset={preset}", *as_flags(experiment.settings_for(preset))]
    lines = []
    for row in experiment.rows:
        for seeds in [{"seed": seed, "data.seed": seed} for seed in row.seeds] or [{}]:
            try:
                first = experiment.bases[row.base].settings_for(preset) if row.base else {}
                base = Job.plan([*shared, *as_flags(seeds | first), *flags], runs) if first else None
                job = Job.plan([*shared, *flags, *as_flags(row.settings_for(preset) | seeds)], runs, base)
                lines.append(Line(row, job))
            except InputError as error:
                lines.append(Line(row, None, str(error)))
    if not any(line.job for line in lines):
        raise InputError(lines[0].failure)
    return lines


def tabulate(experiment: Experiment, lines: Sequence[Line]) -> pd.DataFrame:
    """One record a line: our figures, each followed by the paper's, then how they were obtained."""
    records = []
    for line in lines:
        record: dict[str, Any] = {"row": line.row.name, "status": "failed" if line.failure else "not run yet"}
        record |= {f"paper_{name}": value for name, value in line.row.paper.items()}
        if line.job:
            config = line.job.config
            record |= {"seed": config["seed"], "preset": config["preset"], "budget": _budget(line.job)}
            record["run"] = line.job.folder.name
        if values := line.values(experiment.columns):
            sources = line.row.read or {name: name for name in experiment.columns}
            record |= {name: values[name] for name in METHOD if name in values}
            record |= {name: values.get(source) for name, source in sources.items()}
            record |= {f"input_{name}": values.get(f"input_{name}") for name in sources}
            record["status"] = "finished"
        records.append(record)
    table = pd.DataFrame(records).dropna(axis="columns", how="all")
    figures = [
        p + name
        for name in experiment.columns
        for p in ("", "paper_", "input_")
        if not p or p + name in table
    ]
    return table.reindex(columns=list(dict.fromkeys(["row", "seed", "status", *figures, *METHOD])))


def unknown_columns(experiment: Experiment, lines: Sequence[Line]) -> list[str]:
    """Those that no finished run knows. A known score may still be blank, as a precision is with no added point."""
    known = [(line.row.read or {}, values) for line in lines if (values := line.values(experiment.columns))]
    return [
        name
        for name in experiment.columns
        if known and not any(read.get(name, name) in values for read, values in known)
    ]


def _values(job: Job, scans: str, wanted: dict[str, str]) -> dict[str, Any]:
    summary = read_summary(job.folder) or {}
    values = dict(summary)
    if job.base and (earlier := read_summary(job.base.folder)):
        values |= {name: summary[name] + earlier[name] for name in SPENT}
    if (job.folder / SCORES).exists():
        scores = pd.read_csv(job.folder / SCORES, index_col="group")
        values |= scores.loc[scans].to_dict() if scans in scores.index else {}
    published: dict[str, Any] = job.recipe | {"network_settings": {}}
    for prefix, recipe in {"": job.recipe, "published_": published}.items():
        if any(prefix + name in wanted for name in COSTS):
            with suppress(InputError):  # a user's network may have no size without its settings
                values |= {prefix + k: v for k, v in network_cost(job.config["task"], recipe).items()}
    return values | {"data": _data(job.config["data"], summary)}


def _data(settings: dict[str, Any], summary: dict[str, Any]) -> str:
    source = Path(settings["root"]).name if settings["root"] else "the simulator"
    share = settings.get("simulated_share") if settings["root"] else 0
    mixed = f"; {share:.0%} of the training samples simulated" if share else ""
    return f"{source} ({summary.get('data', 'no')} test data{mixed})"


def _budget(job: Job) -> str:
    config, trainer = job.config, job.config["trainer"]
    limits = [f"{config['minutes']:g} minutes of training"] if config["minutes"] else []
    if (trainer["max_epochs"] or 0) > 0:
        limits.append(f"{trainer['max_epochs'] * config['data']['samples_per_epoch']:,} samples")
    if trainer["max_steps"] >= 0:
        limits.append(f"{trainer['max_steps']:,} steps")
    own = " or ".join(limits) or "one fit"
    return f"{_budget(job.base)} for its base, then {own}" if job.base else own
