"""One training run that is made once, however many tables and sweeps ask for it."""

import hashlib
import inspect
import json
import logging
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from plant3d.devices import cuda_usable
from plant3d.errors import InputError
from plant3d.io.outputs import file_digest, file_stems, files_under
from plant3d.models.registry import REGISTRIES
from plant3d.predictors.checkpoints import locate
from plant3d.training.checkpointing import LAST
from plant3d.training.results import read_summary
from plant3d.training.runs import LOCK, build_module
from plant3d.training.settings import CONFIG, parse_run
from plant3d.training.task_plans import TASKS

log = logging.getLogger(__name__)

LOG = "fit.log"
SHA256_LENGTH = 64
OWN_FLAGS = ("--out", "--resume", "--overwrite")
WITHOUT_EFFECT = ("num_workers", "enable_progress_bar", "enable_model_summary", "log_every_n_steps")


@dataclass(frozen=True)
class Job:
    """The arguments of `plant3d.fit`, what they resolve to, and the folder that those settings name."""

    arguments: tuple[str, ...]
    config: dict[str, Any]
    recipe: dict[str, Any]
    folder: Path
    base: "Job | None" = None

    @classmethod
    def plan(cls, arguments: Sequence[str], runs: Path, base: "Job | None" = None) -> "Job":
        """Check the settings without training. Equal settings on equal data give the same folder in `runs`."""
        if own := [word for word in arguments if word.partition("=")[0] in OWN_FLAGS]:
            raise InputError(f"Each run gets a folder of its own, and resumes by itself. Leave out {own[0]}.")
        arguments = [*arguments, *([f"--warm-start={base.folder / LAST}"] if base else [])]
        config = parse_run(arguments).config
        registered = config["model"]["network"] in REGISTRIES[config["task"]].names
        with torch.device("meta" if registered else "cpu"):
            module = build_module(config)
        TASKS[config["task"]].data(**config["data"])
        name = (
            f"{file_stems([module.hparams['network']])[0]}-{_fingerprint(config, dict(module.hparams), base)}"
        )
        return cls(tuple(arguments), config, module.recipe, runs / name, base)

    def finish(self, group: str, title: str) -> str | None:
        """Train or resume, unless that is done. Returns what went wrong, if anything did."""
        if (
            self.base
            and read_summary(self.folder) is None
            and (failure := self.base.finish(group, f"{title}, base"))
        ):
            return failure
        self.folder.mkdir(parents=True, exist_ok=True)
        # Another command may be on the same run, and a killed one may have left its training going.
        with FileLock(self.folder / ".claim"):
            with FileLock(self.folder / LOCK):
                if read_summary(self.folder) is not None:
                    log.info("%s: already finished", title)
                    return None
            resume = ["--resume"] * (self.folder / CONFIG).exists()
            log.info("%s: %s; see %s", title, "resuming" if resume else "training", self.folder / LOG)
            return self._fit([*self.arguments, *resume], group)

    def _fit(self, arguments: list[str], group: str) -> str | None:
        own = [f"--out={self.folder}", "--trainer.enable_progress_bar=false"]
        environment = {k: v for k, v in os.environ.items() if k not in ("WANDB_RUN_ID", "WANDB_SWEEP_ID")}
        with (self.folder / LOG).open("ab") as output:
            status = subprocess.run(
                [sys.executable, "-m", "plant3d.fit", *arguments, *own],
                env=environment | {"WANDB_RUN_GROUP": group},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                check=False,
            ).returncode
        if status == 0 and read_summary(self.folder) is not None:
            return None
        if status < 0:
            return f"stopped by signal {-status}; if you did not stop it, it may have run out of memory"
        lines = (self.folder / LOG).read_text(errors="replace").strip().splitlines()
        return lines[-1].removeprefix("error: ") if lines else f"ended with status {status}"


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    """Settings by dotted name as a command line, spelled as a W&B agent spells them."""
    return [f"--{name}={value}" for name, value in settings.items()]


def refuse_clashes(flags: Sequence[str], varied: set[str], file: Path) -> None:
    """A flag for a setting that the file varies would make all runs the same, or be ignored."""
    if clashes := sorted(varied & {word.partition("=")[0].removeprefix("--") for word in flags}):
        raise InputError(
            f"{file} sets {clashes[0]} for each run. Leave out --{clashes[0]}, or edit the file."
        )


def _fingerprint(config: dict[str, Any], model: dict[str, Any], base: Job | None) -> str:
    """Of all that decides a run's result: its settings, its data, its first weights and this release."""
    data, trainer = (
        {k: v for k, v in config[s].items() if k not in WITHOUT_EFFECT} for s in ("data", "trainer")
    )
    if data["root"]:
        root = Path(data["root"])
        data["root"] = _listing(root) + ([(file_digest(root, SHA256_LENGTH), 0)] if root.is_file() else [])
    source = config["init_from"] or config["warm_start"]
    start = (
        base.folder.name if base else source and file_digest(locate(source, config["task"]), SHA256_LENGTH)
    )
    facts = [
        version("plant3d"),
        config["task"],
        config["seed"],
        config["minutes"],
        start,
        _own_source(config),
        model,
        data,
        trainer,
        bool(config["minutes"]) and cuda_usable(),  # minutes on a GPU are another budget
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:10]


def _listing(root: Path) -> list[tuple[str, int]]:
    """Names and sizes: reading a data set whole for every row would take too long, and copying changes dates."""
    root = root.parent if root.is_file() else root  # a table lists the files beside it
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the data set's folder to --data.root.")
    return [(path.relative_to(root).as_posix(), path.stat().st_size) for path in files_under(root)]


def _own_source(config: dict[str, Any]) -> str | None:
    """A user's network that has been edited is another network."""
    registry, network = REGISTRIES[config["task"]], config["model"]["network"]
    source = None if network in registry.names else inspect.getsourcefile(registry.network_class(network))
    return file_digest(Path(source)) if source else None
