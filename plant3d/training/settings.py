"""A command line to resolved settings: the preset, then `--config`, then flags."""

import argparse
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from plant3d.errors import InputError
from plant3d.io.mappings import read_mapping
from plant3d.models.registry import REGISTRIES, Settings, default_preset, section
from plant3d.predictors.checkpoints import locate, read_checkpoint, stored_recipe
from plant3d.training.flags import PROGRAM, add_run_arguments, full_parser, task_settings
from plant3d.training.task_plans import TASKS

RUNS = Path("runs")
CONFIG = "config.yaml"
TRAINER_DEFAULTS: Settings = {
    "trainer.log_every_n_steps": 10,
    "trainer.num_sanity_val_steps": 0,
    "trainer.enable_model_summary": False,
    "trainer.devices": 1,
    "data.num_workers": None,
}
FINE_TUNING_LR_SHARE = 0.25
RUN_KEYS = ("task", "preset", "run_id", "init_from", "warm_start", "format")
CONFIG_FORMAT = 2
FIRST_RELEASE_DEFAULTS = (("trainer.accelerator", "cpu"), ("data.num_workers", 0))
FIXED_AT_THE_START = ("task", "seed", "init_from", "warm_start")


@dataclass(frozen=True)
class Run:
    """One training run: its folder, and its settings as the plain values of `config.yaml`."""

    out: Path
    config: dict[str, Any]
    resume: bool = False
    overwrite: bool = False
    inputs: tuple[Path, ...] = ()


def parse_run(arguments: Sequence[str]) -> Run:
    """Resolve a `python -m plant3d.fit` command line."""
    # A W&B agent spells a missing value as Python does.
    arguments = [f"{word[:-4]}null" if word.endswith("=None") else word for word in arguments]
    first = argparse.ArgumentParser(prog=PROGRAM, add_help=False, allow_abbrev=False)
    add_run_arguments(first)
    # --stage is short for the model's setting.
    arguments = [re.sub("^--stage(?==|$)", "--model.stage", word) for word in arguments]
    first.add_argument("--model.network", dest="network")
    chosen, rest = first.parse_known_args(arguments)

    out = _folder_to_resume(chosen) if chosen.resume is not None else None
    stored = flatten(read_mapping(out / CONFIG) if out else {})
    begun = dict(stored)
    stored |= flatten(read_mapping(chosen.config) if chosen.config else {})
    if "run_id" in stored and "format" not in stored:
        # The first release stored what it had chosen for its machine as if the user had.
        stored = {key: value for key, value in stored.items() if (key, value) not in FIRST_RELEASE_DEFAULTS}
    if "run_id" in stored and chosen.preset not in (None, stored.get("preset")):
        raise InputError(
            f"Those stored settings are of the preset {stored.get('preset')}, and outrank --preset. Leave it out."
        )
    name = chosen.task or stored.get("task") or (next(iter(TASKS)) if {"-h", "--help"} & set(rest) else None)
    if name not in TASKS:
        raise InputError(f"Name a task with --task: {', '.join(TASKS)}.")
    registry = REGISTRIES[name]
    preset = chosen.preset or stored.get("preset") or default_preset()
    init_from = chosen.init_from or stored.get("init_from")
    named = chosen.network or stored.get("model.network")
    inherited = _inherited(init_from, name, named) if init_from and not out else {}
    network = named or inherited.get("model.network") or registry.names[0]
    parser = full_parser(name, network)
    stored = {
        key: value for key, value in stored.items() if value is not None or not key.startswith("model.")
    }
    flags = {word[2:].partition("=")[0]: True for word in rest if word.startswith("--")}
    if (
        unknown := section(stored | flags, "model").keys()
        - task_settings(name)
        - registry.parameters(network).keys()
    ):
        registry.settings(network, dict.fromkeys(unknown, True))

    defaults = TRAINER_DEFAULTS | registry.preset(network, preset)
    if network == (inherited or (stored if "run_id" in stored else {})).get("model.network"):
        # A setting that came after that network was stored must keep its published value.
        defaults = {
            k: v for k, v in defaults.items() if k.removeprefix("model.") not in registry.parameters(network)
        }
    defaults |= inherited
    if inherited and "model.lr" in defaults:
        defaults["model.lr"] *= FINE_TUNING_LR_SHARE

    def resolve(defaults: Settings) -> dict[str, Any]:
        parser.set_defaults(defaults)
        from_files = parser.parse_object({k: v for k, v in stored.items() if k not in RUN_KEYS})
        parsed = parser.parse_args([*rest, f"--model.network={network}"], namespace=from_files)
        return yaml.safe_load(parser.dump(parsed, skip_unset=False))

    sections = resolve(defaults)
    if (minutes := sections["minutes"]) is not None:
        if not minutes > 0:
            raise InputError(f"--minutes must be above 0, not {minutes}.")
        sections = resolve({"trainer.max_epochs": -1})

    run_id = stored["run_id"] if out and "run_id" in stored else os.environ.get("WANDB_RUN_ID") or _new_id()
    if out is None:
        out = chosen.out or RUNS / name / run_id
        if chosen.out and "WANDB_SWEEP_ID" in os.environ:
            out = out / run_id
    if root := sections["data"]["root"]:
        sections["data"]["root"] = str(Path(root).expanduser().resolve())  # a run resumes from any folder
    if sections["data"].get("protocol", "") is None:
        sections["data"]["protocol"] = TASKS[name].data(root).preparation.protocol  # it follows the layout
    starts = {"init_from": init_from, "warm_start": chosen.warm_start or stored.get("warm_start")}
    if all(starts.values()):
        raise InputError("Give --init-from or --warm-start, not both.")
    starts = {
        key: path if path in (None, "bundled") else str(Path(path).resolve()) for key, path in starts.items()
    }
    config = {"task": name, "preset": preset, "run_id": run_id} | starts
    config |= {key: sections[key] for key in ("seed", "minutes", "model", "data", "trainer")}
    config["format"] = CONFIG_FORMAT
    if changed := [key for key in FIXED_AT_THE_START if begun.get(key, config[key]) != config[key]]:
        raise InputError(
            f"A run that has begun cannot take another --{changed[0].replace('_', '-')}. Start a new one."
        )
    inputs = tuple(Path(path) for path in (chosen.config, *starts.values()) if path)
    return Run(out, config, chosen.resume is not None, chosen.overwrite, inputs)


def _new_id() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def _folder_to_resume(chosen: argparse.Namespace) -> Path:
    if chosen.resume or chosen.out:
        return Path(chosen.resume or chosen.out)
    configs = list(RUNS.glob(f"{chosen.task or '*'}/*/{CONFIG}"))
    if not configs:
        raise InputError(f"There is no run in {RUNS} to resume. Name its folder with --out.")
    return max(configs, key=lambda path: path.stat().st_mtime).parent


def flatten(config: dict[Any, Any]) -> Settings:
    """Settings by their dotted names, whether they were written so or nested under `model`, `data` and `trainer`."""
    flat: Settings = {}
    for key, value in config.items():
        if key in ("model", "data", "trainer") and isinstance(value, dict):
            flat |= {f"{key}.{name}": setting for name, setting in value.items()}
        else:
            flat[str(key)] = value
    return flat


def _inherited(source: str, task: str, network: str | None) -> Settings:
    """The network of the checkpoint to fine-tune, which outranks the preset's."""
    stored_recipe(checkpoint := read_checkpoint(locate(source, task), task), source, network)
    recipe = checkpoint["predictor"]
    settings = {f"model.{name}": value for name, value in recipe["network_settings"].items()}
    linked = {f"data.{name}": recipe[name] for name in TASKS[task].linked}
    return settings | linked | {"model.network": recipe["network"]}
